"""An executable that takes RealityCapture's command line, and is as strict about it.

As the real program does, it refuses unknown commands before it runs any, exits with 0 after an
error unless told otherwise, stays open without -quit, and writes progress even while it hangs.
Options of its own, with two hyphens, come first.
"""

import argparse
import itertools
import shlex
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn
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
    "no_mesh": "it reports success, and writes no mesh",
    "cut_mesh": "it reports success, and writes half a mesh",
}
_UNKNOWN_COMMAND, _DISK_FULL, _CRASH = 0x82000060, 0x80070070, 3
_KEYS = {"appQuitOnError", "appAutoSaveMode", "appIncSubdirs", "suppressErrors"}
_PROGRESS_IDS = {
    "detectMarkers": 30,
    "align": 65537,
    "exportXMP": 20584,
    "calculateHighModel": 20562,
    "calculateNormalModel": 20561,
    "simplify": 11,
    "exportSelectedModel": 6,
}


class _Application:
    def __init__(self, fault: str | None, wine_drive: str | None) -> None:
        self._fault, self._project = fault, Project(fault, wine_drive)
        self._settings: dict[str, str] = {}
        self._crashes: Path | None = None
        self._progress: Path | None = None
        project, inert = self._project, ("headless", "stdConsole", "setConstantCalibrationGroups")
        # What each does, and the least and most arguments that it takes.
        self._commands: dict[str, tuple[Callable[..., object], int, int]] = {
            **{name: (lambda: None, 0, 0) for name in (*inert, "quit")},
            "silent": (self._silence, 1, 1),
            "writeProgress": (self._write_progress, 1, 2),
            "set": (self._set, 1, 1),
            "newScene": (project.new_scene, 0, 0),
            "addFolder": (project.add_folder, 1, 1),
            "selectAllImages": (lambda: project.select_images(True), 0, 0),
            "deselectAllImages": (lambda: project.select_images(False), 0, 0),
            "editInputSelection": (project.edit_selection, 1, 1),
            "importGroundControlPoints": (project.import_points, 1, 2),
            "detectMarkers": (project.detect_markers, 0, 1),
            "align": (project.align, 0, 1),
            "selectMaximalComponent": (project.select_largest, 0, 0),
            "setMinComponentSize": (project.set_least_component, 1, 1),
            "exportXMP": (project.export_xmp, 0, 0),
            "exportControlPointsMeasurements": (project.export_measurements, 1, 2),
            "setReconstructionRegion": (project.set_region, 1, 1),
            "setReconstructionRegionAuto": (project.set_region, 0, 0),
            "calculateHighModel": (project.calculate_model, 0, 0),
            "calculateNormalModel": (project.calculate_model, 0, 0),
            "simplify": (project.simplify, 1, 1),
            "exportSelectedModel": (project.export_model, 1, 2),
        }

    def run(self, steps: list[list[str]]) -> int:
        for name, *values in steps:
            known = self._commands.get(name[1:]) if name.startswith("-") else None
            if not known or not known[1] <= len(values) <= known[2]:
                print(
                    f"unknown command or wrong number of arguments: {shlex.join([name, *values])}"
                )
                return _UNKNOWN_COMMAND
        if self._fault == "sign_in":
            _stay_open()
        for name, *values in steps:
            try:
                self._do(name[1:], values)
            except (Failure, ElementTree.ParseError, LookupError, OSError, ValueError) as error:
                code, text = error.args if isinstance(error, Failure) else (UNEXPECTED, error)
                print(f"{name} failed: {text}", flush=True)
                if code == _CRASH or self._settings.get("appQuitOnError") == "true":
                    return int(code)
                if not self._crashes:
                    _stay_open()  # an error dialog
            if name == "-quit":
                return 0
        return _stay_open()

    def _do(self, name: str, values: list[str]) -> None:
        self._report(name, 0, "started")
        try:
            if name.startswith("calculate"):
                self._mishap_while_meshing(name)
            if name == "exportSelectedModel" and self._fault == "licence":
                raise Failure(UNEXPECTED, "the inputs are not licensed")
            self._commands[name][0](*values)
        finally:
            self._report(name, 1, "completed")  # also after a failure

    def _mishap_while_meshing(self, name: str) -> None:
        if self._fault == "crash":
            if self._crashes:
                (self._crashes / time.strftime("RealityScanCrash-%Y%m%d-%H%M%S.dmp")).touch()
            raise Failure(_CRASH, "access violation")
        if self._fault == "cache_full":
            raise Failure(_DISK_FULL, "there is not enough space on the disk")
        while self._fault == "hang":
            self._report(name, 0.41, "timeout")
            time.sleep(0.2)

    def _report(self, name: str, fraction: float, event: str) -> None:
        if self._progress and name in _PROGRESS_IDS:
            with self._progress.open("a", newline="\r\n") as file:
                elapsed_s = time.process_time()
                print(
                    f"{_PROGRESS_IDS[name]} {fraction:.2f} {elapsed_s:.2f} 0.00 #{event}", file=file
                )

    def _silence(self, folder: str) -> None:
        self._crashes = self._project.existing(folder)

    def _write_progress(self, file: str, seconds: str = "1") -> None:
        self._progress = self._project.path(file) if float(seconds) > 0 else None

    def _set(self, assignment: str) -> None:
        key, _, value = assignment.partition("=")
        if key not in _KEYS or value not in ("true", "false"):
            raise Failure(UNEXPECTED, f"[err:7155] bad setting {assignment}")
        self._settings[key] = value


def _stay_open() -> NoReturn:
    while True:
        threading.Event().wait()


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("surfgrade simulate realitycapture", description=__doc__)
    parser.add_argument("--wine-drive", metavar="LETTER", help="demand paths as under Wine")
    add_fault_options(parser, FAULTS)
    ours = list(itertools.takewhile(lambda w: w[:1] != "-" or w[:2] == "--", arguments))
    options, steps = parser.parse_args(ours), list[list[str]]()
    for word in arguments[len(ours) :]:
        if word.startswith("-"):
            steps.append([])
        steps[-1].append(word)
    print(f"RealityCapture ({SIMULATED_MARK})", flush=True)
    return _Application(fault_of_this_run(options), options.wine_drive).run(steps) & 0xFF


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
