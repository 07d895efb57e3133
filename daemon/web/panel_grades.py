"""Checking a grade that someone has typed, so that a slip does not become a new class."""

from dataclasses import dataclass

from surfgrade.daemon.store.panel import number_in
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.store.records import panel_grades_in_use
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.daemon.web.problems import Problem


@dataclass(frozen=True, slots=True)
class KnownGrades:
    """A product's grades: those of its model, and any others that its panel has used."""

    grades: list[str]
    has_model: bool

    def spelling_of(self, typed: str, *, is_new: bool) -> str:
        """The spelling that is in use: "7" becomes "07" where the model has "07".

        An unknown grade needs `is_new`. Only a product without a model takes further numbers
        without it. A word is never accepted among numbers.
        """
        for grade in self.grades:
            if _meaning(grade) == _meaning(typed):
                return grade
        refusal = f"{typed} is not a grade of this product, which has {', '.join(self.grades)}"
        is_numbered = _are_numbers(self.grades)
        if is_numbered and number_in(typed) is None:
            raise Problem(400, f"{refusal}: give a number")
        if self.grades and not is_new and (self.has_model or not is_numbered):
            raise Problem(400, f"{refusal}: choose one of them, or add it as a new grade")
        return typed


def known_grades(
    dashboard: Dashboard, line: str, product: str | None, digest: str | None
) -> KnownGrades:
    """`digest` names the model that judges the product, if one does."""
    model = dashboard.models.load(digest)
    of_model = model.grades if model else []
    spellings: dict[float | str | None, str] = {}
    for grade in [*of_model, *panel_grades_in_use(dashboard.data, line, product)]:
        spellings.setdefault(_meaning(grade), grade)
    grades = list(spellings.values())
    if _are_numbers(grades):
        grades.sort(key=lambda grade: number_in(grade) or 0)
    return KnownGrades(grades, has_model=bool(of_model))


def _are_numbers(grades: list[str]) -> bool:
    return bool(grades) and all(number_in(grade) is not None for grade in grades)


def _meaning(grade: str) -> float | str | None:
    number = number_in(grade)
    return folded(grade) if number is None else number
