"""A recipe in words, for a reader who has to repeat or to trust the measurement."""

from surfgrade.analysis.grading.wording import listed
from surfgrade.analysis.parameter_names import FEATURE_PARAMETER_UNITS
from surfgrade.analysis.recipes import Band, Heap, Normals, Recipe, Texture, regions
from surfgrade.analysis.recipes.profile import ProfileSettings

Steps = list[tuple[str, str]]

_PHOTO_METHODS = {
    1: "The built-in engine uses its old method (version 1), which gives no uncertainty.",
    2: "The built-in engine uses version 2 of its method, and omits bands that it cannot resolve.",
}
_FILTERS = {
    "gaussian": "Gaussian filter (ISO 16610-61).",
    "spline": "Spline filter (ISO 16610-22) with a tension of {tension:g}.",
    "robust_gaussian": "Robust Gaussian regression filter (ISO 16610-71).",
}


def recipe_steps(recipe: Recipe) -> Steps:
    """Return each step's label and its description, in the order in which they are done."""
    steps = []
    if recipe.region:
        steps.append(("Measured part", _region(recipe.region)))
    steps += [(f"Region {name}", _region(region)) for name, region in recipe.regions.items()]
    if recipe.texture:
        steps += _texture(recipe.texture)
    if recipe.profile:
        steps.append(("Profiles", _profile(recipe.profile)))
    if recipe.normals:
        steps.append(("Heap or mesh", _normals(recipe.normals)))
    if recipe.heap:
        steps += _heap(recipe.heap)
        steps.append(("Photos", _PHOTO_METHODS[recipe.version]))
    return steps


def _texture(texture: Texture) -> Steps:
    steps = [("Form", _form(texture.form_degree, "plane"))]
    spikes = "None are removed."
    if texture.spike_sigma:
        spikes = (
            f"Points more than {texture.spike_sigma:g} standard deviations from the form are "
            "removed, and the form is fitted again. Pits and bumps are counted before that."
        )
    steps.append(("Spikes", spikes))
    if texture.lowpass_um or any(b.short_um or b.long_um for b in texture.bands.values()):
        words = _FILTERS[texture.filter].format(tension=texture.spline_tension)
        if texture.lowpass_um:
            words += f" Wavelengths under {_length(texture.lowpass_um)} are removed from all bands."
        steps.append(("Filter", words))
    steps += [(f"Band {name}", _band(band)) for name, band in texture.bands.items()]
    return [*steps, ("Parameters", _parameters(texture))]


def _form(degree: int | str, first_degree: str) -> str:
    if degree == "none":
        return "No form is removed."
    if degree == 0:
        return "The mean height is subtracted."
    shape = first_degree if degree == 1 else f"polynomial of degree {degree}"
    return f"The least-squares {shape} is subtracted."


def _band(band: Band) -> str:
    if band.short_um and band.long_um:
        words = f"Wavelengths from {_length(band.short_um)} to {_length(band.long_um)}."
    elif band.short_um:
        words = f"Wavelengths over {_length(band.short_um)}."
    elif band.long_um:
        words = f"Wavelengths under {_length(band.long_um)}."
    else:
        words = "No further filter."
    if band.clip_px:
        words += f" {band.clip_px} points are cut from each edge."
    return words


def _parameters(texture: Texture) -> str:
    names = texture.parameter_names
    sentences = ["By ISO 25178-2, on the measured points."]
    if not set(names).isdisjoint(FEATURE_PARAMETER_UNITS):
        sentences.append(
            f"Hills and dales are found by watershed, with Wolf pruning at {texture.pruning_pct:g}%"
            f" of Sz. Those that touch the edge are {texture.edge_motifs}."
        )
    zero = "the mean plane" if texture.level_from == "mean" else "the highest point"
    if "Smr" in names:
        side = "below" if texture.smr_level_um < 0 else "above"
        sentences.append(f"Smr is taken {_length(abs(texture.smr_level_um))} {side} {zero}.")
    if "Smc" in names:
        sentences.append(f"Smc is taken at {texture.smc_pct:g}%, and counts from {zero}.")
    if "Sdc" in names:
        sentences.append("Sdc is taken between {:g}% and {:g}%.".format(*texture.sdc_pct))
    return " ".join(sentences)


def _profile(settings: ProfileSettings) -> str:
    sentences = []
    if settings.along or settings.lines:
        lines = f"{settings.lines} lines" if settings.lines else "all lines"
        sentences.append(f"From a map, {lines} along {settings.along or 'x'} are averaged.")
    if settings.crop_um:
        sentences.append(f"The part {_span(settings.crop_um)} is used.")
    sentences.append(_form(settings.form_degree, "line"))
    if settings.short_um:
        sentences.append(f"A Gaussian filter removes noise at λs = {_length(settings.short_um)}.")
    if settings.long_um:
        cutoff = _length(settings.long_um)
        sentences.append(f"A Gaussian filter parts roughness from waviness at λc = {cutoff}.")
    sections = f", in {settings.sections} sections" if settings.sections else ""
    return " ".join([*sentences, f"The parameters follow {settings.standard}{sections}."])


def _normals(normals: Normals) -> str:
    grid = f"on a grid of {normals.edge_mm:g} mm" if normals.edge_mm else "on the mesh as it is"
    return f"The angles between the normals of neighbouring triangles are taken {grid}."


def _heap(heap: Heap) -> Steps:
    words = (
        f"The heap is sampled every {heap.pitch_mm:g} mm, and a cone is fitted to it. "
        "Lumps and texture are measured against that cone."
    )
    return [("Shape", words), *((f"Band {name}", _band(band)) for name, band in heap.bands.items())]


def _region(region: regions.Region) -> str:
    ranges = _ranges(region.x_um, region.y_um)
    sentences = [f"The map with {ranges}." if ranges else "The whole map."]
    if region.include:
        sentences.append(f"Only this is included: {'; '.join(map(_shape, region.include))}.")
    if region.exclude:
        sentences.append(f"This is left out: {'; '.join(map(_shape, region.exclude))}.")
    return " ".join(sentences)


def _shape(shape: regions.Shape) -> str:
    match shape:
        case regions.Rectangle():
            return f"the rectangle with {_ranges(shape.x_um, shape.y_um) or 'all points'}"
        case regions.Circle():
            centre = f"x = {_length(shape.x_um)}, y = {_length(shape.y_um)}"
            return f"the circle with a radius of {_length(shape.radius_um)} around {centre}"
        case regions.Polygon():
            return f"a polygon with {len(shape.points_um)} corners"
        case regions.Margin():
            return f"a margin of {_length(shape.width_um)}"
        case regions.HeightRange():
            ends = {"from": shape.min_um, "up to": shape.max_um}
            words = " ".join(f"{word} {_length(um)}" for word, um in ends.items() if um is not None)
            return f"heights {words}" + (" over the mean plane" if shape.levelled else "")
        case regions.MaskImage():
            return "the light part of a mask image"


def _ranges(x_um: tuple[float, float] | None, y_um: tuple[float, float] | None) -> str:
    return listed([f"{axis} {_span(ends)}" for axis, ends in (("x", x_um), ("y", y_um)) if ends])


def _span(ends_um: tuple[float, float]) -> str:
    return f"from {_length(ends_um[0])} to {_length(ends_um[1])}"


def _length(um: float) -> str:
    return f"{um / 1e3:g} mm" if abs(um) >= 1e3 else f"{um:g} µm"
