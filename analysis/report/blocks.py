"""What a report is made of. The HTML page and the PDF are two layouts of the same blocks.

All text is plain, and each layout escapes it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from matplotlib.figure import Figure

from surfgrade.analysis.report.picture import Picture

Tone = Literal["", "strong", "quiet", "good", "bad"]


class Text(NamedTuple):
    """A part of a paragraph, or a cell of a table."""

    words: str
    tone: Tone = ""


@dataclass(frozen=True, slots=True)
class Heading:
    """The start of a section. It is also listed in the PDF's bookmarks."""

    words: str
    tag: str = ""  # such as "simulated"
    starts_page: bool = False


@dataclass(frozen=True, slots=True)
class Paragraph:
    """Running text."""

    parts: Sequence[Text]


@dataclass(frozen=True, slots=True)
class Facts:
    """Labels, each with its text beside it."""

    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Table:
    """The first column names the rows. A page that is too narrow repeats it for the rest."""

    header: Sequence[str]
    rows: Sequence[Sequence[Text]]


@dataclass(frozen=True, slots=True)
class HeightPictures:
    """Small pictures of heights side by side, each with its colour scale."""

    pictures: Sequence[Picture]


@dataclass(frozen=True, slots=True)
class LargePicture:
    """A picture with its lumps ringed, if it has any. Without a size in mm it fills the width."""

    picture: Picture
    description: str  # for a reader who cannot see it


@dataclass(frozen=True, slots=True)
class Plot:
    """A figure that is drawn only when the layout needs it, and in the format that suits it.

    The layout saves it at once, because the next plot may be drawn on the same figure.
    """

    draw: Callable[[], Figure]
    description: str


class FieldCell(NamedTuple):
    """One field in a map of fields. The colours are in the form #rrggbb."""

    words: str
    background: str
    colour: str
    hint: str


class FieldMap(NamedTuple):
    """One value for each field of a large map, row by row."""

    title: str
    columns: int
    cells: Sequence[FieldCell]


@dataclass(frozen=True, slots=True)
class FieldMaps:
    """Maps of fields side by side."""

    maps: Sequence[FieldMap]


Block = Heading | Paragraph | Facts | Table | HeightPictures | LargePicture | Plot | FieldMaps


def paragraph(words: str, tone: Tone = "") -> Paragraph:
    """Return a paragraph in one tone."""
    return Paragraph([Text(words, tone)])
