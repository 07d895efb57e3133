"""The child process that draws pictures. It answers each `PictureRequest` with `Pictures`."""

import contextlib
import math
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.photos.mat import Mat, standard_mat
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.report.picture import Picture, Solid
from surfgrade.daemon.web.pictures import PictureRequest, Pictures
from surfgrade.lazy import lazy_module
from surfgrade.processes import connect_to_parent

if TYPE_CHECKING:
    from surfgrade.analysis import formats, stitching, surfaces
    from surfgrade.analysis.report import (
        band_pictures,
        figures,
        photo_faults,
        previews,
        relief,
        solid,
    )
    from surfgrade.analysis.stitching import tile
else:  # a child draws only photos or only surfaces, and should start quickly
    formats = lazy_module("surfgrade.analysis.formats")
    stitching = lazy_module("surfgrade.analysis.stitching")
    surfaces = lazy_module("surfgrade.analysis.surfaces")
    band_pictures = lazy_module("surfgrade.analysis.report.band_pictures")
    figures = lazy_module("surfgrade.analysis.report.figures")
    photo_faults = lazy_module("surfgrade.analysis.report.photo_faults")
    solid = lazy_module("surfgrade.analysis.report.solid")
    previews = lazy_module("surfgrade.analysis.report.previews")
    relief = lazy_module("surfgrade.analysis.report.relief")
    tile = lazy_module("surfgrade.analysis.stitching.tile")


def draw(request: PictureRequest) -> Pictures:
    """Draw what can be drawn, and give the reason for the rest."""
    paths = [Path(name) for name in request.files]
    if request.kind == "photos":
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(_photo_or_problem, paths))
        return Pictures(
            is_ready=True,
            pictures=[result for result in results if isinstance(result, Picture)],
            problems=[result for result in results if isinstance(result, str)],
        )
    try:
        with naming_file(paths[0]):
            if request.kind == "faults":
                mat = msgspec.json.decode(request.mat, type=Mat | None) or standard_mat()
                return Pictures(is_ready=True, pictures=photo_faults.marked(paths[0], mat))
            if request.kind == "solid":
                return Pictures(is_ready=True, solid=_solid(paths, request))
            return Pictures(is_ready=True, pictures=_surface_pictures(paths, request))
    except InputError as error:
        return Pictures(is_ready=True, problems=[_describe(error)])


def _photo_or_problem(path: Path) -> Picture | str:
    try:
        return previews.preview(path)
    except InputError as error:
        return _describe(error)


def _surface_pictures(paths: list[Path], request: PictureRequest) -> list[Picture]:
    recipe = msgspec.json.decode(request.recipe, type=Recipe)
    read = _read(paths, request)
    first = read[paths[0].name]
    if isinstance(first, surfaces.Profile):
        return figures.profile_figures(first, recipe.profile_settings())
    if request.is_heap:
        return [relief.relief(first, recipe)]
    maps = {name: found for name, found in read.items() if isinstance(found, surfaces.HeightMap)}
    if not maps or not (recipe.texture or recipe.profile):
        raise InputError(f"has no bands in recipe {recipe.name}")
    whole = _joined(maps)
    pictures = []
    if recipe.texture and not recipe.has_regions:
        pictures += band_pictures.quick_band_pictures(whole, recipe.texture, dict(request.spans_um))
    if recipe.has_regions or recipe.series:
        pictures += figures.map_figures(whole, recipe)
    return pictures


def _solid(paths: list[Path], request: PictureRequest) -> Solid:
    recipe = msgspec.json.decode(request.recipe, type=Recipe)
    read = _read(paths, request)
    first = read[paths[0].name]
    if request.is_heap and not isinstance(first, surfaces.Profile):
        return solid.of_heap(first, recipe)
    maps = {name: found for name, found in read.items() if isinstance(found, surfaces.HeightMap)}
    if not maps:
        raise InputError("is not a height map, so it cannot be turned in 3D")
    return solid.of_map(_joined(maps), recipe)


def _read(paths: list[Path], request: PictureRequest) -> "dict[str, surfaces.SurfaceOrProfile]":
    return {path.name: formats.read_surface(path, request.pitch_um, request.unit) for path in paths}


def _joined(maps: "dict[str, surfaces.HeightMap]") -> "surfaces.HeightMap":
    if len(maps) == 1:
        return next(iter(maps.values()))
    tiles = [tile.Tile.of(name, field) for name, field in maps.items()]
    # The seams were judged when the sample was measured. A picture of bad ones helps.
    return stitching.stitch_tiles(tiles, max_seam_um=math.inf).surface


def _describe(error: InputError) -> str:
    """Name the file without its folder, which a visitor has no need to know."""
    return f"{Path(error.file or '').name}: {error.cause}"


def _give_way_to_grading() -> None:
    os.nice(5)
    with contextlib.suppress(OSError):  # if memory runs out, the kernel ends this process first
        Path("/proc/self/oom_score_adj").write_text("1000")


if __name__ == "__main__":
    parent = connect_to_parent()
    _give_way_to_grading()
    for message in parent:
        drawn = draw(msgspec.json.decode(message, type=PictureRequest))
        parent.send(msgspec.json.encode(drawn))
