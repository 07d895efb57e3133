"""The validation that the two papers report, for comparison with them.

Rows are split without regard to specimens, so these figures overestimate the accuracy.
"""

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.findings import PaperResult
from surfgrade.analysis.grading.methods import METHODS

_SPLITS = 5


def paper_results(data: Dataset) -> list[PaperResult]:
    """Validate as the papers do. As in the coating paper, `all` means topography without gloss."""
    sets: dict[str, list[str]] = {}
    for name in data.names:
        sets.setdefault(name.rpartition(".")[0] or "all", []).append(name)
    sets["all"] = [name for name in data.names if not name.startswith("gloss.")] or data.names
    plans = [("squid", title, share) for title in sets for share in (0.1, 0.5, 0.9)]
    return [
        PaperResult(method, title, share, _accuracy(data, method, sets[title], share))
        for method, title, share in [*plans, ("svm", "all", 0.75)]
    ]


def _accuracy(data: Dataset, method: str, names: list[str], share: float) -> float | None:
    """None if the training part or the test part is too small to hold every grade."""
    data = data.with_only(names)
    rows = len(data.labels)
    size = round(share * rows)
    if min(size, rows - size) <= data.labels.max():
        return None
    accuracies = []
    splits = StratifiedShuffleSplit(_SPLITS, train_size=size, random_state=0)
    for chosen, _ in splits.split(data.values, data.labels):
        is_training = np.isin(np.arange(rows), chosen)
        training = data.rows(is_training)
        if len(set(training.labels)) < 2:
            return None
        classifier = METHODS[method].fit(training.filled())
        test = data.rows(~is_training).filled(training)
        given = classifier.predict(test.columns(classifier.features))
        accuracies.append(np.mean(given == test.labels))
    return float(np.mean(accuracies))
