"""Finding the mat's markers in one photo, to a few hundredths of a pixel.

OpenCV reads the codes, but defocus pulls its corners in by most of a pixel. So each marker's whole
known pattern is then fitted to the photo, together with its blur and lighting. Ink that spreads and
a camera's tone curve move black-to-white and white-to-black edges alike, and so cancel.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.photos import COLOUR_STEP, LINEAR, Photo, Picture
from surfgrade.analysis.surfaces import Floats, Mask

LEAST_MARKERS = 3  # in one photo, for it to have a pose
_SEARCH_PX = 2000  # larger photos are searched at half size
_CELL = 6  # samples along one cell of a marker
_PREBLUR = 0.9  # in samples; makes any lens's blur near enough to Gaussian
_WORST_MISFIT = 0.1  # RMS, as a share of the contrast; above it, something covers the marker
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    corners_px: Floats  # [marker of the mat, corner, xy]; NaN if not found
    blur_px: float  # standard deviation, the worst way, among the sharpest markers
    white: Floats  # linear red, green and blue of the paper

    @property
    def found(self) -> Mask:
        return ~np.isnan(self.corners_px[:, 0, 0])


class MarkerFinder:
    """Threads may share one."""

    def __init__(self, mat: Mat) -> None:
        self._codes, self._patterns = mat.codes(), mat.patterns()
        self._places = {marker.id: place for place, marker in enumerate(mat.markers)}
        cells = self._patterns.shape[1]
        margin, side = _CELL // 2, cells * _CELL
        self._size = size = side + 2 * margin
        self._frame = _SQUARE * side + margin - 0.5
        drawn = np.kron(self._patterns, np.ones((_CELL, _CELL), np.float32))
        self._spectra = fft.rfft2(
            np.pad(drawn, [(0, 0), *[(margin, margin)] * 2], constant_values=1)
        )
        wy, wx = np.meshgrid(fft.fftfreq(size), fft.rfftfreq(size), indexing="ij")
        self._waves = np.stack([wx, wy]).astype(np.float32) * 2 * np.pi
        v, u = (np.indices((size, size), np.float32) - margin + 0.5) / side
        self._tilts = np.stack([u, v]) - 0.5
        self._pulls = np.stack([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v])

    def find(self, photo: Photo) -> Sighting:
        step = 2 if max(photo.grey.shape) > _SEARCH_PX else 1
        grey = cv2.pyrDown(photo.grey) if step > 1 else photo.grey
        corners_px = np.full((len(self._places), 4, 2), np.nan)
        places, corners = self._detect(grey)
        if places:
            corners, blur_px, is_whole = self._fit(grey, places, corners)
            corners_px[np.array(places)[is_whole]] = step * corners[is_whole]
        if not places or not is_whole.any():
            return Sighting(corners_px, np.nan, np.full(3, np.nan))
        own_px2 = 1 / 6 + (step > 1) / 4  # what interpolating and halving have added
        blur = step * np.sqrt(max(float(np.percentile(blur_px[is_whole], 10)) ** 2 - own_px2, 0))
        return Sighting(corners_px, float(blur), self._white(photo.colour, corners_px))

    def _detect(self, grey: Picture) -> tuple[list[int], Floats]:
        settings = cv2.aruco.DetectorParameters()
        window = max(grey.shape) // 80 * 2 + 3
        settings.adaptiveThreshWinSizeMin, settings.adaptiveThreshWinSizeMax = window // 3, window
        settings.adaptiveThreshWinSizeStep = window - window // 3
        settings.minMarkerDistanceRate = 0.03  # else the paper's edge can swallow a marker near it
        corners, ids, _ = cv2.aruco.ArucoDetector(self._codes, settings).detectMarkers(grey)
        ids = [] if ids is None else ids.ravel().tolist()
        kept = [n for n, id in enumerate(ids) if id in self._places and ids.count(id) == 1]
        return [self._places[ids[n]] for n in kept], np.reshape(corners, (-1, 4, 2))[kept]

    def _fit(
        self, grey: Picture, places: list[int], corners: Floats
    ) -> tuple[Floats, Floats, Mask]:
        (wx, wy), count = self._waves, len(places)
        spread = np.tile(np.array([1.2, 1.2, 0], np.float32), (count, 1))  # xx, yy, xy
        for _ in range(3):
            onto = [cv2.getPerspectiveTransform(self._frame, each) for each in corners]
            seen = np.stack(
                [self._rectified(grey, *each) for each in zip(onto, corners, strict=True)]
            )
            bends = np.stack([-(wx**2) / 2, -(wy**2) / 2, -wx * wy])
            spectra = self._spectra[places] * np.exp(np.tensordot(spread, bends, 1))
            gains = np.stack([1 + 0 * wx, 1j * wx, 1j * wy, *bends]).astype(np.complex64)
            drawn = fft.irfft2(spectra[:, None] * gains, seen.shape[1:])
            model, slopes, blurs = drawn[:, :1], drawn[:, 1:3], drawn[:, 3:]
            moves = (self._pulls[:, None] * -slopes[:, None]).reshape(count, 8, *seen.shape[1:])
            terms = [moves, blurs, model, model * (1 - model), model * self._tilts, 1 + 0 * model]
            design = np.concatenate(terms, axis=1).reshape(count, 16, -1)
            seen = seen.reshape(count, -1, 1)
            solved = np.linalg.solve(design @ design.mT + 1e-6 * np.eye(16), design @ seen)
            contrast = np.maximum(solved[:, 11], 1e-4)
            shifts = np.clip(solved[:, :8, 0] / contrast, -2, 2).reshape(count, 4, 2)
            moved = zip((self._frame + shifts)[:, None], onto, strict=True)
            corners = np.concatenate(
                [cv2.perspectiveTransform(*each) for each in moved], dtype="f4"
            )
            spread += np.clip(solved[:, 8:11, 0] / contrast, -0.5, 3).astype(np.float32)
            spread[:, :2] = np.maximum(spread[:, :2], 0.6)
            limit = 0.9 * np.sqrt(spread[:, 0] * spread[:, 1])
            spread[:, 2] = np.clip(spread[:, 2], -limit, limit)
        misfit = (design.mT @ solved.astype(np.float32) - seen).std(axis=(1, 2)) / contrast[:, 0]
        is_whole = (misfit < _WORST_MISFIT) & (np.abs(shifts).max(axis=(1, 2)) < 0.3)
        sides = np.stack([corners[:, 1] - corners[:, 0], corners[:, 3] - corners[:, 0]], axis=2)
        to_px = sides / (self._size - _CELL)
        in_patch = spread[:, [[0, 2], [2, 1]]] - _PREBLUR**2 * np.eye(2)
        widest = np.linalg.eigvalsh(to_px @ in_patch @ to_px.mT)[:, 1]
        return corners, np.sqrt(np.maximum(widest, 0)), is_whole

    def _rectified(self, grey: Picture, onto: Floats, corners: Floats) -> Floats:
        """In linear light, with every pixel of the photo counted."""
        finer = int(np.linalg.norm(corners - np.roll(corners, 1, 0), axis=1).max() / self._size) + 1
        shift = (1 / finer - 1) / 2
        onto = onto @ [[1 / finer, 0, shift], [0, 1 / finer, shift], [0, 0, 1]]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        patch = cv2.warpPerspective(
            grey, onto, (finer * self._size,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE
        )
        patch = cv2.resize(cv2.LUT(patch, LINEAR), (self._size,) * 2, interpolation=cv2.INTER_AREA)
        return np.asarray(cv2.GaussianBlur(patch, (0, 0), _PREBLUR))

    def _white(self, colour: Picture, corners_px: Floats) -> Floats:
        """From the white cells, which are bare paper on any mat. The brighter are free of ink."""
        whites = []
        for corners, pattern in zip(corners_px, self._patterns, strict=True):
            if np.isfinite(corners).all():
                onto = cv2.getPerspectiveTransform(_SQUARE * len(pattern), corners.astype("f4"))
                centres = cv2.perspectiveTransform(np.argwhere(pattern)[None, :, ::-1] + 0.5, onto)
                x, y = ((centres[0] + 0.5) / COLOUR_STEP).astype(int).T
                cells = LINEAR[colour[y.clip(0, len(colour) - 1), x.clip(0, colour.shape[1] - 1)]]
                whites.append(cells[cells[:, 1] >= np.percentile(cells[:, 1], 75)].mean(axis=0))
        return np.asarray(np.median(whites, axis=0))
