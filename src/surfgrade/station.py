"""Setting a station up, and running it beside whatever simulators its config asks for."""

import json
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.daemon.process.link import StationError
from surfgrade.lazy import lazy_module
from surfgrade.protocols.endpoints import Endpoints

if TYPE_CHECKING:
    from surfgrade.daemon import station as daemon
    from surfgrade.daemon.products import examples
    from surfgrade.simulators import rig
else:
    daemon = lazy_module("surfgrade.daemon.station")
    examples = lazy_module("surfgrade.daemon.products.examples")
    rig = lazy_module("surfgrade.simulators.rig")


def init_station(folder: Path, simulated: bool, port: int) -> Path:
    """Write a commented station.toml into the folder, and return its path.

    A simulated station also gets example products, so that its first sample passes or fails.
    """
    path = folder / "station.toml"
    text = Path(__file__).with_name("station.toml").read_text(encoding="utf-8")
    unwanted = "${real}" if simulated else "${sim}"
    lines = [line for line in text.splitlines(keepends=True) if not line.startswith(unwanted)]
    name = "".join(filter(str.isprintable, folder.resolve().name))[:200] or "station"
    text = Template("".join(lines)).substitute(
        name=json.dumps(name, ensure_ascii=False),  # a JSON string is a TOML string
        python=json.dumps(sys.executable, ensure_ascii=False),
        port=port,
        camera_port=Endpoints(port).simulated_camera_port,
        web_port=Endpoints(port).web_port,
        real="",
        sim="",
    )
    with naming_file(path):
        if path.exists():
            raise InputError("exists already, and is left as it is")
        for part in ("inbox", "models"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    if simulated and not (folder / "data").exists():
        examples.add_example_products(folder / "data")
    return path


def run_station(config: Config, json_logs: bool) -> None:
    """Run the station until SIGINT or SIGTERM."""
    sys.setswitchinterval(0.0005)  # the main loop would wait 5 ms for a busy line, at each call
    with stop_signal() as stop, ExitStack() as stack:
        station = stack.enter_context(daemon.Station(config, json_logs))
        for line in config.lines_of(RigConfig).values():
            if line.simulators:
                stack.enter_context(simulated_rig(line))
        station.run(stop)


def simulated_rig(line: RigConfig) -> "rig.PowderRig":
    """Start the turntable and the camera that a line's `simulators` table describes."""
    wanted = line.simulators
    assert wanted
    protocol = line.turntable.protocol if line.turntable else "grbl"
    try:
        return rig.PowderRig(
            Path(wanted.turntable_link),
            wanted.camera_port,
            line.load_mat(),
            wanted.photo_width_px,
            wanted.product,
            protocol,
            conditions=rig.CONDITIONS[wanted.conditions],
        )
    except OSError as error:
        raise StationError(f"cannot start the simulators: {error}") from error


@contextmanager
def stop_signal() -> Iterator[threading.Event]:
    """Within the block, SIGINT and SIGTERM only set the event."""
    stop = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
