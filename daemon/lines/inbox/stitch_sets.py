"""Which files in the inbox are one stitch.

Mx's names for them are the site's choice, so they are grouped by what they say. The files of a
stitch share a folder and follow one another closely. The stitched file is larger and comes last.
The fields form a grid of stage positions, which grids.py finds. Files that belong to no complete
grid form sets of their own, so they spoil no other stitch.
"""

import itertools
import posixpath
import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from surfgrade.daemon.lines.inbox.grids import Field, Place, complete_stitches, repeats
from surfgrade.drivers.export_folder import Stamp

_LARGER = 1.5  # two fields stitched are 1.8 times the size of one
PlaceOf = Callable[[str], Place | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class StitchSet:
    """The files that will be one sample."""

    names: list[str]
    is_whole: bool = False  # it has all of its fields
    is_mixed: bool = False  # it has enough fields, but probably from several stitches
    # The set may change until these files have been still for the gap. With none, it is final.
    open_with: tuple[str, ...] = ()


def may_be_field(name: str) -> bool:
    """Tell whether a file has the only format that stores the stage's position."""
    return name.lower().endswith(".datx")


def stitch_sets(
    stamps: Mapping[str, Stamp], place_of: PlaceOf, *, fields: int, gap_s: float
) -> Iterator[StitchSet]:
    """Divide files into sets, so that every name is in exactly one."""
    in_order = sorted(stamps, key=lambda n: (posixpath.dirname(n), stamps[n].modified_ns, n))
    for _, names in itertools.groupby(in_order, posixpath.dirname):
        runs = _runs(list(names), stamps, gap_s)
        for run in runs:
            for names_of_fields, stitched in _split_at_stitched_files(run, stamps, fields):
                series = [Field(n, stamps[n].modified_ns, place_of(n)) for n in names_of_fields]
                sets = _sets_in(series, fields)
                if stitched:
                    yield from _with_stitched_file(sets, stitched)
                elif run is runs[-1]:
                    yield from (_opened(each, names_of_fields, fields) for each in sets)
                else:
                    yield from sets


def _runs(names: list[str], stamps: Mapping[str, Stamp], gap_s: float) -> list[list[str]]:
    """Divide the files wherever there is a long pause."""
    runs = [[names[0]]]
    for before, name in itertools.pairwise(names):
        if stamps[name].modified_ns - stamps[before].modified_ns > gap_s * 1e9:
            runs.append([])
        runs[-1].append(name)
    return runs


def _split_at_stitched_files(
    run: list[str], stamps: Mapping[str, Stamp], fields: int
) -> Iterator[tuple[list[str], str | None]]:
    """Yield each stitched file with the fields before it, and last the fields that are left."""
    usual = statistics.median_low(stamps[name].size for name in run)
    stitched = [name for name in run if stamps[name].size > _LARGER * usual]
    if len(stitched) == 1 and len(run) <= fields + 1:  # if it was copied here, it may be anywhere
        yield [name for name in run if name not in stitched], stitched[0]
        return
    start = 0
    for name in stitched:
        end = run.index(name)
        yield run[start:end], name
        start = end + 1
    yield run[start:], None


def _sets_in(series: list[Field], count: int) -> list[StitchSet]:
    grids = complete_stitches(tuple(series), count)
    sets = [StitchSet(names=[series[n].name for n in grid], is_whole=True) for grid in grids]
    used = {index for grid in grids for index in grid}
    for is_used, indices in itertools.groupby(range(len(series)), key=used.__contains__):
        if not is_used:
            sets += _sets_without_grid([series[index] for index in indices], count)
    order = {field.name: index for index, field in enumerate(series)}
    return sorted(sets, key=lambda each: order[each.names[0]])


def _sets_without_grid(series: list[Field], count: int) -> list[StitchSet]:
    """These are strays, incomplete stitches, or stitches whose outline is no rectangle."""
    if len(series) <= count:
        pieces = [series]
    else:
        pieces = [[]]
        for field in series:
            if len(pieces[-1]) == count or repeats(field, pieces[-1]):
                pieces.append([])
            pieces[-1].append(field)
    is_in_step = all(len(piece) == count for piece in pieces)
    return [
        StitchSet(
            names=[field.name for field in piece],
            is_whole=len(piece) == count and is_in_step,
            is_mixed=len(piece) == count and not is_in_step,
        )
        for piece in pieces
    ]


def _with_stitched_file(sets: list[StitchSet], stitched: str) -> list[StitchSet]:
    """It belongs to the last set, unless that is a single stray after a whole stitch."""
    if not sets:
        return [StitchSet(names=[stitched])]
    owner = next((each for each in reversed(sets) if len(each.names) > 1), sets[-1])
    return [replace(s, names=[*s.names, stitched]) if s is owner else s for s in sets]


def _opened(found: StitchSet, series: list[str], count: int) -> StitchSet:
    """More files may be on their way, unless a whole stitch's worth has followed this set."""
    later = series[series.index(found.names[-1]) + 1 :]
    if len(later) >= count and found.is_whole:
        return found
    return replace(found, open_with=(*found.names, *later[: 2 * count]))
