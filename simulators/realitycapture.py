"""An executable that takes RealityCapture's command line, and is as strict about it.

As the real program does, it refuses unknown commands before it runs any, exits with 0 after an
error unless told otherwise, stays open without -quit, and writes progress even while it hangs.
Options of its own, with two hyphens, come first.
"""

import argparse
import itertools
import json
import re
import shlex
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn
from xml.etree import ElementTree

from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.simulators.faults import add_fault_options, fault_of_this_run
from surfgrade.simulators.realitycapture_project import UNEXPECTED, Failure, Project

FAULTS = {
    "crash": "it crashes while meshing, and leaves a dump",
    "hang": "it hangs while meshing",
    "sign_in": "it waits at its sign-in window",
    "licence": "it refuses the export for want of a licence",
    "cache_full": "its cache disk fills up",
    "split_alignment": "the photos align as two components",
    "lost_scale": "it finds the markers, but does not apply them",
    "scaled_export": "an export preset scales the mesh by 100",
    "lost_frame": "it applies the markers' scale, but not their axes",
    "tilted_export": "it exports the mesh in a frame that is tilted by 3°",
    "newer_version": "it no longer has the command -setMinComponentSize",
    "no_mesh": "it reports success, and writes no mesh",
    "cut_mesh": "it reports success, and writes half a mesh",
}
_UNKNOWN_COMMAND = 0x82000060  # result codes
_DISK_FULL = 0x80070070
_CRASH = 3
# The real program ignores a key that it does not know. Here it is an error, to show a typo.
_SWITCHES = """
    appQuitOnError appAutoSaveMode appIncSubdirs appCacheImageMetadata suppressErrors operationLog
    sfmEnableCameraPrior sfmForceComponentRematch sfmMergeGeoreferencedComponents
    MvsGeometryGpuAccel MvsGeometryMarginStyle PrecomputeDepthmaps
"""
_NUMBERS = """
    sfmMaxFeaturesPerMpx sfmMaxFeaturesPerImage sfmImageDownscaleFactor sfmPreselectorFeatures
    sfmMaxFeatureReprojectionError sfmControPointImageMeasAccuracy mvsMinSampleDistance
    mvsMaxVertexCountInPart mvsDecimationFactor mvsAdaptiveBlendingStart mvsSmoothingWeight
    mvsDefaultGroupingFactor mvsLowTextureGroupingFactor mvsDefaultNoiseFactor
    mvsLowTextureNoiseFactor mvsFilteringRadius mvsFilteringStrength
"""
_SETTINGS = {  # the pattern of each key's values
    **dict.fromkeys(_SWITCHES.split(), "true|false"),
    **dict.fromkeys(_NUMBERS.split(), r"\d+(\.\d+)?"),
    "appAutoClearCache": "0|3|7|14|30|90|999999",
    "appCacheLocation": "SystemTemp|Custom",
    "appCacheCustomLocation": ".*",
    "sfmFeatureDetectionQuality": "High|Normal",
    "sfmImagesOverlap": "Low|Medium|High",
    "sfmDetectorSensitivity": "Low|Medium|High|Ultra",
    "sfmDistortionModel": "Division|Brown[34]|(Kplus)?Brown[34]WithTangential2",
    "MvsDepthMapsLibVersion": "0|1",
}
_PROGRESS_IDS = {
    "detectMarkers": 30,
    "align": 65537,
    "exportXMP": 20584,
    "calculateHighModel": 20562,
    "calculateNormalModel": 20561,
    "simplify": 11,
    "exportSelectedModel": 6,
}


class _Command(NamedTuple):
    """What a command does, and how many arguments it takes."""

    action: Callable[..., object]
    least: int = 0
    most: int = 0


class _Application:
    """One run of the program."""

    def __init__(self, fault: str | None, wine_drive: str | None, profile: Path | None) -> None:
        self._profile = profile
        self._settings: dict[str, str] = {}
        if profile and (profile / "settings.json").exists():
            self._settings = json.loads((profile / "settings.json").read_text())
        project = Project(fault, wine_drive, self._settings)
        self._project = project
        self._fault = fault
        self._crash_folder: Path | None = None  # -silent sets it, and turns off dialogs
        self._progress_file: Path | None = None
        without_effect = ("headless", "stdConsole", "setConstantCalibrationGroups", "quit")
        self._commands = {
            **dict.fromkeys(without_effect, _Command(lambda: None)),
            "silent": _Command(self._silence, least=1, most=1),
            "writeProgress": _Command(self._write_progress, least=1, most=2),
            "set": _Command(self._set, least=1, most=1),
            "newScene": _Command(project.new_scene),
            "addFolder": _Command(project.add_folder, least=1, most=1),
            "selectAllImages": _Command(lambda: project.select_images(True)),
            "deselectAllImages": _Command(lambda: project.select_images(False)),
            "editInputSelection": _Command(project.edit_selection, least=1, most=1),
            "importGroundControlPoints": _Command(project.import_points, least=1, most=2),
            "detectMarkers": _Command(project.detect_markers, most=1),
            "align": _Command(project.align, most=1),
            "selectMaximalComponent": _Command(project.select_largest),
            "setMinComponentSize": _Command(project.set_least_component, least=1, most=1),
            "exportXMP": _Command(project.export_xmp),
            "exportXMPForSelectedComponent": _Command(project.export_selected_xmp),
            "exportControlPointsMeasurements": _Command(
                project.export_measurements, least=1, most=2
            ),
            "setReconstructionRegion": _Command(project.set_region, least=1, most=1),
            "setReconstructionRegionAuto": _Command(project.set_region),
            "calculateHighModel": _Command(project.calculate_model),
            "calculateNormalModel": _Command(project.calculate_model),
            "simplify": _Command(project.simplify, least=1, most=1),
            "exportSelectedModel": _Command(project.export_model, least=1, most=2),
        }
        if fault == "newer_version":
            del self._commands["setMinComponentSize"]

    def run(self, steps: list[list[str]]) -> int:
        """Each step is a command and its arguments. Returns the result code, unless it hangs."""
        for step in steps:
            if not self._is_valid(step):
                print(f"unknown command or wrong number of arguments: {shlex.join(step)}")
                return _UNKNOWN_COMMAND
        if self._fault == "sign_in":
            _stay_open()
        for name, *values in steps:
            try:
                self._do(name[1:], values)
            except (Failure, ElementTree.ParseError, LookupError, OSError, ValueError) as error:
                print(f"{name} failed: {error}", flush=True)
                code = error.code if isinstance(error, Failure) else UNEXPECTED
                if code == _CRASH or self._settings.get("appQuitOnError") == "true":
                    return code
                if not self._crash_folder:
                    _stay_open()  # an error dialog
            if name == "-quit":
                self._leave_profile()
                return 0
        return _stay_open()

    def _is_valid(self, step: list[str]) -> bool:
        name, *values = step
        command = self._commands.get(name.removeprefix("-"))
        return command is not None and command.least <= len(values) <= command.most

    def _do(self, name: str, values: list[str]) -> None:
        self._report(name, 0, "started")
        try:
            if name.startswith("calculate"):
                self._fault_while_meshing(name)
            if name == "exportSelectedModel" and self._fault == "licence":
                raise Failure(UNEXPECTED, "the inputs are not licensed")
            self._commands[name].action(*values)
        finally:
            self._report(name, 1, "completed")  # also after a failure

    def _fault_while_meshing(self, name: str) -> None:
        if self._fault == "crash":
            if self._crash_folder:
                dump = time.strftime("RealityScanCrash-%Y%m%d-%H%M%S.dmp")
                (self._crash_folder / dump).touch()
            raise Failure(_CRASH, "access violation")
        if self._fault == "cache_full":
            raise Failure(_DISK_FULL, "there is not enough space on the disk")
        while self._fault == "hang":
            self._report(name, 0.41, "timeout")
            time.sleep(0.2)

    def _report(self, name: str, fraction: float, event: str) -> None:
        if self._progress_file and name in _PROGRESS_IDS:
            line = f"{_PROGRESS_IDS[name]} {fraction:.2f} {time.process_time():.2f} 0.00 #{event}"
            with self._progress_file.open("a", newline="\r\n") as file:
                print(line, file=file)

    def _leave_profile(self) -> None:
        """Keep the settings for the next run, and the cache unless it is cleared on exit."""
        if not self._profile:
            return
        (self._profile / "settings.json").write_text(json.dumps(self._settings))
        if self._settings.get("appAutoClearCache") != "0":
            (self._profile / f"cache-{time.time_ns()}.dat").touch()

    def _silence(self, folder: str) -> None:
        self._crash_folder = self._project.existing(folder)

    def _write_progress(self, file: str, seconds: str = "1") -> None:
        self._progress_file = self._project.path(file) if float(seconds) > 0 else None

    def _set(self, assignment: str) -> None:
        key, _, value = assignment.partition("=")
        if key not in _SETTINGS or not re.fullmatch(_SETTINGS[key], value):
            raise Failure(UNEXPECTED, f"[err:7155] bad setting {assignment}")
        self._settings[key] = value


def _stay_open() -> NoReturn:
    while True:
        threading.Event().wait()


def main(arguments: Sequence[str]) -> int:
    """Run the program once, and return its exit status."""
    parser = argparse.ArgumentParser("surfgrade simulate realitycapture", description=__doc__)
    parser.add_argument("--wine-drive", metavar="LETTER", help="demand paths as under Wine")
    parser.add_argument("--profile", type=Path, help="a folder in which settings outlast a run")
    add_fault_options(parser, FAULTS)
    ours = list(itertools.takewhile(lambda word: not _is_command(word), arguments))
    options = parser.parse_args(ours)
    steps: list[list[str]] = []
    for word in arguments[len(ours) :]:
        if word.startswith("-"):
            steps.append([])
        steps[-1].append(word)
    print(f"RealityCapture ({SIMULATED_MARK})", flush=True)
    application = _Application(fault_of_this_run(options), options.wine_drive, options.profile)
    return application.run(steps) & 0xFF  # Unix keeps only the lowest byte


def _is_command(word: str) -> bool:
    return word.startswith("-") and not word.startswith("--")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
