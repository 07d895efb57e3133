"""The work on files, as functions. The commands of the same names print what these return.

Each module here is imported when one of its functions is first used, so that measuring a file does
not wait for the libraries of training or of the station.
"""

from typing import TYPE_CHECKING

from surfgrade.lazy import lazy_names

if TYPE_CHECKING:
    from surfgrade.api.comparing import compare
    from surfgrade.api.files import info, read, stitch, write
    from surfgrade.api.frames import to_dataframe
    from surfgrade.api.grading import adjust, grade, grade_all
    from surfgrade.api.importing import import_table
    from surfgrade.api.lots import lot
    from surfgrade.api.measuring import band, measure, measure_all, psd, report
    from surfgrade.api.photos import mat, reconstruct
    from surfgrade.api.proposing import propose
    from surfgrade.api.regrading import regrade
    from surfgrade.api.repeating import repeatability
    from surfgrade.api.studies import agreement, capability, chart, correlate, gauge, type1
    from surfgrade.api.study_sources import SampleSelection
    from surfgrade.api.training import train
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "comparing": ["compare"],
            "files": ["info", "read", "stitch", "write"],
            "frames": ["to_dataframe"],
            "grading": ["adjust", "grade", "grade_all"],
            "importing": ["import_table"],
            "lots": ["lot"],
            "measuring": ["band", "measure", "measure_all", "psd", "report"],
            "photos": ["mat", "reconstruct"],
            "proposing": ["propose"],
            "regrading": ["regrade"],
            "repeating": ["repeatability"],
            "studies": ["agreement", "capability", "chart", "correlate", "gauge", "type1"],
            "study_sources": ["SampleSelection"],
            "training": ["train"],
        },
    )

__all__ = [
    "SampleSelection",
    "adjust",
    "agreement",
    "band",
    "capability",
    "chart",
    "compare",
    "correlate",
    "gauge",
    "grade",
    "grade_all",
    "import_table",
    "info",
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
