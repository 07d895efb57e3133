"""What the station runs beside its lines, each in a child process: see children.py."""

from pathlib import Path

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.children import Kind


def services(config: Config) -> list[Kind]:
    """Raises StationError for one that cannot work, so that the station does not start without it.

    A service's name is the source of its alarm, which it clears itself once it is serving.
    """
    modules = []
    if config.web.enabled:
        config.web.check(Path(config.data))
        modules.append("web")
    for name, link in (("opcua", config.opcua), ("mqtt", config.mqtt)):
        if link:
            link.check()
            modules.append(f"plant.{name}")
    return [
        Kind(
            module.rpartition(".")[2], f"surfgrade.daemon.{module}", 1, restart_pause_s=5, grace_s=3
        )
        for module in modules
    ]
