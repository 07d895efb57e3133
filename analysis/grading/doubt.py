"""The grades that cannot be told apart for a sample, such as "6 or 7".

This is conformal prediction. A grade is possible if its evidence falls short of the best by no
more than a margin. The margin is the one that held the true grade of 95% of the held-out samples.
"""

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels, Matrix
from surfgrade.analysis.grading.confidence import leads_of

COVERAGE = 0.95
_LEAST_MARGIN = 0.2  # of the typical lead: a sample on a border is in doubt even if none was wrong
_FEW_SAMPLES = 6  # a few samples can all be right by luck, so the least margin grows as 1 / n
_MOST_FOR_FEW = 0.5
_NEVER_GIVEN = 1e5  # a grade that falls short by more was absent from a fold's training


class Doubt(Struct, frozen=True):
    """The margin, and what it gave for the held-out samples."""

    margin: float
    coverage: float  # the share whose possible grades held the true one
    share_in_doubt: float  # the share with more than one possible grade

    def possible(self, evidence: Matrix) -> list[int]:
        """The possible labels, from one sample's evidence."""
        return [int(label) for label in np.flatnonzero(evidence.max() - evidence <= self.margin)]


def fit_doubt(evidence: Matrix, truths: Labels) -> Doubt:
    """Find the margin from the evidence of held-out samples."""
    shortfalls = evidence.max(axis=1, keepdims=True) - evidence
    of_truth = shortfalls[np.arange(len(truths)), truths]
    usable = np.where(of_truth < _NEVER_GIVEN, of_truth, 0)
    # This kind of quantile is the one that a new sample stays under with the stated chance.
    margin = float(np.quantile(usable, COVERAGE, method="weibull"))
    leads = leads_of(evidence, evidence.argmax(axis=1))
    typical_lead = float(np.median(np.where(leads < _NEVER_GIVEN, leads, 0)))
    least_share = float(np.clip(_FEW_SAMPLES / len(truths), _LEAST_MARGIN, _MOST_FOR_FEW))
    margin = max(margin, typical_lead * least_share)
    return Doubt(
        margin=margin,
        coverage=float(np.mean(of_truth <= margin)),
        share_in_doubt=float(np.mean(np.count_nonzero(shortfalls <= margin, axis=1) > 1)),
    )
