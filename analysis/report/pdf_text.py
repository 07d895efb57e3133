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
from reportlab.platypus import Paragraph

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

_MARKUP = {
    "": "{}",
    "strong": f'<font name="{BOLD}">{{}}</font>',
    "quiet": f'<font color="{GREY}">{{}}</font>',
    "good": '<font color="#14532d">{}</font>',
    "bad": '<font color="#b42318">{}</font>',
}
_ASIAN_FONTS = {
    "HeiseiKakuGo-W5": re.compile("[\u3040-\u30ff][\u3000-\u30ff\u4e00-\u9fff]*"),
    "HYGothic-Medium": re.compile("[\u3130-\u318f\uac00-\ud7af]+"),
    "STSong-Light": re.compile("[\u3000-\u303f\u4e00-\u9fff\uff00-\uffef]+"),
}
_ASIAN = re.compile("|".join(f"({each.pattern})" for each in _ASIAN_FONTS.values()))
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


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
    markup = (_MARKUP[part.tone].format(_as_markup(part.words)) for part in parts)
    return Paragraph("".join(markup), style)


def width_of(text: Text, style: ParagraphStyle) -> float:
    """Return the width in points that the text needs to stay on one line."""
    font = BOLD if text.tone == "strong" else REGULAR
    return float(pdfmetrics.stringWidth(printable(text.words), font, style.fontSize))


def printable(words: str) -> str:
    """Return the words with a replacement sign for each control character."""
    return _UNPRINTABLE.sub("\ufffd", words)


def _as_markup(words: str) -> str:
    def in_its_font(run: re.Match[str]) -> str:
        font = list(_ASIAN_FONTS)[(run.lastindex or 1) - 1]
        return f'<font name="{font}">{run[0]}</font>'

    return _ASIAN.sub(in_its_font, escape(printable(words)))
