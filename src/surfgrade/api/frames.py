"""Results as a table of pandas, which only this module needs."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import msgspec

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.tables.uncertainties import UNCERTAINTY_PREFIX
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.grading.model import Verdict
    from surfgrade.protocols.events import FailedEvent, GradeEvent

    Result = Measurement | Verdict | GradeEvent | FailedEvent | InputError

pandas = lazy_module("pandas")

_ONLY_FOR_OLD_MODELS = "nominal"


def to_dataframe(results: "Result | Iterable[Result]") -> Any:
    """Return a DataFrame with a row for each measurement, verdict or event.

    Each feature is a column of floats, which is NaN where the feature is undefined. A file that
    could not be measured has a row too, with the cause in the column `error`.
    """
    if find_spec("pandas") is None:
        raise ImportError("to_dataframe needs pandas: pip install pandas")
    listed = results if isinstance(results, Iterable) else [results]
    facts = []
    features = []
    for result in listed:
        facts.append(_facts_of(result))
        features.append(getattr(result, "features", {}))
    columns = [pandas.json_normalize(facts, sep="_"), pandas.DataFrame(features, dtype=float)]
    return pandas.concat(columns, axis=1)


def _facts_of(result: "Result") -> dict[str, object]:
    if isinstance(result, InputError):
        return {"file": result.file, "error": result.cause}
    facts: dict[str, object] = msgspec.to_builtins(result)
    facts.pop("features", None)
    facts.pop(_ONLY_FOR_OLD_MODELS, None)
    facts.pop("uncertainty", None)
    uncertainty = getattr(result, "uncertainty", {})
    return facts | {UNCERTAINTY_PREFIX + name: width for name, width in uncertainty.items()}
