"""What a fixed camera shows that a hand-held one cannot: a small change of zoom or of focus.

The place where the table's axis meets the mat stands still before a fixed camera. A photo with a
longer lens seems to be taken from nearer, so there that place moves along the line of sight and
nowhere else. A table with play, or a camera that was knocked, moves it sideways too.

A change of focus blurs the near markers more and the far ones less, or the reverse. Vibration
blurs them all alike.
"""

import numpy as np
from scipy import ndimage

from surfgrade.analysis.photos.reconstruction.adjustment import Adjustment
from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto, RejectedPhoto
from surfgrade.analysis.surfaces import Floats

_MOST_WANDER = 0.005  # of the axis, as a share of the camera's distance
_MOST_WOBBLE_DEG = 1.0
_MOST_FOCAL_CHANGE = 0.003
_LEAST_ZOOM_PER_SIDEWAYS = 3  # With less, it is the table or the camera that has moved.
_MOST_FOCUS_SHIFT_PX = 0.25
_FOCUS_LIMIT_PER_SCATTER = 5  # from one view to the next
_LEAST_JUDGED_VIEWS = 8
_LEAST_MARKERS_A_SIDE = 3
_LEAST_BLUR_PX = 1.0  # Less than this is mostly that of the pixels themselves.


def is_fixed(cameras: Cameras) -> bool:
    """Whether the camera stood still while the mat turned on a table."""
    places_mm = _axis_places_mm(cameras)
    usual_mm = np.median(places_mm, axis=0)
    wander_mm = np.linalg.norm((places_mm - usual_mm)[:, :2], axis=1)
    ups = cameras.poses[..., 2]
    wobble_deg = np.degrees(np.linalg.norm(ups - np.median(ups, axis=0), axis=1))
    stays_in_place = np.median(wander_mm) < _MOST_WANDER * usual_mm[2]
    return bool(stays_in_place and np.median(wobble_deg) < _MOST_WOBBLE_DEG)


def with_changed_lens(photos: list[PreparedPhoto], adjusted: Adjustment) -> list[RejectedPhoto]:
    """The photos of a fixed camera whose zoom, or else whose focus, is not the usual one."""
    return _zoomed(photos, adjusted.cameras) or _refocused(photos, adjusted)


def closest_half(values: Floats) -> Floats:
    """The half that lie closest together. They are of one group, even if the set has two."""
    ordered = np.sort(values)
    count = (len(ordered) + 1) // 2
    widths = ordered[count - 1 :] - ordered[: len(ordered) - count + 1]
    start = int(widths.argmin())
    return ordered[start : start + count]


def _zoomed(photos: list[PreparedPhoto], cameras: Cameras) -> list[RejectedPhoto]:
    places_mm = _axis_places_mm(cameras)
    places = places_mm / np.median(places_mm[:, 2])
    is_usual = np.isin(places[:, 2], closest_half(places[:, 2]))
    offsets = places - np.median(places[is_usual], axis=0)
    changes = np.abs(offsets[:, 2])
    sideways = np.linalg.norm(offsets[:, :2], axis=1)
    limits = np.maximum(_MOST_FOCAL_CHANGE, _LEAST_ZOOM_PER_SIDEWAYS * sideways)
    return [
        RejectedPhoto(photo.name, "zoom_changed", f"its focal length differs by {change:.1%}")
        for photo, change, limit in zip(photos, changes, limits, strict=True)
        if change > limit
    ]


def _refocused(photos: list[PreparedPhoto], adjusted: Adjustment) -> list[RejectedPhoto]:
    """Dust and vibration disturb single photos, so a change must last for two or more."""
    centres_mm = adjusted.points_mm.reshape(-1, 4, 3).mean(axis=1)
    blurs_px = np.array([photo.markers.blurs_px for photo in photos])
    shifts_px = _focus_shifts_px(adjusted.cameras, centres_mm, blurs_px)
    x, y, _ = adjusted.cameras.directions_from(centres_mm.mean(axis=0)).T
    around = [view for view in np.argsort(np.arctan2(y, x)) if np.isfinite(shifts_px[view])]
    if len(around) < _LEAST_JUDGED_VIEWS:
        return []
    scatter_px = np.median(np.abs(np.diff(shifts_px[around])))
    limit_px = max(_MOST_FOCUS_SHIFT_PX, _FOCUS_LIMIT_PER_SCATTER * scatter_px)
    lasting_px = ndimage.median_filter(shifts_px[around], 3, mode="wrap")
    changes_px = lasting_px - np.median(closest_half(lasting_px))
    return [
        RejectedPhoto(
            photos[view].name,
            "zoom_changed",
            f"it is focused {'nearer' if change_px > 0 else 'further away'} than the others",
        )
        for view, change_px in sorted(zip(around, changes_px, strict=True))
        if abs(change_px) > limit_px
    ]


def _axis_places_mm(cameras: Cameras) -> Floats:
    """[view, xyz] in each camera's frame: the point of the mat that moves least in the photos."""
    sideways = cameras.poses[:, :2] - cameras.poses[:, :2].mean(axis=0)
    x, y = np.linalg.lstsq(sideways[..., :2].reshape(-1, 2), -sideways[..., 3].ravel())[0]
    return cameras.in_camera_frames(np.array([[x, y, 0]]))[:, 0]


def _focus_shifts_px(cameras: Cameras, centres_mm: Floats, blurs_px: Floats) -> Floats:
    """For each view, how much more the far markers are blurred than usual, and the near ones less.

    `centres_mm` is [marker, xyz]. `blurs_px` is [view, marker], and NaN where a marker is hidden.
    A view with too few markers gets NaN.
    """
    is_found = np.isfinite(blurs_px)
    places_mm = cameras.in_camera_frames(centres_mm)
    across, _, depth = np.moveaxis(places_mm - places_mm[is_found].mean(axis=0), -1, 0)
    # The usual variance of the blur is a smooth function of a marker's place before the camera.
    terms = [np.ones_like(depth), across, depth, across**2, across * depth, depth**2, depth**3]
    design = np.stack(terms, axis=-1)
    variances = blurs_px**2
    excess = variances - design @ np.linalg.lstsq(design[is_found], variances[is_found])[0]
    # Dust and crumbs make one marker look blurred from every side.
    is_ever_found = is_found.any(axis=0)
    excess[:, is_ever_found] -= np.nanmedian(excess[:, is_ever_found], axis=0)

    reach_mm = np.abs(depth[is_found]).max() / 3
    usual_blur_px = max(float(np.nanmedian(blurs_px)), _LEAST_BLUR_PX)
    shifts_px = np.full(len(cameras), np.nan)
    for view in range(len(cameras)):
        far = excess[view, is_found[view] & (depth[view] > reach_mm)]
        near = excess[view, is_found[view] & (depth[view] < -reach_mm)]
        if min(len(far), len(near)) >= _LEAST_MARKERS_A_SIDE:
            # A small change of blur changes its variance by twice the blur, on each of two sides.
            shifts_px[view] = (np.median(far) - np.median(near)) / (4 * usual_blur_px)
    return shifts_px
