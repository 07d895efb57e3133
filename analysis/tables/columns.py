"""Chooses the columns of a table that hold features, and says why each other column does not."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.tables.cells import is_number, is_word, number_in, plain_numbers
from surfgrade.analysis.tables.headings import Feature, feature_of, gloss_name, names_gloss
from surfgrade.analysis.tables.reading import Table

_BOOKKEEPING = re.compile(
    r"(?i)^$|^#|^unnamed|^n°?$|(^|[\W_])(id|idx|index|key|row|line|no|nr|num|number|seq|serial|run"
    r"|order|replicate|date|datum|time|datetime|timestamp|year|month|week|day|file|filename|name"
    r"|sample|specimen|lot|batch|operator|shift|grade|label|class|product)([\W_\d]|$)"
)
_DATE_AS_NUMBER = re.compile(r"(19|20)\d\d[01]\d[0-3]\d")


class Column(NamedTuple):
    """Where a feature is in a table, and the factor that brings its values to our unit."""

    place: int
    factor: float = 1.0


@dataclass(frozen=True, slots=True)
class ColumnChoice:
    """The columns to train on by feature name, and the reason for leaving out each other one."""

    features: dict[str, Column]
    left_out: dict[str, str]


def columns_of(table: Table, features: Sequence[str]) -> dict[str, Column]:
    """The columns of those features that the table has, under whatever spelling."""
    recognised = _recognised_features(table, with_gloss=True)
    spelt = {each.name.casefold(): Column(place, each.factor) for place, each in recognised.items()}
    spellings = Counter(each.name.casefold() for each in recognised.values())
    columns = {}
    for name in features:
        if spellings[name.casefold()] == 1:
            columns[name] = spelt[name.casefold()]
        elif (place := table.find(name)) is not None:
            columns[name] = Column(place)
    return columns


def choose_columns(
    table: Table, in_other_use: Collection[int | None], wanted: Sequence[str] = ()
) -> ColumnChoice:
    """Take the columns `wanted`; or those named as our features are; or all measured numbers."""
    places = [place for place in range(len(table.header)) if place not in in_other_use]
    with_gloss = names_gloss(table.header) or any(map(feature_of, table.header))
    recognised = _recognised_features(table, with_gloss)
    # A column Std on its own is more likely a standard deviation than a texture direction.
    has_our_features = any(recognised[p].name != "Std" for p in places if p in recognised)
    if wanted:
        chosen = _wanted_places(table, places, wanted)
        reason = "not named by --columns"
    elif has_our_features:
        chosen = [place for place in places if place in recognised]
        reason = "not a feature that surfgrade knows (--columns can take it)"
    else:
        chosen = [place for place in places if _is_measured(table, place)]
        reason = "taken for an id, a counter or a date (--columns can take it)"
    if not chosen:
        raise InputError(f"has no column of measurements among: {', '.join(table.header)}")
    left_out = {}
    for place in places:
        if place in chosen:
            continue
        if _holds_numbers(table, place):
            left_out[_shown_name(table, place)] = reason
        elif any(table.texts(place)):
            left_out[_shown_name(table, place)] = "text"
        elif table.header[place]:
            left_out[_shown_name(table, place)] = "empty"
    return ColumnChoice(_by_feature_name(table, chosen, recognised), left_out)


def _recognised_features(table: Table, with_gloss: bool) -> dict[int, Feature]:
    found = {}
    for place, heading in enumerate(table.header):
        gloss = gloss_name(heading) if with_gloss else None
        feature = Feature(gloss) if gloss else feature_of(heading, table.units[place])
        if feature:
            found[place] = feature
    return found


def _wanted_places(table: Table, places: Sequence[int], wanted: Sequence[str]) -> list[int]:
    columns = columns_of(table, wanted)
    absent = [name for name in wanted if name not in columns or columns[name].place not in places]
    if absent:
        raise InputError(f"has no column of measurements called {', '.join(absent)}")
    return sorted({column.place for column in columns.values()})


def _by_feature_name(
    table: Table, places: Sequence[int], recognised: dict[int, Feature]
) -> dict[str, Column]:
    """Two forms of one feature, such as Vmp at two material ratios, keep their own headings."""
    forms = Counter(each.name for each in recognised.values())
    columns: dict[str, Column] = {}
    for place in places:
        feature = recognised.get(place)
        if feature is None or forms[feature.name] > 1:
            feature = Feature(table.header[place])
        if feature.name in columns:
            raise InputError(f"two columns are called {feature.name}: rename one of them")
        columns[feature.name] = Column(place, feature.factor)
    return columns


def _shown_name(table: Table, place: int) -> str:
    """The heading, with the column's number if the heading alone does not tell which it is."""
    heading = table.header[place]
    if heading and table.header.count(heading) == 1:
        return heading
    return f"{heading} (column {place + 1})".lstrip()


def _holds_numbers(table: Table, place: int) -> bool:
    cells = table.texts(place)
    if plain_numbers(cells):
        return True
    numbers = sum(map(is_number, cells))
    return 2 * numbers > len(cells) or numbers > sum(map(is_word, cells))


def is_bookkeeping(heading: str) -> bool:
    """Whether a heading is that of an id, a counter, a date or the like."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
    return _BOOKKEEPING.search(words) is not None


def _is_measured(table: Table, place: int) -> bool:
    if is_bookkeeping(table.header[place]) or not _holds_numbers(table, place):
        return False
    whole_numbers = []
    for value in map(number_in, table.texts(place)):
        if value is None:
            continue
        if not value.is_integer():
            return True
        whole_numbers.append(value)
    return not _counts_or_dates(whole_numbers)


def _counts_or_dates(values: list[float]) -> bool:
    """Whole numbers that only rise or fall, that number the rows in any order, or read as dates."""
    distinct = sorted(set(values))
    if distinct in (values, values[::-1]):
        return True
    if len(distinct) == len(values) == distinct[-1] - distinct[0] + 1:
        return True
    return all(_DATE_AS_NUMBER.match(f"{value:.0f}") for value in distinct)
