"""A grid of points in space that is moved onto the heap, until all views agree on its texture.

The points move along the surface's own normal, and not up and down. So the wall of a lump gets as
many points as its top, and each patch of the grid lies on the surface that it is matched on.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Pictures, Singles, f4, sweep
from surfgrade.analysis.photos.reconstruction.optimising import (
    aggregated,
    fit_parabolas,
    laplacian,
    smooth_moves,
)
from surfgrade.analysis.photos.reconstruction.views import Views, blurred, by_axis
from surfgrade.analysis.surfaces import Mask

LEAST_SUPPORT = 0.5
_TILE = 16  # Points are visited in squares, which keeps the photos' pixels in the cache.
_LEAST_CANDIDATES_OF_SEARCH = 9
# What neighbours pay in a search for choosing different candidates, in a texture's variance.
_STEP_PENALTY = 0.06
_JUMP_PENALTY = 0.7
_CREASE_PITCHES = 0.25  # The sharper a bend is than this, the less it is resisted.
_SMOOTHING_PITCHES = 1.5
_MISFIT_FLOOR = 0.13


@dataclass(frozen=True, slots=True)
class FitStep:
    """One movement of the grid. With many candidates it searches, and with few it refines."""

    candidates: int  # positions that are tried along each point's normal
    scale: float  # of the texture, in pitches
    stiffness: float

    @property
    def is_search(self) -> bool:
        """Whether it looks far enough to need semi-global matching."""
        return self.candidates >= _LEAST_CANDIDATES_OF_SEARCH

    @property
    def spacing(self) -> float:
        """Between the candidates, in pitches."""
        return self.scale * (1.1 if self.is_search else 0.8)


@dataclass(eq=False)
class SurfaceGrid:
    """The surface that is being fitted. `move` changes it in place."""

    points: Singles  # [row, column, xyz] in mm
    is_free: Mask  # The other points stay on the mat, well away from the heap.
    pitch_mm: float  # seen from above, before any point moved

    def __post_init__(self) -> None:
        shape = self.is_free.shape
        # These three describe each point's last move.
        self.agreement = np.zeros(shape, np.float32)  # of the views; 1 is perfect
        self.support = np.zeros(shape, np.float32)  # the weight of the views beyond the first
        self.sharpness = np.zeros(shape, np.float32)  # how much worse the next candidates were
        self.weights = np.empty((0, 0), np.uint8)  # [view, free point]

    @classmethod
    def over(cls, rough: Singles, is_heap: Mask, pitch_mm: float) -> Self:
        """From rough points [row, column, xyz] on a level grid, and which of them are the heap."""
        origin = rough[0, 0]
        rough_pitch_mm = rough[0, 1, 0] - rough[0, 0, 0]
        is_near = ndimage.binary_dilation(is_heap, np.ones((3, 3)), iterations=5)
        low = rough[is_near].min(axis=0) - 2 * pitch_mm
        high = rough[is_near].max(axis=0) + 3 * pitch_mm
        x, y = np.meshgrid(*(np.arange(low[n], high[n], pitch_mm, dtype="f4") for n in (0, 1)))
        columns = (x - origin[0]) / rough_pitch_mm
        rows = (y - origin[1]) / rough_pitch_mm
        rough_z = np.where(is_heap, rough[..., 2], 0)
        z = cv2.remap(blurred(rough_z, 1), columns, rows, cv2.INTER_LINEAR)
        is_free = cv2.remap(is_near.astype(np.uint8), columns, rows, cv2.INTER_NEAREST) > 0
        return cls(np.stack([x, y, z], axis=-1), is_free, pitch_mm)

    def refined(self) -> "SurfaceGrid":
        """The same surface at half the pitch."""
        points = cv2.resize(self.points, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        return SurfaceGrid(points, self.is_free.repeat(2, 0).repeat(2, 1), self.pitch_mm / 2)

    @cached_property
    def free_indices(self) -> NDArray[np.intp]:
        """The flat index of each free point. `weights` and `to_list` are in this order."""
        rows, columns = self.is_free.shape
        indices = np.where(self.is_free, np.arange(rows * columns).reshape(rows, columns), -1)
        indices = np.pad(indices, ((0, -rows % _TILE), (0, -columns % _TILE)), constant_values=-1)
        indices = indices.reshape(len(indices) // _TILE, _TILE, -1, _TILE).swapaxes(1, 2)
        return indices[indices >= 0]

    @property
    def free_points(self) -> Singles:
        """[free point, xyz]"""
        return self.to_list(self.points)

    def to_list(self, values: Singles) -> Singles:
        """From [row, column, …] to [free point, …]."""
        flat = values.reshape(self.is_free.size, *values.shape[2:])
        return np.take(flat, self.free_indices, axis=0)

    def to_grid(self, listed: Singles, elsewhere: float = 0) -> Singles:
        """From [free point, …] to [row, column, …]."""
        filler = np.full((1, *listed.shape[1:]), elsewhere, np.float32)
        return np.take(np.concatenate([listed, filler]), self._places_in_list, axis=0)

    @cached_property
    def _places_in_list(self) -> NDArray[np.intp]:
        """A point that is not free has the place after the last."""
        places = np.full(self.is_free.shape, len(self.free_indices))
        places.flat[self.free_indices] = np.arange(len(self.free_indices))
        return places

    def typical(self, values: Singles) -> float:
        """The median well above the mat, where at least two views see the surface."""
        z = self.points[..., 2]
        values = values[(z > 0.3 * z.max()) & (self.support > LEAST_SUPPORT)]
        return float(np.median(values)) if len(values) else 0.0

    def normals(self, smoothing: float) -> Singles:
        """[row, column, xyz] of the surface after a blur of that many pitches."""
        normals = np.empty_like(self.points)
        _unit_normals(blurred(self.points, smoothing), normals)
        return normals

    def update_weights(self, views: Views, kept: list[int]) -> None:
        """Finds how well each kept view sees each point, where the points now lie."""
        normals = self.to_list(self.normals(_SMOOTHING_PITCHES))
        self.weights = views.weights(self.free_points, normals, self.pitch_mm, kept)

    def move(self, views: Views, textures: Pictures, step: FitStep) -> None:
        """Tries candidates along each point's normal, and takes the best that bend it little."""
        # A search reaches far, so it needs smoother normals, which do not cross each other.
        directions = self.normals(5 if step.is_search else 2.3)
        wanted, confidence = self._match(views, textures, directions, step)
        bends = np.einsum("...i,...i", laplacian(self.points), directions)
        bends *= np.where(self.is_free, 1 / f4(self.pitch_mm), f4(0))
        expected_bends = bends + laplacian(blurred(wanted, 1)) if step.is_search else bends
        creases = blurred(expected_bends, 0.9) / f4(_CREASE_PITCHES)
        moves = smooth_moves(
            wanted=wanted,
            confidence=confidence + f4(1e-3),
            bends=bends,
            stiffness=f4(step.stiffness) / np.sqrt(1 + creases**2),
        )
        moves_mm = np.where(self.is_free, moves, 0) * f4(self.pitch_mm)
        self.points += directions * moves_mm[..., None]
        centres = blurred(self.points, _SMOOTHING_PITCHES)
        _even_out(centres, self.normals(1), self.is_free, self.points)

    def _match(
        self, views: Views, textures: Pictures, directions: Singles, step: FitStep
    ) -> tuple[Singles, Singles]:
        """How far each point would move by itself, in pitches, and the confidence in that."""
        reach_mm = directions * f4(step.spacing * self.pitch_mm * (step.candidates // 2))
        variances, evidence = self._sweep(views, textures, reach_mm, step.candidates)
        # A search can use a smaller window, because its aggregation draws on the neighbours too.
        window = 1.35 if step.is_search else 1.7
        costs = blurred(self.to_grid(variances, elsewhere=1), window)
        ranks = costs
        if step.is_search:
            ranks = aggregated(costs, step_penalty=_STEP_PENALTY, jump_penalty=_JUMP_PENALTY)
        fits = np.empty((3, *self.is_free.shape), np.float32)
        fit_parabolas(costs, ranks, fits)
        offsets, self.sharpness, least_costs = fits
        misfit = blurred(least_costs, _SMOOTHING_PITCHES)
        self.support, power = cv2.split(self.to_grid(evidence))
        power = blurred(power, math.hypot(window, _SMOOTHING_PITCHES))
        self.agreement = 1 - misfit / (power + f4(1e-3))
        confidence = self.sharpness * self.support / (misfit + f4(_MISFIT_FLOOR))
        return offsets * f4(step.spacing), confidence / f4(step.spacing**2)

    def _sweep(
        self, views: Views, textures: Pictures, reach_mm: Singles, candidates: int
    ) -> tuple[Singles, Singles]:
        """Runs the kernel `sweep` on all threads, each with a share of the points."""
        count = len(self.free_indices)
        starts = by_axis(self.to_list(self.points - reach_mm))
        ends = by_axis(self.to_list(self.points + reach_mm))
        variances = np.empty((count, candidates), np.float32)
        evidence = np.empty((count, 2), np.float32)
        cuts = np.linspace(0, count, len(views) + 1).astype(int).tolist()

        def sweep_share(n: int) -> None:
            sweep(textures, starts, ends, self.weights, (cuts[n], cuts[n + 1]), variances, evidence)

        views.for_each(sweep_share)
        return variances, evidence


@kernel
def _unit_normals(points: Singles, normals: Singles) -> None:
    """The cross product of the central differences a, along a row, and b, along a column."""
    rows, columns = points.shape[:2]
    for row in range(rows):
        below = max(row - 1, 0)
        above = min(row + 1, rows - 1)
        for column in range(columns):
            left = max(column - 1, 0)
            right = min(column + 1, columns - 1)
            ax = points[row, right, 0] - points[row, left, 0]
            ay = points[row, right, 1] - points[row, left, 1]
            az = points[row, right, 2] - points[row, left, 2]
            bx = points[above, column, 0] - points[below, column, 0]
            by = points[above, column, 1] - points[below, column, 1]
            bz = points[above, column, 2] - points[below, column, 2]
            x = ay * bz - az * by
            y = az * bx - ax * bz
            z = ax * by - ay * bx
            scale = f4(1) / (math.sqrt(x * x + y * y + z * z) + f4(1e-12))
            normals[row, column, 0] = x * scale
            normals[row, column, 1] = y * scale
            normals[row, column, 2] = z * scale


@kernel
def _even_out(centres: Singles, normals: Singles, is_free: Mask, points: Singles) -> None:
    """Slides each point along the surface to the centre of its neighbours, which undoes folds."""
    for row in range(len(is_free)):
        for column in range(is_free.shape[1]):
            if not is_free[row, column]:
                continue
            height = f4(0)  # of the point above the centre, along the normal
            for n in range(3):
                offset = points[row, column, n] - centres[row, column, n]
                height += offset * normals[row, column, n]
            for n in range(3):
                points[row, column, n] = centres[row, column, n] + height * normals[row, column, n]
            points[row, column, 2] = max(points[row, column, 2], f4(0))  # not beneath the mat
