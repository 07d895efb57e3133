"""What lies on the simulated turntable, as the maps that rays are cast onto.

All maps are square, and centred on the mat's origin.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from surfgrade.analysis.photos.mat import Mat, standard_mat
from surfgrade.analysis.surfaces import Floats
from surfgrade.lazy import lazy_module
from surfgrade.simulators import used_mat
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import HALF_WIDTH_MM, Heap
from surfgrade.simulators.lumps import add_ball
from surfgrade.simulators.noise import Field, Stream

if TYPE_CHECKING:
    import cv2
    from scipy import ndimage

    from surfgrade.simulators import rays
else:
    cv2 = lazy_module("cv2")
    ndimage = lazy_module("scipy.ndimage")
    rays = lazy_module("surfgrade.simulators.rays")

PAPER = 0.86  # reflectances
_INK = 0.05
_TABLE = 0.02
_SPECK = 0.15  # as a share of the powder's
_GRAIN_MM = 0.07
_GRAIN_CONTRAST = 0.03
_CEILING_CELLS = 440
_OVERSAMPLING = 4  # markers are drawn this many times finer, and then averaged


def true_heights_mm(
    heap: Heap, conditions: Conditions, y_mm: Floats, x_mm: Floats, mat: Mat | None = None
) -> Field:
    """The heights [y, x] that the photos show, in the frame of the mat's markers.

    They include the mat's wave and the stray lumps. `Heap.heights_mm` gives the heap without them.
    """
    mat = mat or standard_mat()
    powder = _powder_mm(heap, conditions, mat, y_mm, x_mm)
    return powder + used_mat.wave_mm(conditions, mat, y_mm, x_mm)


def build_stage(heap: Heap, mat: Mat, conditions: Conditions, pixel_mm: float) -> "rays.Stage":
    """The maps of a heap on its mat, fine enough for a camera with pixels of this size."""
    sheet, sheet_half_mm = _printed_sheet(mat, max(pixel_mm / 2, 0.04))
    if conditions.dust:
        sheet = used_mat.dusted(sheet, 2 * sheet_half_mm, conditions)
    half_mm = sheet_half_mm if conditions.wave_mm or conditions.stray_lumps else HALF_WIDTH_MM
    axis = grid_axis(half_mm, max(0.7 * pixel_mm, 0.05))
    powder = _powder_mm(heap, conditions, mat, axis, axis)
    heights = powder
    lift_mm = 0.0
    if conditions.wave_mm:
        wave = used_mat.wave_mm(conditions, mat, axis, axis)
        lift_mm = 0.1 - float(wave.min())
        is_on_print = axis[:, None] ** 2 + axis**2 < (half_mm - 1) ** 2
        heights = powder + np.where(is_on_print, wave + lift_mm, 0)
    # A large pixel averages many grains, so it gets a coarser and fainter pattern.
    contrast = _GRAIN_CONTRAST * min(1, _GRAIN_MM / pixel_mm) ** 0.5
    return rays.Stage(
        heights=heights,
        lift_mm=lift_mm,
        powder=powder,
        ceilings=_ceilings(heights, half_mm),
        stains=_stains(heap, axis),
        half_mm=half_mm,
        sheet=sheet,
        sheet_half_mm=sheet_half_mm,
        grain=_grain(heap.seed),
        grain_mm=max(_GRAIN_MM, pixel_mm),
        contrast=contrast * conditions.colour_grain,
    )


def grid_axis(half_mm: float, pitch_mm: float) -> Field:
    """The places of the rows or columns of a map."""
    return np.linspace(-half_mm, half_mm, round(2 * half_mm / pitch_mm) + 1, dtype=np.float32)


def _powder_mm(heap: Heap, conditions: Conditions, mat: Mat, y_mm: Floats, x_mm: Floats) -> Field:
    """How deep the powder lies on the mat."""
    depths = heap.heights_mm(y_mm, x_mm)
    for x, y, radius in used_mat.stray_lumps_mm(conditions, mat):
        add_ball(depths, (y_mm, x_mm), (x, y, 0.5 * radius), radius)
    return depths


def _ceilings(heights: Field, half_mm: float) -> Field:
    """For each clearance, a coarse map of the highest point within it. Rays skip ahead by these."""
    pitch_mm = 2 * half_mm / (len(heights) - 1)
    picked = np.rint(np.linspace(0, len(heights) - 1, _CEILING_CELLS + 1)).astype(int)
    ceilings = []
    for clearance_mm in rays.CLEARANCES_MM:
        reach = int((clearance_mm + half_mm / _CEILING_CELLS) / pitch_mm) + 2
        highest = ndimage.maximum_filter(heights, 2 * reach + 1)
        ceilings.append(highest[np.ix_(picked, picked)])
    return np.array(ceilings)


def _stains(heap: Heap, axis: Field) -> Field:
    stains = np.ones((len(axis), len(axis)), np.float32)
    for x, y, radius in heap.specks_mm():
        rows = slice(*np.searchsorted(axis, [y - 1, y + 1]))
        columns = slice(*np.searchsorted(axis, [x - 1, x + 1]))
        is_inside = np.hypot(axis[rows, None] - y, axis[columns] - x) < radius
        stains[rows, columns][is_inside] = _SPECK
    return stains


def _grain(seed: int) -> Field:
    rng = np.random.default_rng([seed, Stream.COLOUR_GRAIN])
    white = rng.standard_normal((rays.GRAIN_SIDE,) * 3, np.float32)
    grain = ndimage.gaussian_filter(white, 0.7, mode="wrap")
    return np.asarray(grain / grain.std())


def _printed_sheet(mat: Mat, pitch_mm: float) -> tuple[Field, float]:
    """The reflectance of a round print on a black table, and the half width of that map."""
    radius_mm = used_mat.markers_radius_mm(mat) + 4
    half_mm = max(radius_mm, HALF_WIDTH_MM) + 1
    axis = grid_axis(half_mm, pitch_mm)
    pitch_mm = 2 * half_mm / (len(axis) - 1)
    paper = np.clip((radius_mm - np.hypot(axis[:, None], axis)) / pitch_mm, 0, 1)
    sheet = (_TABLE + (PAPER - _TABLE) * paper).astype(np.float32)
    corners_px = (mat.corners_mm + half_mm) / pitch_mm
    for corners, white_cells in zip(corners_px, mat.patterns(), strict=True):
        _print_marker(sheet, corners, white_cells)
    return sheet, half_mm


def _print_marker(sheet: Field, corners_px: Floats, white_cells: NDArray[np.bool_]) -> None:
    origin = corners_px.min(axis=0).astype(int) - 3
    size = corners_px.max(axis=0).astype(int) + 4 - origin
    cell_px = int(_OVERSAMPLING * size.max() / len(white_cells))
    side_px = len(white_cells) * cell_px
    square = np.array([[0, 0], [side_px, 0], [side_px, side_px], [0, side_px]]) - 0.5
    places = _OVERSAMPLING * (corners_px - origin) + (_OVERSAMPLING - 1) / 2
    transform = cv2.getPerspectiveTransform(square.astype(np.float32), places.astype(np.float32))
    pattern = np.kron(~white_cells, np.ones((cell_px, cell_px), np.float32))
    fine = cv2.warpPerspective(pattern, transform, _OVERSAMPLING * size)
    ink = cv2.resize(fine, size, interpolation=cv2.INTER_AREA)
    left, top = origin
    width, height = size
    sheet[top : top + height, left : left + width] -= (PAPER - _INK) * ink
