"""The `surfgrade` command. Heavy libraries are loaded on use, so light commands start fast."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from surfgrade.analysis.errors import InputError
from surfgrade.cli import comparing, grading, lines, measuring, quality, samples, station, storage
from surfgrade.cli.keys import keys
from surfgrade.cli.notices import notices
from surfgrade.cli.output import complain
from surfgrade.cli.products import products
from surfgrade.cli.simulating import simulate
from surfgrade.cli.users import users
from surfgrade.daemon.process.link import StationError
from surfgrade.lazy import lazy_module

metadata = lazy_module("importlib.metadata")

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (station, lines, samples, measuring, comparing, grading, quality, storage):
    for command in group.COMMANDS:
        app.command()(command)
app.add_typer(products, name="products")
app.add_typer(keys, name="keys")
app.add_typer(users, name="users")
app.add_typer(notices, name="notices")
app.add_typer(simulate, name="simulate")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"surfgrade {metadata.version('surfgrade')}")
        raise typer.Exit


@app.callback()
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
    atexit.register(gc.freeze)  # saves a last garbage collection of numba's objects, 0.2 s
    try:
        app(prog_name="surfgrade")
    except (InputError, StationError, TimeoutError) as error:
        complain(error)
        sys.exit(1)
    except ImportError as error:
        complain(f"{error}: the installation is incomplete; scripts/setup lists what it needs")
        sys.exit(1)
