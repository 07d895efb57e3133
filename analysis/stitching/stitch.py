"""The steps of a stitch: place the fields, level them against each other, and blend them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from surfgrade.analysis.cores import cores
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.stitching.merging import blend, level_together
from surfgrade.analysis.stitching.placing import place
from surfgrade.analysis.stitching.seams import check_seams
from surfgrade.analysis.stitching.tile import Tile
from surfgrade.analysis.surfaces import HeightMap, check_shape

_MOST_FIELDS = 1000  # the time to level them grows with the cube of their number


@dataclass(frozen=True, slots=True, eq=False)
class Stitch:
    """A stitched height map, and how its fields were placed."""

    surface: HeightMap
    positions_px: dict[str, tuple[float, float]]  # (row, column) of each field's first point
    stage_axes: str  # how the stage's axes run against columns and rows, such as "+x-y"
    seam_rms_um: float  # what is left between overlapping fields: at best √2 times their noise
    unmatched: list[str]  # fields placed by the stage alone


def stitch_tiles(
    tiles: Sequence[Tile], stage_axes: str | None = None, max_seam_um: float | None = None
) -> Stitch:
    """Stitch fields of equal size and pitch. Without `stage_axes`, the texture decides them.

    Fields that disagree in an overlap are refused. `max_seam_um` replaces the usual limit for that.
    """
    if max_seam_um is not None and not max_seam_um > 0:
        raise InputError(f"the limit for seams must be above 0 µm, not {max_seam_um}")
    _check_alike(tiles)
    extent_px = np.ptp([tile.stage_px for tile in tiles], axis=0) + tiles[0].heights.shape
    check_shape(tuple(int(side) for side in extent_px))
    with ThreadPoolExecutor(cores()) as pool:
        placement = place(tiles, stage_axes, pool)
        positions = placement.positions - np.ceil(placement.positions).min(axis=0)
        patches = list(pool.map(Tile.on_grid, tiles, positions))
        seam_rms_um = level_together(patches, pool)
    check_seams(patches, max_seam_um)
    simulated = any(tile.simulated for tile in tiles)
    return Stitch(
        surface=HeightMap(blend(patches), tiles[0].pitch_um, simulated),
        positions_px={
            tile.name: (y, x) for tile, (y, x) in zip(tiles, positions.tolist(), strict=True)
        },
        stage_axes=placement.stage_axes,
        seam_rms_um=seam_rms_um,
        unmatched=placement.unmatched,
    )


def _check_alike(tiles: Sequence[Tile]) -> None:
    if len(tiles) < 2:
        raise InputError(f"a stitch needs at least two fields, and this has {len(tiles)}")
    if len(tiles) > _MOST_FIELDS:
        raise InputError(f"a stitch can have {_MOST_FIELDS} fields, and this has {len(tiles)}")
    first = tiles[0]
    for tile in tiles:
        if not np.allclose(tile.pitch_um, first.pitch_um, rtol=1e-4, atol=0):
            raise InputError(f"{tile.name}: its pitch differs from that of {first.name}")
        if tile.heights.shape != first.heights.shape:
            raise InputError(
                f"{tile.name}: has {tile.heights.shape} points, and {first.name} has "
                f"{first.heights.shape}: give the single fields only"
            )
