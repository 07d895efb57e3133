"""Text in a PDF: the fonts, and users' words as paragraphs in which nothing is markup.

DejaVu Sans comes with matplotlib, and is embedded. It has no Chinese, Japanese or Korean, so those
are left to the standard fonts that PDF viewers have for them.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

import matplotlib
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Flowable, Paragraph

from surfgrade.analysis.report.blocks import Text

REGULAR = "DejaVuSans"
BOLD = "DejaVuSans-Bold"
INK = "#1c2128"
GREY = "#57606a"

BODY = ParagraphStyle("body", fontName=REGULAR, fontSize=9, leading=12.5, textColor=HexColor(INK))
TITLE = ParagraphStyle("title", BODY, fontName=BOLD, fontSize=17, leading=21)
HEADING = ParagraphStyle(
    "heading", BODY, fontName=BOLD, fontSize=11.5, leading=15, spaceBefore=10, spaceAfter=5
)
SMALL = ParagraphStyle("small", BODY, fontSize=7.5, leading=9.5)
SMALL_RIGHT = ParagraphStyle("small right", SMALL, alignment=TA_RIGHT)

_COLOURS = {"quiet": GREY, "good": "#14532d", "bad": "#b42318"}  # by tone; the others are in ink
_ASIAN_FONTS = {
    "HeiseiKakuGo-W5": re.compile("[\u3040-\u30ff][\u3000-\u30ff\u4e00-\u9fff]*"),
    "HYGothic-Medium": re.compile("[\u3130-\u318f\uac00-\ud7af]+"),
    "STSong-Light": re.compile("[\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]+"),
}
_ASIAN = re.compile("|".join(f"({each.pattern})" for each in _ASIAN_FONTS.values()))
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


class _Line(Flowable):
    """Words on one line. They look as in a paragraph, which takes several times as long to set."""

    def __init__(self, text: Text, style: ParagraphStyle, width: float) -> None:
        super().__init__()
        self._text = text
        self._style = style
        self.width = width
        self.height = style.leading

    def draw(self) -> None:
        style = self._style
        self.canv.setFont(_font_of(self._text), style.fontSize)
        self.canv.setFillColor(_COLOURS.get(self._text.tone, INK))
        baseline = style.leading - style.fontSize
        if style.alignment == TA_RIGHT:
            self.canv.drawRightString(self.width, baseline, self._text.words)
        else:
            self.canv.drawString(0, baseline, self._text.words)


@cache
def register_fonts() -> None:
    """Make the fonts known to ReportLab. Call this before any text is laid out."""
    folder = Path(matplotlib.get_data_path(), "fonts", "ttf")
    for name in (REGULAR, BOLD):
        pdfmetrics.registerFont(TTFont(name, str(folder / f"{name}.ttf")))
    for name in _ASIAN_FONTS:
        pdfmetrics.registerFont(UnicodeCIDFont(name))


def set_text(parts: Iterable[Text], style: ParagraphStyle) -> Paragraph:
    """Return the parts as one paragraph, which breaks into lines as its place requires."""
    return Paragraph("".join(map(_in_its_tone, parts)), style)


def set_cell(text: Text, style: ParagraphStyle, width: float) -> Flowable:
    """Return a table's cell. One that fits on a line of this width needs no paragraph."""
    is_plain = text.words.isprintable() and not _ASIAN.search(text.words)
    if is_plain and width_of(text, style) <= width:
        return _Line(text, style, width)
    return set_text([text], style)


def width_of(text: Text, style: ParagraphStyle) -> float:
    """Return the width in points that the text needs to stay on one line."""
    return float(pdfmetrics.stringWidth(printable(text.words), _font_of(text), style.fontSize))


def printable(words: str) -> str:
    """Return the words with a replacement sign for each control character."""
    return _UNPRINTABLE.sub("\ufffd", words)


def _font_of(text: Text) -> str:
    return BOLD if text.tone == "strong" else REGULAR


def _in_its_tone(text: Text) -> str:
    markup = _as_markup(text.words)
    if text.tone in _COLOURS:
        return f'<font color="{_COLOURS[text.tone]}">{markup}</font>'
    return f'<font name="{BOLD}">{markup}</font>' if text.tone == "strong" else markup


def _as_markup(words: str) -> str:
    def in_its_font(run: re.Match[str]) -> str:
        font = list(_ASIAN_FONTS)[(run.lastindex or 1) - 1]
        return f'<font name="{font}">{run[0]}</font>'

    return _ASIAN.sub(in_its_font, escape(printable(words)))
