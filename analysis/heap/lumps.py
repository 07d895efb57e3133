"""Lumps: places that bulge about as steeply as a ball that is sunk to its middle.

They are the peaks of the Laplacian of Gaussian, over place and scale. For a half ball, both the
scale of the peak and its value are proportional to the ball's diameter.
"""

import math

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from surfgrade.analysis.parameter_names import Features
from surfgrade.analysis.surfaces import Floats, Mask
from surfgrade.analysis.surfaces.gaps import bridge

_SMALLEST_DIAMETER_MM = 0.7
_SCALES_PER_OCTAVE = 3
_OCTAVES = 5
_SIGMA_PER_DIAMETER = 0.3
_LEAST_BULGE = 0.14  # response per diameter; a half ball gives 0.32
_LARGEST_FLAW_MM = 1.05  # at a resolution of 1 mm; it grows with the root of that
_FLAW_REACH_MM = 1.3  # from the rim of a larger lump
_LEAST_OWNER_RATIO = 1.5  # of that lump's diameter to the flaw's
_WIDEST_DIRECT_SIGMA_PX = 8
_HIGHEST_FREQUENCY = 5.5  # in radians per sigma; a Gaussian lets 3e-7 of it through


def lump_features(
    relief_mm: Floats, inside: Mask, pitch_mm: float, resolution_mm: float
) -> Features:
    """The lumps' number, sizes and cover. `relief_mm` is the flank less its form."""
    diameters_mm = find_lumps(relief_mm, inside, pitch_mm, resolution_mm)[:, 2]
    features: Features = {"heap.lump_count": float(len(diameters_mm))}
    for least_mm in (2, 4):
        features[f"heap.lumps_over_{least_mm}mm"] = float((diameters_mm > least_mm).sum())
    for percentile in (10, 50, 90):
        size_mm = np.percentile(diameters_mm, percentile) if len(diameters_mm) else 0
        features[f"heap.lump_d{percentile}_mm"] = float(size_mm)
    lumps_mm2 = math.pi / 4 * float((diameters_mm**2).sum())
    features["heap.lump_cover_percent"] = 100 * lumps_mm2 / (int(inside.sum()) * pitch_mm**2)
    return features


def find_lumps(relief_mm: Floats, inside: Mask, pitch_mm: float, resolution_mm: float) -> Floats:
    """Each lump's row, column and diameter in mm. `resolution_mm` is 0 unless photos state it."""
    steps = np.arange(-1, _SCALES_PER_OCTAVE * _OCTAVES)
    diameters_mm = _SMALLEST_DIAMETER_MM * 2 ** (steps / _SCALES_PER_OCTAVE)
    responses = _responses(relief_mm, diameters_mm * _SIGMA_PER_DIAMETER / pitch_mm)
    peaks = [
        _peaks(responses[n - 1 : n + 2], diameters_mm[n], inside)
        for n in range(1, len(diameters_mm) - 1)
    ]
    lumps = _without_overlaps(np.concatenate(peaks), pitch_mm)
    return _without_flaws_at_rims(lumps, pitch_mm, resolution_mm)


def _without_flaws_at_rims(lumps: Floats, pitch_mm: float, resolution_mm: float) -> Floats:
    """Photos show little beside a lump's wall, so a speck of a peak there is a flaw of the fit."""
    diameters_mm = lumps[:, 2]
    small = np.flatnonzero(diameters_mm < _LARGEST_FLAW_MM * math.sqrt(resolution_mm))
    distances_mm = cdist(lumps[small, :2], lumps[:, :2]) * pitch_mm
    is_at_rim = distances_mm < diameters_mm / 2 + _FLAW_REACH_MM
    is_larger = diameters_mm > _LEAST_OWNER_RATIO * diameters_mm[small, None]
    return np.delete(lumps, small[(is_at_rim & is_larger).any(axis=1)], axis=0)


def _responses(relief_mm: Floats, sigmas_px: Floats) -> list[Floats]:
    """The scale-normalised, negative Laplacian of Gaussian at each of the rising scales."""
    filled_mm: Floats = relief_mm.astype(np.float32)
    bridge(filled_mm)
    is_narrow = sigmas_px <= _WIDEST_DIRECT_SIGMA_PX
    narrow = _narrow_responses(filled_mm, sigmas_px[is_narrow])
    return narrow + _wide_responses(filled_mm, sigmas_px[~is_narrow])


def _narrow_responses(filled_mm: Floats, sigmas_px: Floats) -> list[Floats]:
    blurred_mm = filled_mm
    responses: list[Floats] = []
    previous_sigma = 0.0
    for sigma in sigmas_px.tolist():
        added_sigma = math.sqrt(sigma**2 - previous_sigma**2)
        blurred_mm = np.asarray(cv2.GaussianBlur(blurred_mm, (0, 0), added_sigma))
        responses.append(np.asarray(cv2.Laplacian(blurred_mm, -1, scale=-(sigma**2))))
        previous_sigma = sigma
    return responses


def _wide_responses(filled_mm: Floats, sigmas_px: Floats) -> list[Floats]:
    """A wide Gaussian leaves only a few long waves, so it is faster to work on those."""
    down, row_waves = _cosines(filled_mm.shape[0])
    across, column_waves = _cosines(filled_mm.shape[1])
    spectrum = _analyser(row_waves) @ filled_mm @ _analyser(column_waves).T
    # The five-point Laplacian multiplies each wave by a factor.
    spectrum *= 4 - 2 * np.cos(down)[:, None] - 2 * np.cos(across)
    responses = []
    for sigma in sigmas_px.tolist():
        rows = np.count_nonzero(down * sigma < _HIGHEST_FREQUENCY)
        columns = np.count_nonzero(across * sigma < _HIGHEST_FREQUENCY)
        gains = sigma**2 * np.exp(-(down[:rows, None] ** 2 + across[:columns] ** 2) * sigma**2 / 2)
        filtered = (gains * spectrum[:rows, :columns]).astype(np.float32)
        responses.append(row_waves[:rows].T @ filtered @ column_waves[:columns])
    return responses


def _cosines(count: int) -> tuple[Floats, Floats]:
    """The frequencies and the [wave, point] of the long waves that are mirrored at both ends."""
    frequencies = np.arange(0, _HIGHEST_FREQUENCY / _WIDEST_DIRECT_SIGMA_PX, np.pi / (count - 1))
    return frequencies, np.cos(np.outer(frequencies, np.arange(count))).astype(np.float32)


def _analyser(waves: Floats) -> Floats:
    """The matrix that gives each wave's amplitude. Mirroring repeats all points but the ends."""
    weighted = waves.copy()
    weighted[:, [0, -1]] /= 2
    return np.asarray(weighted / (weighted * waves).sum(axis=1, keepdims=True))


def _peaks(three_responses: list[Floats], diameter_mm: float, inside: Mask) -> Floats:
    """The row, column, diameter and response of each peak at the middle of three scales."""
    finer, middle, coarser = three_responses
    highest_nearby = cv2.dilate(np.maximum(np.maximum(finer, coarser), middle), np.ones((3, 3)))
    is_peak = (middle >= highest_nearby) & inside & (middle > float(_LEAST_BULGE * diameter_mm))
    at = np.unravel_index(np.flatnonzero(is_peak), is_peak.shape)  # faster than nonzero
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
