"""`surfgrade keys`: who may reach a station from elsewhere."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade.cli.output import Json, aligned, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile
from surfgrade.lazy import lazy_module
from surfgrade.protocols.endpoints import Role

if TYPE_CHECKING:
    from surfgrade.daemon.config import key_files
else:
    key_files = lazy_module("surfgrade.daemon.config.key_files")

keys = typer.Typer(no_args_is_help=True, help="Issue, list and revoke keys to the station.")
Name = Annotated[str, typer.Argument(help="The person or machine that holds the key.")]


@keys.command()
def issue(
    name: Name,
    role: Annotated[
        Role,
        typer.Option(
            help="The role `watch` may read events, `operate` may also send commands, `engineer` "
            "may also change products, and `work` may measure samples."
        ),
    ],
    out: Annotated[Path | None, typer.Option(help="The key file. [default: NAME.toml]")] = None,
    host: Annotated[
        str | None, typer.Option(help="The name or address by which its holder finds the station.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Write a config file with which another machine reaches this station."""
    out = out or Path(f"{name}.toml")
    key_files.issue_key_file(config, name=name, role=role, out=out, host=host)
    if as_json:
        emit({"name": name, "role": role, "file": str(out)})
    else:
        say(f"wrote {out}: move it to its holder, who gives it as --config")


@keys.command()
def revoke(name: Name, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Withdraw a key at once, also from connections that are open."""
    key_files.key_ring_of(config).revoke(name)
    if as_json:
        emit({"name": name, "revoked": True})
    else:
        say(f"{name} is revoked")


@keys.command()
def reinstate(name: Name, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Make a key valid again that `restore` has suspended."""
    key_files.key_ring_of(config).reinstate(name)
    if as_json:
        emit({"name": name, "revoked": False})
    else:
        say(f"{name} is valid again")


@keys.command("list")
def list_keys(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Show the keys that were issued."""
    holders = key_files.key_ring_of(config).holders
    if as_json:
        for holder in holders:
            emit(holder)
        return
    rows = [
        (each.name, each.role, each.issued, "suspended" if each.suspended else each.revoked)
        for each in holders
    ]
    say(aligned([("name", "role", "issued", "revoked"), *rows]))
