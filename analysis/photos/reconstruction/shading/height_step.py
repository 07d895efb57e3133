"""One Gauss-Newton step for all heights at once, by preconditioned conjugate gradients."""

import cv2
import numpy as np
from scipy import fft

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Singles, f4
from surfgrade.analysis.photos.reconstruction.optimising import conjugate_gradients
from surfgrade.analysis.photos.reconstruction.shading.comparison import BY_HEIGHT, TREND_MM
from surfgrade.analysis.photos.reconstruction.shading.grid import Grid, typical
from surfgrade.analysis.photos.reconstruction.shading.lighting import Lighting, diffusion_steps
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIFFUSION_STEP
from surfgrade.analysis.photos.reconstruction.views import blurred

_ITERATIONS = 14
_LONGEST_STEP_PITCHES = 1.5
_STIFFNESS = 0.04
_GENTLE_CURVATURE = 0.15  # per mm; the sharper a bend is than this, the less it is resisted
_CREASE_BLUR = 1.0  # in pitches
_LINES = ((0, 1), (1, 0), (1, 1), (1, -1))  # in rows and columns
_HALF_PASSED_RATIO = 0.25  # of data to stiffness, at which rendered heaps keep half of a wave
_DAMPING = 0.1  # of the parallax term
_HOLD_ON_MAT = 1e3
_TYPICAL_WAVELENGTH_MM = 1.5
_SPREAD_IN_PLAN = 0.8  # variance as seen from above, per variance along the flank


class HeightProblem:
    """The normal equations of the whole grid, from those of `Comparison.equations`.

    A move changes a point's parallax directly. It changes the shading through the slopes, whose
    light spreads to the neighbours. A stiffness keeps the surface smooth, except at creases.
    """

    def __init__(
        self, grid: Grid, heights_mm: Singles, lighting: Lighting, equations: Singles
    ) -> None:
        self._grid = grid
        self._equations = equations.copy()
        self._equations[0] *= 1 + _DAMPING
        self._equations[0] += np.where(grid.is_free, f4(1), f4(_HOLD_ON_MAT))

        # On a cliff, a change of slope hardly turns the normal, and so sheds little light around.
        slope_x, slope_y = grid.slopes(heights_mm)
        self._turning = np.minimum(2 / (1 + slope_x**2 + slope_y**2), 1)

        steps = np.array(diffusion_steps(grid.pitch_mm))
        self._direct_share = float(lighting.spread_shares[steps == 0].sum())
        variance = 2 * DIFFUSION_STEP * _SPREAD_IN_PLAN * float(lighting.spread_shares @ steps)
        self._spread = max(np.sqrt(variance / max(1 - self._direct_share, 1e-6)), 0.1)

        self._heights_mm = heights_mm
        self._stiffnesses = _stiffnesses(heights_mm, grid.pitch_mm)
        self._stiffness = self._stiffnesses.sum(axis=0) * f4(0.3)
        self._shading = (equations[3] + equations[5]) / f4(2 * grid.pitch_mm**2)
        self._prepare_preconditioner()

    def step_mm(self, *, smooths: bool = True) -> Singles:
        """How far each point should move.

        Unless the step `smooths`, the stiffness acts on the move alone, and not on the heights.
        """
        moves_mm = conjugate_gradients(
            self._times_matrix, self._preconditioned, self._right_side(smooths), _ITERATIONS
        )
        longest_mm = _LONGEST_STEP_PITCHES * self._grid.pitch_mm
        return np.asarray(np.clip(moves_mm, -longest_mm, longest_mm) * self._grid.is_free)

    def half_passed_mm(self) -> float:
        """The wavelength of which the fit keeps half the amplitude, at a typical place."""
        wavenumbers = np.geomspace(0.3, np.pi, 200, dtype=np.float32)
        by_shading, stiffness = self._typical_spectra(np.zeros_like(wavenumbers), wavenumbers)
        is_passed = by_shading > _HALF_PASSED_RATIO * stiffness
        last_passed = wavenumbers[np.argmin(np.append(is_passed[1:], False))]
        return float(2 * np.pi * self._grid.pitch_mm / last_passed)

    def _right_side(self, smooths: bool) -> Singles:
        """The negative gradient at no move."""
        by_height, by_x, by_y = self._equations[BY_HEIGHT:]
        gradient = by_height + self._from_seen_slopes(by_x / self._turning, by_y / self._turning)
        if smooths:
            gradient += _bending(self._heights_mm, self._stiffnesses)
        return np.asarray(-gradient)

    def _typical_spectra(self, down: Singles, across: Singles) -> tuple[Singles, Singles]:
        """How firmly the shading, and the stiffness, hold waves of so many radians per pitch."""
        squared = 4 - 2 * np.cos(down) - 2 * np.cos(across)
        passed = np.exp(f4(-(self._spread**2) / 2) * squared)
        passed += f4(self._direct_share) * (1 - passed)
        passed *= 1 - np.exp(f4(-((TREND_MM / self._grid.pitch_mm) ** 2) / 2) * squared)
        seen_slopes = passed**2 * (np.sin(down) ** 2 + np.sin(across) ** 2)
        by_shading = typical(self._shading, self._heights_mm) * seen_slopes
        return by_shading, typical(self._stiffness, self._heights_mm) * squared**2

    def _times_matrix(self, moves: Singles) -> Singles:
        """The change of the gradient that these moves make."""
        detail = self._without_trend(moves)
        along_x, along_y = (
            self._spread_out(cv2.multiply(self._turning, slope))
            for slope in self._grid.slopes(detail)
        )
        product = _bending(moves, self._stiffnesses)
        _apply(self._equations, self._turning, moves, along_x, along_y, product)
        return np.asarray(cv2.add(product, self._from_seen_slopes(along_x, along_y)))

    def _preconditioned(self, residual: Singles) -> Singles:
        """Solves as if the equations were the same everywhere, apart from a factor."""
        spectrum = fft.rfft2(self._scale * residual)
        spectrum *= self._inverse_spectrum
        return np.asarray(self._scale * fft.irfft2(spectrum, self._grid.shape, overwrite_x=True))

    def _from_seen_slopes(self, along_x: Singles, along_y: Singles) -> Singles:
        """The transpose of the way from moves to the slopes that the light shows."""
        grid = self._grid
        by_x = grid.slope(cv2.multiply(self._turning, self._spread_out(along_x)), along_x=True)
        by_y = grid.slope(cv2.multiply(self._turning, self._spread_out(along_y)), along_x=False)
        return self._without_trend(np.asarray(cv2.addWeighted(by_x, -1, by_y, -1, 0)))

    def _spread_out(self, values: Singles) -> Singles:
        spread = blurred(values, self._spread)
        direct = self._direct_share
        return np.asarray(cv2.addWeighted(values, direct, spread, 1 - direct, 0, spread))

    def _without_trend(self, values: Singles) -> Singles:
        return np.asarray(cv2.subtract(values, self._grid.broadly_blurred(values, TREND_MM)))

    def _prepare_preconditioner(self) -> None:
        rows, columns = self._grid.shape
        down = (2 * np.pi * fft.fftfreq(rows)[:, None]).astype(np.float32)
        across = (2 * np.pi * fft.rfftfreq(columns)).astype(np.float32)
        by_parallax = typical(self._equations[0], self._heights_mm)
        self._inverse_spectrum = 1 / (by_parallax + np.add(*self._typical_spectra(down, across)))

        wavenumber = f4(2 * np.pi * self._grid.pitch_mm / _TYPICAL_WAVELENGTH_MM)
        strength = self._equations[0] + f4(0.3) * wavenumber**2 * self._shading
        strength = blurred(strength + wavenumber**4 * self._stiffness, 1)
        self._scale = np.sqrt(typical(strength, self._heights_mm) / strength)


@kernel
def _apply(
    equations: Singles,
    turning: Singles,
    moves: Singles,
    along_x: Singles,
    along_y: Singles,
    product: Singles,
) -> None:
    """Each point's own 3 × 3 matrix. The results are added to `product` and replace the slopes."""
    for row in range(len(moves)):
        hh = equations[0, row]
        hx = equations[1, row]
        hy = equations[2, row]
        xx = equations[3, row]
        xy = equations[4, row]
        yy = equations[5, row]
        turn = turning[row]
        move = moves[row]
        slope_x = along_x[row]
        slope_y = along_y[row]
        result = product[row]
        for n in range(len(move)):
            per_turn = f4(1) / turn[n]
            x = slope_x[n] * per_turn
            y = slope_y[n] * per_turn
            result[n] += hh[n] * move[n] + hx[n] * x + hy[n] * y
            slope_x[n] = (hx[n] * move[n] + xx[n] * x + xy[n] * y) * per_turn
            slope_y[n] = (hy[n] * move[n] + xy[n] * x + yy[n] * y) * per_turn


def _stiffnesses(heights_mm: Singles, pitch_mm: float) -> Singles:
    """[line, row, column]: the resistance to bending along each of the four `_LINES`.

    It gives way across a crease but not along it. Creases are sought in the blurred heights, so
    that a single spike cannot pass for one.
    """
    smooth_mm = blurred(heights_mm, _CREASE_BLUR)
    stiffnesses = np.empty((len(_LINES), *heights_mm.shape), np.float32)
    for stiffness, (down, right) in zip(stiffnesses, _LINES, strict=True):
        second_difference = np.zeros((3, 3), np.float32)
        second_difference[[1 - down, 1, 1 + down], [1 - right, 1, 1 + right]] = 1, -2, 1
        gentle_mm = _GENTLE_CURVATURE * pitch_mm**2 * (down**2 + right**2)
        bends = cv2.filter2D(smooth_mm, -1, second_difference / f4(gentle_mm))
        sharpness = blurred(bends**2, 1)
        stiffness[:] = f4(_STIFFNESS / gentle_mm**2) / (1 + sharpness)
    return stiffnesses


@kernel
def _bending(heights: Singles, stiffnesses: Singles) -> Singles:
    """The gradient of half the sum of stiffness × second difference², over all lines."""
    rows, columns = heights.shape
    gradient = np.zeros((rows, columns), f4)
    moments = np.empty(columns - 2, f4)
    for row in range(1, rows - 1):
        for line, (down, right) in enumerate(_LINES):
            before = heights[row - down, 1 - right :]
            here = heights[row, 1:]
            after = heights[row + down, 1 + right :]
            stiffness = stiffnesses[line, row, 1:]
            for n in range(len(moments)):
                moments[n] = stiffness[n] * (before[n] + after[n] - f4(2) * here[n])
            for side, factor in ((-1, 1), (0, -2), (1, 1)):
                target = gradient[row + side * down, 1 + side * right :]
                for n in range(len(moments)):
                    target[n] += f4(factor) * moments[n]
    return gradient
