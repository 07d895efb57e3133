"""A heap from above in low light from one side, with the lumps that were counted on it."""

import numpy as np
from PIL import Image

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.heap.features import HeapGrid, heap_grid
from surfgrade.analysis.heap.levelling import levelled
from surfgrade.analysis.heap.lumps import find_lumps
from surfgrade.analysis.recipes import Heap, Normals, Recipe
from surfgrade.analysis.report.picture import Lump, Picture, jpeg_url
from surfgrade.analysis.surfaces import HeightMap, Surface

_LIGHT_YXZ = (0.5, -0.5, 0.707)  # from the top left, 45° up
_CONE_SHARE_KEPT = 0.3  # At its full slope, the far flank would lie in the dark.
_POWDER_RGB = (255, 246, 226)
_MAT_RGB = (128, 137, 150)
_UNSEEN_RGB = (88, 96, 108)
_PICTURE_PX = 1100
_CAPTION = "from above, cone flattened; dark grey was not seen"


def relief(surface: Surface, recipe: Recipe) -> Picture:
    """The picture of a heap, upright and sampled as that recipe measures it."""
    grid = upright_grid(surface, recipe)
    rows, columns = grid.inside.shape
    size_mm = (rows * grid.pitch_mm, columns * grid.pitch_mm)
    lumps = _lumps(grid) if recipe.heap else []
    return Picture("Relief", _CAPTION, jpeg_url(_shaded(grid), 85), size_mm, lumps=lumps)


def upright_grid(surface: Surface, recipe: Recipe) -> HeapGrid:
    """The heap's heights above its mat, sampled as that recipe measures them."""
    normals = recipe.normals or Normals()
    pitch_mm = (recipe.heap or Heap()).pitch_mm
    edge_mm = normals.edge_mm or 4 * pitch_mm
    if isinstance(surface, HeightMap):
        own_pitch_mm = max(surface.known_pitch_um()) / 1e3
        pitch_mm = max(pitch_mm, min(own_pitch_mm, edge_mm))
    elif surface.unit_mm is None:
        raise InputError("the mesh has no scale")
    heap = levelled(surface, edge_mm, normals.foot_mm)
    return heap_grid(heap, pitch_mm=pitch_mm, edge_mm=edge_mm, foot_mm=normals.foot_mm)


def _shaded(grid: HeapGrid) -> Image.Image:
    flattened_mm = grid.filled_mm - (1 - _CONE_SHARE_KEPT) * np.maximum(grid.cone.form_mm, 0)
    heap_slopes = np.gradient(flattened_mm, grid.pitch_mm)
    mat_slopes = np.gradient(grid.filled_mm, grid.pitch_mm)
    dy, dx = np.where(grid.inside, heap_slopes, mat_slopes)
    light_y, light_x, light_z = _LIGHT_YXZ
    brightness = (light_z - light_y * dy - light_x * dx) / np.sqrt(1 + dy**2 + dx**2)
    tints = np.where(grid.inside[..., None], _POWDER_RGB, _MAT_RGB)
    colours = tints * np.clip(0.2 + 0.88 * brightness, 0.12, 1)[..., None]
    colours[~grid.measured] = _UNSEEN_RGB
    image = Image.fromarray(colours[::-1].astype(np.uint8))  # y points up in the picture
    image.thumbnail((_PICTURE_PX, _PICTURE_PX))
    return image


def _lumps(grid: HeapGrid) -> list[Lump]:
    """In mm from the picture's top left corner."""
    rows = len(grid.inside)
    lumps = []
    found = find_lumps(grid.relief_mm, grid.inside, grid.pitch_mm, grid.resolution_mm)
    for row, column, diameter_mm in found.tolist():
        x_mm = (column + 0.5) * grid.pitch_mm
        y_mm = (rows - row - 0.5) * grid.pitch_mm
        lumps.append(Lump(round(x_mm, 2), round(y_mm, 2), round(diameter_mm, 2)))
    return lumps
