"""A CSI's stitch of one synthetic tile: overlapping fields, from a stage that is a little off."""

import numpy as np
from scipy import fft

from surfgrade.analysis.surfaces import HeightMap
from surfgrade.simulators.noise import Field
from surfgrade.simulators.tiles import PITCH_UM, as_measured, tile_surface

_MARGIN_PX = 64


class SimulatedStitch:
    def __init__(
        self,
        grade: int,
        seed: int,
        grid: tuple[int, int] = (6, 6),
        side_px: int = 1024,
        stage_error_px: float = 3.0,
        spikes: bool = True,
    ) -> None:
        """Fields overlap by 20%. The stage's y runs against the rows."""
        rng, step_px = np.random.default_rng([grade, seed]), 0.8 * side_px
        rows, columns = (
            fft.next_fast_len(int(step_px * (n - 1)) + side_px + 4 * _MARGIN_PX, True) for n in grid
        )
        self._rng, self._surface = rng, tile_surface(grade, rng, (rows, columns))
        self.fields: dict[str, HeightMap] = {}
        self.true_positions_px: dict[str, np.ndarray] = {}
        for row, column in np.ndindex(grid):
            name, nominal = f"field-{row}-{column}", np.array([row, column]) * step_px
            position = nominal + 2 * _MARGIN_PX + rng.normal(0, stage_error_px, 2)
            seen = as_measured(self.true_heights_um(position, (side_px, side_px)), rng, spikes)
            stage_um = (4000 - nominal[0] * PITCH_UM, nominal[1] * PITCH_UM - 11000)
            self.fields[name] = HeightMap(seen.heights_um, seen.pitch_um, True, stage_um)
            self.true_positions_px[name] = position

    def stitched(self) -> HeightMap:
        """The instrument's own stitched file."""
        places = np.array(list(self.true_positions_px.values()))
        side_px = len(next(iter(self.fields.values())).heights_um)
        shape = tuple(int(span) + side_px for span in np.ptp(places, axis=0))
        return as_measured(self.true_heights_um(places.min(axis=0), shape), self._rng, False)

    def true_heights_um(self, position_px: np.ndarray, shape: tuple[int, ...]) -> Field:
        """From any place between the tile's points, by the Fourier shift theorem."""
        window = self._surface
        for axis, (place, side) in enumerate(zip(position_px, shape, strict=True)):
            whole, points = int(np.floor(place)), np.arange(-_MARGIN_PX, side + _MARGIN_PX)
            window = window.take(whole + points, axis, mode="wrap")
        for axis, place in enumerate(position_px):
            lines = np.moveaxis(window, axis, -1)
            fade = np.sin(np.pi / 2 * np.arange(_MARGIN_PX) / _MARGIN_PX) ** 4
            taper = np.concatenate([fade, np.ones(shape[axis]), fade[::-1]]).astype(np.float32)
            length = fft.next_fast_len(len(taper), True)
            phase = np.exp(2j * np.pi * fft.rfftfreq(length) * (place % 1)).astype(np.complex64)
            lines = fft.irfft(fft.rfft(lines * taper, length) * phase, length)
            window = np.moveaxis(lines[:, _MARGIN_PX : _MARGIN_PX + shape[axis]], -1, axis)
        return np.ascontiguousarray(window)
