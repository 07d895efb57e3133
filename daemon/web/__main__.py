"""The dashboard's process, a child of the station."""

import asyncio
import contextlib
import logging
import socket
import sys
import threading
import time
from types import FrameType

import structlog
import uvicorn

from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.children import as_child
from surfgrade.daemon.process.link import NoAnswer
from surfgrade.daemon.web.app import application
from surfgrade.daemon.web.routing import Dashboard
from surfgrade.protocols.commands import Concern

_RETRY_S = 1.0
log = structlog.get_logger()


class _Server(uvicorn.Server):
    def __init__(self, dashboard: Dashboard) -> None:
        web, self._watcher = dashboard.config.web, dashboard.watcher
        settings = uvicorn.Config(
            application(dashboard),
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=1,
            ssl_context_factory=(lambda *_: web.tls()) if web.certificate else None,
        )
        super().__init__(settings)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._watcher.end()
        super().handle_exit(sig, frame)


class _IntoOurLog(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        cause = record.exc_info and record.exc_info[1]
        if not isinstance(cause, asyncio.CancelledError):
            log.error("web server", reason=record.getMessage(), cause=cause and repr(cause))


def serve(config: Config) -> None:
    logging.basicConfig(level=logging.ERROR, handlers=[_IntoOurLog()])
    sys.setswitchinterval(0.001)  # or indexing would hold each step of a request up for 5 ms
    listener, dashboard = _listen(config), Dashboard(config)
    dashboard.watcher.start()
    threading.Thread(target=_tell, args=(config, None), daemon=True).start()
    log.info("dashboard started", url=config.web.url(config.endpoints.web_port))
    _Server(dashboard).run([listener])


def _listen(config: Config) -> socket.socket:
    host, port, told = config.web.host, config.web.port or config.endpoints.web_port, ""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    while True:
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            reason = (
                f"the dashboard cannot listen on port {port} of {host} ({cause}): "
                "end the program that has it, or change web.host or web.port"
            )
            if reason != told:
                _tell(config, told := reason)
            time.sleep(_RETRY_S)
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener


def _tell(config: Config, reason: str | None) -> None:
    with Client(config, by="dashboard") as client:
        while True:
            with contextlib.suppress(NoAnswer):
                return client.concern(Concern("web", reason))


if __name__ == "__main__":
    serve(as_child()[0])
