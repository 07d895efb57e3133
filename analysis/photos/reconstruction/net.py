"""A net of points that is drawn onto the heap, until all views agree on the texture at each.

The points move along the net's own normal and not up and down, so the wall of a lump gets as many
of them as its top, and a patch of the net lies on the surface that it is matched on.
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
from surfgrade.analysis.photos.reconstruction.choosing import (
    compromise,
    laplacian,
    smoothed,
    vertices,
)
from surfgrade.analysis.photos.reconstruction.sampling import Grid, Pictures, f4, sweep
from surfgrade.analysis.photos.reconstruction.views import Views, blurred, by_axis
from surfgrade.analysis.surfaces import Mask

LEAST_SUPPORT = 0.5
_TILE = 16  # points are visited in squares, which keeps the photos' pixels in the cache
_BEND, _JUMP = 0.06, 0.7  # what neighbours pay in a search, in a texture's variance
_CREASE = 0.25  # lengths are in pitches; a sharper bend is resisted ever less
_SMOOTHING = 1.5
_MISFIT_FLOOR = 0.13


@dataclass(frozen=True, slots=True)
class Move:
    """With many stops it searches, and with few it polishes."""

    stops: int
    scale: float  # of the texture
    stiffness: float

    @property
    def is_search(self) -> bool:
        return self.stops >= 9

    @property
    def stride(self) -> float:
        return self.scale * (1.1 if self.is_search else 0.8)


@dataclass(eq=False)
class Net:
    points: Grid  # [row, column, xyz] in mm
    free: Mask  # the others lie on the mat, well away from the heap
    pitch_mm: float  # seen from above, before any point moved

    def __post_init__(self) -> None:
        # Of each point's last move: how well the views agreed, their weight, and how much they
        # would have disagreed a stop away.
        self.agreement = self.support = self.sharpness = np.zeros(self.free.shape, np.float32)
        self.weights = np.empty((0, 0), np.uint8)

    @classmethod
    def over(cls, rough: Grid, heap: Mask, pitch_mm: float) -> Self:
        """From points on a level grid, and which of them are the heap."""
        origin, rough_mm = rough[0, 0], rough[0, 1, 0] - rough[0, 0, 0]
        near = ndimage.binary_dilation(heap, np.ones((3, 3)), iterations=5)
        low, high = rough[near].min(axis=0) - 2 * pitch_mm, rough[near].max(axis=0) + 3 * pitch_mm
        x, y = np.meshgrid(*(np.arange(low[n], high[n], pitch_mm, dtype="f4") for n in (0, 1)))
        places = (x - origin[0]) / rough_mm, (y - origin[1]) / rough_mm
        z = cv2.remap(blurred(rough[..., 2] * heap, 1), *places, cv2.INTER_LINEAR)
        free = cv2.remap(near.astype(np.uint8), *places, cv2.INTER_NEAREST) > 0
        return cls(np.stack([x, y, z], axis=-1), free, pitch_mm)

    def halved(self) -> "Net":
        points = cv2.resize(self.points, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        return Net(points, self.free.repeat(2, 0).repeat(2, 1), self.pitch_mm / 2)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The flat index of each free point. `weights` and `listed` are in this order."""
        rows, columns = self.free.shape
        places = np.where(self.free, np.arange(self.free.size).reshape(rows, columns), -1)
        places = np.pad(places, ((0, -rows % _TILE), (0, -columns % _TILE)), constant_values=-1)
        places = places.reshape(len(places) // _TILE, _TILE, -1, _TILE).swapaxes(1, 2)
        return places[places >= 0]

    def typical(self, values: Grid) -> float:
        """The median well above the mat, where two views or more see the net."""
        z = self.points[..., 2]
        values = values[(z > 0.3 * z.max()) & (self.support > LEAST_SUPPORT)]
        return float(np.median(values)) if len(values) else 0.0

    def listed(self, values: Grid) -> Grid:
        return np.take(values.reshape(self.free.size, *values.shape[2:]), self.order, axis=0)

    def laid_out(self, listed: Grid, elsewhere: float = 0) -> Grid:
        padded = np.concatenate([listed, np.full((1, *listed.shape[1:]), elsewhere, np.float32)])
        return np.take(padded, self._ranks, axis=0)

    @cached_property
    def _ranks(self) -> NDArray[np.intp]:
        ranks = np.full(self.free.shape, len(self.order))
        ranks.flat[self.order] = np.arange(len(self.order))
        return ranks

    def normals(self, smoothing: float) -> Grid:
        normals = np.empty_like(self.points)
        _normals(blurred(self.points, smoothing), normals)
        return normals

    def reweigh(self, views: Views, kept: list[int]) -> None:
        normals = self.listed(self.normals(_SMOOTHING))
        self.weights = views.weights(self.listed(self.points), normals, self.pitch_mm, kept)

    def move(self, views: Views, textures: Pictures, move: Move) -> None:
        """Try the stops along each point's normal, and take the best that bends the net little."""
        # A search needs normals that do not cross within its reach, and has help from neighbours.
        ways, window = (self.normals(5), 1.35) if move.is_search else (self.normals(2.3), 1.7)
        reach = ways * f4(move.stride * self.pitch_mm * (move.stops // 2))
        spreads, evidence = self._sweep(views, textures, reach, move.stops)
        costs = blurred(self.laid_out(spreads, 1), window)
        fits = np.empty((3, *self.free.shape), np.float32)
        vertices(costs, smoothed(costs, _BEND, _JUMP) if move.is_search else costs, fits)
        wanted, misfit = fits[0] * f4(move.stride), blurred(fits[2], _SMOOTHING)
        self.support, power = cv2.split(self.laid_out(evidence))
        self.agreement = 1 - misfit / (blurred(power, math.hypot(window, _SMOOTHING)) + f4(1e-3))
        sureness = fits[1] * self.support / (misfit + f4(_MISFIT_FLOOR)) / f4(move.stride**2)
        self.sharpness = fits[1]
        bends = np.einsum("...i,...i", laplacian(self.points), ways)
        bends *= self.free / f4(self.pitch_mm)
        expected = blurred(bends + laplacian(blurred(wanted, 1)) if move.is_search else bends, 0.9)
        stiffness = f4(move.stiffness) / np.sqrt(1 + (expected / f4(_CREASE)) ** 2)
        moves = compromise(wanted, sureness + f4(1e-3), bends, stiffness)
        self.points += ways * (moves * self.free * f4(self.pitch_mm))[..., None]
        _slide(blurred(self.points, _SMOOTHING), self.normals(1), self.free, self.points)

    def _sweep(
        self, views: Views, textures: Pictures, reach: Grid, stops: int
    ) -> tuple[Grid, Grid]:
        starts, ends = (by_axis(self.listed(self.points + side * reach)) for side in (-1, 1))
        spreads, evidence = (np.empty((len(self.order), n), np.float32) for n in (stops, 2))
        cuts = np.linspace(0, len(self.order), len(views) + 1).astype(int).tolist()

        def share(n: int) -> None:
            sweep(textures, starts, ends, self.weights, (cuts[n], cuts[n + 1]), spreads, evidence)

        views.each(share)
        return spreads, evidence


@kernel
def _normals(points: Grid, normals: Grid) -> None:
    rows, columns = points.shape[:2]
    for row in range(rows):
        below, above = max(row - 1, 0), min(row + 1, rows - 1)
        for column in range(columns):
            left, right = max(column - 1, 0), min(column + 1, columns - 1)
            ax = points[row, right, 0] - points[row, left, 0]
            ay = points[row, right, 1] - points[row, left, 1]
            az = points[row, right, 2] - points[row, left, 2]
            bx = points[above, column, 0] - points[below, column, 0]
            by = points[above, column, 1] - points[below, column, 1]
            bz = points[above, column, 2] - points[below, column, 2]
            x, y, z = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
            scale = f4(1) / (math.sqrt(x * x + y * y + z * z) + f4(1e-12))
            normals[row, column, 0], normals[row, column, 1] = x * scale, y * scale
            normals[row, column, 2] = z * scale


@kernel
def _slide(centres: Grid, normals: Grid, free: Mask, points: Grid) -> None:
    """Along the surface to the middle of their neighbours, which undoes folds."""
    for row in range(len(free)):
        for column in range(free.shape[1]):
            if free[row, column]:
                off = f4(0)
                for n in range(3):
                    off += (points[row, column, n] - centres[row, column, n]) * normals[
                        row, column, n
                    ]
                for n in range(3):
                    points[row, column, n] = centres[row, column, n] + off * normals[row, column, n]
                points[row, column, 2] = max(points[row, column, 2], f4(0))
