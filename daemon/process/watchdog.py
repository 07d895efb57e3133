"""Telling systemd that a process is ready, healthy or stopping: sd_notify(3)."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """Send systemd a message such as `READY=1`, if it listens. This never waits."""
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
        abstract = address.startswith("@")
        link.sendto(
            message.encode(), socket.MSG_DONTWAIT, f"\0{address[1:]}" if abstract else address
        )


def watchdog_s() -> float | None:
    """Return how long systemd waits for `WATCHDOG=1` before it ends this process, if at all."""
    return int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 or None
