"""A recipe's steps on one height map: form, defects, spikes, low-pass, band and edge clip."""

from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from surfgrade.analysis.recipes import Band, Texture
from surfgrade.analysis.surfaces import Floats, HeightMap
from surfgrade.analysis.surfaces.form import remove_form, remove_spikes
from surfgrade.analysis.surfaces.gaps import bridge
from surfgrade.analysis.texture.defects import Defects, find_defects
from surfgrade.analysis.texture.gaussian import GaussianBank, Passband
from surfgrade.analysis.texture.parameters import areal_parameters
from surfgrade.analysis.texture.sketches import Sketches, sketch_band, sketch_map
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.texture import directional, psd, robust, spline
else:
    directional = lazy_module("surfgrade.analysis.texture.directional")
    psd = lazy_module("surfgrade.analysis.texture.psd")
    robust = lazy_module("surfgrade.analysis.texture.robust")
    spline = lazy_module("surfgrade.analysis.texture.spline")

_POINTS_AT_ONCE = 2 * 5400**2  # bounds the memory that bands measured side by side take


class Bands:
    """The scale-limited surfaces of one height map, each made when it is asked for.

    `measurable` names the recipe's bands that the map is large and fine enough to hold. `defects`
    is None for a recipe that removes no spikes.
    """

    def __init__(self, surface: HeightMap, recipe: Texture, for_drawing: bool = False) -> None:
        """With `for_drawing`, what a report shows is noted on the way: see `sketches`."""
        self.pitch_um = surface.known_pitch_um()
        self._shape = surface.heights_um.shape
        self._recipe = recipe
        self.measurable = [name for name, band in recipe.bands.items() if self._can_measure(band)]
        self._sketches = Sketches() if for_drawing else None
        self._awaits_psd: Floats | None = None
        passbands = [self._passband(name) for name in self.measurable]
        filtered = [band for band in passbands if band.longest_um]
        # Once the form is gone, float32 resolves far below any instrument's noise.
        dtype = np.float32 if filtered else surface.heights_um.dtype
        levelled, rms_um = remove_form(surface.heights_um, recipe.form_degree, dtype)
        self.defects: Defects | None = None
        if recipe.spike_sigma:
            self.defects = find_defects(levelled, self.pitch_um, recipe.spike_sigma, rms_um)
            if self._sketches and self.defects.largest:
                self._sketches.with_defects_um = sketch_map(levelled)
            remove_spikes(levelled, recipe.form_degree, recipe.spike_sigma * rms_um)
        missing = np.isnan(levelled)
        self._missing = missing if missing.any() else None
        if filtered:
            if self._missing is not None:
                bridge(levelled)
            if for_drawing:
                self._awaits_psd = levelled
            if recipe.filter == "gaussian":
                self._bank = GaussianBank(levelled, self.pitch_um, filtered)
            elif recipe.lowpass_um:
                levelled = self._lowpass(levelled, recipe.lowpass_um)
        if recipe.filter != "gaussian" or len(filtered) < len(passbands):
            self._before_bands = levelled

    @property
    def missing_points(self) -> int:
        """The number of points that were not measured, or were removed as spikes."""
        return 0 if self._missing is None else int(np.count_nonzero(self._missing))

    def heights_um(self, name: str) -> Floats:
        """Return one band as a new array, which the caller may change."""
        band = self._recipe.bands[name]
        passband = self._passband(name)
        inside = tuple(slice(band.clip_px, side - band.clip_px) for side in self._shape)
        if passband.longest_um and self._recipe.filter == "gaussian":
            heights = self._bank.filtered(passband, band.clip_px)
        else:
            heights = self._before_bands
            if band.short_um:
                heights = self._lowpass(heights, band.short_um)
            if band.long_um:
                heights = heights - self._lowpass(heights, band.long_um)
            heights = heights[inside].copy()
        if self._missing is not None:
            np.putmask(heights, self._missing[inside], np.nan)
        return heights

    def features(self, threads: int = 1) -> dict[str, float | None]:
        """Return `BAND.Parameter` for every band, and the defects. None stands for undefined."""
        threads = max(1, min(threads, _POINTS_AT_ONCE // (self._shape[0] * self._shape[1])))
        with ThreadPoolExecutor(threads) as pool:
            spectrum = pool.submit(self._sketch_psd)
            measured = dict(
                zip(self.measurable, pool.map(self._parameters, self.measurable), strict=True)
            )
            spectrum.result()
        undefined = dict.fromkeys(self._recipe.parameter_names)
        features = {
            f"{band}.{name}": value
            for band in self._recipe.bands
            for name, value in measured.get(band, undefined).items()
        }
        if self.defects:
            features |= self.defects.features()
        return features

    def sketches(self) -> Sketches:
        """Return what a report shows. The bands that `features` made are not filtered again."""
        assert self._sketches, "needs for_drawing"
        self._sketch_psd()
        for name in self.measurable:
            if name not in self._sketches.bands:
                self._sketch(name, self.heights_um(name))
        return self._sketches

    def _sketch_psd(self) -> None:
        if self._sketches and self._awaits_psd is not None:
            missing = np.zeros(self._shape, bool) if self._missing is None else self._missing
            self._sketches.psd = psd.psd_of_filled(self._awaits_psd.copy(), missing, self.pitch_um)
            self._awaits_psd = None

    def _sketch(self, name: str, heights_um: Floats) -> None:
        if self._sketches is None:
            return
        band = sketch_band(heights_um, self.pitch_um)
        self._sketches.bands[name] = band
        if band and name == self.measurable[0]:
            found = directional.directionality(heights_um, band.mean_um, self.pitch_um)
            self._sketches.directions = found

    def _parameters(self, name: str) -> dict[str, float | None]:
        is_smooth = self._recipe.filter == "gaussian"  # the others let some fine detail through
        short_um = max(self._passband(name).lowpasses_um, default=0) if is_smooth else 0
        heights_um = self.heights_um(name)
        self._sketch(name, heights_um)
        return areal_parameters(heights_um, self.pitch_um, short_um, self._recipe)

    def _lowpass(self, heights: Floats, cutoff_um: float) -> Floats:
        """The spline and robust filters, which work on the heights rather than on a spectrum."""
        cutoff_px = cutoff_um / self.pitch_um[0], cutoff_um / self.pitch_um[1]
        if self._recipe.filter == "spline":
            return spline.spline_lowpass(heights, cutoff_px, self._recipe.spline_tension)
        if min(cutoff_px) >= robust.LEAST_CUTOFF_PX:
            return robust.robust_lowpass(heights, cutoff_px, self._missing)
        band = Passband((cutoff_um,))
        return GaussianBank(heights, self.pitch_um, [band]).filtered(band)

    def _passband(self, name: str) -> Passband:
        band = self._recipe.bands[name]
        return Passband(tuple(filter(None, (self._recipe.lowpass_um, band.short_um))), band.long_um)

    def _can_measure(self, band: Band) -> bool:
        """Both ends of a band must lie between two pixels and the shorter side of the field."""
        side_um: float = min(n * step for n, step in zip(self._shape, self.pitch_um, strict=True))
        ends_um = [end for end in (band.short_um, band.long_um) if end]
        return min(self._shape) - 2 * band.clip_px >= 2 and all(
            2 * max(self.pitch_um) <= end <= side_um for end in ends_um
        )
