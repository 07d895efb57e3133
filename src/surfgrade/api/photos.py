"""The mat, and heaps from photos."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.cores import cores
from surfgrade.analysis.documents import save_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.formats import write_surface, writer_for
from surfgrade.analysis.photos.mat import Mat, load_mat, standard_mat
from surfgrade.analysis.photos.photo_sets import mat_for, other_pictures_in, photos_in
from surfgrade.analysis.photos.reconstruction import Reconstruction, reconstruct_photos
from surfgrade.analysis.recipes import LATEST_VERSION, Version
from surfgrade.analysis.sample_input import BUILT_IN_ENGINE
from surfgrade.api.files import Name
from surfgrade.lazy import lazy_module
from surfgrade.progress import tracked

if TYPE_CHECKING:
    from surfgrade.analysis.photos import mat_sheet
    from surfgrade.daemon.config import station as station_config
    from surfgrade.daemon.jobs import engines
else:
    mat_sheet = lazy_module("surfgrade.analysis.photos.mat_sheet")
    station_config = lazy_module("surfgrade.daemon.config.station")
    engines = lazy_module("surfgrade.daemon.jobs.engines")


def mat(out: Name, *, paper: str = "a4", bars_mm: tuple[float, float] | None = None) -> Path:
    """Write the printable mat as a PDF, and return the mat.json that is put beside it.

    `bars_mm` are the measured lengths of the x and y bars on your print. Without them, lengths
    that the mat.json already holds are kept.
    """
    out = Path(out)
    if out.suffix.lower() != ".pdf":
        raise InputError(f"{out}: the mat is written as .pdf")
    layout_file = out.with_name("mat.json")
    layout = load_mat(layout_file) if layout_file.exists() else standard_mat()
    if not layout.is_standard:
        raise InputError(f"{layout_file}: describes another mat, and is left as it is")
    layout = layout.with_bars(bars_mm)
    mat_sheet.write_sheet(out, paper)
    save_json(layout_file, layout)
    return layout_file


def reconstruct(
    photos: Name,
    out: Name | None = None,
    *,
    mat: Name | Mat | None = None,
    bars_mm: tuple[float, float] | None = None,
    engine: str = BUILT_IN_ENGINE,
    config: Name = "station.toml",
    version: Version = LATEST_VERSION,
    threads: int | None = None,
    progress: bool = False,
) -> Reconstruction:
    """Make the surface of the heap in a folder of photos.

    `out` is a .ply mesh, or a .x3p, .sdf or .datx height map. The mat is by default the folder's
    mat.json, or else the standard one. `bars_mm` are the measured lengths of the standard mat's x
    and y bars. An engine other than the built-in one is run as its table in `config` says.
    `version` is that of the recipe by which the surface will be measured: 1 for an old model.
    """
    folder = Path(photos)
    threads = threads or cores()
    if engine != BUILT_IN_ENGINE:
        engines.engine_kind(engine)  # refuses an unknown name
    if out and not _is_mesh_file(out):
        _check_height_map_ending(Path(out))
    with naming_file(folder):
        files = photos_in(folder)
        layout = mat_for(folder, mat, bars_mm)
        if engine == BUILT_IN_ENGINE:
            made = reconstruct_photos(
                files,
                layout,
                threads,
                version=version,
                track=lambda pending: tracked(pending, len(files), "Reading photos", progress),
            )
        else:
            made = _by_other_engine(engine, Path(config), files, layout, threads)
        made = replace(made, dropped=other_pictures_in(folder) | made.dropped)
    if out:
        write_surface(Path(out), made.mesh if _is_mesh_file(out) else made.surface)
    return made


def _is_mesh_file(out: Name) -> bool:
    return Path(out).suffix.lower() == ".ply"


def _check_height_map_ending(out: Path) -> None:
    try:
        writer_for(out, is_mesh=False)
    except InputError as error:
        raise InputError(f"{error}, and a mesh as .ply") from error


def _by_other_engine(
    name: str, config_file: Path, files: list[Path], layout: Mat, threads: int
) -> Reconstruction:
    with naming_file(config_file):
        engine = engines.create_engine(name, station_config.load_config(config_file))
    made = engine.reconstruct(files, layout, threads)
    if isinstance(made, Reconstruction):
        return made
    views = [file.name for file in files]
    return Reconstruction.of_mesh(made, views, layout.scale(simulated=made.simulated))
