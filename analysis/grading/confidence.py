"""From a grade's lead over the next best grade to the chance that it is right."""

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels, Matrix


class Calibration(Struct, frozen=True):
    """A logistic curve of the lead. Its ceiling is low if there were few specimens."""

    slope: float
    intercept: float
    ceiling: float

    def __call__(self, leads: Matrix) -> Matrix:
        log_odds = self.slope * leads + self.intercept
        return np.asarray(self.ceiling * (1 + np.tanh(log_odds / 2)) / 2)


def leads_of(evidence: Matrix, labels: Labels) -> Matrix:
    """For each row, by how much the evidence for its label exceeds that for any other."""
    is_own = np.arange(evidence.shape[1]) == labels[:, None]
    best_other = np.where(is_own, -np.inf, evidence).max(axis=1)
    return np.asarray(np.clip(evidence[is_own] - best_other, 0, 1e6))
