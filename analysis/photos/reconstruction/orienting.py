"""Where each photo was taken from, and whether the views go all around."""

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction.cameras import Cameras, adjust, first_guess
from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Tally
from surfgrade.analysis.photos.reconstruction.shots import Shot, Spoilt

_WORST_MISS_PX = 2.0
_WORST_PRINT = 0.004  # how far markers may stray within the mat, as a share of its width
_SAME_VIEW_DEG = 0.5
_WIDEST_GAP_DEG = 62
_LOWEST_DEG = 20
_MOST_BLUR_MM, _LEAST_BLUR_PX = 0.2, 1.5


def oriented(shots: list[Shot], mat: Mat, tally: Tally) -> tuple[list[Shot], Cameras, float]:
    """The shots that can be used, in order around the mat; their cameras; the median miss."""
    printed_mm, shape = (
        np.pad(mat.corners_mm.reshape(-1, 2), ((0, 0), (0, 1))),
        shots[0].photo.grey.shape,
    )
    seen_px = np.array([shot.sighting.corners_px.reshape(-1, 2) for shot in shots])
    middle = (printed_mm.min(axis=0) + printed_mm.max(axis=0)) / 2
    try:
        with np.errstate(all="ignore"):
            cameras = first_guess(printed_mm, seen_px, shape)
            cameras, points_mm, misses_px = adjust(cameras, printed_mm, seen_px, shape)
    except (np.linalg.LinAlgError, cv2.error):  # a layout without area, say
        tally.drop([Spoilt(shot.name, "wrong_mat") for shot in shots])
    strays_mm = np.linalg.norm(points_mm - printed_mm, axis=1)[np.isfinite(misses_px).any(axis=0)]
    is_this_mat = np.median(strays_mm) < _WORST_PRINT * np.ptp(printed_mm, axis=0).max()
    sights = cameras.eyes_mm - middle
    sights /= np.linalg.norm(sights, axis=1, keepdims=True)
    pixel_mm = cameras.pixel_mm(middle)
    kept, spoilt = list[int](), []
    for view, shot in enumerate(shots):
        miss_px = np.median(misses_px[view][np.isfinite(seen_px[view, :, 0])])
        if not (is_this_mat and miss_px < _WORST_MISS_PX and sights[view, 2] > 0):
            spoilt.append(Spoilt(shot.name, "wrong_mat"))
        elif shot.sighting.blur_px > max(_MOST_BLUR_MM / pixel_mm, _LEAST_BLUR_PX):
            spoilt.append(
                Spoilt(shot.name, "blurred", f"by {shot.sighting.blur_px * pixel_mm:.2f} mm")
            )
        elif (sights[kept] @ sights[view] > np.cos(np.radians(_SAME_VIEW_DEG))).any():
            spoilt.append(Spoilt(shot.name, "table_did_not_turn"))
        else:
            kept.append(view)
    tally.drop(spoilt)
    around_deg = np.degrees(np.arctan2(sights[:, 1], sights[:, 0]))
    kept.sort(key=around_deg.__getitem__)
    if (gap := np.diff(around_deg[kept], append=around_deg[kept[0]] + 360).max()) > _WIDEST_GAP_DEG:
        lack = f"too few views: none covers {gap:.0f}° of the turn"
        if tally.dropped:
            raise tally.refusal(f"{lack}; ")
        raise CaptureError("too_few_views", f"{lack}: photograph the heap from all around")
    if (down_deg := np.degrees(np.arcsin(np.median(sights[:, 2])))) < _LOWEST_DEG:
        raise CaptureError(
            "too_few_views", f"the camera looks down by only {down_deg:.0f}°: raise it to 35–60°"
        )
    return [shots[view] for view in kept], cameras[kept], float(np.nanmedian(misses_px[kept]))
