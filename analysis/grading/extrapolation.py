"""Whether a sample lies beyond an end of a model's scale.

A classifier cannot tell: a tree or a cubic surface answers anything outside its training data.
So this asks the features that rise or fall steadily along the scale. It needs only the ranges
of the envelope, which every model has, and so it works in the same way for every method.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from surfgrade.analysis.grading.envelope import Envelope

_LEAST_CORRELATION = 0.7  # of a feature with the scale
_LEAST_SEPARATION = 0.5  # of the two ends by a feature, as a share of the best feature's
_LEAST_AGREEMENT = 2 / 3  # the share of those features that must lie beyond the end


def score_beyond_ends(
    envelope: Envelope, scores: Sequence[float], features: Mapping[str, float | None]
) -> float | None:
    """Extrapolate a cautious score, or return None if the sample lies beyond neither end.

    `scores` has the typical score of each of the envelope's groups, and rises. The result is
    below the first or above the last. It is good enough to compare with a limit, not to publish.
    """
    low, high = envelope.ranges
    centres = (low + high) / 2
    values = np.array([features.get(name) for name in envelope.features], np.float64)

    half_widths = (high - low) / 2
    separation = np.abs(centres[-1] - centres[0]) / (half_widths[0] + half_widths[-1] + 1e-300)

    # Texture parameters change by a factor from one grade to the next, hence logarithms.
    positive = (centres > 0).all(axis=0)
    centres[:, positive] = np.log(centres[:, positive])
    values[positive] = np.log(np.maximum(values[positive], 1e-300))

    with np.errstate(invalid="ignore", divide="ignore"):  # a feature may be equal in all groups
        correlation = np.corrcoef(scores, centres.T)[0, 1:]
    steady = (np.abs(correlation) >= _LEAST_CORRELATION) & (separation > 0)
    if not steady.any():
        return None
    chosen = steady & (separation >= _LEAST_SEPARATION * separation[steady].max())

    # 0 is the middle of the first group, and 1 of the last. An undefined feature is in between.
    first = centres[0, chosen]
    last = centres[-1, chosen]
    positions = np.sort(np.nan_to_num((values[chosen] - first) / (last - first), nan=0.5))
    needed = int(np.ceil(_LEAST_AGREEMENT * len(positions)))
    if positions[needed - 1] < 0:
        position = positions[needed - 1]
    elif positions[-needed] > 1:
        position = positions[-needed]
    else:
        return None
    return float(scores[0] + position * (scores[-1] - scores[0]))
