"""The parameters in the addresses of pages and of the API. Litestar checks and describes them."""

from datetime import date
from typing import Annotated, Any

from litestar.connection import ASGIConnection
from litestar.di import Provide
from litestar.handlers import BaseRouteHandler
from litestar.params import PathParameter, QueryParameter
from msgspec import Struct

from surfgrade.daemon.store.results import Outcome
from surfgrade.daemon.web.problems import Problem

LARGEST_NUMBER = 2**63 - 1  # that SQLite can store


def _text(description: str) -> QueryParameter:
    one_line = r"^[^\x00-\x1f\x7f-\x9f]*$"
    return QueryParameter(description=description, max_length=200, pattern=one_line)


def _number(description: str, least: int, most: int) -> QueryParameter:
    return QueryParameter(description=description, ge=least, le=most)


def _about(description: str) -> QueryParameter:
    return QueryParameter(description=description)


Acquisition = Annotated[int, PathParameter(ge=0, le=LARGEST_NUMBER)]
Text = Annotated[str | None, _text("A name")]
PageStart = Annotated[int | None, _number("The `next` of the page before", 0, LARGEST_NUMBER)]
PageSize = Annotated[int, _number("How many on one page", 1, 1000)]


class Query(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The parameters of one address. A handler gets them as `asked`: see `query_of`."""


class LiveQuery(Query, frozen=True, kw_only=True):
    """Asks for the live view, at once or at its next change."""

    after: Annotated[str | None, _about("A `version`, to wait for the next one")] = None


class RangeQuery(Query, frozen=True, kw_only=True):
    """Narrows a search or a trend."""

    line: Annotated[str | None, _text("The line's name")] = None
    lot: Annotated[str | None, _text("The whole name of the lot")] = None
    product: Annotated[str | None, _text("The whole name of the product")] = None
    since: Annotated[date | None, _about("The first day of sampling, in the station's time")] = None
    until: Annotated[date | None, _about("The last day of sampling, in the station's time")] = None


class SampleQuery(RangeQuery, frozen=True, kw_only=True):
    """Selects samples."""

    q: Annotated[str | None, _text("A part of an id, lot, product or file name")] = None
    sample_id: Annotated[str | None, _text("The whole id")] = None
    grade: Annotated[str | None, _text("The model's grade")] = None
    panel_grade: Annotated[str | None, _text("The panel's grade")] = None
    outcome: Annotated[Outcome | None, _about("After the last regrade")] = None


class SamplePageQuery(SampleQuery, frozen=True, kw_only=True):
    """Selects one page of samples."""

    before: PageStart = None
    limit: PageSize = 50


class ExportQuery(SampleQuery, frozen=True, kw_only=True):
    """Selects samples for a CSV file."""

    decimal_comma: Annotated[bool, _about("Decimal commas, with ; between the cells")] = False


class TrendQuery(RangeQuery, frozen=True, kw_only=True):
    """Selects what a trend shows."""

    no_product: Annotated[bool, _about("Only samples that name no product")] = False
    quantity: Annotated[str | None, _text("`score`, or the name of a feature")] = None
    last: Annotated[int, _number("How many samples", 1, 2000)] = 100


class LotPageQuery(Query, frozen=True, kw_only=True):
    """Selects one page of lots."""

    q: Annotated[str | None, _text("A part of the lot's name")] = None
    before: PageStart = None
    limit: PageSize = 50


class LotQuery(Query, frozen=True, kw_only=True):
    """Names one lot."""

    lot: Annotated[str, _text("The whole name of the lot")]


class LoginQuery(Query, frozen=True, kw_only=True):
    """Says where the browser goes after logging in."""

    then: Annotated[str, _about("The address of one of the dashboard's pages")] = "/"


def query_of(kind: type[Query]) -> dict[str, Provide]:
    """The `dependencies` of a handler that has the argument `asked`."""
    return {"asked": Provide(kind, sync_to_thread=False)}


async def refuse_unknown_parameters(
    connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler
) -> None:
    """A misspelt filter must not be ignored, or the answer would include samples of any lot."""
    provider = (handler.dependencies or {}).get("asked")
    if not isinstance(provider, Provide):
        return
    known = getattr(provider.dependency, "__struct_fields__", ())
    for name in connection.query_params:
        if name not in known:
            raise Problem(400, f"malformed request: `{name}` is not one of {', '.join(known)}")
