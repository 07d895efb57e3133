"""Writes a profile as two columns of text, which the text reader and other programs read."""

from pathlib import Path

import numpy as np

from surfgrade.analysis.formats.marks import filter_mark
from surfgrade.analysis.surfaces import SIMULATED_MARK, Profile


def write(path: Path, profile: Profile) -> None:
    """Write x and z in µm. A missing point is written as nan."""
    header = []
    if profile.simulated:
        header.append(f"# {SIMULATED_MARK}")
    if profile.filtered:
        header.append(f"# {filter_mark(*profile.filtered)}")
    header.append("x_um,z_um")
    points = np.column_stack([profile.x_um, profile.heights_um])
    np.savetxt(path, points, fmt="%.12g", delimiter=",", header="\n".join(header), comments="")
