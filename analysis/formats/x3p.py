"""X3P (ISO 25178-72). It is read through the library x3pio, and written here.

The library's writer always compresses, which takes half the time of a stitch and saves only a
tenth of the space.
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
from surfgrade.analysis.formats.checks import check_size, with_plausible_scale
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.libraries import silence_libraries
from surfgrade.analysis.formats.lines import profile_from
from surfgrade.analysis.formats.marks import NOMINAL_SCALE_MARK, comment_for, marked_resolution_um
from surfgrade.analysis.surfaces import MAX_POINTS, SIMULATED_MARK, HeightMap, Profile
from surfgrade.analysis.surfaces.height_map import PROFILE_CAUSE

_MAX_BYTES_PER_POINT = 64  # enough for heights that are listed as XML text
_MAX_OTHER_BYTES = 256 << 20
_MOST_PATH_PER_CHORD = 1.01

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


def read(path: Path, defaults: Defaults) -> HeightMap | Profile:
    """Read one layer on a regular grid. The offsets of the axes give the stage position."""
    silence_libraries()
    with library_errors("X3P"):
        # Editors leave the MD5 sums stale, and the zip's own checksums already show damage.
        file = x3pio.read(_prepared(path), verify=False)
    if isinstance(file, x3pio.PointCloud):
        raise InputError("holds a point cloud, not an areal height map")
    if not isinstance(file, x3pio.Surface):
        return with_plausible_scale(_profile(file))
    if not file.is_regular_grid:
        raise InputError("its points do not lie on a regular grid")
    if len(file.layers) != 1:
        raise InputError(f"holds {len(file.layers)} layers, not one height map")
    steps_um = np.array([file.header.y.increment, file.header.x.increment]) * 1e6
    heights_um = np.require(file.layers[0].z, requirements="W")
    heights_um *= 1e6  # in place, since a stitch has hundreds of megabytes
    offset_um = file.placement.offset[1::-1] * 1e6  # (y, x) of the first point
    centre_y, centre_x = offset_um + steps_um * np.subtract(heights_um.shape, 1) / 2
    falling_axes = tuple(axis for axis in (0, 1) if steps_um[axis] < 0)
    comment = str(file.metadata.comment) if file.metadata else ""
    surface = HeightMap(
        np.flip(heights_um, falling_axes),
        (abs(float(steps_um[0])), abs(float(steps_um[1]))),
        simulated=SIMULATED_MARK in comment,
        stage_um=(float(centre_y), float(centre_x)) if offset_um.any() else None,
        nominal_scale=NOMINAL_SCALE_MARK in comment,
        resolution_um=marked_resolution_um(comment),
    )
    return with_plausible_scale(surface)


def _profile(file: x3pio.X3pFile) -> Profile:
    """A profile may lie along any straight line. Its positions count from its first point."""
    if not isinstance(file, x3pio.Profile) or len(file.layers) != 1:
        raise InputError(PROFILE_CAUSE)
    layer = file.layers[0]
    x_um = (layer.x_values if layer.x is None else layer.x) * 1e6
    y_um = np.zeros_like(x_um) if layer.y is None else layer.y * 1e6
    is_placed = np.isfinite(x_um + y_um)
    if not is_placed.any():
        raise InputError("no point of its profile has a position")
    x_um = x_um[is_placed]
    y_um = y_um[is_placed]
    along_um = np.hypot(x_um - x_um[0], y_um - y_um[0])
    if np.hypot(np.diff(x_um), np.diff(y_um)).sum() > _MOST_PATH_PER_CHORD * along_um[-1]:
        raise InputError("its profile does not follow a straight line")
    return profile_from(along_um, layer.z[is_placed] * 1e6)


def write(path: Path, surface: HeightMap) -> None:
    """Write an uncompressed X3P, with the heights in the precision that they have."""
    dy, dx = surface.known_pitch_um()
    rows, columns = surface.heights_um.shape
    centre_um = (dy * (rows - 1) / 2, dx * (columns - 1) / 2)
    y_offset_m, x_offset_m = np.subtract(surface.stage_um or centre_um, centre_um) / 1e6
    value_bytes = surface.heights_um.itemsize
    heights_m = np.multiply(surface.heights_um, 1e-6, dtype=f"<f{value_bytes}", order="C")
    data = heights_m.data.cast("B")
    main_xml = _MAIN_XML.format(
        dx=dx / 1e6,
        dy=dy / 1e6,
        x=x_offset_m,
        y=y_offset_m,
        rows=rows,
        columns=columns,
        type="F" if value_bytes == 4 else "D",
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        comment=comment_for(surface),
        md5=hashlib.md5(data, usedforsecurity=False).hexdigest(),
    ).encode()
    checksum = hashlib.md5(main_xml, usedforsecurity=False).hexdigest()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("main.xml", main_xml)
        archive.writestr("md5checksum.hex", f"{checksum} *main.xml\n")
        archive.writestr("bindata/data.bin", data)


def _prepared(path: Path) -> Path | io.BytesIO:
    """Check the file's size. If the library would refuse its main.xml, return a corrected copy."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        main = next((each for each in members if Path(each.filename).name == "main.xml"), None)
        if main is None:
            raise UnknownFormat(
                "unknown format: a zip archive, but without X3P's main.xml. "
                "If it is a workbook of heights, save it as CSV"
            )
        with archive.open(main) as xml:
            head = xml.read(1 << 20)
        _check_size(head, sum(member.file_size for member in members))
        if _corrected(head) == head:
            return path
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as copy:
            for member in members:
                data = archive.read(member)
                copy.writestr(member.filename, _corrected(data) if member is main else data)
    buffer.seek(0)
    return buffer


def _corrected(xml: bytes) -> bytes:
    """Some instruments give the root element another name, or write Latin-1 text as UTF-8."""
    if b"\0" in xml:  # UTF-16
        return xml
    valid = xml.decode(errors="replace").encode()
    return re.sub(rb"(</?)ISO5436>", rb"\1ISO5436_2>", valid)


def _check_size(xml: bytes, unpacked_bytes: int) -> None:
    rows = re.search(rb"<SizeY>\s*(\d{1,18})", xml)
    columns = re.search(rb"<SizeX>\s*(\d{1,18})", xml)
    points = MAX_POINTS // _MAX_BYTES_PER_POINT
    if rows and columns:
        check_size((int(rows[1]), int(columns[1])))
        points = int(rows[1]) * int(columns[1])
    if unpacked_bytes > _MAX_BYTES_PER_POINT * points + _MAX_OTHER_BYTES:
        raise InputError("unpacks to far more than its heights need")
