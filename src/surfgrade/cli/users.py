"""`surfgrade users`: who may log in to the dashboard."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from surfgrade.cli.output import Json, aligned, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile

if TYPE_CHECKING:
    from surfgrade.daemon.web.users import Users

Name = Annotated[str, typer.Argument(help="Letter case does not count.")]
users = typer.Typer(
    help="Who may log in to the dashboard.", no_args_is_help=True, rich_markup_mode=None
)


@users.command()
def add(
    name: Name,
    role: Annotated[
        Literal["watch", "operate"],
        typer.Option(help="Who operates may also start captures and enter panel grades."),
    ] = "watch",
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Add a user, or set a user's role and password anew.

    The password is asked for, or read from standard input.
    """
    known = _users_of(config)
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    known.add(name, role, password)
    _tell({"name": name.casefold(), "role": role}, f"{name} may {role}", as_json)


@users.command()
def remove(name: Name, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Remove a user, who is logged out at once."""
    _users_of(config).remove(name)
    _tell({"name": name.casefold(), "role": None}, f"{name} is removed", as_json)


@users.command("list")
def list_users(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the users and their roles."""
    rows = sorted((name, user.role) for name, user in _users_of(config).all().items())
    if not as_json:
        say(aligned(rows) or "no users")
        return
    for name, role in rows:
        emit({"name": name, "role": role})


def _users_of(config: Path) -> "Users":
    from surfgrade.daemon.config.station import load_config
    from surfgrade.daemon.web.users import Users

    return Users(Path(load_config(config).data))


def _tell(result: object, text: str, as_json: bool) -> None:
    if as_json:
        emit(result)
    else:
        say(text)
