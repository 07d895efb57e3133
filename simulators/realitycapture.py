"""An executable that takes RealityCapture's command line, and is as strict about it.

It reconstructs nothing. It learns each photo's heap and true angle from the simulated camera's
comment, aligns those that overlap, and exports that heap's mesh. As the real program does, it
refuses unknown commands before it runs any, exits with 0 after an error unless told otherwise,
stays open without -quit, and gives an arbitrary scale, silently, without three control points.
"""

import shlex
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from surfgrade.analysis.surfaces import SIMULATED_MARK, Mesh, grid_triangles
from surfgrade.simulators.heaps import AXIS_MM
from surfgrade.simulators.photos import Scene, projection, scene_of

_UNEXPECTED, _NO_SUCH, _UNKNOWN_COMMAND = 0x8000FFFF, 0x80070057, 0x82000060
_KEYS = {"appQuitOnError", "appAutoSaveMode", "appIncSubdirs", "suppressErrors"}
_WIDEST_GAP_DEG = 30


class _Failure(Exception):
    pass


class _Project:
    def __init__(self) -> None:
        self.settings: dict[str, str] = {}
        self.new_scene()

    def new_scene(self) -> None:
        self._images: dict[Path, Scene | None] = {}
        self._component: dict[Path, Scene] = {}
        self._points: dict[str, list[float]] = {}
        self._markers: dict[str, tuple[float, float]] = {}
        self._images_selected = self._has_region = False
        self._model: Mesh | None = None

    def set_key(self, assignment: str) -> None:
        key, _, value = assignment.partition("=")
        if key not in _KEYS or value not in ("true", "false"):
            raise _Failure(_UNEXPECTED, f"[err:7155] bad setting {assignment}")
        self.settings[key] = value

    def add_folder(self, folder: str) -> None:
        photos = [p for p in _existing(folder).iterdir() if p.suffix.lower() in (".jpg", ".nef")]
        self._images |= {path: scene_of(path.read_bytes()) for path in sorted(photos)}

    def select_images(self, selected: bool) -> None:
        self._images_selected = selected

    def import_points(self, file: str, parameters: str | None = None) -> None:
        _entries(parameters)
        for name, *place in map(shlex.split, _existing(file).read_text().splitlines()):
            if len(place) != 3:
                raise _Failure(_UNEXPECTED, f"cannot parse control point {name}")
            self._points[name] = [float(number) for number in place]

    def detect_markers(self, parameters: str | None = None) -> None:
        if _entries(parameters).get("markerType") == "AprilTag36h11":
            seen = (m for scene in self._images.values() if scene for m in scene.mat.markers)
            self._markers = {f"36h11:{marker.id:03x}": marker.centre_mm for marker in seen}

    def align(self, *_: str) -> None:
        """The largest run of overlapping views of one heap. A repeated view has no baseline."""
        views = {
            (s.heap, round(s.angle_deg % 360, 1)): (p, s) for p, s in self._images.items() if s
        }
        runs: list[dict[Path, Scene]] = []
        last = None
        for (heap, angle), (path, scene) in sorted(
            views.items(), key=lambda v: (v[0][0].seed, v[0][1])
        ):
            if last is None or heap != last[0] or angle - last[1] > _WIDEST_GAP_DEG:
                runs.append({})
            runs[-1][path], last = scene, (heap, angle)
        self._component = max((run for run in runs if len(run) >= 3), key=len, default={})

    def export_xmp(self) -> None:
        for path in self._component if not self._images_selected else ():
            path.with_suffix(".xmp").write_text('<x:xmpmeta xmlns:x="adobe:ns:meta/"/>\n')

    def export_measurements(self, file: str, parameters: str | None = None) -> None:
        _entries(parameters)
        with Path(file).open("w") as table:
            for path, scene in self._component.items():
                for name, (x, y) in self._markers.items():
                    u, v, w = projection(scene.angle_deg) @ [x, y, 0, 1]
                    table.write(f"{path}, {name}, {u / w:.2f}, {v / w:.2f}\n")

    def set_region(self) -> None:
        self._has_region = bool(self._component)

    def calculate_model(self) -> None:
        if not self._has_region:
            raise _Failure(_NO_SUCH, "[err:5605] no component with a reconstruction region")
        mesh = next(iter(self._component.values())).heap.scanned()
        scale = 0.0371  # arbitrary
        if len(names := sorted(self._points.keys() & self._markers.keys())) >= 3:
            given, true = ([places[n] for n in names] for places in (self._points, self._markers))
            scale = float(np.sqrt(np.var(given, axis=0).sum() / np.var(true, axis=0).sum()))
        self._model = replace(mesh, vertices=mesh.vertices * scale, unit_mm=None)

    def simplify(self, triangles: str) -> None:
        model, side = self._selected_model(), len(AXIS_MM)
        if not triangles.isdecimal() or not int(triangles):
            raise _Failure(_UNEXPECTED, f"bad triangle count {triangles}")
        stride = int(np.ceil(np.sqrt(len(model.triangles) / int(triangles))))
        grid = model.vertices.reshape(side, side, 3)[::stride, ::stride]
        self._model = replace(
            model, vertices=grid.reshape(-1, 3), triangles=grid_triangles(*grid.shape[:2])
        )

    def export_model(self, file: str, parameters: str | None = None) -> None:
        from surfgrade.analysis.formats import ply

        model, path = self._selected_model(), Path(file)
        if " " in path.name or not path.name.isascii() or path.suffix != ".ply":
            raise _Failure(_UNEXPECTED, f"cannot export a model as {path.name}")
        entries = _entries(
            parameters
        )  # the last-used preset, here one that scales by 100, fills in
        scale = [float(entries.get(f"MvsExportScale{axis}", 100)) for axis in "XYZ"]
        ply.write(path, replace(model, vertices=model.vertices * scale))

    def _selected_model(self) -> Mesh:
        if self._model is None:
            raise _Failure(_NO_SUCH, "[err:5601] no model")
        return self._model


def _existing(name: str) -> Path:
    if not (path := Path(name)).is_absolute() or not path.exists():
        raise _Failure(_NO_SUCH, f"path not found: {name}")
    return path


def _entries(file: str | None) -> dict[str, str]:
    if file is None:
        return {}
    root = ElementTree.parse(_existing(file)).getroot()
    if root.tag != "Configuration":
        raise _Failure(_UNEXPECTED, f"{file} is not a parameter file")
    return {entry.attrib["key"]: entry.attrib["value"] for entry in root}


def _commands(project: _Project) -> dict[str, tuple[Callable[..., object], int, int]]:
    """What each does, and the least and most arguments that it takes."""
    inert = (
        "headless",
        "stdConsole",
        "setConstantCalibrationGroups",
        "selectMaximalComponent",
        "quit",
    )
    return {
        **{name: (lambda: None, 0, 0) for name in inert},
        "silent": (_existing, 1, 1),
        "set": (project.set_key, 1, 1),
        "newScene": (project.new_scene, 0, 0),
        "addFolder": (project.add_folder, 1, 1),
        "selectAllImages": (lambda: project.select_images(True), 0, 0),
        "deselectAllImages": (lambda: project.select_images(False), 0, 0),
        "importGroundControlPoints": (project.import_points, 1, 2),
        "detectMarkers": (project.detect_markers, 0, 1),
        "align": (project.align, 0, 1),
        "exportXMPForSelectedComponent": (project.export_xmp, 0, 0),
        "exportControlPointsMeasurements": (project.export_measurements, 1, 2),
        "setReconstructionRegionAuto": (project.set_region, 0, 0),
        "calculateHighModel": (project.calculate_model, 0, 0),
        "calculateNormalModel": (project.calculate_model, 0, 0),
        "simplify": (project.simplify, 1, 1),
        "exportSelectedModel": (project.export_model, 1, 2),
    }


def main(arguments: list[str]) -> int:
    print(f"RealityCapture ({SIMULATED_MARK})")
    project, steps = _Project(), list[list[str]]()
    commands = _commands(project)
    for word in arguments:
        if word.startswith("-") or not steps:
            steps.append([])
        steps[-1].append(word)
    for name, *values in steps:
        known = commands.get(name[1:]) if name.startswith("-") else None
        if not known or not known[1] <= len(values) <= known[2]:
            print(f"unknown command or wrong number of arguments: {shlex.join([name, *values])}")
            return _UNKNOWN_COMMAND
    for name, *values in steps:
        try:
            commands[name[1:]][0](*values)
        except (_Failure, ElementTree.ParseError, OSError, ValueError) as error:
            code, text = error.args if isinstance(error, _Failure) else (_UNEXPECTED, error)
            print(f"{name} failed: {text}", flush=True)
            if project.settings.get("appQuitOnError") == "true":
                return int(code)
            if not any(step[0] == "-silent" for step in steps):
                threading.Event().wait()  # an error dialog
        if name == "-quit":
            return 0
    threading.Event().wait()
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) & 0xFF)
