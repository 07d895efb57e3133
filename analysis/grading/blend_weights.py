"""Weighting the parts of a blend by how well they grade specimens that they have not seen.

On a few dozen specimens, the best weights are best partly by luck. So many weightings are averaged,
each by how well it does. With little evidence, the result stays near the usual weights.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from surfgrade.analysis.grading.blend_fit import fit_parts
from surfgrade.analysis.grading.blend_parts import PART_COUNT, BlendParts
from surfgrade.analysis.grading.classifiers import Matrix
from surfgrade.analysis.grading.dataset import Fold
from surfgrade.analysis.grading.methods import FoldFits

_LEVELS = (1, 6, 36)  # of a part's weight against another's; no part is left out altogether
_CANDIDATES = np.array([each for each in product(_LEVELS, repeat=PART_COUNT) if min(each) == 1])
_SOFTNESS = 0.15  # of the typical margin; a sample nearer to a border counts as partly right
_LOG_ODDS_PER_ROW = 2.0  # for a weighting that grades one more row right than another does
_MOST_ROWS_PER_FOLD = 300
_TINY = 1e-9


class _Trial(NamedTuple):
    parts: BlendParts
    margins: Matrix  # [candidate, held-out row]


def fit_folds(folds: Sequence[Fold]) -> FoldFits:
    """Fit a blend to each fold. Its weights come from the rows that the other folds held out."""
    trials = [_try_candidates(fold) for fold in folds]
    by_fold = []
    for trial in trials:
        factors = _choose_factors([other.margins for other in trials if other is not trial])
        by_fold.append(trial.parts.weighted(factors))
    final_factors = _choose_factors([trial.margins for trial in trials])
    return FoldFits(by_fold, fit=lambda data: fit_parts(data).weighted(final_factors))


def _try_candidates(fold: Fold) -> _Trial:
    """Find by how much each candidate's evidence for the true grade exceeds that for any other."""
    parts = fit_parts(fold.training)
    is_true = fold.held_out.labels[:, None] == parts.blend.labels
    # The fields of a specimen that is also in training would favour the parts that memorise it.
    is_new = ~np.isin(fold.held_out.labels, fold.held_out.split_labels)
    usable = np.flatnonzero(is_true.any(axis=1) & is_new)
    rows = np.random.default_rng(0).permutation(usable)[:_MOST_ROWS_PER_FOLD]
    values = fold.held_out.columns(parts.blend.features)[rows]
    evidence = np.tensordot(_CANDIDATES, parts.evidence(values), 1)
    best_other = np.where(is_true[rows], -np.inf, evidence).max(axis=2)
    return _Trial(parts, evidence[:, is_true[rows]] - best_other)


def _choose_factors(margins_by_fold: Sequence[Matrix]) -> Matrix:
    """A factor for each part, from the candidates' margins. The mean of the factors is 1."""
    if not any(margins.size for margins in margins_by_fold):
        return np.ones(PART_COUNT)
    margins = np.hstack(margins_by_fold)
    typical = np.median(np.abs(margins), axis=1, keepdims=True) + _TINY
    rows_right = expit(margins / (_SOFTNESS * typical)).sum(axis=1)
    factors = softmax(_LOG_ODDS_PER_ROW * rows_right) @ (_CANDIDATES / typical)
    return np.asarray(factors / factors.mean())
