"""Fitting a marker's known pattern to a photo, together with its blur and lighting.

Each marker is cut out of the photo as a square patch. The patch is compared with the blurred
pattern by linear least squares, the corners and the blur are corrected, and this is repeated.
Ink that spreads and a camera's tone curve move black-to-white and white-to-black edges alike, so
they do not move the corners.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import fft

from surfgrade.analysis.photos.reconstruction.photos import LINEAR, Picture
from surfgrade.analysis.surfaces import Floats, Mask

UNIT_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
_SAMPLES_PER_CELL = 6
_PATCH_BLUR = 0.9  # in samples; it makes the blur of any lens nearly Gaussian
_ITERATIONS = 3
_MOST_MISFIT = 0.1  # RMS, as a share of the contrast; above it, something covers the marker
_MOST_LAST_SHIFT = 0.3  # in samples; above it, the fit has not converged

# The unknowns, in order: x and y of four corners; the blur's covariance xx, yy and xy; contrast;
# tone curve; two slopes of the lighting; black level.
_CORNERS = slice(0, 8)
_BLUR = slice(8, 11)
_CONTRAST = 11
_UNKNOWNS = 16


class PatternFit(NamedTuple):
    """The result for each marker that was fitted."""

    corners_px: Floats  # [marker, corner, xy]
    blurs_px: Floats  # standard deviation in the worst direction
    is_whole: Mask


class PatternFitter:
    """Holds what all fits of one mat's patterns share. Threads may share one."""

    def __init__(self, patterns: Mask) -> None:
        margin = _SAMPLES_PER_CELL // 2
        side = patterns.shape[1] * _SAMPLES_PER_CELL
        size = side + 2 * margin
        self._size = size
        self._patch_corners = UNIT_SQUARE * side + margin - 0.5
        drawn = np.kron(patterns, np.ones((_SAMPLES_PER_CELL, _SAMPLES_PER_CELL), np.float32))
        padding = [(0, 0), (margin, margin), (margin, margin)]
        self._spectra = fft.rfft2(np.pad(drawn, padding, constant_values=1))

        fy, fx = np.meshgrid(fft.fftfreq(size), fft.rfftfreq(size), indexing="ij")
        wx, wy = np.stack([fx, fy]).astype(np.float32) * 2 * np.pi
        self._blur_exponents = np.stack([-(wx**2) / 2, -(wy**2) / 2, -wx * wy])
        # Times a spectrum, these give the pattern, its two slopes and its three changes with blur.
        gains = [np.ones_like(wx), 1j * wx, 1j * wy, *self._blur_exponents]
        self._gains = np.stack(gains).astype(np.complex64)

        v, u = (np.indices((size, size), np.float32) - margin + 0.5) / side
        self._ramps = np.stack([u, v]) - 0.5
        self._corner_weights = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v])

    def fit(self, grey: Picture, indices: list[int], corners_px: Floats) -> PatternFit:
        """Refines the rough corners of the markers with those indices in the mat."""
        count = len(indices)
        blurs = np.tile(np.array([1.2, 1.2, 0], np.float32), (count, 1))  # covariances
        for _ in range(_ITERATIONS):
            to_photo = [cv2.getPerspectiveTransform(self._patch_corners, c) for c in corners_px]
            patches = [self._patch(grey, *each) for each in zip(to_photo, corners_px, strict=True)]
            seen = np.stack(patches).reshape(count, -1, 1)
            design = self._design(indices, blurs)
            solution = np.linalg.solve(design @ design.mT + 1e-6 * np.eye(_UNKNOWNS), design @ seen)
            contrast = np.maximum(solution[:, _CONTRAST], 1e-4)
            shifts = np.clip(solution[:, _CORNERS, 0] / contrast, -2, 2).reshape(count, 4, 2)
            moved = zip((self._patch_corners + shifts)[:, None], to_photo, strict=True)
            corners_px = np.concatenate(
                [cv2.perspectiveTransform(*each) for each in moved], dtype="f4"
            )
            blurs += np.clip(solution[:, _BLUR, 0] / contrast, -0.5, 3).astype(np.float32)
            _keep_positive_definite(blurs)
        residuals = design.mT @ solution.astype(np.float32) - seen
        misfits = residuals.std(axis=(1, 2)) / contrast[:, 0]
        is_whole = (misfits < _MOST_MISFIT) & (np.abs(shifts).max(axis=(1, 2)) < _MOST_LAST_SHIFT)
        return PatternFit(corners_px, self._widest_blurs_px(corners_px, blurs), is_whole)

    def _design(self, indices: list[int], blurs: Floats) -> Floats:
        """[marker, unknown, sample]: how each unknown changes the patch."""
        shape = self._size, self._size
        spectra = self._spectra[indices] * np.exp(np.tensordot(blurs, self._blur_exponents, 1))
        drawn = fft.irfft2(spectra[:, None] * self._gains, shape)
        pattern = drawn[:, :1]
        slopes = drawn[:, 1:3]
        by_blur = drawn[:, 3:]
        by_corners = (self._corner_weights[:, None] * -slopes[:, None]).reshape(-1, 8, *shape)
        by_tone = pattern * (1 - pattern)
        by_lighting = pattern * self._ramps
        terms = [by_corners, by_blur, pattern, by_tone, by_lighting, np.ones_like(pattern)]
        return np.concatenate(terms, axis=1).reshape(len(indices), _UNKNOWNS, -1)

    def _patch(self, grey: Picture, to_photo: Floats, corners_px: Floats) -> Floats:
        """In linear light. It is cut out finer and then averaged, so that every pixel counts."""
        longest_side_px = np.linalg.norm(corners_px - np.roll(corners_px, 1, 0), axis=1).max()
        finer = int(longest_side_px / self._size) + 1
        shift = (1 / finer - 1) / 2
        fine = cv2.warpPerspective(
            grey,
            to_photo @ [[1 / finer, 0, shift], [0, 1 / finer, shift], [0, 0, 1]],
            (finer * self._size, finer * self._size),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        size = self._size, self._size
        patch = cv2.resize(cv2.LUT(fine, LINEAR), size, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.GaussianBlur(patch, (0, 0), _PATCH_BLUR))

    def _widest_blurs_px(self, corners_px: Floats, blurs: Floats) -> Floats:
        along_x = corners_px[:, 1] - corners_px[:, 0]
        along_y = corners_px[:, 3] - corners_px[:, 0]
        to_px = np.stack([along_x, along_y], axis=2) / (self._size - _SAMPLES_PER_CELL)
        covariances = blurs[:, [[0, 2], [2, 1]]] - _PATCH_BLUR**2 * np.eye(2)
        widest = np.linalg.eigvalsh(to_px @ covariances @ to_px.mT)[:, 1]
        return np.asarray(np.sqrt(np.maximum(widest, 0)))


def _keep_positive_definite(blurs: Floats) -> None:
    blurs[:, :2] = np.maximum(blurs[:, :2], 0.6)
    limits = 0.9 * np.sqrt(blurs[:, 0] * blurs[:, 1])
    blurs[:, 2] = np.clip(blurs[:, 2], -limits, limits)
