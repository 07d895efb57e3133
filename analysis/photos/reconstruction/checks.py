"""Which photos are fit for use, and what to tell the operator about those that are not."""

from collections import Counter
from collections.abc import Sequence
from statistics import median

import numpy as np

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.photo_sets import LEAST_VIEWS
from surfgrade.analysis.photos.reconstruction.markers import LEAST_MARKERS
from surfgrade.analysis.photos.reconstruction.photos import Picture
from surfgrade.analysis.photos.reconstruction.shots import Shot, Spoilt

_MOST_SPOILT = 0.25
_CLIPPED, _MOST_CLIPPED, _DARKEST = 253, 0.3, 40  # codes of 255, and a share of the middle
_BLUR_OVER_OTHERS = 1.6

ADVICE = {
    "unreadable": ("cannot be read", "copy them again, and check the camera's cable and card"),
    "other_size": ("differ in size from the rest", "keep one set, from one camera, in a folder"),
    "overexposed": ("are overexposed", "shorten the exposure, or dim the lights"),
    "underexposed": ("are underexposed", "check that the lights are on, or expose for longer"),
    "markers_covered": (
        "show too few of the mat's markers",
        "brush them clean, have the whole mat in view and in focus, and check that it is the mat "
        "that mat.json describes",
    ),
    "wrong_mat": (
        "show markers that do not lie as mat.json says",
        "check that the file describes this mat, that it lies flat, and that nobody zoomed",
    ),
    "blurred": (
        "are blurred",
        "focus on the near flank, stop down to f/16, and let the table settle for longer",
    ),
    "table_did_not_turn": (
        "repeat another's view, so the table did not turn",
        "check its motor and belt, and that the mat is fixed to it",
    ),
    "obstructed": ("show something else than the rest", "keep hands and dust out of the picture"),
}


class CaptureError(InputError):
    """The photos cannot give a heap that may be trusted."""

    def __init__(self, code: str, cause: str) -> None:
        super().__init__(cause)
        self.code = code


class Tally:
    """Collects the photos that are dropped, and refuses the set once they are too many."""

    def __init__(self, total: int) -> None:
        self.dropped: dict[str, str] = {}
        self._total, self._spoilt = total, list[Spoilt]()
        self.drop([])

    def drop(self, spoilt: Sequence[Spoilt]) -> None:
        self._spoilt += spoilt
        for each in spoilt:
            self.dropped[each.name] = ": ".join(
                filter(None, (each.fault.replace("_", " "), each.detail))
            )
        if len(self._spoilt) > _MOST_SPOILT * self._total:
            raise self.refusal("")
        if self._total - len(self._spoilt) < LEAST_VIEWS:
            raise CaptureError(
                "too_few_views",
                f"too few views: {self._total - len(self._spoilt)} usable photos, and a heap needs "
                f"{LEAST_VIEWS} from all around",
            )

    def refusal(self, consequence: str) -> CaptureError:
        """Blames the commonest fault so far."""
        fault, count = Counter(each.fault for each in self._spoilt).most_common(1)[0]
        first = next(each for each in self._spoilt if each.fault == fault)
        example = first.name + f": {first.detail}" * bool(first.detail)
        what, remedy = ADVICE[fault]
        text = f"{consequence}{count} of {self._total} photos {what} (such as {example}): {remedy}"
        return CaptureError(fault, text)


def screened(shots: Sequence[Shot | Spoilt], tally: Tally) -> list[Shot]:
    """Those that pass what can be judged without knowing where the camera stood."""
    read = [shot for shot in shots if isinstance(shot, Shot)]
    shapes = Counter(shot.photo.grey.shape for shot in read)
    blurs = [shot.sighting.blur_px for shot in read if shot.sighting.found.any()]
    most_blur_px = _BLUR_OVER_OTHERS * median(blurs or [0]) + 1

    def judged(shot: Shot) -> Shot | Spoilt:
        found, shape = int(shot.sighting.found.sum()), shot.photo.grey.shape
        middle = _middle(shot)
        if shape != shapes.most_common(1)[0][0]:
            return Spoilt(shot.name, "other_size")
        # A white backdrop may fill the middle of a photo with no mat in it.
        if (clipped := np.mean(middle >= _CLIPPED)) > _MOST_CLIPPED:
            return Spoilt(shot.name, "overexposed", f"{clipped:.0%} of its middle is pure white")
        if (level := np.percentile(shot.photo.grey[::8, ::8], 98)) < _DARKEST:
            return Spoilt(shot.name, "underexposed", f"its highlights reach {level:.0f} of 255")
        if found < LEAST_MARKERS:
            return Spoilt(shot.name, "markers_covered", f"{found or 'no'} markers found")
        if shot.sighting.blur_px > most_blur_px:
            return Spoilt(shot.name, "blurred", f"by {shot.sighting.blur_px:.1f} pixels")
        return shot

    results = [judged(shot) if isinstance(shot, Shot) else shot for shot in shots]
    tally.drop([each for each in results if isinstance(each, Spoilt)])
    return [each for each in results if isinstance(each, Shot)]


def _middle(shot: Shot) -> Picture:
    """Where the heap should be: among the markers, or failing those, in the middle of the photo."""
    grey, corners = shot.photo.grey, shot.sighting.corners_px[shot.sighting.found].reshape(-1, 2)
    if len(corners) < 4 * LEAST_MARKERS:
        corners = np.array([[0, 0], grey.shape[::-1]])
    shares = np.array([[0.4], [0.6]])
    (left, top), (right, bottom) = (corners.min(0) + shares * np.ptp(corners, axis=0)).astype(int)
    return grey[top : bottom + 1 : 4, left : right + 1 : 4]
