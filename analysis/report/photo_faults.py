"""A photo of a refused capture, with its exposure and the mat's markers marked on it."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.markers import (
    LEAST_MARKERS,
    FoundMarkers,
    MarkerFinder,
)
from surfgrade.analysis.photos.reconstruction.photos import read_photo
from surfgrade.analysis.report.picture import Picture, jpeg_url
from surfgrade.analysis.surfaces import Floats

_SIDE_PX = 1000
_WHITE_GREY = 253
_DARK_GREY = 40
_TOO_BRIGHT_RGB = (255, 40, 40)
_TOO_DARK_RGB = (40, 90, 255)
_FOUND_COLOUR = "#19e36b"
_MISSING_COLOUR = "#ff9d00"
_DETAIL_PX = 240


def marked(path: Path, mat: Mat) -> list[Picture]:
    """The whole photo with its marks, and then a part of it at full size, which shows any blur."""
    photo = read_photo(path)
    markers = MarkerFinder(mat).find(photo)
    whole = Image.fromarray(photo.grey)
    small = whole.copy()
    small.thumbnail((_SIDE_PX, _SIDE_PX))
    image, exposure = _with_exposure(np.asarray(small))

    scale = small.width / whole.width
    canvas = ImageDraw.Draw(image)
    for corners in markers.corners_px[markers.found] * scale:
        canvas.polygon(corners.ravel().tolist(), outline=_FOUND_COLOUR, width=3)
    missing = _places_of_missing(markers, mat) * scale
    for corners in missing:
        canvas.line(corners[[0, 1, 2, 3, 0, 2, 1, 3]].ravel().tolist(), _MISSING_COLOUR, 3)
    legend = [f"Green frames mark the {markers.found.sum()} of {len(mat.markers)} markers found."]
    if not markers.found.any():
        legend = ["None of the mat's markers was found."]
    if len(missing):
        legend.append("Orange crosses mark the others. The heap may hide a few.")
    caption = " ".join(exposure + legend)
    return [Picture(path.name, caption, jpeg_url(image)), _detail(whole, markers)]


def _with_exposure(grey: NDArray[np.uint8]) -> tuple[Image.Image, list[str]]:
    """Dark parts are marked only if the whole photo is dark, since a mat has much black ink."""
    colours = np.stack([grey] * 3, axis=-1)
    legend = []
    is_white = grey >= _WHITE_GREY
    colours[is_white] = _TOO_BRIGHT_RGB
    if is_white.any():
        legend.append(f"Red marks what is pure white: {is_white.mean():.1%} of the photo.")
    if np.percentile(grey, 98) < _DARK_GREY:
        is_dark = grey < _DARK_GREY
        colours[is_dark] += np.array(_TOO_DARK_RGB, np.uint8) // 2
        legend.append(f"Blue marks what is too dark: {is_dark.mean():.0%} of the photo.")
    return Image.fromarray(colours), legend


def _places_of_missing(markers: FoundMarkers, mat: Mat) -> Floats:
    """The mat is flat, so the markers that were found say where the others must be."""
    found = markers.found
    nowhere = np.empty((0, 4, 2))
    if found.sum() < LEAST_MARKERS or found.all():
        return nowhere
    seen_px = markers.corners_px[found].reshape(-1, 2)
    to_photo, _ = cv2.findHomography(mat.corners_mm[found].reshape(-1, 2), seen_px)
    if to_photo is None:
        return nowhere
    return np.asarray(cv2.perspectiveTransform(mat.corners_mm[~found], to_photo), np.float64)


def _detail(whole: Image.Image, markers: FoundMarkers) -> Picture:
    x = whole.width / 2
    y = whole.height / 2
    caption = "The photo's middle, enlarged."
    if markers.found.any():
        x, y = markers.corners_px[markers.found][0].mean(axis=0).tolist()
        caption = f"A marker, enlarged. The sharpest are blurred by {markers.blur_px:.1f} pixels."
    left = int(np.clip(x - _DETAIL_PX / 2, 0, max(whole.width - _DETAIL_PX, 0)))
    top = int(np.clip(y - _DETAIL_PX / 2, 0, max(whole.height - _DETAIL_PX, 0)))
    part = whole.crop((left, top, left + _DETAIL_PX, top + _DETAIL_PX))
    return Picture("Sharpness", caption, jpeg_url(part, 92))
