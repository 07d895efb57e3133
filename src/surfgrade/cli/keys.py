"""`surfgrade keys`: who may reach a station from elsewhere."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.cli.output import Json, aligned, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, own_config
from surfgrade.protocols.endpoints import Role

if TYPE_CHECKING:
    from surfgrade.daemon.config.keys import KeyRing

keys = typer.Typer(no_args_is_help=True, help="Issue, list and revoke keys to the station.")
Name = Annotated[str, typer.Argument(help="Of the person or machine that holds the key.")]
_KEY_FILE = """\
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


@keys.command()
def issue(
    name: Name,
    role: Annotated[Role, typer.Option(help="Read events; also give commands; or measure.")],
    out: Annotated[Path | None, typer.Option(help="[default: NAME.toml]")] = None,
    host: Annotated[str | None, typer.Option(help="How its holder reaches this machine.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Write a config file with which another machine reaches this station."""
    import socket

    from surfgrade.daemon.config.keys import public_key
    from surfgrade.daemon.config.station import RemoteConfig

    outputs.KEY_FILE.check(out)
    station = own_config(config)
    if not station.network:
        raise InputError(f'{config}: takes no keys: add listen = "0.0.0.0" under [network]')
    listen, out = station.network.listen, out or Path(f"{name}.toml")
    host = host or (socket.gethostname() if listen == "0.0.0.0" else listen)
    with _ring(config).issuing(name, role) as made, blaming(out):
        try:
            given = RemoteConfig(host, made.station, made.secret, public_key(made.secret))
            remote = msgspec.convert(msgspec.to_builtins(given), RemoteConfig)
        except msgspec.ValidationError as error:
            raise InputError(f"--host {host} is no host name or IPv4 address") from error
        title = json.dumps(station.name, ensure_ascii=False)
        text = _KEY_FILE.format(
            name=name, role=role, station=title, port=station.port, remote=remote
        )
        with os.fdopen(os.open(out, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode())
    if as_json:
        emit({"name": name, "role": role, "file": str(out)})
    else:
        say(f"wrote {out}: move it to its holder, who gives it as --config")


@keys.command()
def revoke(name: Name, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Withdraw a key at once, also from connections that are open."""
    _ring(config).revoke(name)
    if as_json:
        emit({"name": name, "revoked": True})
    else:
        say(f"{name} is revoked")


@keys.command("list")
def list_keys(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Show the keys that were issued."""
    holders = _ring(config).holders
    for holder in holders * as_json:
        emit(holder)
    if not as_json:
        rows = [(each.name, each.role, each.issued, each.revoked) for each in holders]
        say(aligned([("name", "role", "issued", "revoked"), *rows]))


def _ring(config: Path) -> "KeyRing":
    from surfgrade.daemon.config.keys import KeyRing

    return KeyRing(Path(own_config(config).data))
