"""The hybrid parameters Sdq and Sdr, from differences between adjacent measured points."""

import math

import numpy as np

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.surfaces import Floats


def hybrid_parameters(heights: Floats, pitch_um: tuple[float, float]) -> dict[str, float]:
    """Return Sdq, and Sdr in percent."""
    dy, dx = pitch_um
    along_y = _mean_square_step(heights[:-1], heights[1:], heights.shape[1], 0)
    along_x = _mean_square_step(heights, heights, heights.shape[1] - 1, 1)
    constants = np.array([0, 1, dy**-2, dx**-2], heights.dtype)
    return {
        "Sdq": math.sqrt(along_y / dy**2 + along_x / dx**2),
        "Sdr": 100 * _excess_area(heights, constants),
    }


@kernel
def _mean_square_step(first: Floats, second: Floats, columns: int, shift: int) -> float:
    total = 0.0
    count = 0
    for row in range(len(first)):
        here = first[row]
        there = second[row, shift:]
        for column in range(columns):
            step = there[column] - here[column]
            known = np.float64(step if step == step else 0)
            total += known * known
        for column in range(columns):
            step = there[column] - here[column]
            count += int(step == step)
    return total / count


@kernel
def _excess_area(z: Floats, constants: Floats) -> float:
    """Mean over whole cells of the four corner triangles, which covers both diagonals.

    The constants come in the map's own precision, so that float32 stays float32 and vectorises.
    """
    zero = constants[0]
    one = constants[1]
    per_dy2 = constants[2]
    per_dx2 = constants[3]
    total = 0.0
    cells = 0.0
    for row in range(len(z) - 1):
        a = z[row]
        b = z[row, 1:]
        c = z[row + 1]
        d = z[row + 1, 1:]
        row_total = row_cells = zero
        for i in range(len(b)):
            top = (b[i] - a[i]) ** 2 * per_dx2
            bottom = (d[i] - c[i]) ** 2 * per_dx2
            left = (c[i] - a[i]) ** 2 * per_dy2
            right = (d[i] - b[i]) ** 2 * per_dy2
            p = top + left
            q = top + right
            r = bottom + left
            s = bottom + right
            # p / (sqrt(1 + p) + 1) is sqrt(1 + p) - 1 without the cancellation.
            excess = p / (np.sqrt(one + p) + one) + q / (np.sqrt(one + q) + one)
            excess += r / (np.sqrt(one + r) + one) + s / (np.sqrt(one + s) + one)
            row_total += excess if excess == excess else zero
            row_cells += one if excess == excess else zero
        total += row_total
        cells += row_cells
    return total / cells / 4
