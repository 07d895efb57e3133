"""Writes the blocks of a report as HTML or as PDF, as the file's ending says."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.report.blocks import Block, Facts
from surfgrade.analysis.report.details import ReportDetails
from surfgrade.analysis.report.drawing import figure_url
from surfgrade.analysis.report.page import made_by, write_page
from surfgrade.analysis.report.picture import data_url
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.report import pdf
else:
    pdf = lazy_module("surfgrade.analysis.report.pdf")


def write_document(
    path: Path, blocks: Sequence[Block], details: ReportDetails, default_title: str
) -> None:
    """Write the report under its title, logo and details. The file appears whole or not at all."""
    title = details.title or default_title
    logo = details.logo_png()
    blocks = [Facts([*details.facts, ("Made by", made_by())]), *blocks]
    if path.suffix.lower() == ".pdf":
        pdf.write_pdf(path, blocks, title, logo)
        return
    write_page(
        path,
        "report.html",
        title=title,
        logo_url=data_url("image/png", logo) if logo else None,
        blocks=[(type(block).__name__, block) for block in blocks],
        figure_url=figure_url,
    )
