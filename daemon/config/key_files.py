"""Key files: the config with which another machine reaches a station."""

import json
import os
import socket
from pathlib import Path

import msgspec

from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.keys import KeyRing, public_key
from surfgrade.daemon.config.station import RemoteConfig, load_own_config
from surfgrade.protocols.endpoints import Role

_TEMPLATE = """\
# The key of {name} to a surfgrade station, with the role {role}. Give it as --config.
# Keep it secret, and closed to other users.
format_version = 1
name = {station}
port = {port}

[remote]
host = "{remote.host}"
station_key = "{remote.station_key}"
public_key = "{remote.public_key}"
secret_key = "{remote.secret_key}"
"""


def key_ring_of(config_path: Path) -> KeyRing:
    """Open the list of keys of the station with that config."""
    return KeyRing(Path(load_own_config(config_path).data))


def issue_key_file(
    config_path: Path, *, name: str, role: Role, out: Path, host: str | None = None
) -> None:
    """Issue a key, and write it to a new file that only its owner can read."""
    outputs.KEY_FILE.check(out)
    config = load_own_config(config_path)
    if not config.network:
        raise InputError(f'{config_path}: takes no keys: add listen = "0.0.0.0" under [network]')
    listen = config.network.listen
    host = host or (socket.gethostname() if listen == "0.0.0.0" else listen)
    with KeyRing(Path(config.data)).issuing(name, role) as keys, naming_file(out):
        unchecked = RemoteConfig(host, keys.station, keys.secret, public_key(keys.secret))
        try:
            remote = msgspec.convert(msgspec.to_builtins(unchecked), RemoteConfig)
        except msgspec.ValidationError as error:
            raise InputError(f"--host {host} is no host name or IPv4 address") from error
        station = json.dumps(config.name, ensure_ascii=False)
        text = _TEMPLATE.format(
            name=name, role=role, station=station, port=config.port, remote=remote
        )
        with os.fdopen(os.open(out, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode())
