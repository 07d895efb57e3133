"""`surfgrade simulate DEVICE`: one simulator alone, for a station or for someone else's program."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from surfgrade.analysis.errors import InputError
from surfgrade.cli.output import Json, aligned, complain, emit, say

if TYPE_CHECKING:
    from surfgrade.simulators.faults import Faults

simulate = typer.Typer(no_args_is_help=True, help="Run one simulated device.")
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
Link = Annotated[Path, typer.Option(help="Becomes a symlink to the serial port.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="For PTP/IP on 127.0.0.1; 0 for any.")]
Dialect = Annotated[Literal["grbl", "zaber"], typer.Option(help="What the turntable speaks.")]
Fault = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME[@N]",
        help="Strike on every move or frame, or only on the Nth. `list` shows the names.",
    ),
]
_LINK = Path("simulated-turntable")


@simulate.command()
def turntable(
    protocol: Dialect = "grbl", link: Link = _LINK, fault: Fault = None, as_json: Json = False
) -> None:
    """A turntable's controller on a pseudo-terminal."""
    from surfgrade.simulators.rig import CONTROLLERS

    with _starting(), CONTROLLERS[protocol](link) as table:
        _serve(
            {"turntable": {"port": str(link.absolute()), "protocol": protocol}},
            [table.faults],
            fault,
            as_json,
        )


@simulate.command()
def camera(port: Port = 0, fault: Fault = None, as_json: Json = False) -> None:
    """A Nikon D810 for libgphoto2, looking at a heap that stands still."""
    from surfgrade.simulators.rig import lone_camera

    with _starting(), lone_camera(port) as body:
        _serve({"camera": {"port": body.port}}, [body.faults], fault, as_json)


@simulate.command()
def rig(
    protocol: Dialect = "grbl",
    link: Link = _LINK,
    port: Port = 0,
    fault: Fault = None,
    as_json: Json = False,
) -> None:
    """Turntable and camera together: the photos follow the table."""
    from surfgrade.simulators.rig import PowderRig

    with _starting(), PowderRig(link, port, protocol=protocol) as both:
        tables = {
            "turntable": {"port": str(link.absolute()), "protocol": protocol},
            "camera": {"port": both.camera.port},
        }
        _serve(tables, [both.turntable.faults, both.camera.faults], fault, as_json)


@simulate.command(context_settings=_PASS_ON)
def csi(context: typer.Context) -> None:
    """One run of an Mx script, which exports a field or a stitch."""
    from surfgrade.simulators.csi import main

    with _starting():
        raise typer.Exit(main(context.args))


@simulate.command(context_settings=_PASS_ON)
def realitycapture(context: typer.Context) -> None:
    """One run of RealityCapture, with its own command line."""
    from surfgrade.simulators.realitycapture import main

    raise typer.Exit(main(context.args))


@contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"the simulator cannot run: {error}") from error


def _serve(
    tables: dict[str, dict[str, str]],
    devices: list["Faults"],
    wanted: list[str] | None,
    as_json: bool,
) -> None:
    """Print what station.toml needs, and wait for Ctrl-C or SIGTERM."""
    from surfgrade.station import stop_signal

    owners = {name: faults for faults in devices for name in faults.known}
    if wanted == ["list"]:
        say(aligned([(name, faults.known[name]) for name, faults in owners.items()]))
        return
    for text in wanted or ():
        if not (found := re.fullmatch(r"(\w+)(?:@([1-9]\d*))?", text)) or found[1] not in owners:
            raise InputError(
                f"--fault {text}: give NAME or NAME@N, with one of {', '.join(owners)}"
            )
        owners[found[1]].inject(found[1], int(found[2] or 1) - 1, 1 if found[2] else math.inf)
    with stop_signal() as stop:
        if as_json:
            emit(tables)
        else:
            for name, keys in tables.items():
                say("\n".join([f"[{name}]", *(f"{k} = {json.dumps(v)}" for k, v in keys.items())]))
        complain("simulating, until Ctrl-C")
        while not stop.wait(0.2):
            pass
