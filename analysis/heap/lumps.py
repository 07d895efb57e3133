"""Lumps: places that bulge about as steeply as a ball that is sunk to its middle.

They are the peaks of the Laplacian of Gaussian, over place and scale. For a half ball, both the
scale of the peak and its value are proportional to the ball's diameter.
"""

import math

import cv2
import numpy as np
from scipy.spatial import KDTree

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.surfaces.gaps import bridge

_SMALLEST_DIAMETER_MM = 0.7
_SCALES_PER_OCTAVE = 3
_OCTAVES = 5
_SIGMA_PER_DIAMETER = 0.3
_LEAST_BULGE = 0.14  # response per diameter; a half ball gives 0.32


def lump_features(relief_mm: Floats, inside: Mask, pitch_mm: float) -> Features:
    """The lumps' number, sizes and cover. `relief_mm` is the flank less its form."""
    diameters_mm = find_lumps(relief_mm, inside, pitch_mm)[:, 2]
    features: Features = {"heap.lump_count": float(len(diameters_mm))}
    for least_mm in (2, 4):
        features[f"heap.lumps_over_{least_mm}mm"] = float((diameters_mm > least_mm).sum())
    for percentile in (10, 50, 90):
        size_mm = np.percentile(diameters_mm, percentile) if len(diameters_mm) else 0
        features[f"heap.lump_d{percentile}_mm"] = float(size_mm)
    lumps_mm2 = math.pi / 4 * float((diameters_mm**2).sum())
    features["heap.lump_cover_percent"] = 100 * lumps_mm2 / (int(inside.sum()) * pitch_mm**2)
    return features


def find_lumps(relief_mm: Floats, inside: Mask, pitch_mm: float) -> Floats:
    """Each lump's row, column and diameter in mm."""
    steps = np.arange(-1, _SCALES_PER_OCTAVE * _OCTAVES)
    diameters_mm = _SMALLEST_DIAMETER_MM * 2 ** (steps / _SCALES_PER_OCTAVE)
    responses = _responses(relief_mm, diameters_mm * _SIGMA_PER_DIAMETER / pitch_mm)
    peaks = [
        _peaks(responses[n - 1 : n + 2], diameters_mm[n], inside)
        for n in range(1, len(diameters_mm) - 1)
    ]
    return _without_overlaps(np.concatenate(peaks), pitch_mm)


def _responses(relief_mm: Floats, sigmas_px: Floats) -> list[Floats]:
    """The scale-normalised, negative Laplacian of Gaussian at each of the rising scales."""
    blurred_mm: Floats = relief_mm.astype(np.float32)
    bridge(blurred_mm)
    responses: list[Floats] = []
    previous_sigma = 0.0
    for sigma in sigmas_px.tolist():
        added_sigma = math.sqrt(sigma**2 - previous_sigma**2)
        blurred_mm = np.asarray(cv2.GaussianBlur(blurred_mm, (0, 0), added_sigma))
        responses.append(np.asarray(cv2.Laplacian(blurred_mm, -1, scale=-(sigma**2))))
        previous_sigma = sigma
    return responses


def _peaks(three_responses: list[Floats], diameter_mm: float, inside: Mask) -> Floats:
    """The row, column, diameter and response of each peak at the middle of three scales."""
    finer, middle, coarser = three_responses
    highest_nearby = cv2.dilate(np.maximum(np.maximum(finer, coarser), middle), np.ones((3, 3)))
    at = np.nonzero((middle >= highest_nearby) & inside & (middle > _LEAST_BULGE * diameter_mm))
    # A parabola through the three responses places the peak between the scales.
    curvature = np.minimum(2 * (finer[at] + coarser[at] - 2 * middle[at]), -1e-9)
    steps = (finer[at] - coarser[at]) / curvature
    return np.column_stack([*at, diameter_mm * 2 ** (steps / _SCALES_PER_OCTAVE), middle[at]])


def _without_overlaps(peaks: Floats, pitch_mm: float) -> Floats:
    """A weaker peak within the radius of a stronger one is part of the same lump."""
    peaks = peaks[np.argsort(-peaks[:, 3])]
    places_mm = peaks[:, :2] * pitch_mm
    is_lump = np.ones(len(peaks), bool)
    for index, nearby in enumerate(KDTree(places_mm).query_ball_point(places_mm, peaks[:, 2] / 2)):
        if is_lump[index]:
            is_lump[[other for other in nearby if other > index]] = False
    return np.asarray(peaks[is_lump, :3])
