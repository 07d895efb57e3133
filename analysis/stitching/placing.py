"""Finds where each field lies: first from the stage's positions, then from all the overlaps."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.stitching.matching import Match, match
from surfgrade.analysis.stitching.tile import Tile
from surfgrade.analysis.surfaces import Floats

STAGE_AXES = {"+x+y": (1, 1), "+x-y": (-1, 1), "-x+y": (1, -1), "-x-y": (-1, -1)}
"""The signs that turn the stage's (y, x) into (row, column)."""

_STAGE_WEIGHT = 1e-6  # against 1 for a match, so the stage decides only what no match does
_MAX_MISFIT_PX = 0.5

Pair = tuple[int, int]


@dataclass(frozen=True, slots=True, eq=False)
class Placement:
    """Where the fields lie, in pixels."""

    positions: Floats  # [field, (row, column)], with the first field at 0
    stage_axes: str
    unmatched: list[str]


def place(tiles: Sequence[Tile], stage_axes: str | None, pool: Executor) -> Placement:
    """Place all fields. One that matches no other is refused, unless `stage_axes` is given."""
    if stage_axes is not None and stage_axes not in STAGE_AXES:
        raise InputError(f"the stage axes must be one of {', '.join(STAGE_AXES)}")
    stage = np.array([tile.stage_px for tile in tiles])
    # [a, b, axis]: the share of a field's side by which two fields overlap.
    shares = (1 - np.abs(stage[:, None] - stage) / tiles[0].heights.shape).clip(0)
    duplicates = np.argwhere(np.triu(shares.min(axis=2) > 0.99, 1))
    if len(duplicates):
        a, b = duplicates[0]
        raise InputError(f"{tiles[b].name}: has the same stage position as {tiles[a].name}")
    pairs = _neighbouring_pairs(shares)
    axes = stage_axes or _find_stage_axes(tiles, pairs, shares, pool)
    matches = _match_pairs(tiles, pairs, axes, pool)
    positions = _solve(stage * STAGE_AXES[axes], matches)
    unmatched = [tiles[index].name for index in unconnected(len(tiles), matches)]
    if unmatched and stage_axes is None:
        raise InputError(
            f"{', '.join(unmatched[:4])}: no overlap matches the rest of the stitch. "
            "Leave out what does not belong, or place by the stage alone with --stage-axes"
        )
    return Placement(positions - positions[0], axes, unmatched)


def unconnected(count: int, links: Iterable[Pair]) -> list[int]:
    """Return the fields that these links do not connect to the largest group."""
    a, b = np.array(list(links), int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(a)), (a, b)), (count, count))
    _, groups = connected_components(graph, directed=False)
    return [int(index) for index in np.flatnonzero(groups != np.bincount(groups).argmax())]


def _neighbouring_pairs(shares: Floats) -> list[Pair]:
    """Corners overlap too little to match on, so they count only if a field has nothing better."""
    areas = shares.prod(axis=2)
    np.fill_diagonal(areas, 0)
    largest = areas.max(axis=0)
    is_pair = (areas > 0) & (areas >= 0.4 * np.minimum.outer(largest, largest))
    return [(int(a), int(b)) for a, b in np.argwhere(np.triu(is_pair))]


def _match_pairs(
    tiles: Sequence[Tile], pairs: Sequence[Pair], axes: str, pool: Executor
) -> dict[Pair, Match]:
    def match_pair(pair: Pair) -> Match | None:
        first = tiles[pair[0]]
        second = tiles[pair[1]]
        return match(first, second, (second.stage_px - first.stage_px) * STAGE_AXES[axes])

    results = pool.map(match_pair, pairs)
    return {pair: found for pair, found in zip(pairs, results, strict=True) if found}


def _find_stage_axes(
    tiles: Sequence[Tile], pairs: list[Pair], shares: Floats, pool: Executor
) -> str:
    """Try all four directions on a few pairs. Instruments differ in this, and files do not say."""
    side_by_side = [(a, b) for a, b in pairs if shares[a, b, 0] > shares[a, b, 1]]
    one_above_other = [pair for pair in pairs if pair not in side_by_side]
    trial_pairs = _up_to_three(side_by_side) + _up_to_three(one_above_other)
    evidence = {}
    for axes in STAGE_AXES:
        matches = _match_pairs(tiles, trial_pairs, axes, pool).values()
        # With the logarithm, one near-perfect match outweighs grooves that match anywhere.
        evidence[axes] = -sum(np.log(1.0001 - each.correlation) for each in matches)
    return next(axes for axes in STAGE_AXES if evidence[axes] >= 0.97 * max(evidence.values()))


def _up_to_three(pairs: list[Pair]) -> list[Pair]:
    return pairs[:: len(pairs) // 3 + 1]


def _solve(stage: Floats, matches: dict[Pair, Match]) -> Floats:
    """Fit the positions by least squares. A match that contradicts the rest leaves `matches`."""
    second_minus_first = np.hstack([-np.eye(2), np.eye(2)])
    while True:
        normal_matrix = _STAGE_WEIGHT * np.eye(stage.size)
        right_side = _STAGE_WEIGHT * stage.ravel()
        for (a, b), found in matches.items():
            places = [2 * a, 2 * a + 1, 2 * b, 2 * b + 1]
            weighted = second_minus_first.T @ found.certainty
            normal_matrix[np.ix_(places, places)] += weighted @ second_minus_first
            right_side[places] += weighted @ found.offset
        positions = np.linalg.solve(normal_matrix, right_side).reshape(-1, 2)
        squared_misfits = {}
        for (a, b), found in matches.items():
            error = positions[b] - positions[a] - found.offset
            squared_misfits[a, b] = error @ found.certainty @ error
        if max(squared_misfits.values(), default=0) <= _MAX_MISFIT_PX**2:
            return positions
        del matches[max(squared_misfits, key=squared_misfits.__getitem__)]
