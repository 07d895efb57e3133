"""Builds the Litestar application and its OpenAPI description."""

from dataclasses import dataclass
from importlib.metadata import version

from litestar import Litestar, MediaType, Router
from litestar.openapi import OpenAPIConfig, spec
from litestar.openapi.plugins import JsonRenderPlugin

from surfgrade.daemon.web import (
    actions,
    api,
    line_actions,
    metrics,
    pages,
    panel_pages,
    product_actions,
    product_pages,
    setup_pages,
    study_pages,
    why_pages,
)
from surfgrade.daemon.web.dashboard import Dashboard, DashboardRequest
from surfgrade.daemon.web.error_responses import MOST_BODY_BYTES, respond_to_error
from surfgrade.daemon.web.middleware import GuardMiddleware
from surfgrade.daemon.web.parameters import refuse_unknown_parameters

_REFUSAL = spec.Schema(
    type=spec.OpenAPIType.OBJECT,
    properties={"reason": spec.Schema(type=spec.OpenAPIType.STRING)},
    required=["reason"],
)


@dataclass
class _Operation(spec.Operation):
    """Describes our error body, in place of Litestar's own."""

    def __post_init__(self) -> None:
        self.responses = self.responses or {}
        self.responses.pop("400", None)
        self.responses["default"] = spec.OpenAPIResponse(
            description="Refused, with the reason",
            content={MediaType.JSON: spec.OpenAPIMediaType(schema=_REFUSAL)},
        )


def application(dashboard: Dashboard) -> GuardMiddleware:
    """The ASGI application, with every address behind the guard."""
    described = [
        *api.HANDLERS,
        *actions.HANDLERS,
        *product_actions.HANDLERS,
        *line_actions.HANDLERS,
        metrics.get_metrics,
    ]
    for handler in described:
        handler.operation_class = _Operation
    # Without a router, Litestar wraps a threaded handler twice if another has the same path.
    app = Litestar(
        route_handlers=[
            *pages.HANDLERS,
            *product_pages.HANDLERS,
            *setup_pages.HANDLERS,
            panel_pages.ROUTER,
            study_pages.ROUTER,
            why_pages.ROUTER,
            Router("/", route_handlers=described),
        ],
        request_class=DashboardRequest,
        guards=[refuse_unknown_parameters],
        exception_handlers={Exception: respond_to_error},
        request_max_body_size=MOST_BODY_BYTES,
        openapi_config=_openapi_config(dashboard),
        logging_config=None,
        debug=False,
        pdb_on_exception=False,
    )
    return GuardMiddleware(app, dashboard)


def _openapi_config(dashboard: Dashboard) -> OpenAPIConfig:
    config = OpenAPIConfig(
        title="surfgrade station",
        version=version("surfgrade"),
        path="/api/openapi.json",
        # JSON only: Litestar's pages for browsing an API load their scripts from the internet.
        render_plugins=[JsonRenderPlugin(path="/", media_type=MediaType.JSON)],
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: handler.handler_name,
    )
    if dashboard.guard.logins:
        cookie_name = dashboard.guard.cookie_name
        config.security = [{"password": []}, {"session": []}]
        config.components = spec.Components(
            security_schemes={
                "password": spec.SecurityScheme("http", scheme="basic"),
                "session": spec.SecurityScheme(
                    "apiKey", security_scheme_in="cookie", name=cookie_name
                ),
            }
        )
    return config
