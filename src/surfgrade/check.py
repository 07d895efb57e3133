"""Trying out a station's config and devices. Every part is tried, however many fail."""

import os
import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.station import CoatingConfig, Config, PowderConfig
from surfgrade.daemon.process.link import Link, NoAnswer, StationError
from surfgrade.drivers.devices import DeviceError, keep_waiting
from surfgrade.drivers.export_folder import ExportFolder
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.endpoints import HOST
from surfgrade.station import simulated_rig

_START_S = 120.0


class Finding(Struct, frozen=True):
    part: str
    ok: bool
    detail: str  # if it is not ok, the cause and how to mend it


def check_station(config: Config, turn: bool) -> Iterator[Finding]:
    """A running station holds the turntable and camera, so it is asked about them instead."""
    status = _status(config)
    yield _tried("ports", lambda: "the station is running" if status else _ports(config))
    yield _tried("data", partial(_data, config))
    if config.storage.move_to:
        yield _tried("move_to", partial(_volume, Path(config.storage.move_to)))
    yield _tried("services", partial(_services, config))
    yield _tried("inbox", partial(_inbox, Path(config.inbox.path)))
    yield _tried("coating model", partial(_model, config.coating))
    if config.coating.command:
        yield _tried(
            "csi", partial(_script, config.coating, config.coating.command, "coating.command")
        )
    if (reference := config.coating.reference) and reference.command:
        yield _tried(
            "reference",
            partial(_script, config.coating, reference.command, "coating.reference.command"),
        )
    if config.turntable:
        yield _tried("powder model", partial(_model, config.powder))
        yield _tried("mat", partial(_mat, config))
        yield from _as_reported(status) if status else _powder_devices(config, turn)
    if config.realitycapture:
        yield _tried("realitycapture", partial(_realitycapture, config))


def check_worker(config: Config) -> Iterator[Finding]:
    yield _tried("station", partial(_jobs_port, config))
    if config.realitycapture:
        yield _tried("realitycapture", partial(_realitycapture, config))


def _tried(part: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(part, True, attempt())
    except (DeviceError, InputError, StationError) as error:
        return Finding(part, False, str(error).encode(errors="replace").decode())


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
    from surfgrade.daemon.services import services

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


def _model(line: CoatingConfig | PowderConfig) -> str:
    from surfgrade.analysis.grading.model import load_model
    from surfgrade.analysis.recipes import load_recipe

    load_recipe(line.recipe)
    found = [p for p, file in line.models.items() if Path(file).exists() and load_model(Path(file))]
    if not Path(line.model).exists():
        if found:
            return f"for {', '.join(found)}"
        return "none yet, so samples are measured but not graded: see `surfgrade train`"
    model = load_model(Path(line.model))
    return f"grades {', '.join(model.grades)}" + ", from simulated data" * model.simulated


def _mat(config: Config) -> str:
    from surfgrade.daemon.station import mat_of

    mat = mat_of(config)
    return f"{len(mat.markers)} markers" if mat else "none, so heaps have no scale and no grade"


def _script(coating: CoatingConfig, command: list[str], key: str) -> str:
    """It is not run, since that would move the instrument."""
    program, folder = command[0], Path(coating.folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder: change coating.folder")
    if not shutil.which(folder / program if "/" in program else program):
        raise InputError(f"{program} is not there, or not executable: check {key}")
    return f"{program} can be started; `surfgrade trigger --line coating` runs it"


def _as_reported(status: commands.Status) -> Iterator[Finding]:
    for part in ("turntable", "camera"):
        reasons = [alarm.reason for alarm in status.alarms if alarm.source == part]
        yield Finding(part, not reasons, [*reasons, "the running station has no alarm about it"][0])


def _powder_devices(config: Config, turn: bool) -> Iterator[Finding]:
    with ExitStack() as stack:
        if config.simulators:
            yield _tried(
                "simulators", lambda: stack.enter_context(simulated_rig(config)).describe()
            )
        yield _tried("turntable", partial(_turntable, config, turn))
        yield _tried("camera", partial(_camera, config))


def _turntable(config: Config, turn: bool) -> str:
    from surfgrade.daemon.lines.rig.devices import open_turntable

    levels: list[bool] = []
    with open_turntable(config, keep_waiting, levels.append) as table:
        table.watch()
        detail = table.describe()
        if turn:
            start_deg, step_deg = table.make_ready(), config.powder.step_deg
            table.rotate_to(start_deg + (step_deg if start_deg < 180 else -step_deg))
            table.rotate_to(start_deg)
            detail += f"; turned {step_deg:g}° and back"
    return detail + "".join(f"; its start input is {'on' if on else 'off'}" for on in levels[-1:])


def _camera(config: Config) -> str:
    from surfgrade.daemon.lines.rig.devices import open_camera

    with (
        tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch,
        open_camera(config, keep_waiting, flush=False) as camera,
    ):
        camera.expose(Path(scratch, "test"))
        sizes = (
            f"{file.suffix} of {file.stat().st_size / 1e6:.1f} MB" for file in camera.collect()
        )
        return f"{camera.describe()}; a test photo came as {' and '.join(sizes)}"


def _realitycapture(config: Config) -> str:
    from surfgrade.daemon.jobs.realitycapture import program

    assert config.realitycapture
    settings = config.realitycapture
    patient = msgspec.structs.replace(settings, stall_s=min(settings.stall_s, _START_S))
    program(patient).try_out()
    return "starts and ends by itself"
