"""Photos to a mesh through the command line of RealityCapture or RealityScan.

The program can exit with 0 after aligning half the photos, finding no marker or writing nothing,
so each of those is checked from the files that it leaves.
"""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from surfgrade.drivers.devices import DeviceError, Tick, keep_waiting
from surfgrade.drivers.processes import run_program

_LEAST_ALIGNED = 0.9
_LEAST_MARKERS = 3

_DETECT_MARKERS = {"markerType": "AprilTag36h11", "minMarkerMeasurements": "0x3"}
_IMPORT_POINTS = {
    "CoordinateSystemGcpType": "local:1 - Euclidean",
    "csvGCSep": "2",  # spaces
    "csvGCIgn": "false",  # no header
    **{f"gcpuPos{axis}l": "0.0002" for axis in "XYZ"},
}
# Without these the last-used export settings apply, which may scale by 100 or turn y up.
_EXPORT_MODEL = {
    "MvsExportcoordinatesystemtype": "0",
    "MvsMeshExportByParts": "0",
    "MvsMeshExportColors": "false",
    "MvsMeshExportNormals": "false",
    "MvsMeshExportTexturingAllowed": "0",
    **{f"MvsExportScale{axis}": "1.0" for axis in "XYZ"},
    **{f"MvsExport{what}{axis}": "0.0" for what in ("Move", "Rotation") for axis in "XYZ"},
}


class ReconstructionError(DeviceError):
    code = "reconstruction_failed"


@dataclass(frozen=True, slots=True)
class RealityCapture:
    command: Sequence[str]
    triangles: int
    timeout_s: float
    tick: Tick = keep_waiting

    def reconstruct(self, photos: Path, markers_mm: dict[int, tuple[float, float]]) -> Path:
        """`photos` must be a scratch copy: the program writes into that folder and beside it."""
        photos = photos.resolve()
        views = {path.stem for path in photos.iterdir()}
        work = photos.with_name("realitycapture")
        (work / "crashes").mkdir(parents=True)
        points = {f"36h11:{number:03x}": place for number, place in markers_mm.items()}
        arguments = self._arguments(photos, work, points)
        run_program("RealityCapture", [*self.command, *arguments], self.timeout_s, self.tick, work)
        aligned = len(list(photos.glob("*.xmp")))
        if aligned < _LEAST_ALIGNED * len(views):
            raise ReconstructionError(
                f"RealityCapture aligned only {aligned} of {len(views)} photos: "
                "check focus, lighting and that the table turns"
            )
        if points and (seen := _markers_seen(work / "measured.csv", set(points))) < _LEAST_MARKERS:
            raise ReconstructionError(
                f"RealityCapture found {seen} of the mat's markers, and scale needs "
                f"{_LEAST_MARKERS}: clean the mat, and check that powder.mat describes it"
            )
        mesh = work / "mesh.ply"
        if not mesh.is_file() or not mesh.stat().st_size:
            raise ReconstructionError("RealityCapture ended without an error, but wrote no mesh")
        return mesh

    def _arguments(
        self, photos: Path, work: Path, points: dict[str, tuple[float, float]]
    ) -> list[str]:
        steps: list[tuple[object, ...]] = [
            ("-headless", "-silent", work / "crashes", "-stdConsole"),
            # Settings outlast a run, so each is set every time.
            ("-set", "appQuitOnError=true", "-set", "appAutoSaveMode=false"),
            ("-set", "appIncSubdirs=false", "-newScene", "-addFolder", photos),
            ("-selectAllImages", "-setConstantCalibrationGroups", "-deselectAllImages"),
        ]
        if points:
            rows = (f'"{name}" {x / 1e3:.7f} {y / 1e3:.7f} 0\n' for name, (x, y) in points.items())
            (work / "points.csv").write_text("".join(rows))
            importing = _parameters(work / "points.xml", _IMPORT_POINTS)
            steps += [
                ("-importGroundControlPoints", work / "points.csv", importing),
                ("-detectMarkers", _parameters(work / "markers.xml", _DETECT_MARKERS)),
            ]
        steps += [("-align", "-selectMaximalComponent", "-exportXMPForSelectedComponent")]
        if points:
            steps += [("-exportControlPointsMeasurements", work / "measured.csv")]
        exporting = _parameters(work / "export.xml", _EXPORT_MODEL)
        steps += [
            ("-setReconstructionRegionAuto", "-calculateHighModel", "-simplify", self.triangles),
            ("-exportSelectedModel", work / "mesh.ply", exporting, "-quit"),
        ]
        return [str(word) for step in steps for word in step]


def _parameters(path: Path, entries: dict[str, str]) -> Path:
    rows = "".join(f'  <entry key="{key}" value="{value}"/>\n' for key, value in entries.items())
    path.write_text(f"<Configuration>\n{rows}</Configuration>\n")
    return path


def _markers_seen(measurements: Path, names: set[str]) -> int:
    """Rows are image, point, x, y. A point needs two views to have a place."""
    if not measurements.is_file():
        return 0
    rows = csv.reader(measurements.read_text(errors="replace").splitlines(), skipinitialspace=True)
    views = Counter(row[-3] for row in rows if len(row) >= 4)
    return sum(views[name] >= 2 for name in names)
