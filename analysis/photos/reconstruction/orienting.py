"""Where each photo was taken from, and whether the views go all around the heap."""

from typing import NamedTuple

import cv2
import numpy as np

from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.photos.reconstruction import fixed_camera
from surfgrade.analysis.photos.reconstruction.adjustment import Adjustment, adjust, focal_changes
from surfgrade.analysis.photos.reconstruction.cameras import Cameras, first_guess
from surfgrade.analysis.photos.reconstruction.checks import CaptureError, Rejections
from surfgrade.analysis.photos.reconstruction.prepared_photos import PreparedPhoto, RejectedPhoto
from surfgrade.analysis.recipes import LATEST_VERSION, Version
from surfgrade.analysis.surfaces import Floats

_MOST_ERROR_PX = 2.0
_MOST_PRINT_ERROR = 0.004  # how far markers may lie from their places, in widths of the mat
# Autofocus makes the focal lengths of a hand-held set scatter, so the limit on a change grows with
# their scatter, from the first of these shares to the second.
_FOCAL_CHANGE_LIMITS = (0.007, 0.03)
_LIMIT_PER_SCATTER = 4
_LIMIT_PER_STANDARD_ERROR = 5
_MOST_VARIANCE_BEYOND_STRETCH = 0.3
_LEAST_GROUP_SHARE = 0.15
_SAME_VIEW_DEG = 0.5
WIDEST_GAP_DEG = 62
LEAST_ELEVATION_DEG = 20
MOST_BLUR_MM = 0.2
ALWAYS_ALLOWED_BLUR_PX = 1.5


class OrientedPhotos(NamedTuple):
    """The photos that can be used, in order around the mat, with their cameras."""

    photos: list[PreparedPhoto]
    cameras: Cameras
    marker_error_px: float  # the median
    corners_mm: Floats  # [corner, xyz]: where the markers' corners were found to lie
    is_camera_fixed: bool


def orient(
    photos: list[PreparedPhoto],
    mat: Mat,
    rejections: Rejections,
    version: Version = LATEST_VERSION,
    *,
    widest_gap_deg: float = WIDEST_GAP_DEG,
) -> OrientedPhotos:
    """Solves for the cameras, and leaves out the photos that do not fit the others.

    At version 1 of a recipe, small changes of zoom and focus are let through.
    """
    printed_mm = np.pad(mat.corners_mm.reshape(-1, 2), ((0, 0), (0, 1)))
    adjusted = _adjusted(photos, printed_mm, rejections)
    is_this_mat = _is_this_mat(adjusted, printed_mm)
    is_camera_fixed = is_this_mat and fixed_camera.is_fixed(adjusted.cameras)
    misfits = _misfits(photos, adjusted) if is_this_mat else []
    if is_camera_fixed and version > 1 and not misfits:
        misfits = fixed_camera.with_changed_lens(photos, adjusted)
    if misfits:
        rejections.add(misfits)
        # These have bent the common lens, so it is solved again without them.
        names = {photo.name for photo in misfits}
        others = [photo for photo in photos if photo.name not in names]
        return orient(others, mat, rejections, version, widest_gap_deg=widest_gap_deg)

    centre_mm = (printed_mm.min(axis=0) + printed_mm.max(axis=0)) / 2
    directions = adjusted.cameras.directions_from(centre_mm)
    pixel_mm = adjusted.cameras.pixel_mm(centre_mm)
    most_blur_px = max(MOST_BLUR_MM / pixel_mm, ALWAYS_ALLOWED_BLUR_PX)
    kept: list[int] = []
    rejected = []
    for view, photo in enumerate(photos):
        fits = np.nanmedian(adjusted.errors_px[view]) < _MOST_ERROR_PX
        is_above_mat = directions[view, 2] > 0
        if not (is_this_mat and fits and is_above_mat):
            rejected.append(RejectedPhoto(photo.name, "wrong_mat"))
        elif photo.markers.blur_px > most_blur_px:
            blur_mm = photo.markers.blur_px * pixel_mm
            rejected.append(RejectedPhoto(photo.name, "blurred", f"by {blur_mm:.2f} mm"))
        elif (directions[kept] @ directions[view] > np.cos(np.radians(_SAME_VIEW_DEG))).any():
            rejected.append(RejectedPhoto(photo.name, "table_did_not_turn"))
        else:
            kept.append(view)
    rejections.add(rejected)

    azimuths_deg = np.degrees(np.arctan2(directions[:, 1], directions[:, 0]))
    kept.sort(key=lambda view: azimuths_deg[view])
    _check_all_around(azimuths_deg[kept], widest_gap_deg, rejections)
    _check_elevation(directions)
    return OrientedPhotos(
        photos=[photos[view] for view in kept],
        cameras=adjusted.cameras[kept],
        marker_error_px=float(np.nanmedian(adjusted.errors_px[kept])),
        corners_mm=adjusted.points_mm,
        is_camera_fixed=is_camera_fixed,
    )


def seen_px(photos: list[PreparedPhoto]) -> Floats:
    """[view, corner, xy] of the markers. NaN where one was not found."""
    return np.array([photo.markers.corners_px.reshape(-1, 2) for photo in photos])


def _adjusted(
    photos: list[PreparedPhoto], printed_mm: Floats, rejections: Rejections
) -> Adjustment:
    shape = photos[0].photo.grey.shape
    corners_px = seen_px(photos)
    try:
        with np.errstate(all="ignore"):
            guess = first_guess(printed_mm, corners_px, shape)
            adjusted = adjust(guess, printed_mm, corners_px, shape)
        if np.isfinite(adjusted.points_mm).all():
            return adjusted
    except (np.linalg.LinAlgError, cv2.error):
        pass  # For example, all corners in mat.json lie on one line.
    rejections.add([RejectedPhoto(photo.name, "wrong_mat") for photo in photos])
    raise rejections.error()


def _is_this_mat(adjusted: Adjustment, printed_mm: Floats) -> bool:
    """Whether the corners that were seen could stay near their places in mat.json."""
    was_seen = np.isfinite(adjusted.errors_px).any(axis=0)
    offsets_mm = np.linalg.norm(adjusted.points_mm - printed_mm, axis=1)[was_seen]
    return bool(np.median(offsets_mm) < _MOST_PRINT_ERROR * np.ptp(printed_mm, axis=0).max())


def _misfits(photos: list[PreparedPhoto], adjusted: Adjustment) -> list[RejectedPhoto]:
    """The photos that do not fit the common lens, because of zooming or of a stretched mat."""
    shares, standard_errors = focal_changes(adjusted, seen_px(photos))
    if np.ptp(shares) > _FOCAL_CHANGE_LIMITS[0] and _is_due_to_stretch(shares, adjusted):
        detail = "the print is stretched more along one axis than the other"
        return [RejectedPhoto(photo.name, "wrong_mat", detail) for photo in photos]
    lower, usual, upper = np.percentile(fixed_camera.closest_half(shares), [25, 50, 75])
    changes = (1 + shares) / (1 + usual) - 1
    common_limit = np.clip(_LIMIT_PER_SCATTER * (upper - lower), *_FOCAL_CHANGE_LIMITS)
    limits = np.maximum(common_limit, _LIMIT_PER_STANDARD_ERROR * standard_errors)
    if np.mean(np.abs(changes) > limits) < _LEAST_GROUP_SHARE:
        # A small change in a few photos does less harm than losing their views.
        limits = np.maximum(limits, _FOCAL_CHANGE_LIMITS[1])
    return [
        RejectedPhoto(
            photo.name, "zoom_changed", f"its focal length differs by {abs(change):.0%} or more"
        )
        for photo, change, limit in zip(photos, changes, limits, strict=True)
        if abs(change) > limit
    ]


def _is_due_to_stretch(focal_shares: Floats, adjusted: Adjustment) -> bool:
    """A mat that is stretched along one axis mimics a zoom that rises and falls twice per turn."""
    x, y, _ = adjusted.cameras.directions_from(adjusted.points_mm.mean(axis=0)).T
    angles = 2 * np.arctan2(y, x)
    design = np.column_stack([np.ones_like(angles), np.cos(angles), np.sin(angles)])
    residuals = focal_shares - design @ np.linalg.lstsq(design, focal_shares)[0]
    return bool(residuals.var() < _MOST_VARIANCE_BEYOND_STRETCH * focal_shares.var())


def _check_all_around(
    rising_azimuths_deg: Floats, widest_gap_deg: float, rejections: Rejections
) -> None:
    gap_deg = np.diff(rising_azimuths_deg, append=rising_azimuths_deg[0] + 360).max()
    if gap_deg <= widest_gap_deg:
        return
    cause = f"too few views: none covers {gap_deg:.0f}° of the turn"
    if rejections.has_faults:
        raise rejections.error(f"{cause}; ")
    raise CaptureError("too_few_views", f"{cause}: photograph the heap from all around")


def _check_elevation(directions: Floats) -> None:
    elevation_deg = np.degrees(np.arcsin(np.median(directions[:, 2])))
    if elevation_deg < LEAST_ELEVATION_DEG:
        raise CaptureError(
            "too_few_views",
            f"the camera looks down by only {elevation_deg:.0f}°: raise it to 35–60°",
        )
