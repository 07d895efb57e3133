"""The methods by name, in the order in which `auto` prefers them."""

from collections.abc import Callable
from functools import partial

from sklearn import config_context

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.classifiers import Classifier
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.estimator import GradeClassifier
from surfgrade.analysis.grading.linear import LinearClassifier, OrdinalClassifier
from surfgrade.analysis.grading.squid import SquidClassifier
from surfgrade.analysis.grading.svm import PcaSvmClassifier, paper_features


def _fitted(kind: type[GradeClassifier], data: Dataset) -> Classifier:
    with config_context(assume_finite=True, skip_parameter_validation=True):
        return kind().fit(data.values, data.labels).as_data(data.names)


CANDIDATES: dict[str, Callable[[Dataset], Classifier]] = {
    "ordinal": partial(_fitted, OrdinalClassifier),
    "linear": partial(_fitted, LinearClassifier),
    "squid": partial(_fitted, SquidClassifier),
    "svm": lambda data: _fitted(PcaSvmClassifier, data.with_only(paper_features(data.names))),
}
METHODS = ("auto", *CANDIDATES)


def candidates_for(method: str, ordered: bool) -> list[str]:
    if method == "ordinal" and not ordered:
        raise InputError("the method ordinal needs the order of the grades: give it with --order")
    if method != "auto":
        return [method]
    return [name for name in CANDIDATES if ordered or name != "ordinal"]
