"""How a child process of the station gets the station's config."""

import msgspec

from surfgrade.daemon.config.station import Config, config_from
from surfgrade.daemon.process.children import start_child


def as_child() -> tuple[Config, str]:
    """Call this first in a child. Returns the station's config and the child's own name."""
    settings, name = start_child()
    return config_from(msgspec.json.decode(settings)), name
