"""What training found out, as it is kept in a model."""

import numpy as np
from msgspec import Struct

from surfgrade.analysis.grading.classifiers import Labels

# Folds share most of their training data, so luck moves their accuracy more than an interval says.
_WIDENING = 1.2


class CurvePoint(Struct, frozen=True):
    """The accuracy on held-out specimens, after training on this many others."""

    specimens: int
    accuracy: float


class Validation(Struct, frozen=True, omit_defaults=True):
    """How the model did on specimens that it had not seen, in cross-validation."""

    accuracy: float | None  # None for a quantity
    confusion: list[list[int]]  # [true grade][grade given]
    folds: int
    samples: int
    specimens: int
    caveat: str | None
    interval: tuple[float, float] | None = None  # 95%, of the accuracy or of R²
    r2: float | None = None
    rmse: float | None = None
    compared: dict[str, float] = {}  # each method's own accuracy, in the same folds
    learning_curve: list[CurvePoint] = []
    specimen_counts: list[int] = []  # of each grade

    @property
    def sensitivity(self) -> list[float]:
        """For each grade, the share of its samples that were given that grade."""
        return [row[label] / sum(row) for label, row in enumerate(self.confusion)]

    @property
    def specificity(self) -> list[float]:
        """For each grade, the share of the other samples that were not given that grade."""
        others = (np.delete(self.confusion, label, axis=0) for label in range(len(self.confusion)))
        return [float(1 - rows[:, label].sum() / rows.sum()) for label, rows in enumerate(others)]

    @property
    def chance(self) -> float | None:
        """The accuracy of always giving the commonest grade."""
        return max(map(sum, self.confusion)) / self.samples if self.confusion else None

    @property
    def beats_guessing(self) -> bool:
        """Whether the held-out samples show that the model has learnt anything.

        It must beat always giving the commonest grade. Its whole interval must also lie above
        what its own answers would get right if they were handed out at random.
        """
        if self.accuracy is None:
            return self.interval is not None and self.interval[0] > 0
        shares = np.array(self.confusion) / self.samples
        at_random = float(shares.sum(axis=0) @ shares.sum(axis=1))
        least = self.accuracy
        if self.interval:
            least -= _WIDENING * (self.accuracy - self.interval[0])
        return self.accuracy > (self.chance or 0) and least > at_random


class HeldOut(Struct, frozen=True):
    """Each training sample, as scored by a model that had not seen its specimen."""

    truths: list[float]  # a place in the list of grades, or the quantity
    scores: list[float]
    specimens: list[int]


class Separation(Struct, frozen=True):
    """The feature that best tells two grades apart."""

    grades: tuple[str, str]
    feature: str
    d_prime: float


class PaperResult(Struct, frozen=True):
    """Mean accuracy over five stratified shuffle splits of the rows, which ignore specimens."""

    method: str
    features: str  # a band, gloss, or all
    training_share: float
    accuracy: float | None  # None if that share cannot hold every grade


def confusion_of(truths: Labels, given: Labels, grades: int) -> list[list[int]]:
    """Count the samples by [true grade][grade given]. `grades` is the number of grades."""
    counts = np.bincount(truths * grades + given, minlength=grades**2)
    return [list(map(int, row)) for row in counts.reshape(grades, grades)]
