"""`surfgrade users`: who may log in to the dashboard."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from surfgrade.cli.output import Json, aligned, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.config import station as station_config
    from surfgrade.daemon.config import users as user_file
else:
    station_config = lazy_module("surfgrade.daemon.config.station")
    user_file = lazy_module("surfgrade.daemon.config.users")

Name = Annotated[str, typer.Argument(help="The user's name. Letter case does not count.")]
Role = Annotated[
    Literal["watch", "operate", "engineer"] | None,
    typer.Option(
        help="With `operate`, the user may also start captures and enter panel grades. "
        "An `engineer` may also set up lines and change products. "
        "By default a new user may only watch, and an existing user keeps their role."
    ),
]
users = typer.Typer(
    help="Add, list and remove the users who may log in to the dashboard.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@users.command()
def add(
    name: Name, role: Role = None, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False
) -> None:
    """Add a user, or give a user a new password.

    The password is asked for, or read from standard input.
    """
    known = _users_of(config)
    if sys.stdin.isatty():
        password = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    role = known.add(name, role, password)
    if as_json:
        emit({"name": name.casefold(), "role": role})
    else:
        say(f"{name} is an engineer" if role == "engineer" else f"{name} may {role}")


@users.command()
def remove(name: Name, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Remove a user, who is logged out at once."""
    _users_of(config).remove(name)
    if as_json:
        emit({"name": name.casefold(), "role": None})
    else:
        say(f"{name} is removed")


@users.command("list")
def list_users(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the users and their roles."""
    rows = sorted((name, user.role) for name, user in _users_of(config).all().items())
    if not as_json:
        say(aligned(rows) or "no users")
        return
    for name, role in rows:
        emit({"name": name, "role": role})


def _users_of(config: Path) -> "user_file.Users":
    return user_file.Users(Path(station_config.load_config(config).data))
