"""Judges one test photo, for someone who is adjusting a rig's camera and lamps.

The limits on exposure, blur and the camera's angle are those at which a reconstruction refuses
photos. The limit on the evenness of the light is only advice.
"""

import base64
from pathlib import Path

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction import checks, orienting
from surfgrade.analysis.photos.reconstruction.cameras import Cameras, first_guess
from surfgrade.analysis.photos.reconstruction.checks import FAULTS
from surfgrade.analysis.photos.reconstruction.markers import (
    LEAST_MARKERS,
    FoundMarkers,
    MarkerFinder,
)
from surfgrade.analysis.photos.reconstruction.photos import LINEAR, Picture, read_photo
from surfgrade.analysis.photos.trial_findings import Finding, TrialPhoto
from surfgrade.analysis.surfaces import Floats

_SHOWN_WIDTH_PX = 1400
_LEAST_SHARE_OF_MARKERS = 0.5  # a heap hides some of those behind it
_LEAST_EVENNESS = 0.5
_HEAP_DEPTH_MM = (
    50.0  # the flank that the camera sees is up to so much nearer than the mat's middle
)


def judge_photo(path: Path, mat: Mat | None) -> TrialPhoto:
    """Without a mat, only the exposure is judged. Raises InputError if the photo cannot be read."""
    photo = read_photo(path)
    grey = photo.grey
    seen = FoundMarkers(np.empty((0, 4, 2)), blur_px=np.nan, white=np.full(3, np.nan))
    findings = []
    if mat:
        seen = MarkerFinder(mat).find(photo)
        findings.append(_markers(seen))
    findings.append(_exposure(grey, seen))
    if mat and seen.found.sum() >= LEAST_MARKERS:
        printed_mm = np.pad(mat.corners_mm.reshape(-1, 2), ((0, 0), (0, 1)))
        camera = first_guess(printed_mm, seen.corners_px.reshape(1, -1, 2), grey.shape)
        centre_mm = (printed_mm.min(axis=0) + printed_mm.max(axis=0)) / 2
        markers_mm = printed_mm.reshape(-1, 4, 3).mean(axis=1)
        findings += [
            _sharpness(seen, camera, markers_mm, centre_mm),
            _evenness(grey, seen),
            _angle(camera, centre_mm),
        ]
    corners_px = seen.corners_px[seen.found].round(1).tolist()
    return TrialPhoto(
        width_px=grey.shape[1],
        height_px=grey.shape[0],
        findings=findings,
        markers=[[(x, y) for x, y in corners] for corners in corners_px],
        url=_small_copy(grey),
    )


def _markers(seen: FoundMarkers) -> Finding:
    count = int(seen.found.sum())
    total = len(seen.found)
    is_enough = count >= max(LEAST_MARKERS, _LEAST_SHARE_OF_MARKERS * total)
    advice = None if is_enough else FAULTS["markers_covered"].remedy
    return Finding("Markers", f"{count} of {total} found", advice)


def _exposure(grey: Picture, seen: FoundMarkers) -> Finding:
    clipped_share = np.mean(checks.middle_of(grey, seen) >= checks.CLIPPED_GREY)
    highlight = np.percentile(grey[::8, ::8], 98)
    advice = None
    if clipped_share > checks.MOST_CLIPPED_SHARE:
        advice = FAULTS["overexposed"].remedy
    elif highlight < checks.LEAST_HIGHLIGHT_GREY:
        advice = FAULTS["underexposed"].remedy
    found = (
        f"highlights reach {highlight:.0f} of 255, and {clipped_share:.0%} of the middle is "
        "pure white"
    )
    return Finding("Exposure", found, advice)


def _sharpness(
    seen: FoundMarkers, camera: Cameras, markers_mm: Floats, centre_mm: Floats
) -> Finding:
    """Powder has no known edges. So the markers that are as far away as the heap stand for it."""
    assert seen.blurs_px is not None
    centre_depth_mm = camera.in_camera_frames(centre_mm[None])[0, 0, 2]
    nearer_mm = centre_depth_mm - camera.in_camera_frames(markers_mm)[0, :, 2]
    is_beside_heap = seen.found & (nearer_mm >= 0) & (nearer_mm <= _HEAP_DEPTH_MM)
    if not is_beside_heap.any():
        advice = "have the markers on the left and right of the heap in view"
        return Finding("Sharpness", "not known at the heap's distance", advice)
    blur_px = float(np.median(seen.blurs_px[is_beside_heap]))
    pixel_mm = camera.pixel_mm(centre_mm)
    most_px = max(orienting.MOST_BLUR_MM / pixel_mm, orienting.ALWAYS_ALLOWED_BLUR_PX)
    found = (
        f"{blur_px * pixel_mm:.2f} mm of blur at the heap's distance; "
        f"the limit is {most_px * pixel_mm:.2f} mm"
    )
    return Finding("Sharpness", found, FAULTS["blurred"].remedy if blur_px > most_px else None)


def _evenness(grey: Picture, seen: FoundMarkers) -> Finding:
    """Compares the bare paper in and around each marker."""
    whites = []
    for corners_px in seen.corners_px[seen.found]:
        left, top = np.maximum(corners_px.min(axis=0).astype(int), 0)
        right, bottom = corners_px.max(axis=0).astype(int)
        whites.append(np.percentile(LINEAR[grey[top : bottom + 1, left : right + 1]], 90))
    evenness = min(whites) / max(whites)
    advice = None
    if evenness < _LEAST_EVENNESS:
        advice = "move the lamps until the mat is about equally bright all around"
    found = f"the dimmest marker is {evenness:.0%} as bright as the brightest"
    return Finding("Light", found, advice)


def _angle(camera: Cameras, centre_mm: Floats) -> Finding:
    elevation_deg = np.degrees(np.arcsin(camera.directions_from(centre_mm)[0, 2]))
    advice = None
    if elevation_deg < orienting.LEAST_ELEVATION_DEG:
        advice = "raise the camera until it looks down at about 40°"
    return Finding("Camera's angle", f"about {elevation_deg:.0f}° above the table", advice)


def _small_copy(grey: Picture) -> str:
    scale = min(_SHOWN_WIDTH_PX / grey.shape[1], 1)
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", small)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
