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
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade import station
    from surfgrade.simulators import csi as csi_simulator
    from surfgrade.simulators import realitycapture as realitycapture_simulator
    from surfgrade.simulators import rig as rig_simulator
    from surfgrade.simulators.faults import Faults
else:
    station = lazy_module("surfgrade.station")
    csi_simulator = lazy_module("surfgrade.simulators.csi")
    realitycapture_simulator = lazy_module("surfgrade.simulators.realitycapture")
    rig_simulator = lazy_module("surfgrade.simulators.rig")

simulate = typer.Typer(no_args_is_help=True, help="Run one simulated device.")
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}
Link = Annotated[
    Path,
    typer.Option(help="The path at which a symbolic link to the simulated serial port is created."),
]
Port = Annotated[
    int,
    typer.Option(
        min=0,
        max=65535,
        help="The camera's PTP/IP port on 127.0.0.1. With 0, any free port is used.",
    ),
]
Dialect = Annotated[
    Literal["grbl", "zaber"], typer.Option(help="The protocol of the turntable's controller.")
]
Fault = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME[@N]",
        help="Cause this fault on every move or frame, or only on the Nth. `list` shows the names.",
    ),
]
_LINK = Path("simulated-turntable")


@simulate.command()
def turntable(
    protocol: Dialect = "grbl", link: Link = _LINK, fault: Fault = None, as_json: Json = False
) -> None:
    """Simulate a turntable's controller on a pseudo-terminal."""
    with _starting(), rig_simulator.CONTROLLERS[protocol](link) as table:
        _serve(
            {"turntable": {"port": str(link.absolute()), "protocol": protocol}},
            [table.faults],
            fault,
            as_json,
        )


@simulate.command()
def camera(port: Port = 0, fault: Fault = None, as_json: Json = False) -> None:
    """Simulate a Nikon D810 for libgphoto2. Its photos show a heap that does not turn."""
    with _starting(), rig_simulator.lone_camera(port) as body:
        _serve({"camera": {"port": body.port}}, [body.faults], fault, as_json)


@simulate.command()
def rig(
    protocol: Dialect = "grbl",
    link: Link = _LINK,
    port: Port = 0,
    fault: Fault = None,
    as_json: Json = False,
) -> None:
    """Simulate a turntable and a camera together. The photos follow the table's angle."""
    with _starting(), rig_simulator.PowderRig(link, port, protocol=protocol) as both:
        tables = {
            "turntable": {"port": str(link.absolute()), "protocol": protocol},
            "camera": {"port": both.camera.port},
        }
        _serve(tables, [both.turntable.faults, both.camera.faults], fault, as_json)


@simulate.command(context_settings=_PASS_ON)
def csi(context: typer.Context) -> None:
    """Simulate one run of an Mx script, which exports a field or a stitch."""
    with _starting():
        raise typer.Exit(csi_simulator.main(context.args))


@simulate.command(context_settings=_PASS_ON)
def realitycapture(context: typer.Context) -> None:
    """Simulate one run of RealityCapture, which takes RealityCapture's own command line."""
    raise typer.Exit(realitycapture_simulator.main(context.args))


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
    owners = {name: faults for faults in devices for name in faults.known}
    if wanted == ["list"]:
        say(aligned([(name, faults.known[name]) for name, faults in owners.items()]))
        return
    for text in wanted or ():
        _inject(text, owners)
    with station.stop_signal() as stop:
        if as_json:
            emit(tables)
        else:
            say(
                "# For the line called powder. For another, write [lines.NAME.turntable] and so on."
            )
            for name, keys in tables.items():
                say(f"[{name}]")
                for key, value in keys.items():
                    say(f"{key} = {json.dumps(value)}")
        complain("simulating, until Ctrl-C")
        while not stop.wait(0.2):
            pass


def _inject(text: str, owners: dict[str, "Faults"]) -> None:
    found = re.fullmatch(r"(\w+)(?:@([1-9]\d*))?", text)
    if not found or found[1] not in owners:
        raise InputError(f"--fault {text}: give NAME or NAME@N, with one of {', '.join(owners)}")
    name, only_on = found.groups()
    if only_on:
        owners[name].inject(name, int(only_on) - 1, 1)
    else:
        owners[name].inject(name, 0, math.inf)
