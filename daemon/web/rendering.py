"""Fills in the templates, and gives them the functions that they use."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
import msgspec
from litestar import MediaType, Response

from surfgrade.analysis.parameter_names import (
    PARAMETER_UNITS,
    UNCERTAINTY_NOTE,
    tabulated,
    with_uncertainties,
)
from surfgrade.analysis.quality.control_charts import LEAST_POINTS
from surfgrade.analysis.report.picture import number
from surfgrade.daemon.web import wording
from surfgrade.daemon.web.charts import Axis, control_chart
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.trends import LATEST

Page = Response[bytes]
STATIC_FILES = {path.name: path for path in sorted(Path(__file__).with_name("static").iterdir())}
_STATIC_VERSION = hashlib.sha256(b"".join(map(Path.read_bytes, STATIC_FILES.values()))).hexdigest()


def render(request: DashboardRequest, template: str, **content: Any) -> Page:
    """Make a page. Every template also gets the station, its live view and the visitor."""
    dashboard = request.dashboard
    common = {
        "station": dashboard.config.name,
        "lines": dashboard.config.lines,
        "visitor": request.visitor,
        "now": datetime.now(UTC),
        "live": dashboard.monitor.now(),
        "pass_limits": dashboard.models.pass_limits,
    }
    html = _templates.get_template(template).render(common | content)
    return Response(html.encode(errors="replace"), media_type=MediaType.HTML)


def redirect(path: str) -> Page:
    """Send the browser to another of the dashboard's pages."""
    return Response(b"", status_code=303, headers={"Location": path}, media_type=MediaType.HTML)


def _link(path: str, asked: object = None, **changes: object) -> str:
    """The address of a page with the parameters in `asked`. A change to None removes one."""
    given: Mapping[str, object] = msgspec.to_builtins(asked or {}) | changes
    # A limit of 0 equals False, and must be kept.
    kept = {
        name: value for name, value in given.items() if value is not None and value is not False
    }
    query = urlencode(kept)
    return f"{path}?{query}" if query else path


def _static(name: str) -> str:
    return f"/static/{name}?v={_STATIC_VERSION[:8]}"


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_templates.filters.update(
    ago=wording.time_ago,
    count="{:,}".format,
    local=wording.local_time,
    number=number,
    percent=wording.percent,
    sentence=wording.capitalised,
    span=wording.duration,
)
_templates.globals.update(
    ALARM_SOURCES=wording.ALARM_SOURCES,
    LATEST=LATEST,
    LEAST_POINTS=LEAST_POINTS,
    OUTCOMES=wording.OUTCOMES,
    SIGNALS=wording.SIGNALS,
    UNCERTAINTY_NOTE=UNCERTAINTY_NOTE,
    UNITS=PARAMETER_UNITS,
    axis_between=Axis,
    axis_over=Axis.over,
    control_chart=control_chart,
    digits_for=wording.digits_for,
    link=_link,
    score_text=wording.score_text,
    static=_static,
    tabulated=tabulated,
    with_uncertainties=partial(with_uncertainties, written=number),
)
