"""The work on files, as functions. The commands of the same names print what these return."""

from surfgrade.api.files import info, read, stitch, write
from surfgrade.api.grading import grade, grade_all, train
from surfgrade.api.measuring import measure, measure_all, psd, report
from surfgrade.api.photos import mat, reconstruct

__all__ = [
    "grade",
    "grade_all",
    "info",
    "mat",
    "measure",
    "measure_all",
    "psd",
    "read",
    "reconstruct",
    "report",
    "stitch",
    "train",
    "write",
]
