"""The dashboard's process, which the station starts as a child."""

import asyncio
import contextlib
import logging
import os
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import FrameType

import structlog
import uvicorn
from litestar.concurrency import set_asyncio_executor

from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.child import as_child
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.link import NoAnswer
from surfgrade.daemon.web.app import application
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.daemon.web.tls import renewing_context
from surfgrade.protocols.commands import ServiceAlarm

_RETRY_S = 1.0
_THREADS = 40  # many requests only wait: for a picture, the station or a password check
log = structlog.get_logger()


class _Server(uvicorn.Server):
    def __init__(self, dashboard: Dashboard) -> None:
        web = dashboard.config.web
        self._monitor = dashboard.monitor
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
            ssl_context_factory=(lambda *_: renewing_context(web)) if web.certificate else None,
        )
        super().__init__(settings)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._monitor.announce_stop()
        super().handle_exit(sig, frame)


class _LogAdapter(logging.Handler):
    """Writes the web server's errors into the station's log, one line each."""

    def emit(self, record: logging.LogRecord) -> None:
        cause = record.exc_info and record.exc_info[1]
        if not isinstance(cause, asyncio.CancelledError):
            log.error("web server", reason=record.getMessage(), cause=cause and repr(cause))


def serve(config: Config) -> None:
    """Serve the dashboard until the process is told to stop."""
    logging.basicConfig(level=logging.ERROR, handlers=[_LogAdapter()])
    sys.setswitchinterval(0.001)  # or indexing would delay each step of a request by 5 ms
    set_asyncio_executor(ThreadPoolExecutor(_THREADS))
    listener = _listen(config)
    dashboard = Dashboard(config)
    dashboard.monitor.start()
    server = _Server(dashboard)
    all_clear = ServiceAlarm("web", reason=None)
    threading.Thread(target=_report, args=(config, all_clear), daemon=True).start()
    log.info("dashboard started", url=config.web.url(config.endpoints.web_port))
    server.run([listener])


def _listen(config: Config) -> socket.socket:
    """Open the port. While that fails, keep an alarm active and try again."""
    host = config.web.host
    port = config.web.port or config.endpoints.web_port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    reported = None
    while True:
        try:
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            reason = (
                f"the dashboard cannot listen on port {port} of {host} ({cause}): "
                "end the program that uses this port, or change web.host or web.port"
            )
            if reason != reported:
                _report(config, ServiceAlarm("web", reason))
                reported = reason
            time.sleep(_RETRY_S)
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener


def _report(config: Config, alarm: ServiceAlarm) -> None:
    with Client(config, by="dashboard") as client:
        while True:
            with contextlib.suppress(NoAnswer):
                client.set_service_alarm(alarm)
                return


if __name__ == "__main__":
    station_config, _ = as_child()
    serve(station_config)
