"""The `surfgrade` command. Heavy libraries are loaded on use, so light commands start fast."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer
from typer.main import get_command_name

from surfgrade.analysis.errors import InputError
from surfgrade.cli.output import complain
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.process import link
else:
    link = lazy_module("surfgrade.daemon.process.link")
metadata = lazy_module("importlib.metadata")

# Modules of this package. Each lists its functions in COMMANDS.
_COMMAND_MODULES = (
    "measuring",
    "station",
    "grading",
    "lines",
    "samples",
    "comparing",
    "quality",
    "storage",
)
# Commands that have subcommands, with the module that holds a Typer of that name.
_GROUP_MODULES = {
    "products": "products",
    "keys": "keys",
    "users": "users",
    "notices": "notices",
    "simulate": "simulating",
}


def build_app(only: str | None = None) -> typer.Typer:
    """Return the command line. If `only` names a command, the others are not loaded."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_surfgrade)
    if only in _GROUP_MODULES:
        _add_group(app, only)
        return app
    commands = []
    for module in _COMMAND_MODULES:
        for command in import_module(f"{__name__}.{module}").COMMANDS:
            if get_command_name(command.__name__) == only:
                app.command()(command)
                return app
            commands.append(command)
    for command in commands:
        app.command()(command)
    for name in _GROUP_MODULES:
        _add_group(app, name)
    return app


def _add_group(app: typer.Typer, name: str) -> None:
    module = import_module(f"{__name__}.{_GROUP_MODULES[name]}")
    app.add_typer(getattr(module, name), name=name)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"surfgrade {metadata.version('surfgrade')}")
        raise typer.Exit


def _surfgrade(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Grade the surface texture of powder heaps and coatings."""


def main() -> None:
    """Run the command line. An expected failure prints one message, and exits with 1."""
    # Our threads fill the cores already; BLAS threads beside them would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # µ and ° on a terminal that has neither
    gc.set_threshold(10_000)  # frequent collections take a tenth of the time that imports need
    atexit.register(gc.freeze)  # saves a last garbage collection of numba's objects, 0.2 s
    try:
        app = build_app(only=sys.argv[1] if len(sys.argv) > 1 else None)
        app(prog_name="surfgrade")
    except SystemExit:
        raise  # the normal end; the next clause would load ZeroMQ
    except (InputError, link.StationError, TimeoutError) as error:
        complain(error)
        sys.exit(1)
    except ImportError as error:
        complain(f"{error}: the installation is incomplete; scripts/setup lists what it needs")
        sys.exit(1)
