"""One headless run's arguments, and the parameter files that they name."""

import math
from collections.abc import Mapping
from pathlib import Path

from surfgrade.drivers.realitycapture.settings import APPLICATION, RECONSTRUCTION

Markers = dict[int, tuple[float, float]]  # centres in mm, by AprilTag id

_LEAST_RING_MM = 60
_DETECT_MARKERS = {"markerType": "AprilTag36h11", "minMarkerMeasurements": "0x3"}
_IMPORT_POINTS = {
    "CoordinateSystemGcp": "+proj=geocent +ellps=WGS84 +no_defs",
    "CoordinateSystemGcpType": "local:1 - Euclidean",
    "csvGCSep": "2",  # spaces
    "csvGCIgn": "false",  # no header
    **{f"gcpuPos{axis}l": "0.0002" for axis in "XYZ"},
}
# Without these the last-used export settings apply, which may scale by 100 or turn y up.
_EXPORT_MODEL = {
    "MvsExportcoordinatesystemtype": "3",  # "same as XMP", the frame that the markers verify
    "MvsMeshExportByParts": "0",
    "MvsMeshExportColors": "false",
    "MvsMeshExportNormals": "false",
    "MvsMeshExportTexturingAllowed": "0",
    **{f"MvsExportScale{axis}": "1.0" for axis in "XYZ"},
    **{f"MvsExport{what}{axis}": "0.0" for what in ("Move", "Rotation") for axis in "XYZ"},
}
_REGION = """\
<ReconstructionRegion globalCoordinateSystem="NONE" globalCoordinateSystemName="NONE"
   isGeoreferenced="0" isLatLon="0" yawPitchRoll="0 0 0" widthHeightDepth="{size}">
  <Header magic="5395016" version="2"/>
  <CentreEuclid centre="{centre}"/>
  <Residual R="1 0 0 0 1 0 0 0 1" t="0 0 0" s="1"/>
</ReconstructionRegion>
"""


def point_name(marker_id: int) -> str:
    """Return the name that the program gives to a marker that it has detected."""
    return f"36h11:{marker_id:03x}"


def ring_mm(markers: Markers) -> tuple[float, float, float] | None:
    """Return the ring's centre x and y and its radius, or None if it has no room for a heap."""
    if not markers:
        return None
    x, y = (sum(along) / len(markers) for along in zip(*markers.values(), strict=True))
    distances = [math.dist((x, y), place) for place in markers.values()]
    return (x, y, max(distances)) if min(distances) >= _LEAST_RING_MM else None


class Script:
    """Builds the arguments of one run, and writes the files that they name into `folder`."""

    def __init__(self, folder: Path, wine_drive: str | None, settings: Mapping[str, str]) -> None:
        self.folder = folder
        self._wine_drive = wine_drive
        self.crashes = folder / "crashes"
        self.progress = folder / "progress.txt"
        self.measurements = folder / "measured.csv"
        self.mesh = folder / "mesh.ply"
        self.crashes.mkdir(parents=True)
        self.arguments: list[str] = []
        self._add("-headless", "-silent", self.crashes, "-stdConsole")
        self._add("-writeProgress", self.progress, 1)
        # A cache of its own goes with the folder, even if the run is killed, and is not shared.
        cache = folder / "cache"
        cache.mkdir()
        application = APPLICATION | {"appCacheCustomLocation": self._text(cache)}
        for key, value in {**application, **RECONSTRUCTION, **settings}.items():
            self._add("-set", f"{key}={value}")
        self._add("-newScene")

    def reconstruct(
        self,
        photos: Path,
        markers: Markers,
        *,
        is_masked: bool,
        least_views: int | None,
        triangles: int,
    ) -> None:
        """Add the steps from a folder of photos to the exported mesh.

        With `least_views`, only a component of so many photos exports its cameras. Without it, all
        do, and the largest also exports them under numbers, by which they can be counted.
        """
        self._add("-addFolder", photos, "-selectAllImages")
        if is_masked:
            self._add("-editInputSelection", "inpMaskOpts=3")  # for both alignment and meshing
        self._add("-setConstantCalibrationGroups", "-deselectAllImages")
        if markers:
            rows = (
                f'"{point_name(n)}" {x / 1e3:.7f} {y / 1e3:.7f} 0\n'
                for n, (x, y) in markers.items()
            )
            points = self._file("points.csv", "".join(rows))
            self._add(
                "-importGroundControlPoints", points, self._parameters("points", _IMPORT_POINTS)
            )
            self._add("-detectMarkers", self._parameters("markers", _DETECT_MARKERS))
        self._add("-align", "-selectMaximalComponent")
        if least_views:
            self._add("-setMinComponentSize", least_views)
        else:
            self._add("-exportXMPForSelectedComponent")
        self._add("-exportXMP")  # only this names its files after the photos
        if markers:
            self._add("-exportControlPointsMeasurements", self.measurements)
        ring = ring_mm(markers)
        if ring:
            x, y, radius = (mm / 1e3 for mm in ring)
            region = _REGION.format(
                size=f"{2 * radius:.5f} {2 * radius:.5f} {1.2 * radius:.5f}",
                centre=f"{x:.5f} {y:.5f} {0.5 * radius:.5f}",
            )
            self._add("-setReconstructionRegion", self._file("region.rcbox", region))
        else:
            self._add("-setReconstructionRegionAuto")
        self._add("-calculateHighModel", "-simplify", triangles)
        self._add("-exportSelectedModel", self.mesh, self._parameters("export", _EXPORT_MODEL))

    def _add(self, *words: object) -> None:
        self.arguments += map(self._text, words)

    def _text(self, word: object) -> str:
        if isinstance(word, Path) and self._wine_drive:
            return f"{self._wine_drive}:" + word.as_posix().replace("/", "\\")
        return str(word)

    def _parameters(self, name: str, entries: dict[str, str]) -> Path:
        rows = "".join(
            f'  <entry key="{key}" value="{value}"/>\n' for key, value in entries.items()
        )
        return self._file(f"{name}.xml", f"<Configuration>\n{rows}</Configuration>\n")

    def _file(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text, encoding="ascii")
        return self.folder / name
