"""Lays the blocks of a report out on A4 pages, with ReportLab."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from reportlab import platypus, rl_config
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.report import blocks, pdf_pictures, pdf_text
from surfgrade.analysis.report.blocks import Block, Text
from surfgrade.analysis.report.pdf_pictures import GAP
from surfgrade.analysis.report.pdf_text import BODY, SMALL, SMALL_RIGHT, set_text, width_of

_MARGIN = 18 * mm
_WIDTH = A4[0] - 2 * _MARGIN
_LOGO_SIZE = (50 * mm, 18 * mm)
_LABEL_WIDTH = 28 * mm
_WIDEST_FIRST_COLUMN = 62 * mm
_WIDEST_COLUMN = 40 * mm
_CELL_PADDING = 5
_ROOM_UNDER_HEADING = 35 * mm
_FOOTER_CHARACTERS = 70
_ALL_CELLS = ((0, 0), (-1, -1))
_FLUSH_LEFT_AND_TOP: list[Any] = [("VALIGN", *_ALL_CELLS, "TOP"), ("LEFTPADDING", *_ALL_CELLS, 0)]


class _Bookmark(Flowable):
    """Takes no room, and lists its place in the viewer's outline."""

    def __init__(self, words: str) -> None:
        super().__init__()
        self._words = pdf_text.printable(words)

    def draw(self) -> None:
        key = str(id(self))
        self.canv.bookmarkHorizontal(key, 0, 0)
        self.canv.addOutlineEntry(self._words, key)


def write_pdf(path: Path, content: Sequence[Block], title: str, logo_png: bytes | None) -> None:
    """Write the blocks under a title and a logo. Each page has the title and its number."""
    pdf_text.register_fonts()
    rl_config.useA85 = 0  # pictures stay binary; spelling them in ASCII takes half of the time
    story = [_head(title, logo_png)]
    for block in content:
        story += _laid_out(block)
    short_title = title if len(title) <= _FOOTER_CHARACTERS else f"{title[:_FOOTER_CHARACTERS]}…"

    def footer(canvas: Canvas, document: platypus.BaseDocTemplate) -> None:
        words = Text(f"{short_title} · page {canvas.getPageNumber()}", "quiet")
        line = set_text([words], SMALL_RIGHT)
        line.wrapOn(canvas, _WIDTH, _MARGIN)
        line.drawOn(canvas, _MARGIN, 9 * mm)

    frame = platypus.Frame(_MARGIN, _MARGIN, _WIDTH, A4[1] - 2 * _MARGIN, 0, 0, 0, 0)
    with replacing(path) as draft:
        platypus.BaseDocTemplate(
            str(draft),
            pagesize=A4,
            pageTemplates=[platypus.PageTemplate(frames=[frame], onPageEnd=footer)],
            title=pdf_text.printable(title),
            author="",
            subject="",
            creator="surfgrade",
        ).build(story)


def _head(title: str, logo_png: bytes | None) -> Flowable:
    words = set_text([Text(title)], pdf_text.TITLE)
    logo = [pdf_pictures.fitted(io.BytesIO(logo_png), *_LOGO_SIZE)] if logo_png else []
    logo_width = _LOGO_SIZE[0] + GAP if logo else GAP
    style = [
        *_FLUSH_LEFT_AND_TOP,
        ("RIGHTPADDING", *_ALL_CELLS, 0),
        ("ALIGN", (1, 0), (1, 0), "RIGHT"),
    ]
    widths = [_WIDTH - logo_width, logo_width]
    return platypus.Table([[words, logo]], widths, style=style, spaceAfter=GAP)


def _laid_out(block: Block) -> Iterator[Flowable]:
    match block:
        case blocks.Heading():
            if block.starts_page:
                yield platypus.PageBreak()
            else:
                yield platypus.CondPageBreak(_ROOM_UNDER_HEADING)
            yield _Bookmark(block.words)
            tag = Text(f" ({block.tag})" if block.tag else "", "quiet")
            yield set_text([Text(block.words), tag], pdf_text.HEADING)
        case blocks.Paragraph():
            text = set_text(block.parts, BODY)
            text.spaceAfter = 5
            yield text
        case blocks.Facts():
            yield _facts(block)
        case blocks.Table():
            yield from _tables(block)
        case blocks.HeightPictures():
            yield pdf_pictures.height_pictures(block.pictures, _WIDTH)
        case blocks.LargePicture():
            yield pdf_pictures.large_picture(block.picture, _WIDTH)
        case blocks.Plot():
            yield pdf_pictures.plot(block.draw(), _WIDTH)
        case blocks.FieldMaps():
            yield pdf_pictures.field_maps(block.maps, _WIDTH)


def _facts(facts: blocks.Facts) -> Flowable:
    rows = [
        [set_text([Text(label, "quiet")], BODY), set_text([Text(words)], BODY)]
        for label, words in facts.rows
    ]
    style = [*_FLUSH_LEFT_AND_TOP, ("TOPPADDING", *_ALL_CELLS, 0)]
    widths = [_LABEL_WIDTH, _WIDTH - _LABEL_WIDTH]
    return platypus.Table(rows, widths, style=style, splitInRow=1, spaceAfter=GAP / 2)


def _tables(table: blocks.Table) -> Iterator[Flowable]:
    """The table, or several with the same first column if it is wider than the page."""
    rows = [[Text(words, "strong") for words in table.header], *table.rows]
    needed = [max(width_of(cell, SMALL) for cell in column) for column in zip(*rows, strict=True)]
    widths = [min(width + 2 * _CELL_PADDING + 1, _WIDEST_COLUMN) for width in needed]
    widths[0] = min(needed[0] + 2 * _CELL_PADDING + 1, _WIDEST_FIRST_COLUMN)
    style: list[Any] = [
        ("VALIGN", *_ALL_CELLS, "TOP"),
        ("LEFTPADDING", *_ALL_CELLS, _CELL_PADDING),
        ("RIGHTPADDING", *_ALL_CELLS, _CELL_PADDING),
        ("TOPPADDING", *_ALL_CELLS, 1),
        ("BOTTOMPADDING", *_ALL_CELLS, 1.5),
        ("LINEBELOW", (0, 0), (-1, 0), 0.6, pdf_text.INK),
        ("ROWBACKGROUNDS", (0, 1), (-1, -1), ["#ffffff", "#f2f4f7"]),
    ]
    for columns in _columns_by_page_width(widths):
        cells = [[_cell(row, column, widths) for column in columns] for row in rows]
        part = platypus.LongTable(
            cells,
            [widths[column] for column in columns],
            style=style,
            repeatRows=1,
            hAlign="LEFT",
            spaceBefore=GAP / 2,
            spaceAfter=GAP,
        )
        is_short = len(rows) < 40
        yield platypus.KeepTogether([part]) if is_short else part


def _cell(row: Sequence[Text], column: int, widths: Sequence[float]) -> Flowable:
    style = SMALL_RIGHT if column else SMALL
    return pdf_text.set_cell(row[column], style, widths[column] - 2 * _CELL_PADDING)


def _columns_by_page_width(widths: Sequence[float]) -> list[list[int]]:
    parts = [[0]]
    for column in range(1, len(widths)):
        if sum(widths[each] for each in parts[-1]) + widths[column] > _WIDTH:
            parts.append([0])
        parts[-1].append(column)
    return parts
