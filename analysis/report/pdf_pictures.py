"""The pictures of a report, as ReportLab lays them out."""

import base64
import gc
import io
from collections.abc import Sequence
from functools import cache

import numpy as np
from matplotlib.figure import Figure
from PIL import Image as Pixels
from reportlab.lib.utils import ImageReader
from reportlab.platypus import Flowable, Table

from surfgrade.analysis.report.blocks import FieldMap, Text
from surfgrade.analysis.report.colours import COLOURS
from surfgrade.analysis.report.pdf_text import GREY, REGULAR, SMALL, printable, set_text, width_of
from surfgrade.analysis.report.picture import Picture, number

GAP = 8  # in points, as all lengths here
_PLOT_DPI = 150
_TALLEST_MARKED = 300
_SCALE_HEIGHT = 16


class _Map(Flowable):
    """A picture in its true proportions, with its lumps ringed and, if asked, its colour scale."""

    def __init__(self, picture: Picture, most: tuple[float, float], has_scale: bool) -> None:
        super().__init__()
        assert picture.size_mm is not None
        y_mm, x_mm = picture.size_mm
        self._picture = picture
        self._per_mm = min(most[0] / x_mm, most[1] / y_mm)
        self._size = (x_mm * self._per_mm, y_mm * self._per_mm)
        self._bottom = _SCALE_HEIGHT if has_scale else 0
        self.width = most[0]
        self.height = self._size[1] + self._bottom

    def draw(self) -> None:
        canvas = self.canv
        canvas.drawImage(ImageReader(_content(self._picture)), 0, self._bottom, *self._size)
        canvas.setStrokeColor("#d6336c")
        canvas.setLineWidth(0.4)
        for lump in self._picture.lumps or ():
            radius = (lump.diameter_mm / 2 + 0.3) * self._per_mm
            canvas.circle(lump.x_mm * self._per_mm, self.height - lump.y_mm * self._per_mm, radius)
        if self._bottom and self._picture.range_um:
            low, high = self._picture.range_um
            canvas.drawImage(_colour_scale(), 0, 9, self.width, 4)
            canvas.setFont(REGULAR, 6)
            canvas.setFillColor(GREY)
            canvas.drawString(0, 2, number(low, 2))
            canvas.drawCentredString(0.46 * self.width, 2, _size_in_words(self._picture))
            canvas.drawRightString(self.width, 2, f"{number(high, 2)} µm")


class _Fitted(Flowable):
    """A picture file, centred. ReportLab's own class keeps every picture unpacked to the end."""

    def __init__(self, content: io.BytesIO, width: float, height: float) -> None:
        super().__init__()
        self._content = content.getvalue()
        with Pixels.open(content) as pixels:
            scale = min(width / pixels.width, height / pixels.height)
            self.width = scale * pixels.width
            self.height = scale * pixels.height
        self.hAlign = "CENTER"

    def draw(self) -> None:
        content = io.BytesIO(self._content)
        self.canv.drawImage(ImageReader(content), 0, 0, self.width, self.height, mask="auto")
        gc.collect(1)  # the reader of a JPEG refers to itself, and holds megabytes of pixels


class _Fields(Flowable):
    """A map of fields as a grid of squares. The words shrink to fit into them."""

    def __init__(self, field_map: FieldMap, width: float) -> None:
        super().__init__()
        self._map = field_map
        rows = len(field_map.cells) // field_map.columns
        self._side = min(width / field_map.columns, 2 * _TALLEST_MARKED / rows)
        self.width = width
        self.height = rows * self._side

    def draw(self) -> None:
        canvas = self.canv
        side = self._side
        widest = max(width_of(Text(cell.words), SMALL) for cell in self._map.cells)
        size = SMALL.fontSize * min(1, 0.85 * side / max(widest, 1))
        canvas.setFont(REGULAR, size)
        for index, cell in enumerate(self._map.cells):
            row, column = divmod(index, self._map.columns)
            x = column * side
            y = self.height - (row + 1) * side
            canvas.setFillColor(cell.background)
            canvas.rect(x, y, 0.96 * side, 0.96 * side, stroke=0, fill=1)
            canvas.setFillColor(cell.colour)
            middle = 0.48 * side
            canvas.drawCentredString(x + middle, y + middle - 0.35 * size, printable(cell.words))


def height_pictures(pictures: Sequence[Picture], width: float) -> Table:
    """Lay the pictures of bands out in rows."""
    per_row = 3 if len(pictures) in (1, 2, 3, 5, 6) else 4
    side = width / per_row - GAP
    cells = [
        [_caption(each.name, each.caption), _Map(each, (side, side), has_scale=True)]
        for each in pictures
    ]
    return _in_rows(cells, per_row, width)


def field_maps(maps: Sequence[FieldMap], width: float) -> Table:
    """Lay maps of fields out in rows. Maps with many fields are larger."""
    per_row = min(max(24 // maps[0].columns, 1), 4)
    cells = [[_caption(each.title, ""), _Fields(each, width / per_row - GAP)] for each in maps]
    return _in_rows(cells, per_row, width)


def large_picture(picture: Picture, width: float) -> Table:
    """Return a picture under its caption, which stay on one page."""
    if picture.size_mm:
        caption = _caption(picture.name, f"{_size_in_words(picture)}, {picture.caption}")
        shown: Flowable = _Map(picture, (width, _TALLEST_MARKED), has_scale=False)
    else:
        caption = _caption(picture.name, picture.caption)
        shown = fitted(_content(picture), width, 2 * _TALLEST_MARKED)
    return _in_rows([[caption, shown]], 1, width)


def plot(figure: Figure, width: float) -> Flowable:
    """Return a figure as a picture that fills the width."""
    content = io.BytesIO()
    # A JPEG goes into the file as it is. A PNG would be unpacked and packed again.
    quality = {"quality": 90, "subsampling": 0}
    figure.savefig(content, format="jpeg", dpi=_PLOT_DPI, pil_kwargs=quality)
    return fitted(content, width, 2 * _TALLEST_MARKED)


def fitted(content: io.BytesIO, width: float, height: float) -> Flowable:
    """Return a picture file's content as large as it fits."""
    return _Fitted(content, width, height)


def _in_rows(cells: Sequence[list[Flowable]], per_row: int, width: float) -> Table:
    filled = [*cells, *[[]] * (-len(cells) % per_row)]
    rows = [filled[start : start + per_row] for start in range(0, len(filled), per_row)]
    table = Table(rows, [width / per_row] * per_row, hAlign="LEFT")
    table.setStyle(
        [
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
            ("LEFTPADDING", (0, 0), (-1, -1), 0),
            ("RIGHTPADDING", (0, 0), (-1, -1), 0),
        ]
    )
    return table


def _caption(name: str, words: str) -> Flowable:
    caption = set_text([Text(name, "strong"), Text(f" {words}", "quiet")], SMALL)
    caption.spaceAfter = 2
    return caption


def _size_in_words(picture: Picture) -> str:
    y_mm, x_mm = picture.size_mm or (None, None)
    return f"{number(x_mm, 3)} × {number(y_mm, 3)} mm"


def _content(picture: Picture) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(picture.url.partition(",")[2]))


@cache
def _colour_scale() -> ImageReader:
    colours = COLOURS(np.linspace(0, 1, 128)[None], bytes=True)
    return ImageReader(Pixels.fromarray(colours).convert("RGB"))
