"""X3P (ISO 25178-72), through x3pio."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import x3pio

from surfgrade.analysis.errors import InputError, UnknownFormat, library_errors
from surfgrade.analysis.surfaces import MAX_POINTS, SIMULATED_MARK, HeightMap, check_shape


def read(path: Path) -> HeightMap:
    # Editors leave the MD5 sums stale, and the zip's own checksums already catch damage.
    with library_errors("X3P"):
        file = x3pio.read(_vetted(path), verify=False)
    if not isinstance(file, x3pio.Surface):
        kind = "point cloud" if isinstance(file, x3pio.PointCloud) else "profile"
        raise InputError(f"holds a {kind}, not an areal height map")
    if not file.is_regular_grid:
        raise InputError("its points do not lie on a regular grid")
    if len(file.layers) != 1:
        raise InputError(f"holds {len(file.layers)} layers, not one height map")
    steps_um = np.array([file.header.y.increment, file.header.x.increment]) * 1e6
    heights_um = file.layers[0].z * 1e6
    y, x = file.placement.offset[1::-1] * 1e6 + steps_um * np.subtract(heights_um.shape, 1) / 2
    return HeightMap(
        np.flip(heights_um, tuple(np.flatnonzero(steps_um < 0))),
        (abs(float(steps_um[0])), abs(float(steps_um[1]))),
        simulated=bool(file.metadata and file.metadata.comment == SIMULATED_MARK),
        stage_um=(float(y), float(x)) if file.placement.offset[:2].any() else None,
    )


def write(path: Path, surface: HeightMap) -> None:
    pitch_um, heights_um = surface.known_pitch_um(), surface.heights_um
    half_um = np.multiply(pitch_um, np.subtract(heights_um.shape, 1)) / 2
    y, x = (surface.stage_um - half_um) / 1e6 if surface.stage_um else (0, 0)
    metadata = x3pio.Metadata(
        instrument=x3pio.Instrument("surfgrade", "surfgrade", "none", "none"),
        probing_system=x3pio.ProbingSystem(x3pio.ProbingType.SOFTWARE, "surfgrade"),
        comment=SIMULATED_MARK if surface.simulated else None,
    )
    x3pio.write(
        path,
        np.multiply(heights_um, 1e-6, dtype=np.float64),
        x_scale=pitch_um[1] / 1e6,
        y_scale=pitch_um[0] / 1e6,
        z_type=x3pio.DataType.FLOAT32 if heights_um.dtype == np.float32 else x3pio.DataType.FLOAT64,
        metadata=metadata,
        placement=x3pio.Placement(offset=[x, y, 0]),
    )


def _vetted(path: Path) -> Path | io.BytesIO:
    """Within the size limit, and with the root element's name that the library insists on."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        main = next((m for m in members if m.filename.rpartition("/")[2] == "main.xml"), None)
        if main is None:
            raise UnknownFormat("unknown format: a zip archive, but without X3P's main.xml")
        with archive.open(main) as xml:
            head = xml.read(1 << 20)
        sizes = [re.search(rb"<Size%b>\s*(\d{1,18})" % axis, head) for axis in (b"Y", b"X")]
        points = MAX_POINTS // 64
        if sizes[0] and sizes[1]:
            check_shape(shape := (int(sizes[0][1]), int(sizes[1][1])))
            points = shape[0] * shape[1]
        if sum(member.file_size for member in members) > 64 * points + (256 << 20):
            raise InputError("unpacks to far more than its heights need")
        if b"<ISO5436>" not in head:
            return path
        with zipfile.ZipFile(mended := io.BytesIO(), "w") as copy:
            for member in members:
                data = archive.read(member)
                data = data.replace(b"ISO5436>", b"ISO5436_2>") if member is main else data
                copy.writestr(member.filename, data)
    mended.seek(0)
    return mended
