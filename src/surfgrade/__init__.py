"""Grades surface texture. docs/reference/python.md is the guide to these names.

They are imported on first use, so that a client of a station loads no numerical library.
"""

from typing import TYPE_CHECKING

from surfgrade import api
from surfgrade.lazy import lazy_names

if TYPE_CHECKING:
    from surfgrade.analysis.errors import InputError
    from surfgrade.analysis.grading.model import Model, Verdict
    from surfgrade.analysis.grading.squid import SquidClassifier
    from surfgrade.analysis.grading.svm import PcaSvmClassifier
    from surfgrade.analysis.measurement import Measurement
    from surfgrade.analysis.photos.reconstruction import Reconstruction
    from surfgrade.analysis.quality.criteria import SpecVerdict
    from surfgrade.analysis.quality.limits import Spec
    from surfgrade.analysis.recipes import Band, Recipe, Texture, load_recipe
    from surfgrade.analysis.recipes.profile import ProfileSettings
    from surfgrade.analysis.recipes.regions import (
        Circle,
        HeightRange,
        Margin,
        MaskImage,
        Polygon,
        Rectangle,
        Region,
    )
    from surfgrade.analysis.report.details import ReportDetails
    from surfgrade.analysis.surfaces import HeightMap, Mesh, Profile
    from surfgrade.api import (
        SampleSelection,
        adjust,
        agreement,
        band,
        capability,
        chart,
        compare,
        correlate,
        gauge,
        grade,
        grade_all,
        import_table,
        info,
        lot,
        mat,
        measure,
        measure_all,
        propose,
        psd,
        read,
        reconstruct,
        regrade,
        repeatability,
        report,
        stitch,
        to_dataframe,
        train,
        type1,
        write,
    )
    from surfgrade.api.notices import Notices
    from surfgrade.daemon.client.client import Client, Cursor
    from surfgrade.daemon.client.following import follow
    from surfgrade.daemon.process.link import StationError
    from surfgrade.protocols.commands import Entry
    from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "analysis.errors": ["InputError"],
            "analysis.grading.model": ["Model", "Verdict"],
            "analysis.grading.squid": ["SquidClassifier"],
            "analysis.grading.svm": ["PcaSvmClassifier"],
            "analysis.measurement": ["Measurement"],
            "analysis.photos.reconstruction": ["Reconstruction"],
            "analysis.recipes": ["Band", "Recipe", "Texture", "load_recipe"],
            "analysis.recipes.profile": ["ProfileSettings"],
            "analysis.recipes.regions": [
                "Circle",
                "HeightRange",
                "Margin",
                "MaskImage",
                "Polygon",
                "Rectangle",
                "Region",
            ],
            "analysis.report.details": ["ReportDetails"],
            "analysis.quality.criteria": ["SpecVerdict"],
            "analysis.quality.limits": ["Spec"],
            "analysis.surfaces": ["HeightMap", "Mesh", "Profile"],
            "api": api.__all__,
            "api.notices": ["Notices"],
            "daemon.client.client": ["Client", "Cursor"],
            "daemon.client.following": ["follow"],
            "daemon.process.link": ["StationError"],
            "protocols.commands": ["Entry"],
            "protocols.events": ["FailedEvent", "GradeEvent", "RegradeEvent"],
        },
    )

__all__ = [
    "Band",
    "Circle",
    "Client",
    "Cursor",
    "Entry",
    "FailedEvent",
    "GradeEvent",
    "HeightMap",
    "HeightRange",
    "InputError",
    "Margin",
    "MaskImage",
    "Measurement",
    "Mesh",
    "Model",
    "Notices",
    "PcaSvmClassifier",
    "Polygon",
    "Profile",
    "ProfileSettings",
    "Recipe",
    "Reconstruction",
    "Rectangle",
    "Region",
    "RegradeEvent",
    "ReportDetails",
    "SampleSelection",
    "Spec",
    "SpecVerdict",
    "SquidClassifier",
    "StationError",
    "Texture",
    "Verdict",
    "adjust",
    "agreement",
    "band",
    "capability",
    "chart",
    "compare",
    "correlate",
    "follow",
    "gauge",
    "grade",
    "grade_all",
    "import_table",
    "info",
    "load_recipe",
    "lot",
    "mat",
    "measure",
    "measure_all",
    "propose",
    "psd",
    "read",
    "reconstruct",
    "regrade",
    "repeatability",
    "report",
    "stitch",
    "to_dataframe",
    "train",
    "type1",
    "write",
]


def __dir__() -> list[str]:
    return __all__
