"""X3P (ISO 25178-72), read through x3pio.

Its writer always deflates, which takes half the time of a stitch and saves a tenth of the space.
"""

import hashlib
import io
import re
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import x3pio

from surfgrade.analysis.errors import InputError, UnknownFormat, library_errors
from surfgrade.analysis.surfaces import MAX_POINTS, SIMULATED_MARK, HeightMap, check_shape

# The first revision's name, which is the only one that most other readers accept.
_MAIN_XML = """<?xml version="1.0" encoding="UTF-8"?>
<p:ISO5436_2 xmlns:p="http://www.opengps.eu/2008/ISO5436_2">
<Record1><Revision>ISO5436 - 2000</Revision><FeatureType>SUR</FeatureType><Axes>
<CX><AxisType>I</AxisType><DataType>D</DataType>
  <Increment>{dx:.15e}</Increment><Offset>{x:.15e}</Offset></CX>
<CY><AxisType>I</AxisType><DataType>D</DataType>
  <Increment>{dy:.15e}</Increment><Offset>{y:.15e}</Offset></CY>
<CZ><AxisType>A</AxisType><DataType>{type}</DataType><Increment>1</Increment><Offset>0</Offset></CZ>
</Axes></Record1>
<Record2><Date>{date}</Date>
<Instrument><Manufacturer>not available</Manufacturer><Model>not available</Model>
  <Serial>not available</Serial><Version>not available</Version></Instrument>
<CalibrationDate>{date}</CalibrationDate>
<ProbingSystem><Type>Software</Type><Identification>surfgrade</Identification></ProbingSystem>
<Comment>{comment}</Comment></Record2>
<Record3>
<MatrixDimension><SizeX>{columns}</SizeX><SizeY>{rows}</SizeY><SizeZ>1</SizeZ></MatrixDimension>
<DataLink><PointDataLink>bindata/data.bin</PointDataLink>
  <MD5ChecksumPointData>{md5}</MD5ChecksumPointData></DataLink></Record3>
<Record4><ChecksumFile>md5checksum.hex</ChecksumFile></Record4>
</p:ISO5436_2>
"""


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
    (dy, dx), (rows, columns) = surface.known_pitch_um(), surface.heights_um.shape
    half_um = dy * (rows - 1) / 2, dx * (columns - 1) / 2
    y, x = np.subtract(surface.stage_um or half_um, half_um) / 1e6
    size = surface.heights_um.itemsize
    data = np.multiply(surface.heights_um, 1e-6, dtype=f"<f{size}", order="C").data.cast("B")
    main = _MAIN_XML.format(
        **{"dx": dx / 1e6, "dy": dy / 1e6, "x": x, "y": y, "rows": rows, "columns": columns},
        type="F" if size == 4 else "D",
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        comment=SIMULATED_MARK if surface.simulated else "surfgrade",
        md5=hashlib.md5(data, usedforsecurity=False).hexdigest(),
    ).encode()
    checksum = hashlib.md5(main, usedforsecurity=False).hexdigest()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("main.xml", main)
        archive.writestr("md5checksum.hex", f"{checksum} *main.xml\n")
        archive.writestr("bindata/data.bin", data)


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
