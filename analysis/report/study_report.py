"""A study as one HTML page that is made to be printed and signed."""

from collections.abc import Mapping
from pathlib import Path

from surfgrade.analysis.quality.summaries import Summary
from surfgrade.analysis.report.page import write_page


def write_study_report(
    path: Path, summary: Summary, facts: Mapping[str, str], plot_url: str | None
) -> None:
    """Write the page. `facts` say which data was studied."""
    write_page(path, "study.html", title=summary.title, summary=summary, facts=facts, plot=plot_url)
