"""What the station runs beside its lines, each in a child process: see children.py."""

from pathlib import Path

from surfgrade.daemon.config.destinations import DESTINATIONS
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.children import Kind


def services(config: Config) -> list[Kind]:
    """List the services that the config asks for.

    Raises StationError for one that cannot work, so that the station does not start without it.
    A service's name is the source of its alarm, which it clears itself once it is serving.
    """
    wanted = []
    if config.web.enabled:
        config.web.check(Path(config.data))
        wanted.append(_service("web", "surfgrade.daemon.web"))
    if config.opcua:
        config.opcua.check()
        wanted.append(_service("opcua", "surfgrade.daemon.plant.opcua"))
    if config.mqtt:
        config.mqtt.check()
        wanted.append(_service("mqtt", "surfgrade.daemon.plant.mqtt"))
    notices = Kind(
        "notices",
        "surfgrade.daemon.plant.notices.service",
        count=1,
        restart_pause_s=5,
        needs=Path(config.data, DESTINATIONS),
    )
    return [*wanted, notices]


def _service(name: str, module: str) -> Kind:
    return Kind(name, module, count=1, restart_pause_s=5, grace_s=3)
