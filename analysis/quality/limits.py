"""Limits on the score and on features, as plain data. This module loads no numerical library."""

import difflib
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from surfgrade.analysis.documents import load_toml
from surfgrade.analysis.errors import InputError, naming_file

SCORE = "score"
"""The name under which a model's score is limited."""

_EXAMPLE = '"WB.Sq" = { max = 0.1 }'


class Limit(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The values that pass, in the feature's own unit. Both ends pass. None is an open end."""

    min: float | None = None
    max: float | None = None

    def __post_init__(self) -> None:
        ends = [end for end in (self.min, self.max) if end is not None]
        if not ends:
            raise InputError("a limit needs a min, a max or both")
        if not all(map(math.isfinite, ends)):
            raise InputError("a limit must be a finite number; leave out the end that is open")
        if ends != sorted(ends):
            raise InputError(f"min {self.min:g} is above max {self.max:g}, so nothing could pass")

    def allows(self, value: float | None) -> bool:
        """Whether a value passes. An undefined value never does."""
        if value is None or not math.isfinite(value):
            return False
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)


class Violation(Struct, frozen=True):
    """A limit that a sample does not meet. `value` is None if the feature is undefined."""

    feature: str
    value: float | None
    min: float | None
    max: float | None


class GoodSamples(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What is known of samples that people accepted. It explains verdicts, and decides none."""

    count: int
    ranges: dict[str, tuple[float, float]]  # the least and the most that was seen, by feature
    false_reject_rate: float | None = None  # at which the limits were proposed


class Spec(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A product's limits, by feature or `score`. A sample passes if it meets all of them."""

    limits: dict[str, Limit] = {}
    good: GoodSamples | None = None

    @property
    def features(self) -> list[str]:
        """The features that have limits. The score is not one of them."""
        return [name for name in self.limits if name != SCORE]

    def check_features(self, known: Collection[str], source: str) -> None:
        """Refuse a limit on a name that is not `known`. `source` is such as "recipe coating"."""
        check_names(self.features, known, source)


class _SpecFile(Struct, forbid_unknown_fields=True):
    limits: dict[str, Any]
    good: GoodSamples | None = None


def load_spec(path: Path) -> Spec:
    """Read a spec.toml. An InputError names the file and the limit that is wrong."""
    content = load_toml(path, _SpecFile)
    with naming_file(path):
        if not content.limits:
            raise InputError(f"[limits] is empty: add a line such as {_EXAMPLE}")
        return structs.replace(spec_of(content.limits), good=content.good)


def spec_of(limits: Mapping[str, object]) -> Spec:
    """Check limits that a person typed, such as `{"WB.Sq": {"max": 0.1}}`."""
    checked: dict[str, Limit] = {}
    for name, ends in _by_full_name(limits):
        if name in checked:
            raise InputError(f"{name} has two limits: put its min and max into one")
        if not isinstance(ends, Mapping | Limit):
            raise InputError(f"the limit on {name} must name its min or max, as in {_EXAMPLE}")
        try:
            checked[name] = msgspec.convert(ends, Limit)
        except msgspec.ValidationError as error:
            raise InputError(f"the limit on {name}: {_in_plain_words(error)}") from error
    return Spec(checked)


def check_names(features: Collection[str], known: Collection[str], source: str) -> None:
    """Refuse to limit a feature that is not `known`, and suggest what may have been meant."""
    for name in features:
        if name not in known:
            raise InputError(
                f"there is a limit on {name}, but {source} has no such feature"
                + _suggestion(name, [*known, SCORE])
            )


def _by_full_name(limits: Mapping[str, object], start: str = "") -> Iterator[tuple[str, object]]:
    """Without quotes, TOML reads the key WB.Sq as a table Sq within a table WB."""
    for key, value in limits.items():
        inner = value.values() if isinstance(value, Mapping) else []
        if isinstance(value, Mapping) and any(isinstance(each, Mapping) for each in inner):
            yield from _by_full_name(value, f"{start}{key}.")
        else:
            yield f"{start}{key}", value


def _in_plain_words(error: msgspec.ValidationError) -> str:
    text = str(error)
    if text.startswith("Expected"):
        return "min and max must be plain numbers, without quotes or a unit"
    if "unknown field" in text:
        return f"it has the key {text.rpartition(' ')[2]}, and only min and max are known"
    return text


def _suggestion(name: str, known: Collection[str]) -> str:
    by_lower_case = {each.casefold(): each for each in known}
    typed = name.casefold()
    if typed in by_lower_case:
        return f": did you mean {by_lower_case[typed]}?"
    similar = [each for each in by_lower_case if each.endswith(f".{typed}")]
    similar = similar or difflib.get_close_matches(typed, by_lower_case)
    if not similar:
        return ""
    return f": did you mean {' or '.join(by_lower_case[each] for each in similar)}?"
