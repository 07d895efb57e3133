"""Grades surface texture. docs/python.md is the guide to these names.

They are imported on first use, so that a client of a station loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surfgrade.analysis.errors import InputError
    from surfgrade.analysis.grading.model import Model, Verdict
    from surfgrade.analysis.grading.squid import SquidClassifier
    from surfgrade.analysis.grading.svm import PcaSvmClassifier
    from surfgrade.analysis.measurement import Measurement
    from surfgrade.analysis.photos.reconstruction import Reconstruction
    from surfgrade.analysis.surfaces import HeightMap, Mesh
    from surfgrade.api import (
        adjust,
        grade,
        grade_all,
        info,
        mat,
        measure,
        measure_all,
        psd,
        read,
        reconstruct,
        regrade,
        report,
        stitch,
        train,
        write,
    )
    from surfgrade.daemon.client.client import Client, Cursor
    from surfgrade.daemon.client.following import follow
    from surfgrade.daemon.process.link import StationError
    from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent

_HOMES = {  # the functions are in api
    "InputError": "analysis.errors",
    **dict.fromkeys(["Model", "Verdict"], "analysis.grading.model"),
    "SquidClassifier": "analysis.grading.squid",
    "PcaSvmClassifier": "analysis.grading.svm",
    "Measurement": "analysis.measurement",
    "Reconstruction": "analysis.photos.reconstruction",
    **dict.fromkeys(["HeightMap", "Mesh"], "analysis.surfaces"),
    **dict.fromkeys(["Client", "Cursor"], "daemon.client.client"),
    "follow": "daemon.client.following",
    "StationError": "daemon.process.link",
    **dict.fromkeys(["FailedEvent", "GradeEvent", "RegradeEvent"], "protocols.events"),
}
__all__ = [
    "Client",
    "Cursor",
    "FailedEvent",
    "GradeEvent",
    "HeightMap",
    "InputError",
    "Measurement",
    "Mesh",
    "Model",
    "PcaSvmClassifier",
    "Reconstruction",
    "RegradeEvent",
    "SquidClassifier",
    "StationError",
    "Verdict",
    "adjust",
    "follow",
    "grade",
    "grade_all",
    "info",
    "mat",
    "measure",
    "measure_all",
    "psd",
    "read",
    "reconstruct",
    "regrade",
    "report",
    "stitch",
    "train",
    "write",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
