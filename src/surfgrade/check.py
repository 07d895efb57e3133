"""Trying out a station's config and devices. Every part is tried, however many fail."""

import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.recipes import load_recipe
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.realitycapture import program
from surfgrade.daemon.lines.instrument.config import InstrumentConfig
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.daemon.process.link import Link, NoAnswer, StationError
from surfgrade.daemon.services import services
from surfgrade.drivers.devices import DeviceError, keep_waiting
from surfgrade.drivers.export_folder import ExportFolder
from surfgrade.lazy import lazy_module
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.endpoints import HOST
from surfgrade.station import simulated_rig

# `check --worker` needs neither of these, and also runs on Windows, where the second cannot load.
if TYPE_CHECKING:
    from surfgrade.analysis.grading import model as models
    from surfgrade.daemon.lines.rig import devices
else:
    models = lazy_module("surfgrade.analysis.grading.model")
    devices = lazy_module("surfgrade.daemon.lines.rig.devices")

_START_S = 120.0


class Finding(Struct, frozen=True):
    """The result of trying one part."""

    part: str
    ok: bool
    detail: str  # if it is not ok, the cause and how to fix it
    line: str | None = None  # None for a part of the whole station


def check_station(config: Config, turn: bool) -> Iterator[Finding]:
    """Try every part. A running station holds its devices, so it is asked about them instead."""
    status = _status(config)
    yield _try("ports", lambda: "the station is running" if status else _ports(config))
    yield _try("data", partial(_data, config))
    if config.storage.move_to:
        yield _try("move_to", partial(_volume, Path(config.storage.move_to)))
    yield _try("services", partial(_services, config))
    for name, line in config.lines.items():
        for finding in _check_line(name, line, status, turn):
            yield msgspec.structs.replace(finding, line=name)
    if config.realitycapture:
        yield _try("realitycapture", partial(_realitycapture, config))


def check_worker(config: Config) -> Iterator[Finding]:
    """Try only what a further worker needs."""
    yield _try("station", partial(_jobs_port, config))
    if config.realitycapture:
        yield _try("realitycapture", partial(_realitycapture, config))


def _check_line(
    name: str, line: LineConfig, status: commands.Status | None, turn: bool
) -> Iterator[Finding]:
    if line.watched_folder:
        yield _try("inbox", partial(_inbox, line.watched_folder))
    if line.watched_folder or line.can_trigger:
        yield _try(f"{name} model", partial(_model, line))
    if isinstance(line, InstrumentConfig):
        if line.command:
            yield _try("csi", partial(_script, name, line, line.command, "command"))
        if line.reference and (command := line.reference.command):
            yield _try("reference", partial(_script, name, line, command, "reference.command"))
    if isinstance(line, RigConfig) and line.turntable:
        yield _try("mat", partial(_mat, line))
        yield from _as_reported(name, status) if status else _rig_devices(line, turn)


def _try(part: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(part, True, attempt())
    except (DeviceError, InputError, StationError) as error:
        detail = getattr(error, "detail", None)
        text = f"{error} ({detail})" if detail else str(error)
        return Finding(part, False, text.encode(errors="replace").decode())


def _status(config: Config) -> commands.Status | None:
    with Client(config, timeout_s=1) as client:
        try:
            return client.status()
        except NoAnswer:
            return None


def _ports(config: Config) -> str:
    host = config.network.listen if config.network else HOST
    for port in range(config.port, config.port + 3):
        try:
            socket.create_server((host, port)).close()
        except OSError as error:
            raise StationError(
                f"cannot listen on {host}:{port} ({error.strerror}): change port"
            ) from error
    return f"{config.port} to {config.port + 2} are free"


def _jobs_port(config: Config) -> str:
    with Link(config.endpoints.jobs) as link:
        link.ask(msgspec.msgpack.encode(jobs.Renew("")), 3)
    return f"answers at {config.endpoints.jobs}"


def _data(config: Config) -> str:
    folder = Path(config.data)
    free_gb = _free_gb(next(place for place in (folder, *folder.parents) if place.exists()), "data")
    if free_gb < config.storage.reserve_gb:
        raise InputError(f"{folder} has {free_gb:.1f} GB free, so capture is paused: make room")
    return f"{folder}, {free_gb:.0f} GB free"


def _volume(folder: Path) -> str:
    return f"{folder}, {_free_gb(folder, 'storage.move_to'):.0f} GB free"


def _free_gb(folder: Path, key: str) -> float:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"cannot write in {folder} ({error.strerror}): give it to this user, or change {key}"
        ) from error
    return shutil.disk_usage(folder).free / 1e9


def _services(config: Config) -> str:
    return ", ".join(kind.name for kind in services(config)) or "none"


def _inbox(path: Path) -> str:
    folder = ExportFolder(path, 0)
    try:
        folder.scan()
    except OSError as error:
        raise InputError(
            f"cannot list {path} ({error.strerror}): mount the share, or change inbox.path"
        ) from error
    if closed := [name for name in folder.stamps if not os.access(path / name, os.R_OK)]:
        raise InputError(f"this user may not read {closed[0]}: check the mount's uid and file_mode")
    return f"{path}, {len(folder.stamps)} files"


def _model(line: LineConfig) -> str:
    load_recipe(line.recipe)
    products = []
    for product, file in line.models.items():
        if Path(file).exists():
            models.load_model(Path(file))
            products.append(product)
    if Path(line.model).exists():
        model = models.load_model(Path(line.model))
        origin = ", from simulated data" if model.simulated else ""
        return f"grades {', '.join(model.grades)}{origin}"
    if products:
        return f"for {', '.join(products)}"
    return "none yet, so samples are measured but not graded: see `surfgrade train`"


def _mat(line: RigConfig) -> str:
    mat = line.load_mat()
    if mat is None:
        return "none, so heaps have no scale and no grade"
    if mat.scale(simulated=line.simulators is not None).source == "unmeasured":
        return f"{len(mat.markers)} markers; no volume or density until mat_bars_mm is set"
    return f"{len(mat.markers)} markers"


def _script(name: str, line: InstrumentConfig, command: list[str], key: str) -> str:
    """The script is not run, since that would move the instrument."""
    script = command[0]
    folder = Path(line.folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder: change lines.{name}.folder")
    if not shutil.which(folder / script if "/" in script else script):
        raise InputError(f"{script} is not there, or not executable: check lines.{name}.{key}")
    return f"{script} can be started; `surfgrade trigger --line {name}` runs it"


def _as_reported(line: str, status: commands.Status) -> Iterator[Finding]:
    alarms = {alarm.source: alarm for alarm in status.alarms if alarm.line == line}
    for part in ("turntable", "camera"):
        if part in alarms:
            yield Finding(part, False, alarms[part].reason)
        else:
            yield Finding(part, True, "the running station has no alarm about it")


def _rig_devices(line: RigConfig, turn: bool) -> Iterator[Finding]:
    with ExitStack() as stack:
        if line.simulators:
            yield _try("simulators", lambda: stack.enter_context(simulated_rig(line)).describe())
        yield _try("turntable", partial(_turntable, line, turn))
        yield _try("camera", partial(_camera, line))


def _turntable(line: RigConfig, turn: bool) -> str:
    input_levels: list[bool] = []
    with devices.open_turntable(line, keep_waiting, input_levels.append) as table:
        table.watch()
        detail = table.describe()
        if turn:
            start_deg = table.make_ready()
            table.rotate_to(start_deg + (line.step_deg if start_deg < 180 else -line.step_deg))
            table.rotate_to(start_deg)
            detail += f"; turned {line.step_deg:g}° and back"
    if input_levels:
        detail += f"; its start input is {'on' if input_levels[-1] else 'off'}"
    return detail


def _camera(line: RigConfig) -> str:
    with (
        tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch,
        devices.open_camera(line, keep_waiting, flush=False) as camera,
    ):
        camera.expose(Path(scratch, "test"))
        sizes = (
            f"{file.suffix} of {file.stat().st_size / 1e6:.1f} MB" for file in camera.collect()
        )
        return f"{camera.describe()}; a test photo came as {' and '.join(sizes)}"


def _realitycapture(config: Config) -> str:
    settings = config.realitycapture
    assert settings
    program(msgspec.structs.replace(settings, stall_s=min(settings.stall_s, _START_S))).try_out()
    return "starts and ends by itself"
