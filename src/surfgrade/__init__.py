"""Grades surface texture. docs/python.md is the guide to these names.

They are imported on first use, so that a client of a station loads no numerical library.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from surfgrade.analysis.errors import InputError
    from surfgrade.analysis.grading.model import Model, Verdict
    from surfgrade.analysis.measurement import Measurement
    from surfgrade.analysis.surfaces import HeightMap, Mesh
    from surfgrade.api import (
        grade,
        grade_all,
        info,
        measure,
        measure_all,
        psd,
        read,
        report,
        stitch,
        train,
        write,
    )
    from surfgrade.client import Client, Cursor
    from surfgrade.daemon.link import StationError
    from surfgrade.protocols.events import FailedEvent, GradeEvent

_HOMES = {
    "analysis.errors": ["InputError"],
    "analysis.grading.model": ["Model", "Verdict"],
    "analysis.measurement": ["Measurement"],
    "analysis.surfaces": ["HeightMap", "Mesh"],
    "api": [
        "grade",
        "grade_all",
        "info",
        "measure",
        "measure_all",
        "psd",
        "read",
        "report",
        "stitch",
        "train",
        "write",
    ],
    "client": ["Client", "Cursor"],
    "daemon.link": ["StationError"],
    "protocols.events": ["FailedEvent", "GradeEvent"],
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
    "StationError",
    "Verdict",
    "grade",
    "grade_all",
    "info",
    "measure",
    "measure_all",
    "psd",
    "read",
    "report",
    "stitch",
    "train",
    "write",
]


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
