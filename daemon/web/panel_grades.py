"""Checking a grade that someone has typed, so that a slip does not become a new class."""

import re
from collections.abc import Sequence

from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.web.problems import Problem

_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?")


def spelled_as_known(typed: str, known: Sequence[str]) -> str:
    """Give a grade the spelling that is in use: "7" becomes "07" where the model has "07".

    A new grade is accepted, because a model may have been trained on only some of the grades.
    But if all known grades are numbers, a word is refused.
    """
    for grade in known:
        if _meaning(grade) == _meaning(typed):
            return grade
    if known and all(map(_NUMBER.fullmatch, known)) and not _NUMBER.fullmatch(typed):
        examples = ", ".join(dict.fromkeys(known))
        raise Problem(400, f"{typed} is not a grade of this product: give a number ({examples})")
    return typed


def _meaning(grade: str) -> float | str | None:
    if _NUMBER.fullmatch(grade):
        return float(grade.replace(",", "."))
    return folded(grade)
