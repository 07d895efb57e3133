"""Bundle adjustment: the lens, the poses and the markers' corners that best explain the photos.

The corners give scale and frame, but they may move a little from where mat.json has them, as
paper does. The unknowns are the 5 values of the lens, then a small rotation and a shift for each
view, and a shift for each corner.

A camera that circles a flat mat cannot tell a shift of its principal point from a longer lens,
except through distortion. So that point is held near the middle. Heights hardly depend on it.
"""

from typing import NamedTuple

import cv2
import numpy as np

from surfgrade.analysis.photos.reconstruction.cameras import Cameras
from surfgrade.analysis.surfaces import Floats

_LENS = 5  # unknowns
_POSE = 6
_PRINT_TOLERANCE_MM = np.array([0.05, 0.05, 0.1])  # of a corner's x, y and z
_PRINCIPAL_POINT_TOLERANCE = 0.001  # from the middle, in picture widths
_LEAST_NOISE_PX = 0.05
_MOST_ITERATIONS = 20
_CONVERGED_MM = 3e-3
_RESECTION_STEPS = 4


class Adjustment(NamedTuple):
    """The solution, and how well it fits."""

    cameras: Cameras
    points_mm: Floats  # [point, xyz]
    errors_px: Floats  # [view, point]: from where it was seen to where it projects; NaN if hidden


class FocalChanges(NamedTuple):
    """For each view, by what share its own focal length differs from the common one."""

    shares: Floats
    standard_errors: Floats


class _Linearised(NamedTuple):
    """The weighted least-squares problem for one Gauss-Newton step."""

    residuals: Floats  # [view, point, xy, 1]
    by_camera: Floats  # [view, point, xy, lens and pose]
    by_point: Floats  # [view, point, xy, xyz]


def adjust(
    cameras: Cameras, printed_mm: Floats, seen_px: Floats, shape: tuple[int, ...]
) -> Adjustment:
    """Refines a first guess. `seen_px` is [view, point, xy], and NaN where a point is hidden."""
    expected_lens = np.array([cameras.lens[0], (shape[1] - 1) / 2, (shape[0] - 1) / 2, 0, 0])
    off_centre_px = _PRINCIPAL_POINT_TOLERANCE * max(shape)
    lens_weights = np.array([max(shape), off_centre_px, off_centre_px, 0.5, 1]) ** -2.0
    points_mm = printed_mm
    for _ in range(_MOST_ITERATIONS):
        problem = _linearised(cameras, points_mm, seen_px)
        matrix, right_side = _camera_equations(problem)
        matrix[range(_LENS), range(_LENS)] += lens_weights
        right_side[:_LENS] += lens_weights * (expected_lens - cameras.lens)
        camera_step, point_steps_mm = _solve(problem, matrix, right_side, points_mm - printed_mm)
        points_mm = points_mm + point_steps_mm
        cameras = _moved(cameras, camera_step)
        shifts_mm = camera_step[_LENS:].reshape(-1, _POSE)[:, 3:]
        if np.abs(shifts_mm).max() < _CONVERGED_MM:
            break
    errors_px = np.linalg.norm(seen_px - cameras.project(points_mm), axis=-1)
    return Adjustment(cameras, points_mm, errors_px)


def resected(cameras: Cameras, points_mm: Floats, seen_px: Floats) -> Cameras:
    """Refines poses that are nearly right. The lens and the points stay as they are."""
    views = len(cameras)
    for _ in range(_RESECTION_STEPS):
        problem = _linearised(cameras, points_mm, seen_px)
        design = problem.by_camera[..., _LENS:].reshape(views, -1, _POSE)
        residuals = problem.residuals.reshape(views, -1, 1)
        steps = np.linalg.solve(design.mT @ design, design.mT @ residuals)
        cameras = _moved(cameras, np.concatenate([np.zeros(_LENS), steps.ravel()]))
    return cameras


def focal_changes(adjusted: Adjustment, seen_px: Floats) -> FocalChanges:
    """Lets each view find a focal length of its own, along with its pose.

    A longer lens from further away shows the mat at the same size, but with less perspective. So
    a change of zoom is told from a change of distance, also in photos that were taken by hand.
    The corners have already absorbed part of any change, so the results are too small by up to
    a half.
    """
    problem = _linearised(adjusted.cameras, adjusted.points_mm, seen_px)
    views = len(seen_px)
    focal_and_pose = [0, *range(_LENS, _LENS + _POSE)]
    design = problem.by_camera[..., focal_and_pose].reshape(views, -1, len(focal_and_pose))
    residuals = problem.residuals.reshape(views, -1, 1)
    covariance = np.linalg.inv(design.mT @ design)
    steps = covariance @ design.mT @ residuals
    freedom = np.isfinite(seen_px).sum(axis=(1, 2)) - len(focal_and_pose)
    variances = ((residuals - design @ steps) ** 2).sum(axis=(1, 2)) / freedom
    focal_px = adjusted.cameras.lens[0]
    errors_px = np.sqrt(np.abs(variances * covariance[:, 0, 0]))
    return FocalChanges(steps[:, 0, 0] / focal_px, errors_px / focal_px)


def _linearised(cameras: Cameras, points_mm: Floats, seen_px: Floats) -> _Linearised:
    """With Cauchy's weights, so that a misplaced corner counts for little."""
    is_found = np.isfinite(seen_px[..., 0])
    residuals_px = np.where(is_found[..., None], seen_px - cameras.project(points_mm), 0)
    distances_px = np.linalg.norm(residuals_px, axis=-1)
    noise_px = max(np.median(distances_px[is_found]), _LEAST_NOISE_PX)
    root_weights = np.where(is_found, 1 / np.hypot(noise_px, distances_px / 2.5), 0)
    root_weights = root_weights[..., None, None]
    by_camera, by_point = _derivatives(cameras, points_mm)
    return _Linearised(
        residuals_px[..., None] * root_weights, by_camera * root_weights, by_point * root_weights
    )


def _camera_equations(problem: _Linearised) -> tuple[Floats, Floats]:
    """The normal equations for the lens and the poses, as if the points were fixed."""
    views = len(problem.residuals)
    size = _LENS + _POSE * views
    lens_columns = np.tile(np.arange(_LENS), (views, 1))
    columns = np.column_stack([lens_columns, np.arange(_LENS, size).reshape(-1, _POSE)])
    design = problem.by_camera.reshape(views, -1, _LENS + _POSE)
    matrix = np.zeros((size, size))
    right_side = np.zeros(size)
    np.add.at(matrix, (columns[:, :, None], columns[:, None]), design.mT @ design)
    np.add.at(right_side, columns, (design.mT @ problem.residuals.reshape(views, -1, 1))[..., 0])
    return matrix, right_side


def _solve(
    problem: _Linearised, matrix: Floats, right_side: Floats, offsets_mm: Floats
) -> tuple[Floats, Floats]:
    """The steps of the cameras and of the points, which are eliminated by Schur's complement.

    `offsets_mm` is how far each point has moved from its printed place. The pull back to that
    place stops growing beyond twice the tolerance, so that a wavy mat can be followed.
    """
    size = len(right_side)
    by_point = problem.by_point
    holds = 1 / (_PRINT_TOLERANCE_MM * np.maximum(_PRINT_TOLERANCE_MM, np.abs(offsets_mm) / 2))
    inverses = np.linalg.inv((by_point.mT @ by_point).sum(axis=0) + holds[..., None] * np.eye(3))
    point_sides = (by_point.mT @ problem.residuals).sum(axis=0) - (holds * offsets_mm)[..., None]

    per_view = by_point.mT @ problem.by_camera
    with_lens = per_view[..., :_LENS].sum(axis=0)
    with_poses = per_view[..., _LENS:].transpose(1, 2, 0, 3).reshape(-1, 3, size - _LENS)
    coupling = np.concatenate([with_lens, with_poses], axis=-1)  # [point, xyz, unknown]
    eliminator = (inverses @ coupling).reshape(-1, size).T

    reduced = matrix - eliminator @ coupling.reshape(-1, size)
    damped = reduced + 1e-9 * np.diag(reduced.diagonal())
    camera_step = np.linalg.solve(damped, right_side - eliminator @ point_sides.ravel())
    point_steps = inverses @ (point_sides - (coupling @ camera_step)[..., None])
    return camera_step, point_steps[..., 0]


def _derivatives(cameras: Cameras, points_mm: Floats) -> tuple[Floats, Floats]:
    """Of each projected pixel: by the lens and the pose of its camera, and by its point."""
    focal, _, _, k1, k2 = cameras.lens
    local_mm = cameras.in_camera_frames(points_mm)
    normalised = (local_mm[..., :2] / local_mm[..., 2:])[..., None]
    radius2 = normalised.mT @ normalised
    distortion = 1 + radius2 * (k1 + k2 * radius2)
    identity = np.broadcast_to(np.eye(2), (*radius2.shape[:2], 2, 2))
    radial_part = (2 * k1 + 4 * k2 * radius2) * normalised * normalised.mT
    by_normalised = focal * (distortion * identity + radial_part)
    depth_mm = local_mm[..., 2, None, None]
    by_shift = by_normalised @ np.concatenate([identity, -normalised], axis=-1) / depth_mm
    by_rotation = np.cross(local_mm[:, :, None], by_shift)
    by_focal = normalised * distortion
    by_k1 = focal * normalised * radius2
    by_k2 = focal * normalised * radius2**2
    by_camera = np.concatenate([by_focal, identity, by_k1, by_k2, by_rotation, by_shift], axis=-1)
    return by_camera, by_shift @ cameras.poses[:, None, :, :3]


def _moved(cameras: Cameras, step: Floats) -> Cameras:
    pose_steps = step[_LENS:].reshape(-1, _POSE)
    poses = np.array([cv2.Rodrigues(each[:3])[0] for each in pose_steps]) @ cameras.poses
    poses[..., 3] += pose_steps[:, 3:]
    return Cameras(cameras.lens + step[:_LENS], poses)
