"""The columns of a table that hold the resolution and the uncertainties of heaps from photos."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from surfgrade.analysis.parameter_names import with_unit_in_brackets

RESOLUTION = "resolution_um"
UNCERTAINTY_PREFIX = "uncertainty."  # and then the feature's name


class Uncertain(Protocol):
    """A measurement or a verdict."""

    @property
    def resolution_um(self) -> float | None: ...

    @property
    def uncertainty(self) -> Mapping[str, float]: ...


class UncertaintyColumns(NamedTuple):
    """They follow the features, and a table has only those in which some row has a value."""

    has_resolution: bool
    features: Sequence[str]

    @classmethod
    def of(cls, rows: Iterable[Uncertain]) -> Self:
        """The columns that these rows need."""
        rows = list(rows)
        features = dict.fromkeys(name for row in rows for name in row.uncertainty)
        return cls(any(row.resolution_um for row in rows), list(features))

    def headings(self, *, with_units: bool = False) -> list[str]:
        """Such as `resolution_um` and `uncertainty.WC.Sq`."""
        names = map(with_unit_in_brackets, self.features) if with_units else self.features
        headings = [UNCERTAINTY_PREFIX + name for name in names]
        return [RESOLUTION, *headings] if self.has_resolution else headings

    def cells(self, row: Uncertain) -> list[float | None]:
        """One row's values under `headings`."""
        cells = [row.uncertainty.get(name) for name in self.features]
        return [row.resolution_um, *cells] if self.has_resolution else cells
