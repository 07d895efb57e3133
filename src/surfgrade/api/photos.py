"""The mat, and heaps from photos."""

import shutil
import tempfile
from pathlib import Path

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.formats import write_surface, writer_for
from surfgrade.analysis.measurement import cores
from surfgrade.analysis.photos.mat import Mat, load_mat, standard_mat
from surfgrade.analysis.photos.photo_sets import mat_file_in, photos_in
from surfgrade.analysis.photos.reconstruction import Reconstruction, reconstruct_photos
from surfgrade.api.files import Name
from surfgrade.progress import tracked


def mat(out: Name, *, paper: str = "a4") -> Path:
    """Writes the printable mat as a PDF, and returns the mat.json that it puts beside it."""
    from surfgrade.analysis.photos.mat_sheet import write_sheet

    out = Path(out)
    layout = out.with_name("mat.json")
    if out.suffix.lower() != ".pdf":
        raise InputError(f"{out}: the mat is written as .pdf")
    if layout.exists() and load_mat(layout) != standard_mat():
        raise InputError(f"{layout}: describes another mat, and is left as it is")
    write_sheet(out, paper)
    save_json(layout, standard_mat())
    return layout


def reconstruct(
    photos: Name,
    out: Name | None = None,
    *,
    mat: Name | Mat | None = None,
    engine: str = "builtin",
    config: Name = "station.toml",
    threads: int | None = None,
    progress: bool = False,
) -> Reconstruction:
    """The heap in a folder of photos; `out` is a .ply mesh, or a .x3p, .sdf or .datx height map.

    The mat is by default the folder's mat.json, or else the standard one. The engine
    `realitycapture` is run as the [realitycapture] table of `config` says.
    """
    folder, is_mesh = Path(photos), Path(out or "").suffix.lower() == ".ply"
    if engine not in ("builtin", "realitycapture"):
        raise InputError(f"no engine {engine!r}: use builtin or realitycapture")
    if out and not is_mesh:
        try:
            writer_for(Path(out), is_mesh=False)
        except InputError as error:
            raise InputError(f"{error}, and a mesh as .ply") from error
    with blaming(folder):
        files = photos_in(folder)
        mat = mat or mat_file_in(folder) or standard_mat()
        layout = mat if isinstance(mat, Mat) else load_mat(Path(mat))
        if engine == "builtin":
            made = reconstruct_photos(
                files,
                layout,
                threads or cores(),
                track=lambda pending: tracked(pending, len(files), "Reading photos", progress),
            )
        else:
            made = _by_realitycapture(files, layout, Path(config))
    if out:
        write_surface(Path(out), made.mesh if is_mesh else made.surface)
    return made


def _by_realitycapture(files: list[Path], layout: Mat, config: Path) -> Reconstruction:
    from surfgrade.daemon.config.station import load_config
    from surfgrade.daemon.jobs.realitycapture import bridged, check_mat
    from surfgrade.drivers.devices import DeviceError

    check_mat(layout)
    if not (program := load_config(config).realitycapture):
        raise InputError(f"{config} has no [realitycapture] table that names the program")
    with tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch:
        (copies := Path(scratch, "photos")).mkdir()
        for number, file in enumerate(files):
            shutil.copyfile(file, copies / f"{number:03d}{file.suffix.lower()}")
        try:
            mesh = bridged(program, copies, layout)
        except DeviceError as error:
            raise InputError(str(error)) from error
    return Reconstruction.of_mesh(mesh, [file.name for file in files])
