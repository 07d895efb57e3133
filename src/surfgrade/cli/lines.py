"""The commands that hold a line, release it, and cancel its captures."""

from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade.cli.output import Json, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, user_name
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.client import client as clients
else:
    clients = lazy_module("surfgrade.daemon.client.client")

LineName = Annotated[str, typer.Option(help="The name of the line.")]


def hold(
    line: LineName,
    reason: Annotated[str | None, typer.Option(help="Shown while the line is held.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Refuse a line's product triggers until it is released."""
    with clients.Client(config, by=user_name()) as client:
        count = client.hold(line, reason)
    if as_json:
        emit({"line": line, "held": True, "samples": count})
    else:
        say(f"line {line} is on hold; waiting triggers that were refused: {count}")


def release(line: LineName, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """End a line's hold."""
    with clients.Client(config, by=user_name()) as client:
        client.release(line)
    if as_json:
        emit({"line": line, "held": False})
    else:
        say(f"line {line} takes triggers again")


def cancel(
    line: LineName,
    sample_id: Annotated[str | None, typer.Option(help="Cancel only this sample.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Cancel a line's capture, and its waiting triggers."""
    with clients.Client(config, by=user_name()) as client:
        count = client.cancel(line, sample_id)
    if as_json:
        emit({"line": line, "samples": count})
    else:
        say(f"samples cancelled: {count}")


COMMANDS = (hold, release, cancel)
