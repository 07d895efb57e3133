"""One Gauss-Newton step for the lighting, on small patches of the heap's flank."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, ndimage, optimize

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.optimising import laplacian
from surfgrade.analysis.photos.reconstruction.shading.comparison import Comparison
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid
from surfgrade.analysis.photos.reconstruction.shading.lighting import BANDS, SPREADS_MM, Lighting
from surfgrade.analysis.photos.reconstruction.shading.rendering import Rendering
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIRECTIONS, Terrain
from surfgrade.analysis.photos.reconstruction.views import blurred
from surfgrade.analysis.surfaces import Floats

_PATCHES = 120
_CURVATURE_POWER = 0.3  # with more, the walls of lumps would decide, which a grid shows worst
_PATCH_SIDE = 5  # points
_POINT_SPACING_MM = 0.6
_LOWEST_PATCH_MM = 1.5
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

    cone: float  # 0 to 1: the brightness of whole patches, beside the contrast within them
    even_colour: float  # 0 to 1: that all points of a patch have one colour
    fits_powder: bool  # that the relief is good enough to show how light bounces and spreads


class LightingStep:
    """Gathers what the patches show during one comparison, and then improves the lighting."""

    def __init__(self, comparison: Comparison, heights_mm: Singles, lighting: Lighting) -> None:
        self._comparison = comparison
        self._lighting = lighting
        self._places = _patches(comparison.grid, heights_mm)
        shape = (len(self._places), len(comparison.views), _PATCH_SIDE**2)
        self._values = np.empty(shape, np.float32)
        self._brightness = np.empty(shape, np.float32)
        self._surroundings = np.empty(shape, np.float32)
        self._spread = np.empty((*shape, len(SPREADS_MM)), np.float32)

    def watch(self, view: int, rendering: Rendering) -> None:
        """The watcher for `Comparison.compare`."""
        self._values[:, view] = self._comparison.differences.values[view].flat[self._places]
        self._brightness[:, view] = rendering.brightness.flat[self._places]
        self._surroundings[:, view] = rendering.surroundings.flat[self._places]
        for index, light in enumerate(rendering.spread):
            self._spread[:, view, :, index] = light.flat[self._places]

    def improved(self, terrain: Terrain, trust: Trust) -> Lighting:
        """The better lighting. `terrain` is that of the comparison that was watched."""
        if not len(self._places):
            return self._lighting
        gram = self._gram(terrain, trust)
        return _lighting_of(_solved(gram, _unknowns_of(self._lighting), trust.fits_powder))

    def _gram(self, terrain: Terrain, trust: Trust) -> Floats:
        """The mean products of the columns, which are the unknowns and then the differences."""
        comparison = self._comparison
        sigma = max(0.8 * self._lighting.spread_mm / comparison.grid.pitch_mm, 0.3)

        def at_patches(maps: NDArray[np.generic]) -> Singles:
            picked = [blurred(each, sigma).flat[self._places] for each in maps]
            return np.stack(picked, axis=-1).astype(np.float32)

        slope_x, slope_y = terrain.slopes
        upright = 1 / np.sqrt(1 + slope_x**2 + slope_y**2)
        normals = at_patches(np.array([-slope_x * upright, -slope_y * upright, upright]))
        horizons = np.asarray(at_patches(terrain.horizons) / 255, np.float32)
        by_light, other_columns = self._other_columns(normals, at_patches(terrain.sky))
        weights = self._weights(trust.cone)
        used = max(np.count_nonzero(weights), 1)

        def gram_of(patches: NDArray[np.intp]) -> Singles:
            rows = np.empty((np.count_nonzero(weights[patches]), _UNKNOWNS + 1), np.float32)
            _fill_rows(
                (normals[patches], horizons[patches], by_light[patches], other_columns[patches]),
                comparison.lamp_azimuths,
                BANDS,
                weights[patches],
                (f4(1 - trust.even_colour), f4(1 - trust.cone)),
                rows,
            )
            return np.asarray(rows.T @ rows)

        shares = np.array_split(np.arange(len(weights)), 12)
        return np.asarray(np.sum(list(comparison.views.pool.map(gram_of, shares)), 0, float) / used)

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

    def _weights(self, cone_share: float) -> Singles:
        """[patch, view, point]. Patches and points that fit badly count for little."""
        all_weights = self._comparison.differences.weights
        at_patches = all_weights.reshape(len(all_weights), -1)[:, self._places].swapaxes(0, 1)
        seen = np.asarray(at_patches / f4(255), np.float32)
        seen *= seen.sum(axis=2, keepdims=True) > _PATCH_SIDE**2 / 3
        own = self._values - _weighted_mean(self._values, seen, axis=1)
        own -= (1 - cone_share) * _weighted_mean(own, seen, axis=2)
        variances = _weighted_mean(own**2, seen, axis=(1, 2))
        weights = seen / (variances + np.median(variances) + own**2 + f4(1e-9))
        return np.ascontiguousarray(weights, np.float32)


def _weighted_mean(values: Singles, weights: Singles, axis: int | tuple[int, ...]) -> Singles:
    total = weights.sum(axis, keepdims=True) + f4(1e-6)
    return np.asarray((weights * values).sum(axis, keepdims=True) / total)


def _patches(grid: Grid, heights_mm: Singles) -> NDArray[np.intp]:
    """[patch, point]: flat indices. Curved places are preferred, since they say more."""
    spacing = max(1, round(_POINT_SPACING_MM / grid.pitch_mm))
    sparse = np.s_[::spacing, ::spacing]
    is_powder = (grid.is_free & (heights_mm > _LOWEST_PATCH_MM))[sparse]
    rows, columns = np.nonzero(ndimage.minimum_filter(is_powder, _PATCH_SIDE, mode="constant"))
    if not len(rows):
        return np.empty((0, _PATCH_SIDE**2), np.intp)
    curvature = np.sqrt(blurred(laplacian(blurred(heights_mm[sparse], 0.7)) ** 2, 1.5))
    running_total = np.cumsum(curvature[rows, columns] ** _CURVATURE_POWER + 1e-9, dtype=float)
    chosen = np.searchsorted(
        running_total, (np.arange(_PATCHES) + 0.5) / _PATCHES * running_total[-1]
    )
    offsets = np.arange(_PATCH_SIDE) - _PATCH_SIDE // 2
    width = grid.shape[1]
    centres = rows[chosen] * width + columns[chosen]
    return np.asarray(spacing * (centres[:, None] + (offsets[:, None] * width + offsets).ravel()))


def _unknowns_of(lighting: Lighting) -> Floats:
    middle = [lighting.sky, lighting.stray, lighting.bounce, *lighting.tone]
    return np.concatenate([lighting.lamps.ravel(), middle, lighting.spread_shares])


def _lighting_of(unknowns: Floats) -> Lighting:
    lamps = unknowns[:_LAMPS].reshape(-1, DIRECTIONS)
    return Lighting(
        lamps=np.where(lamps > _FAINTEST_LAMP, lamps, 0),
        sky=float(unknowns[_SKY]),
        stray=float(unknowns[_STRAY]),
        bounce=float(unknowns[_BOUNCE]),
        tone=(float(unknowns[_LINEAR]), float(unknowns[_SQUARE])),
        spread_shares=unknowns[_SPREADS:] / unknowns[_SPREADS:].sum(),
    )


def _solved(gram: Floats, unknowns: Floats, fits_powder: bool) -> Floats:
    """The unknowns after a damped step, in which no light may become negative."""
    matrix = gram[:-1, :-1].copy()
    gradient = gram[:-1, -1].copy()
    damping = np.full(_UNKNOWNS, _OTHER_DAMPING)
    damping[:_LAMPS] += _LAMP_DAMPING * matrix.diagonal()[:_LAMPS].mean()
    if not fits_powder:
        damping[[_BOUNCE, *range(_SPREADS, _UNKNOWNS)]] = 1e3
    # A rig has few lamps, so faint ones are pushed towards zero.
    gradient[:_LAMPS] -= _FEW_LAMPS / (unknowns[:_LAMPS] + 0.01)
    pulls = (
        (_LINEAR, 1, _TONE_PULL),
        (_SQUARE, 0, 5 * _TONE_PULL),
        (_BOUNCE, _USUAL_BOUNCE, _BOUNCE_PULL),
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


@kernel
def _fill_rows(
    patches: tuple[Singles, Singles, Singles, Singles],
    azimuths: Floats,
    bands: Singles,
    weights: Singles,
    removed_shares: tuple[f4, f4],
    rows: Singles,
) -> None:
    """Fills one weighted row of the least-squares problem for each point that a view sees.

    Each point's mean over the views, and each view's mean over the patch, are taken out by the
    two `removed_shares`. The patch's overall mean is always taken out.
    """
    normals, horizons, by_light, other_columns = patches
    views, points = weights.shape[1:]
    columns = rows.shape[1]
    cos, sin, top, per_sine = np.ascontiguousarray(bands.T).repeat(DIRECTIONS).reshape(4, -1)
    sines = np.empty(_LAMPS, f4)
    facings = np.empty(_LAMPS, f4)
    count = 0
    for patch in range(len(weights)):
        first = count
        by_point = np.zeros((points, columns), f4)
        for view in range(views):
            angles = (np.arange(DIRECTIONS) + azimuths[view]) * (2 * math.pi / DIRECTIONS)
            along_x = np.cos(angles).astype(f4)
            along_y = np.sin(angles).astype(f4)
            shift = int(azimuths[view])
            share = f4(azimuths[view] % 1)
            for point in range(points):
                weight = weights[patch, view, point]
                if not weight:
                    continue
                x, y, z = normals[patch, point]
                horizon = horizons[patch, point]
                for n in range(DIRECTIONS):
                    before = horizon[(n + shift) % DIRECTIONS]
                    sines[n] = before + share * (horizon[(n + shift + 1) % DIRECTIONS] - before)
                    facings[n] = x * along_x[n] + y * along_y[n]
                for n in range(DIRECTIONS, _LAMPS):
                    sines[n] = sines[n - DIRECTIONS]
                    facings[n] = facings[n - DIRECTIONS]
                row = rows[count]
                count += 1
                scale = by_light[patch, view, point]
                for n in range(_LAMPS):
                    seen = min(max((top[n] - sines[n]) * per_sine[n], f4(0)), f4(1))
                    row[n] = scale * seen * (cos[n] * facings[n] + sin[n] * z)
                for n in range(_LAMPS, columns):
                    row[n] = other_columns[patch, view, point, n - _LAMPS]
                sums = by_point[point]
                for n in range(columns):
                    sums[n] += weight * row[n]
        _centre(rows[first:count], weights[patch], by_point, removed_shares)


@kernel
def _centre(
    rows: Singles, weights: Singles, by_point: Singles, removed_shares: tuple[f4, f4]
) -> None:
    """The last part of `_fill_rows`, for one patch. `by_point` has each point's weighted sums."""
    of_points, of_views = removed_shares
    point_weights = weights.sum(axis=0) + f4(1e-9)
    overall = by_point.sum(axis=0) / point_weights.sum()
    for n in range(len(by_point)):
        by_point[n] = overall + of_points * (by_point[n] / point_weights[n] - overall)
    first = 0
    for view_weights in weights:
        seen = np.flatnonzero(view_weights)
        view_mean = np.zeros(rows.shape[1], f4)
        per_weight = of_views / (view_weights.sum() + f4(1e-9))
        for index, point in enumerate(seen):
            row = rows[first + index]
            point_mean = by_point[point]
            share = view_weights[point] * per_weight
            for n in range(len(row)):
                row[n] -= point_mean[n]
                view_mean[n] += share * row[n]
        for index, point in enumerate(seen):
            row = rows[first + index]
            root_weight = f4(math.sqrt(view_weights[point]))
            for n in range(len(row)):
                row[n] = root_weight * (row[n] - view_mean[n])
        first += len(seen)
