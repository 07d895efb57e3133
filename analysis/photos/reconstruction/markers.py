"""Finding the mat's markers in one photo, to a few hundredths of a pixel.

OpenCV reads the codes, but defocus pulls its corners in by most of a pixel. So each marker's whole
known pattern is then fitted to the photo, by `pattern_fit`.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.pattern_fit import UNIT_SQUARE, PatternFitter
from surfgrade.analysis.photos.reconstruction.photos import COLOUR_STEP, LINEAR, Photo, Picture
from surfgrade.analysis.surfaces import Floats, Mask

LEAST_MARKERS = 3  # in one photo, for it to have a pose
_LARGEST_SEARCHED_PX = 2000  # Larger photos are searched at half size.
# The variances, in pixels², that our own processing adds to the blur.
_INTERPOLATION_BLUR = 1 / 6
_HALVING_BLUR = 1 / 4


@dataclass(frozen=True, slots=True, eq=False)
class FoundMarkers:
    """What one photo shows of the mat's markers."""

    corners_px: Floats  # [marker of the mat, corner, xy]; NaN if it was not found
    blur_px: float  # of the sharpest markers, as a standard deviation in the worst direction
    white: Floats  # linear red, green and blue of the paper
    blurs_px: Floats | None = None  # as `blur_px`, for each marker of the mat; NaN if not found

    @property
    def found(self) -> Mask:
        """For each marker of the mat, whether the photo shows all of it."""
        return ~np.isnan(self.corners_px[:, 0, 0])


class MarkerFinder:
    """Finds the markers of one mat in any number of photos. Threads may share one."""

    def __init__(self, mat: Mat) -> None:
        self._codes = mat.codes()
        self._patterns = mat.patterns()
        self._index_by_id = {marker.id: index for index, marker in enumerate(mat.markers)}
        self._fitter = PatternFitter(self._patterns)

    def find(self, photo: Photo) -> FoundMarkers:
        """A marker that is partly covered counts as not found."""
        is_halved = max(photo.grey.shape) > _LARGEST_SEARCHED_PX
        step = 2 if is_halved else 1
        grey = cv2.pyrDown(photo.grey) if is_halved else photo.grey
        corners_px = np.full((len(self._patterns), 4, 2), np.nan)
        indices, rough_corners_px = self._detect(grey)
        fit = self._fitter.fit(grey, indices, rough_corners_px) if indices else None
        if fit is None or not fit.is_whole.any():
            return FoundMarkers(corners_px, blur_px=np.nan, white=np.full(3, np.nan))
        corners_px[np.array(indices)[fit.is_whole]] = step * fit.corners_px[fit.is_whole]
        sharpest_px = float(np.percentile(fit.blurs_px[fit.is_whole], 10))
        own_blur = _INTERPOLATION_BLUR + _HALVING_BLUR if is_halved else _INTERPOLATION_BLUR
        blur_px = step * float(np.sqrt(max(sharpest_px**2 - own_blur, 0)))
        blurs_px = np.full(len(self._patterns), np.nan)
        variances = np.maximum(fit.blurs_px[fit.is_whole] ** 2 - own_blur, 0)
        blurs_px[np.array(indices)[fit.is_whole]] = step * np.sqrt(variances)
        white = self._paper_white(photo.colour, corners_px)
        return FoundMarkers(corners_px, blur_px, white, blurs_px)

    def _detect(self, grey: Picture) -> tuple[list[int], Floats]:
        """The index in the mat and the rough corners of each marker that appears just once."""
        window = max(grey.shape) // 80 * 2 + 3
        settings = cv2.aruco.DetectorParameters()
        settings.adaptiveThreshWinSizeMin = window // 3
        settings.adaptiveThreshWinSizeMax = window
        settings.adaptiveThreshWinSizeStep = window - window // 3
        settings.minMarkerDistanceRate = 0.03  # or the paper's edge can hide a marker near it
        corners, id_column, _ = cv2.aruco.ArucoDetector(self._codes, settings).detectMarkers(grey)
        ids = [] if id_column is None else id_column.ravel().tolist()
        kept = [n for n, id in enumerate(ids) if id in self._index_by_id and ids.count(id) == 1]
        return [self._index_by_id[ids[n]] for n in kept], np.reshape(corners, (-1, 4, 2))[kept]

    def _paper_white(self, colour: Picture, corners_px: Floats) -> Floats:
        """From the white cells, which are bare paper on any mat. The brightest are free of ink."""
        height, width = colour.shape[:2]
        whites = []
        for corners, pattern in zip(corners_px, self._patterns, strict=True):
            if not np.isfinite(corners).all():
                continue
            to_photo = cv2.getPerspectiveTransform(UNIT_SQUARE * len(pattern), corners.astype("f4"))
            cell_centres = np.argwhere(pattern)[None, :, ::-1] + 0.5
            centres_px = cv2.perspectiveTransform(cell_centres, to_photo)[0]
            x, y = ((centres_px + 0.5) / COLOUR_STEP).astype(int).T
            cells = LINEAR[colour[y.clip(0, height - 1), x.clip(0, width - 1)]]
            green = cells[:, 1]
            whites.append(cells[green >= np.percentile(green, 75)].mean(axis=0))
        return np.asarray(np.median(whites, axis=0))
