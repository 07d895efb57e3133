"""One Gauss-Newton step for the lighting, on small patches of the heap's flank.

A low relief in hard light looks like a high relief in soft light. If the lighting were fitted to
the present relief, both would keep whatever error they share. So the hardness of the light, and
its spread in the powder, come from what no change of the relief could explain: the shadows within
each patch, and the shading of the whole cone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize

from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.shading.comparison import Comparison
from surfgrade.analysis.photos.reconstruction.shading.lighting import (
    BANDS,
    SPREADS_MM,
    Lighting,
)
from surfgrade.analysis.photos.reconstruction.shading.patches import (
    POINTS,
    chosen_patches,
    fill_lamp_columns,
)
from surfgrade.analysis.photos.reconstruction.shading.rendering import Rendering
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIRECTIONS, Terrain
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces import Floats

_LEAST_VIEWS = 4  # of a patch; with fewer, its own colours and slopes explain everything
_SLOPE_BLUR_MM = 0.2
_SLOPE_RIDGE = 1e-4
_SPREAD_PULL = 0.01  # It decides on a heap that has too few lumps to cast shadows.
_LAMP_DAMPING = 3e-3
_OTHER_DAMPING = 3e-3
_TONE_PULL = 0.02
_BOUNCE_PULL = 0.02
_USUAL_BOUNCE = 0.7
_FEW_LAMPS = 2e-4
_LEAST_STRAY = 0.02
_FAINTEST_LAMP = 1e-3

# The unknowns, in order: the lamps, sky, stray light, bounce, the tone's two terms, the spreads.
_LAMPS = DIRECTIONS * len(BANDS)
_SKY, _STRAY, _BOUNCE, _LINEAR, _SQUARE, _SPREADS = range(_LAMPS, _LAMPS + 6)
_UNKNOWNS = _SPREADS + len(SPREADS_MM)


class Trust(NamedTuple):
    """What a step of the lighting may rely on."""

    cone: float  # the weight of the patches' mean brightness, beside the contrast within them
    even_colour: float  # 0 to 1: that all points of a patch have one colour
    has_shadows: bool  # that the relief is good enough for its shadows to show lamps and powder


class LightingStep:
    """Gathers what the patches show during one comparison, and then improves the lighting."""

    def __init__(self, comparison: Comparison, heights_mm: Singles, lighting: Lighting) -> None:
        self._comparison = comparison
        self._lighting = lighting
        self._places = chosen_patches(comparison.grid, heights_mm)
        shape = (len(self._places), len(comparison.views), POINTS)
        self._values = np.empty(shape, np.float32)
        self._seen = np.empty(shape, np.float32)
        self._brightness = np.empty(shape, np.float32)
        self._surroundings = np.empty(shape, np.float32)
        self._spread = np.empty((*shape, len(SPREADS_MM)), np.float32)
        self._own_columns = np.ones((*shape, 3), np.float32)  # for a point's colour and slopes

    def watch(self, view: int, rendering: Rendering) -> None:
        """The watcher for `Comparison.compare`."""
        differences = self._comparison.differences
        self._values[:, view] = differences.values[view].flat[self._places]
        self._seen[:, view] = differences.weights[view].flat[self._places] / 255
        self._brightness[:, view] = rendering.brightness.flat[self._places]
        self._surroundings[:, view] = rendering.surroundings.flat[self._places]
        for index, light in enumerate(rendering.spread):
            self._spread[:, view, :, index] = light.flat[self._places]
        by_slopes = self._at_patches(differences.by_slopes[view], _SLOPE_BLUR_MM)
        self._own_columns[:, view, :, 1:] = by_slopes

    def improved(self, terrain: Terrain, trust: Trust) -> Lighting:
        """The better lighting. `terrain` is that of the comparison that was watched."""
        weights = self._weights()
        if not weights.any():
            return self._lighting
        within, means = self._within_patches(terrain, weights, trust)
        between = self._between_patches(terrain, means)
        gram = (within + trust.cone * between) / np.count_nonzero(weights)
        usual_shares = self._lighting.usual_shares
        unknowns = _solved(gram, _unknowns_of(self._lighting), usual_shares, trust.has_shadows)
        return _with_unknowns(self._lighting, unknowns)

    def _at_patches(self, maps: NDArray[np.generic], blur_mm: float) -> Singles:
        sigma = max(blur_mm / self._comparison.grid.pitch_mm, 0.3)
        picked = [blurred(each, sigma).flat[self._places] for each in maps]
        return np.stack(picked, axis=-1).astype(np.float32)

    def _weights(self) -> Singles:
        """[patch, view, point]. Patches and points that fit badly count for little."""
        seen = self._seen
        seen *= seen.sum(axis=2, keepdims=True) > POINTS / 3
        seen *= (seen.any(axis=2).sum(axis=1) >= _LEAST_VIEWS)[:, None, None]
        if not seen.any():
            return seen
        own = self._values - _weighted_mean(self._values, seen, axis=1)
        own -= _weighted_mean(own, seen, axis=2)
        variances = _weighted_mean(own**2, seen, axis=(1, 2))
        return np.asarray(seen / (variances + np.median(variances) + own**2 + f4(1e-9)))

    def _within_patches(
        self, terrain: Terrain, weights: Singles, trust: Trust
    ) -> tuple[Floats, Singles]:
        """The products of the columns, and each column's mean as [patch, view, column].

        The columns are the unknowns, and then the differences.
        """
        blur_mm = 0.8 * self._lighting.spread_mm
        slope_x, slope_y = terrain.slopes
        upright = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
        normals = np.array([-slope_x * upright, -slope_y * upright, upright])
        normals = self._at_patches(normals, blur_mm)
        horizons = np.asarray(self._at_patches(terrain.horizons, blur_mm) / f4(255))
        by_light, others = self._other_columns(normals, self._at_patches(terrain.sky, blur_mm))
        means = np.zeros((*weights.shape[:2], _UNKNOWNS + 1), np.float32)

        def products_of(patch: int) -> Singles:
            views = np.flatnonzero(weights[patch].any(axis=1))
            rows = np.empty((len(views), POINTS, _UNKNOWNS + 1), np.float32)
            azimuths = self._comparison.lamp_azimuths[views]
            fill_lamp_columns(
                normals[patch], horizons[patch], by_light[patch, views], azimuths, BANDS, rows
            )
            rows[..., _LAMPS:] = others[patch, views]
            means[patch, views] = _take_out_view_means(rows, weights[patch, views])
            own_columns = self._own_columns[patch, views]
            return _products(rows, own_columns, weights[patch, views])

        patches = np.flatnonzero(weights.any(axis=(1, 2)))
        products = self._comparison.views.pool.map(products_of, patches)
        whole, by_colours, by_slopes = sum(products, np.zeros((3, _UNKNOWNS + 1, _UNKNOWNS + 1)))
        gram = whole - (1 - trust.even_colour) * by_colours
        if trust.has_shadows:
            gram -= by_slopes - _without_gains(by_slopes)
        return gram, means

    def _other_columns(self, normals: Singles, sky: Singles) -> tuple[Singles, Singles]:
        """How the rendering's logarithm changes with the light, and with all but the lamps."""
        linear, square = self._lighting.tone
        log = np.log(self._brightness)
        by_light = (linear + 2 * square * log) / self._brightness
        from_sky = (normals * sky).sum(axis=-1)[:, None]
        bounced = self._surroundings * (1 - sky[:, None, :, 2])
        columns = [by_light * from_sky, by_light, by_light * bounced, log, log**2]
        spread_light = self._brightness - self._lighting.stray
        for light in np.moveaxis(self._spread, -1, 0):
            columns.append(by_light * (light - spread_light))
        return np.asarray(by_light, np.float32), np.stack([*columns, self._values], axis=-1)

    def _between_patches(self, terrain: Terrain, means: Singles) -> Floats:
        """The products of the patches' `means`, which show the shading of the cone.

        The side of the cone that faces a lamp is also nearer to it, which must not pass for
        shading. So any slope of the light across the table is taken out, and so is vignetting.
        """
        uneven = self._uneven_light(terrain)
        seen = np.asarray(self._seen.mean(axis=2, keepdims=True))
        weights = seen
        for _ in range(2):
            own = _centred(np.concatenate([uneven, means[..., -1:]], axis=-1), weights)
            weighted = (own * np.sqrt(weights)).reshape(-1, own.shape[-1])
            factors = np.linalg.lstsq(weighted[:, :-1], weighted[:, -1:])[0]
            squares = (own[..., -1:] - own[..., :-1] @ factors) ** 2
            variances = _weighted_mean(squares, seen, axis=1)
            weights = seen / (variances + np.median(variances) + squares + f4(1e-7))
        rows = _centred(np.concatenate([uneven, means], axis=-1), weights) * np.sqrt(weights)
        uneven, rows = np.hsplit(rows.reshape(-1, rows.shape[-1]), [uneven.shape[-1]])
        rows = rows - uneven @ np.linalg.lstsq(uneven, rows)[0]
        return np.asarray(rows.T @ rows, float)

    def _uneven_light(self, terrain: Terrain) -> Singles:
        """[patch, view, 3]: each patch's place among the lamps, and its place in the photo."""
        comparison = self._comparison
        rows, columns = np.unravel_index(self._places[:, POINTS // 2], comparison.grid.shape)
        x_mm = terrain.x_mm[columns]
        y_mm = terrain.y_mm[rows]
        turns = np.exp(-2j * np.pi * comparison.lamp_azimuths / DIRECTIONS)
        among_lamps = np.outer(x_mm - x_mm.mean() + 1j * (y_mm - y_mm.mean()), turns) / 50
        points_mm = np.column_stack([x_mm, y_mm, terrain.heights_mm[rows, columns]])
        right, down, depth = comparison.views.cameras.in_camera_frames(points_mm).T
        off_axis = 50 * (right**2 + down**2) / depth**2
        return np.stack([among_lamps.real, among_lamps.imag, off_axis], axis=-1, dtype=np.float32)


def _weighted_mean(values: Singles, weights: Singles, axis: int | tuple[int, ...]) -> Singles:
    total = weights.sum(axis, keepdims=True) + f4(1e-6)
    return np.asarray((weights * values).sum(axis, keepdims=True) / total)


def _centred(values: Singles, weights: Singles) -> Singles:
    """[patch, view, column], without each patch's own colour and each view's own exposure."""
    for axis in (1, 0) * 3:
        values = values - _weighted_mean(values, weights, axis)
    return values


def _take_out_view_means(rows: Singles, weights: Singles) -> Singles:
    """Changes one patch's `rows` [view, point, column], and returns the means [view, column].

    The means allow for the fact that each view sees other points.
    """
    by_point = weights.T / (weights.sum(axis=0)[:, None] + f4(1e-6))
    point_means = (by_point[:, None] @ rows.swapaxes(0, 1))[:, 0]
    point_means -= weights.sum(axis=0) @ point_means / weights.sum()
    by_view = weights / weights.sum(axis=1, keepdims=True)
    means = (by_view[:, None] @ rows)[:, 0] - by_view @ point_means
    rows -= means[:, None]
    return np.asarray(means)


def _products(rows: Singles, own_columns: Singles, weights: Singles) -> Singles:
    """The products of a patch's columns: whole, and the parts that its points could explain.

    One part is for their colours, and one for their slopes. `rows` are overwritten.
    """
    roots = np.sqrt(weights)[..., None]
    rows *= roots
    own = (own_columns * roots).swapaxes(0, 1)
    products = own.mT @ own
    products += np.eye(3, dtype=f4) * (f4(_SLOPE_RIDGE) * products[:, :1, :1] + f4(1e-3))
    explained = np.linalg.solve(np.linalg.cholesky(products), own.mT) @ rows.swapaxes(0, 1)
    parts = (each.reshape(-1, rows.shape[-1]) for each in (rows, *np.split(explained, [1], axis=1)))
    return np.array([part.T @ part for part in parts])


def _without_gains(gram: Floats) -> Floats:
    """What is left if the relief may be too high or too low, by any factor at each wavelength.

    That is mostly the balance of the slopes along and across the flank.
    """
    gains = [_LINEAR, *range(_SPREADS, _UNKNOWNS)]
    inverse = np.linalg.pinv(gram[np.ix_(gains, gains)], 1e-5)
    return np.asarray(gram - gram[:, gains] @ inverse @ gram[gains])


def _unknowns_of(lighting: Lighting) -> Floats:
    middle = [lighting.sky, lighting.stray, lighting.bounce, *lighting.tone]
    return np.concatenate([lighting.lamps.ravel(), middle, lighting.spread_shares])


def _with_unknowns(lighting: Lighting, unknowns: Floats) -> Lighting:
    lamps = unknowns[:_LAMPS].reshape(-1, DIRECTIONS)
    return replace(
        lighting,
        lamps=np.where(lamps > _FAINTEST_LAMP, lamps, 0),
        sky=float(unknowns[_SKY]),
        stray=float(unknowns[_STRAY]),
        bounce=float(unknowns[_BOUNCE]),
        tone=(float(unknowns[_LINEAR]), float(unknowns[_SQUARE])),
        spread_shares=unknowns[_SPREADS:] / unknowns[_SPREADS:].sum(),
    )


def _solved(gram: Floats, unknowns: Floats, usual_shares: Floats, has_shadows: bool) -> Floats:
    """The unknowns after a damped step, in which no light may become negative."""
    # The products are differences of rounded sums, which can leave them slightly negative.
    strengths, directions = np.linalg.eigh(gram)
    gram = (directions * np.maximum(strengths, 0)) @ directions.T
    matrix = gram[:-1, :-1].copy()
    gradient = gram[:-1, -1].copy()
    damping = np.full(_UNKNOWNS, _OTHER_DAMPING)
    damping[:_LAMPS] += _LAMP_DAMPING * matrix.diagonal()[:_LAMPS].mean()
    if not has_shadows:
        damping[[_BOUNCE, *range(_SPREADS, _UNKNOWNS)]] = 1e3
    # A rig has few lamps, so light is pushed from faint ones to strong ones, but not to the sky.
    lamps = unknowns[:_LAMPS]
    pushes = _FEW_LAMPS / (lamps + 0.01)
    gradient[:_LAMPS] -= pushes - pushes @ lamps / (lamps.sum() + 1e-9)
    pulls = (
        (_LINEAR, 1, _TONE_PULL),
        (_SQUARE, 0, 5 * _TONE_PULL),
        (_BOUNCE, _USUAL_BOUNCE, _BOUNCE_PULL),
        *((_SPREADS + n, share, _SPREAD_PULL) for n, share in enumerate(usual_shares)),
    )
    for unknown, usual, pull in pulls:
        damping[unknown] += pull
        gradient[unknown] += pull * (usual - unknowns[unknown])
    matrix += np.diag(damping)
    # Only ratios of light show, so the sum of the lights and the sum of the shares are held.
    for held in (slice(0, _BOUNCE), slice(_SPREADS, None)):
        matrix[held, held] += 100

    least = np.zeros(_UNKNOWNS)
    least[[_STRAY, _LINEAR, _SQUARE]] = _LEAST_STRAY, 0.5, -0.5
    root = linalg.cholesky(matrix)
    wanted = linalg.solve_triangular(root, gradient, trans="T") + root @ (unknowns - least)
    return np.asarray(least + optimize.nnls(root, wanted, maxiter=20 * _UNKNOWNS)[0])
