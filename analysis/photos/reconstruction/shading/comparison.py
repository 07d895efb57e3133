"""Compares the renderings of some heights with the photos, and says how the heights should move."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, Weights, f4
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid, Spans, typical
from surfgrade.analysis.photos.reconstruction.shading.lighting import Lighting
from surfgrade.analysis.photos.reconstruction.shading.outlines import outline_terms
from surfgrade.analysis.photos.reconstruction.shading.rendering import Rendering, render
from surfgrade.analysis.photos.reconstruction.shading.sampling import log_pictures, sample
from surfgrade.analysis.photos.reconstruction.shading.terrain import (
    DIRECTIONS,
    Terrain,
    terrain_of,
)
from surfgrade.analysis.photos.reconstruction.views import Views, blurred

TREND_MM = 2.0
"""Differences that are broader than this blur come from the lens and the lamps, not the heap."""
BY_HEIGHT = 6
"""The place of the gradient by height in `Comparison.equations`."""
_TREND_PITCH_MM = 0.8
_TREND_ITERATIONS = 3
_SCATTER_WINDOW = 1.5  # in pitches
_SCATTER_FLOOR = 0.5  # times the typical scatter
_OUTLIER_SHARE = 0.3  # of its own square, which is added to a difference's variance
_LOWEST_POWDER_MM = 0.7
_ROW_SHARES = 8


class Differences(NamedTuple):
    """Between the logarithms of photos and renderings, as [view, row, column]."""

    values: Singles
    weights: Weights  # how well the view sees the point, from 0 to 255
    by_height: Singles  # the change of `values` per mm of height, through parallax
    by_slopes: Singles  # [view, x or y, row, column]: their change with each slope, by shading


class Misfit(NamedTuple):
    """The differences at each point, summed up over the views. All are [row, column]."""

    mean: Singles  # what all views share: the powder's own colour
    scatter: Singles  # the variance between the views, averaged with the neighbours'
    support: Singles  # the weight of the views beyond the first


Watcher = Callable[[int, Rendering], None]


class Comparison:
    """Compares heights on one grid with one set of views. It reuses its large arrays."""

    def __init__(self, views: Views, grid: Grid, heights_mm: Singles) -> None:
        self.views = views
        self.grid = grid
        around_mm = grid.points(heights_mm)[grid.is_free]
        self._pictures = log_pictures(views, around_mm, grid.pitch_mm)
        # A camera's x axis turns with the table, wherever the table's axis is.
        right_x, right_y = views.cameras.poses[:, 0, :2].T
        self.lamp_azimuths = _in_directions(np.arctan2(right_y, right_x))
        to_x, to_y, _ = views.cameras.directions_from(around_mm.mean(axis=0)).T
        self._eye_azimuths = _in_directions(np.arctan2(to_y, to_x))
        self._variance: Singles | None = None
        shape = (len(views), *grid.shape)
        self.differences = Differences(
            values=np.zeros(shape, np.float32),
            weights=np.zeros(shape, np.uint8),
            by_height=np.zeros(shape, np.float32),
            by_slopes=np.zeros((len(views), 2, *grid.shape), np.float32),
        )

    def compare(
        self, heights_mm: Singles, lighting: Lighting, watcher: Watcher | None = None
    ) -> Terrain:
        """Fills `differences`. The `watcher` is shown each view's rendering, on any thread."""
        terrain = terrain_of(self.grid, heights_mm, self.views.pool)
        linear, square = map(f4, lighting.tone)

        def compare_view(view: int) -> None:
            values, weights, by_height, by_slopes = (each[view] for each in self.differences)
            eye_azimuth = self._eye_azimuths[view]
            sample(terrain, self._pictures, view, eye_azimuth, values, by_height, weights)
            rendering = render(self.grid, terrain, lighting, self.lamp_azimuths[view], by_slopes)
            brightness = rendering.brightness
            logarithm = np.asarray(cv2.log(brightness))
            _subtract(brightness, logarithm, linear, square, terrain.spans, values, by_slopes)
            if watcher:
                watcher(view, rendering)

        self.views.for_each(compare_view)
        return terrain

    def misfit(self, heights_mm: Singles) -> Misfit:
        """Takes each view's broad trend out of `differences`, and sums up what is left."""
        # The trends must weigh the points as the equations do, or they would tilt the flank. At
        # first those weights are not known, so a round without them comes first.
        if self._variance is None:
            self._next_misfit(heights_mm)
        return self._next_misfit(heights_mm)

    def _next_misfit(self, heights_mm: Singles) -> Misfit:
        self._remove_trends(self._variance)
        sums = np.zeros((3, *self.grid.shape), np.float32)
        _in_row_shares(self.views.pool, _sum_up, self.grid.spans, self.differences, sums)
        mean, squares, support = sums
        scatter = blurred(squares, _SCATTER_WINDOW) / (blurred(support, _SCATTER_WINDOW) + 1e-3)
        self._variance = scatter + f4(_SCATTER_FLOOR * typical(scatter, heights_mm) + 1e-9)
        return Misfit(mean, scatter, support)

    def equations(
        self, heights_mm: Singles, misfit: Misfit, *, even_colour: bool = False
    ) -> Singles:
        """[9, row, column]: each point's normal equations for its height and its two slopes.

        They are the upper triangle of the matrix by rows, and then the gradient. They hold the
        outlines too. Each point may have any colour, unless `even_colour`.
        """
        maps = np.zeros((4, *self.grid.shape), np.float32)
        maps[:2] = misfit.mean, self._variance
        if even_colour:
            maps[2:] = self._colour(heights_mm, misfit)
        equations = np.zeros((9, *self.grid.shape), np.float32)
        _in_row_shares(self.views.pool, _set_up, self.grid.spans, self.differences, maps, equations)
        outlines = outline_terms(self.views, self.grid, heights_mm)
        equations[0] += outlines.weight
        equations[BY_HEIGHT] += outlines.gradient
        return equations

    def _colour(self, heights_mm: Singles, misfit: Misfit) -> tuple[Singles, Singles]:
        """How far each point's colour seems to differ from that around it, and the weight of that.

        Powder has nearly one colour, so a point that is too dark in all views is probably shaded.
        """
        is_powder = (misfit.support > 0.5) & (heights_mm > _LOWEST_POWDER_MM)
        cover = is_powder.astype(np.float32)
        around = self.grid.broadly_blurred(misfit.mean * cover, TREND_MM)
        around /= self.grid.broadly_blurred(cover, TREND_MM) + f4(1e-3)
        colour = (misfit.mean - around) * cover
        variance = blurred(colour**2, _SCATTER_WINDOW)
        variance += _OUTLIER_SHARE * colour**2 + _SCATTER_FLOOR * typical(variance, heights_mm)
        return colour, cover / (variance + f4(1e-9))

    def _remove_trends(self, variance: Singles | None) -> None:
        step = max(1, round(_TREND_PITCH_MM / self.grid.pitch_mm))
        sparse = np.s_[..., step // 2 :: step, step // 2 :: step]
        seen = self.differences.weights[sparse].astype(np.float32)
        values = np.ascontiguousarray(self.differences.values[sparse])
        sigma = TREND_MM / (step * self.grid.pitch_mm)
        trends = np.zeros_like(values)
        weights = seen
        for iteration in range(_TREND_ITERATIONS):
            own = values - trends
            own -= (weights * own).sum(axis=0) / (weights.sum(axis=0) + f4(1e-3))
            if variance is not None and iteration > 0:
                weights = np.asarray(seen / (variance[sparse] + f4(_OUTLIER_SHARE) * own**2))
            for view, weight in enumerate(weights):
                cover = blurred(weight, sigma) + f4(0.1)
                trends[view] += blurred(weight * own[view], sigma) / cover

        def remove_trend(view: int) -> None:
            self.differences.values[view] -= self.grid.enlarged(trends[view])

        self.views.for_each(remove_trend)


def _in_directions(angles: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(angles / (2 * np.pi) * DIRECTIONS % DIRECTIONS)


def _in_row_shares(
    pool: Executor, work: Callable[..., None], spans: Spans, *arguments: object
) -> None:
    shares = np.array_split(np.arange(len(spans)), _ROW_SHARES)
    list(pool.map(lambda rows: work(rows, spans, *arguments), shares))


@kernel
def _subtract(
    brightness: Singles,
    logarithm: Singles,
    linear: f4,
    square: f4,
    spans: Spans,
    values: Singles,
    by_slopes: Singles,
) -> None:
    """Turns a photo's `values` into differences, and `by_slopes` into the differences' changes."""
    for row in range(len(spans)):
        first, end = spans[row]
        light = brightness[row, first:end]
        log = logarithm[row, first:end]
        value = values[row, first:end]
        by_x = by_slopes[0, row, first:end]
        by_y = by_slopes[1, row, first:end]
        for n in range(len(value)):
            value[n] -= log[n] * (linear + square * log[n])
            by_light = -(linear + f4(2) * square * log[n]) / light[n]
            by_x[n] *= by_light
            by_y[n] *= by_light


@kernel
def _sum_up(rows: NDArray[np.int64], spans: Spans, differences: Differences, sums: Singles) -> None:
    """`sums` gets the weighted mean, the sum of squares around it, and the support."""
    for row in rows:
        first, end = spans[row]
        mean = sums[0, row, first:end]
        squares = sums[1, row, first:end]
        total = sums[2, row, first:end]
        for view in range(len(differences.values)):
            value = differences.values[view, row, first:end]
            weight = differences.weights[view, row, first:end]
            for n in range(len(mean)):
                mean[n] += f4(weight[n]) * value[n]
                total[n] += f4(weight[n])
        for n in range(len(mean)):
            mean[n] /= max(total[n], f4(1))
            total[n] = max(total[n] * f4(1 / 255) - f4(1), f4(0))
        for view in range(len(differences.values)):
            value = differences.values[view, row, first:end]
            weight = differences.weights[view, row, first:end]
            for n in range(len(mean)):
                own = value[n] - mean[n]
                squares[n] += f4(weight[n]) * f4(1 / 255) * own * own


@kernel
def _set_up(
    rows: NDArray[np.int64],
    spans: Spans,
    differences: Differences,
    maps: Singles,
    equations: Singles,
) -> None:
    """Weighted least squares at each point, with its own colour as an unknown that is eliminated.

    `maps` has the mean, the variance, the colour and the colour's weight. The rows of `terms`
    are the changes with height and both slopes, the difference itself, and then ones.
    """
    terms = np.ones((5, maps.shape[2]), f4)
    weights = np.empty(maps.shape[2], f4)
    products = np.empty((5, 5, maps.shape[2]), f4)
    for row in rows:
        first, end = spans[row]
        count = end - first
        mean = maps[0, row, first:end]
        variance = maps[1, row, first:end]
        colour = maps[2, row, first:end]
        products.fill(0)
        for view in range(len(differences.values)):
            value = differences.values[view, row, first:end]
            seen = differences.weights[view, row, first:end]
            by_height = differences.by_height[view, row, first:end]
            by_x = differences.by_slopes[view, 0, row, first:end]
            by_y = differences.by_slopes[view, 1, row, first:end]
            for n in range(count):
                own = value[n] - mean[n]
                weights[n] = (
                    f4(1 / 255) * f4(seen[n]) / (variance[n] + f4(_OUTLIER_SHARE) * own * own)
                )
                terms[3, n] = own + colour[n]
            for n in range(count):
                terms[0, n] = by_height[n]
                terms[1, n] = by_x[n]
                terms[2, n] = by_y[n]
            for a in range(5):
                for b in range(a, 5):
                    product = products[a, b]
                    left = terms[a]
                    right = terms[b]
                    for n in range(count):
                        product[n] += weights[n] * left[n] * right[n]
        colour_weight = maps[3, row, first:end]
        pairs = (0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2), (0, 3), (1, 3), (2, 3)
        for place, (a, b) in enumerate(pairs):
            equation = equations[place, row, first:end]
            for n in range(count):
                total = products[4, 4, n] + colour_weight[n] + f4(1e-9)
                equation[n] = products[a, b, n] - products[a, 4, n] * products[b, 4, n] / total
