"""Fitting the curve of confidence.py."""

import numpy as np
from scipy.optimize import brentq
from sklearn.linear_model import LogisticRegression

from surfgrade.analysis.grading.classifiers import Matrix
from surfgrade.analysis.grading.confidence import Calibration
from surfgrade.analysis.surfaces import Mask

_LARGEST_LEAD = 10  # in medians; larger ones would decide the fit alone
_SAMPLE_WEIGHT = 30.0  # against the penalty on the slope, which is therefore weak


def fit_calibration(
    *, leads: Matrix, right: Mask, accuracy: float, specimen_count: int
) -> Calibration:
    """Fit the curve to held-out samples.

    The curve is then shifted until its mean is `accuracy`, which allows for the choice of method.
    """
    typical_lead = float(np.median(leads)) or 1.0
    leads = np.minimum(leads / typical_lead, _LARGEST_LEAD)
    # One right and one wrong sample on the border give the curve a shape even if none was wrong.
    inputs = np.append(leads, [0, 0])[:, None]
    weights = np.full(len(inputs), _SAMPLE_WEIGHT)
    curve = LogisticRegression().fit(inputs, [*right, False, True], weights)
    slope = max(float(curve.coef_[0, 0]), 0)
    ceiling = (specimen_count + 1) / (specimen_count + 2)
    wanted_mean = np.clip(accuracy, 0.01, ceiling * (len(leads) + 1) / (len(leads) + 2))

    def excess(intercept: float) -> float:
        return float(Calibration(slope, intercept, ceiling)(leads).mean() - wanted_mean)

    bound = 40 + _LARGEST_LEAD * slope
    return Calibration(slope / typical_lead, float(brentq(excess, -bound, bound)), ceiling)
