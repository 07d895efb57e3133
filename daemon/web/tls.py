"""The dashboard's certificate, which can be renewed while the station runs."""

import ssl
from pathlib import Path

import structlog

from surfgrade.daemon.config.web import WebConfig
from surfgrade.daemon.process.link import StationError

log = structlog.get_logger()


def renewing_context(web: WebConfig) -> ssl.SSLContext:
    """A TLS context that gives each new connection the certificate that is in the files now.

    If the files cannot be used, as when only one of the two has been replaced so far, the
    certificate that was loaded last stays in use.
    """
    loaded_version = _version_of_files(web)
    current = web.tls()

    def choose_certificate(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        nonlocal current, loaded_version
        version = _version_of_files(web)
        if version != loaded_version:
            loaded_version = version
            try:
                current = web.tls()
            except StationError as error:
                log.warning("the dashboard keeps its old certificate", reason=str(error))
        connection.context = current

    listening = web.tls()
    listening.sni_callback = choose_certificate
    return listening


def _version_of_files(web: WebConfig) -> list[tuple[int, int, int]] | None:
    try:
        found = [Path(name).stat() for name in (web.certificate, web.key) if name]
    except OSError:
        return None
    return [(file.st_ino, file.st_size, file.st_ctime_ns) for file in found]
