"""Which files in the inbox are one stitch.

Mx's names for them are the site's choice, and reading them is a worker's job. So they are told by
folder, time and size alone: fields follow one another closely, and the stitched file is larger.
The worker checks the guess, by the stage position in each file.
"""

import itertools
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from surfgrade.drivers.export_folder import Stamp

_LARGER = 1.5  # two fields stitched are 1.8 times the size of one


@dataclass(frozen=True, slots=True)
class StitchSet:
    names: list[str]
    is_closed: bool  # nothing more is to come: it is whole, or a later one has begun


def may_be_field(name: str) -> bool:
    """Only this format stores the stage's position."""
    return name.lower().endswith(".datx")


def stitch_sets(stamps: Mapping[str, Stamp], fields: int, gap_s: float) -> Iterator[StitchSet]:
    """Every name is in exactly one set."""

    def folder_of(name: str) -> str:
        return name.rpartition("/")[0]

    in_order = sorted(stamps, key=lambda name: (folder_of(name), stamps[name].modified_ns, name))
    for _, names in itertools.groupby(in_order, folder_of):
        runs: list[list[str]] = []
        for name in names:
            if (
                not runs
                or stamps[name].modified_ns - stamps[runs[-1][-1]].modified_ns > gap_s * 1e9
            ):
                runs.append([])
            runs[-1].append(name)
        for run in runs:
            usual = statistics.median_low(stamps[name].size for name in run)
            stitched = {name for name in run if stamps[name].size > _LARGER * usual}
            *earlier, last = _divided(run, stitched, fields)
            yield from (StitchSet(each, True) for each in earlier)
            yield StitchSet(last, len(last) > fields or run is not runs[-1])


def _divided(run: list[str], stitched: set[str], fields: int) -> list[list[str]]:
    """Mx saves the stitched file last. In a set that was copied here, it may be anywhere."""
    if len(run) - len(stitched) <= fields and len(stitched) <= 1:
        return [run]
    sets: list[list[str]] = [[]]
    for name in run:
        has_ended = bool(sets[-1]) and sets[-1][-1] in stitched
        if has_ended or (len(sets[-1]) == fields and name not in stitched):
            sets.append([])
        sets[-1].append(name)
    return sets
