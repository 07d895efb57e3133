"""Which photos are fit for use, and what to tell the operator about those that are not."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.photo_sets import LEAST_VIEWS
from surfgrade.analysis.photos.reconstruction.markers import LEAST_MARKERS, FoundMarkers
from surfgrade.analysis.photos.reconstruction.photos import Picture
from surfgrade.analysis.photos.reconstruction.prepared_photos import (
    NOT_A_PHOTO,
    PreparedPhoto,
    RejectedPhoto,
)

_MOST_REJECTED_SHARE = 0.25
CLIPPED_GREY = 253
MOST_CLIPPED_SHARE = 0.3  # of the photo's middle
LEAST_HIGHLIGHT_GREY = 40
_MOST_BLUR_OVER_MEDIAN = 1.6


class Fault(NamedTuple):
    """The words for one fault, to complete "12 of 33 photos {description}: {remedy}"."""

    description: str
    remedy: str


FAULTS = {
    "unreadable": Fault("cannot be read", "copy them again, and check the camera's cable and card"),
    "other_size": Fault(
        "differ in size from the rest", "keep only one set, from one camera, in a folder"
    ),
    "overexposed": Fault("are overexposed", "shorten the exposure, or dim the lights"),
    "underexposed": Fault("are underexposed", "check that the lights are on, or expose for longer"),
    "markers_covered": Fault(
        "show too few of the mat's markers",
        "brush the markers clean, have the whole mat in view and in focus, and check that it is "
        "the mat that mat.json describes",
    ),
    "wrong_mat": Fault(
        "show markers that do not lie as mat.json says",
        "check that the file describes this mat, that its x and y bars were measured and "
        "entered in that order, and that the mat lies flat",
    ),
    "zoom_changed": Fault(
        "were taken with another zoom or focus than the rest",
        "tape the zoom and focus rings, switch autofocus off, and photograph the heap again",
    ),
    "blurred": Fault(
        "are blurred",
        "focus on the near flank, stop down to f/16, and let the table settle for longer",
    ),
    "table_did_not_turn": Fault(
        "show the same view as another, so the table did not turn",
        "check its motor and belt, and that the mat is fixed to it",
    ),
    "obstructed": Fault(
        "show something that the others do not", "keep hands and dust out of the picture"
    ),
}


class CaptureError(InputError):
    """The photos cannot give a heap that can be trusted. `code` names the cause."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(cause)
        self.code = code


class Rejections:
    """Collects the photos that are left out, and refuses the set once there are too many."""

    def __init__(self, pictures: Sequence[PreparedPhoto | RejectedPhoto]) -> None:
        self.reasons: dict[str, str] = {}  # by file name
        self._total = len(pictures)
        self._faulty: list[RejectedPhoto] = []
        self.add([])

    def add(self, rejected: Sequence[RejectedPhoto]) -> None:
        """Raises CaptureError if too many photos are now left out, or too few remain."""
        for photo in rejected:
            fault = photo.fault.replace("_", " ")
            self.reasons[photo.name] = f"{fault}: {photo.detail}" if photo.detail else fault
            if photo.fault == NOT_A_PHOTO:
                self._total -= 1
            else:
                self._faulty.append(photo)
        if len(self._faulty) > _MOST_REJECTED_SHARE * self._total:
            raise self.error()
        usable = self._total - len(self._faulty)
        if usable < LEAST_VIEWS:
            cause = f"too few views: {usable} usable photos, and a heap needs {LEAST_VIEWS}"
            cause += " from all around"
            if self.reasons:
                name, reason = next(iter(self.reasons.items()))
                cause += f"; {len(self.reasons)} were left out (such as {name}: {reason})"
            raise CaptureError("too_few_views", cause)

    @property
    def has_faults(self) -> bool:
        """Whether any photo was left out for a fault. Masks do not count."""
        return bool(self._faulty)

    def error(self, prefix: str = "") -> CaptureError:
        """The error that names the commonest fault so far."""
        code, count = Counter(photo.fault for photo in self._faulty).most_common(1)[0]
        first = next(photo for photo in self._faulty if photo.fault == code)
        example = f"{first.name}: {first.detail}" if first.detail else first.name
        fault = FAULTS[code]
        return CaptureError(
            code,
            f"{prefix}{count} of {self._total} photos {fault.description} (such as {example}): "
            f"{fault.remedy}",
        )


def usable_photos(
    pictures: Sequence[PreparedPhoto | RejectedPhoto], rejections: Rejections
) -> list[PreparedPhoto]:
    """Those that pass the checks which do not need to know where the camera stood."""
    decoded = [each for each in pictures if isinstance(each, PreparedPhoto)]
    shapes = [each.photo.grey.shape for each in decoded]
    usual_shape = Counter(shapes).most_common(1)[0][0] if shapes else ()
    blurs_px = [each.markers.blur_px for each in decoded if each.markers.found.any()]
    most_blur_px = _MOST_BLUR_OVER_MEDIAN * median(blurs_px or [0]) + 1
    checked = [
        _checked(each, usual_shape, most_blur_px) if isinstance(each, PreparedPhoto) else each
        for each in pictures
    ]
    rejections.add([each for each in checked if isinstance(each, RejectedPhoto)])
    return [each for each in checked if isinstance(each, PreparedPhoto)]


def _checked(
    prepared: PreparedPhoto, usual_shape: tuple[int, ...], most_blur_px: float
) -> PreparedPhoto | RejectedPhoto:
    name = prepared.name
    grey = prepared.photo.grey
    if grey.shape != usual_shape:
        return RejectedPhoto(name, "other_size")
    clipped_share = np.mean(middle_of(grey, prepared.markers) >= CLIPPED_GREY)
    if clipped_share > MOST_CLIPPED_SHARE:
        return RejectedPhoto(
            name, "overexposed", f"{clipped_share:.0%} of its middle is pure white"
        )
    highlight = np.percentile(grey[::8, ::8], 98)
    if highlight < LEAST_HIGHLIGHT_GREY:
        return RejectedPhoto(name, "underexposed", f"its highlights reach {highlight:.0f} of 255")
    marker_count = int(prepared.markers.found.sum())
    if marker_count < LEAST_MARKERS:
        return RejectedPhoto(name, "markers_covered", f"{marker_count or 'no'} markers found")
    if prepared.markers.blur_px > most_blur_px:
        return RejectedPhoto(name, "blurred", f"by {prepared.markers.blur_px:.1f} pixels")
    return prepared


def middle_of(grey: Picture, markers: FoundMarkers) -> Picture:
    """Where the heap should be: among the markers or, without them, in the photo's middle."""
    corners_px = markers.corners_px[markers.found].reshape(-1, 2)
    if len(corners_px) < 4 * LEAST_MARKERS:
        corners_px = np.array([[0, 0], grey.shape[::-1]])
    low_px = corners_px.min(axis=0)
    span_px = np.ptp(corners_px, axis=0)
    left, top = (low_px + 0.4 * span_px).astype(int)
    right, bottom = (low_px + 0.6 * span_px).astype(int)
    return grey[top : bottom + 1 : 4, left : right + 1 : 4]
