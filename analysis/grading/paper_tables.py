"""The validation that the two papers report, for comparison with them.

Rows are split without regard to specimens, so these figures flatter.
"""

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from surfgrade.analysis.grading.candidates import CANDIDATES
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.findings import PaperResult

_SPLITS = 5


def paper_results(data: Dataset) -> list[PaperResult]:
    """The row `all` leaves gloss out if there is topography, as the coating paper does."""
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
    data, rows = data.with_only(names), len(data.labels)
    if min(size := round(share * rows), rows - size) <= data.labels.max():
        return None
    shares = []
    splits = StratifiedShuffleSplit(_SPLITS, train_size=size, random_state=0)
    for chosen, _ in splits.split(data.values, data.labels):
        kept = data.rows(within := np.isin(np.arange(rows), chosen))
        if len(set(kept.labels)) < 2:
            return None
        fitted, out = CANDIDATES[method](kept.filled()), data.rows(~within).filled(kept)
        shares.append(np.mean(fitted.predict(out.columns(fitted.features)) == out.labels))
    return float(np.mean(shares))
