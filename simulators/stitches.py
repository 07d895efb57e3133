"""A CSI's stitch of one synthetic tile: overlapping fields, from a stage that is a little off."""

from dataclasses import replace

import numpy as np
from scipy import fft

from surfgrade.analysis.surfaces import HeightMap
from surfgrade.simulators.noise import Field
from surfgrade.simulators.tiles import PITCH_UM, as_measured, tile_surface

_MARGIN_PX = 64
_STEP = 0.8  # from field to field, as a share of a field's side


class SimulatedStitch:
    """The measured `fields` of one tile by name, and the `true_positions_px` of each.

    Fields overlap by 20%. The stage's y runs against the rows.
    """

    def __init__(
        self,
        grade: int,
        seed: int,
        grid: tuple[int, int] = (6, 6),
        side_px: int = 1024,
        stage_error_px: float = 3.0,
        spikes: bool = True,
    ) -> None:
        rng = np.random.default_rng([grade, seed])
        step_px = _STEP * side_px
        spans_px = [int(step_px * (count - 1)) + side_px + 4 * _MARGIN_PX for count in grid]
        rows, columns = (fft.next_fast_len(span, real=True) for span in spans_px)
        self._rng = rng
        self._side_px = side_px
        self._surface = tile_surface(grade, rng, (rows, columns))
        self.fields: dict[str, HeightMap] = {}
        self.true_positions_px: dict[str, np.ndarray] = {}
        for row, column in np.ndindex(grid):
            name = f"field-{row}-{column}"
            nominal_px = np.array([row, column]) * step_px
            position_px = nominal_px + 2 * _MARGIN_PX + rng.normal(0, stage_error_px, 2)
            true_um = self.true_heights_um(position_px, (side_px, side_px))
            measured = as_measured(true_um, rng, spiky=spikes)
            stage_um = (4000 - nominal_px[0] * PITCH_UM, nominal_px[1] * PITCH_UM - 11000)
            self.fields[name] = replace(measured, stage_um=stage_um)
            self.true_positions_px[name] = position_px

    def stitched(self) -> HeightMap:
        """The instrument's own stitched file."""
        places = np.array(list(self.true_positions_px.values()))
        shape = tuple(int(span) + self._side_px for span in np.ptp(places, axis=0))
        true_um = self.true_heights_um(places.min(axis=0), shape)
        return as_measured(true_um, self._rng, spiky=False)

    def true_heights_um(self, position_px: np.ndarray, shape: tuple[int, ...]) -> Field:
        """A part of the tile that may start between its points."""
        window = self._surface
        for axis, (place, side) in enumerate(zip(position_px, shape, strict=True)):
            points = int(np.floor(place)) + np.arange(-_MARGIN_PX, side + _MARGIN_PX)
            window = window.take(points, axis, mode="wrap")
        for axis, place in enumerate(position_px):
            lines = _shifted(np.moveaxis(window, axis, -1), place % 1)
            window = np.moveaxis(lines, -1, axis)
        return np.ascontiguousarray(window)


def _shifted(lines: Field, fraction_px: float) -> Field:
    """Shift each line by the Fourier shift theorem, and cut off its tapered margins."""
    side = lines.shape[-1] - 2 * _MARGIN_PX
    fade = np.sin(np.pi / 2 * np.arange(_MARGIN_PX) / _MARGIN_PX) ** 4
    taper = np.concatenate([fade, np.ones(side), fade[::-1]]).astype(np.float32)
    length = fft.next_fast_len(len(taper), real=True)
    phase = np.exp(2j * np.pi * fft.rfftfreq(length) * fraction_px).astype(np.complex64)
    shifted = fft.irfft(fft.rfft(lines * taper, length) * phase, length)
    return np.asarray(shifted[:, _MARGIN_PX : _MARGIN_PX + side])
