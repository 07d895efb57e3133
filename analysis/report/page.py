"""An HTML file that needs nothing beside it."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import jinja2

from surfgrade.analysis.documents import replacing
from surfgrade.analysis.report.colours import colour_scale
from surfgrade.analysis.report.picture import number


def made_by() -> str:
    """Return the program's version and the time."""
    return f"surfgrade {version('surfgrade')}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"


def write_page(path: Path, template: str, **content: object) -> None:
    """Fill one of this folder's templates with the content, and write it to `path`."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.filters["number"] = number
    html = pages.get_template(template).render(made=made_by(), scale=colour_scale(), **content)
    with replacing(path) as draft:
        draft.write_text(html, encoding="utf-8")
