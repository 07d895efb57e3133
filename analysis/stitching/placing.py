"""Where each field lies: by the stage at first, then by all the overlaps at once."""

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
_STAGE_WEIGHT = 1e-6
_MOST_MISFIT_PX = 0.5

Pair = tuple[int, int]


@dataclass(frozen=True, slots=True, eq=False)
class Placement:
    positions: Floats  # [field, (row, column)], with the first field at 0
    stage_axes: str
    unmatched: list[str]


def place(tiles: Sequence[Tile], stage_axes: str | None, pool: Executor) -> Placement:
    """Given `stage_axes`, fields whose texture matches nothing are left where the stage says."""
    if stage_axes is not None and stage_axes not in STAGE_AXES:
        raise InputError(f"the stage axes must be one of {', '.join(STAGE_AXES)}")
    stage, shape = np.array([tile.stage_px for tile in tiles]), tiles[0].heights.shape
    overlap = (1 - np.abs(stage[:, None] - stage) / shape).clip(0)
    if np.triu(overlap.min(axis=2) > 0.99, 1).any():
        a, b = np.argwhere(np.triu(overlap.min(axis=2) > 0.99, 1))[0]
        raise InputError(f"{tiles[b].name}: has the same stage position as {tiles[a].name}")
    # Corners overlap too little to match on, unless a field has no other neighbour.
    area = overlap.prod(axis=2) * (1 - np.eye(len(tiles)))
    is_pair = (area > 0) & (area >= 0.4 * np.minimum.outer(area.max(axis=0), area.max(axis=0)))
    pairs = [(int(a), int(b)) for a, b in np.argwhere(np.triu(is_pair))]

    def matches(axes: str, among: Sequence[Pair]) -> dict[Pair, Match]:
        def attempt(pair: Pair) -> Match | None:
            a, b = pair
            return match(tiles[a], tiles[b], (stage[b] - stage[a]) * STAGE_AXES[axes])

        return {p: found for p, found in zip(among, pool.map(attempt, among), strict=True) if found}

    axes = stage_axes
    if axes is None:  # instruments differ in this, and their files do not say
        beside = [(a, b) for a, b in pairs if overlap[a, b, 0] > overlap[a, b, 1]]
        probes = _some(beside) + _some([pair for pair in pairs if pair not in beside])
        # By the logarithm, so that a near-perfect match outweighs grooves that match anywhere.
        evidence = {
            name: -sum(np.log(1.0001 - m.correlation) for m in matches(name, probes).values())
            for name in STAGE_AXES
        }
        axes = next(name for name in STAGE_AXES if evidence[name] >= 0.97 * max(evidence.values()))
    found = matches(axes, pairs)
    positions = _solve(stage * STAGE_AXES[axes], found)
    unmatched = [tiles[index].name for index in loose(len(tiles), found)]
    if unmatched and stage_axes is None:
        raise InputError(
            f"{', '.join(unmatched[:4])}: no overlap matches the rest of the stitch. "
            "Leave out what does not belong, or place by the stage alone with --stage-axes"
        )
    return Placement(positions - positions[0], axes, unmatched)


def loose(count: int, links: Iterable[Pair]) -> list[int]:
    """The fields that these links do not tie to the largest group."""
    a, b = np.array(list(links), int).reshape(-1, 2).T
    groups = connected_components(sparse.coo_array((a + 1, (a, b)), (count, count)), False)[1]
    return [int(index) for index in np.flatnonzero(groups != np.bincount(groups).argmax())]


def _some(pairs: list[Pair]) -> list[Pair]:
    return pairs[:: len(pairs) // 3 + 1]


def _solve(stage: Floats, matches: dict[Pair, Match]) -> Floats:
    """Least squares. A match that contradicts the others is taken out of `matches`."""
    while True:
        system = _STAGE_WEIGHT * np.eye(stage.size)
        wanted = _STAGE_WEIGHT * stage.ravel()
        for (a, b), found in matches.items():
            places, signs = [2 * a, 2 * a + 1, 2 * b, 2 * b + 1], np.hstack([-np.eye(2), np.eye(2)])
            system[np.ix_(places, places)] += signs.T @ found.certainty @ signs
            wanted[places] += signs.T @ found.certainty @ found.offset
        positions = np.linalg.solve(system, wanted).reshape(-1, 2)
        errors = {(a, b): positions[b] - positions[a] - m.offset for (a, b), m in matches.items()}
        misfits = {pair: error @ matches[pair].certainty @ error for pair, error in errors.items()}
        if max(misfits.values(), default=0) <= _MOST_MISFIT_PX**2:
            return positions
        del matches[max(misfits, key=misfits.__getitem__)]
