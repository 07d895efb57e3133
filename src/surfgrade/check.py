"""Trying out a station's config and devices. Every part is tried, however many fail.

Each kind of line lists its own checks, in `LineConfig.checks`.
"""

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
from surfgrade.analysis.grading.versions import OLD_METHOD, uses_old_method
from surfgrade.analysis.recipes import load_recipe
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.realitycapture import program
from surfgrade.daemon.lines.checks import CheckContext
from surfgrade.daemon.lines.settings import lines_in_force
from surfgrade.daemon.process.link import Link, NoAnswer, StationError
from surfgrade.daemon.services import services
from surfgrade.drivers.devices import DeviceError
from surfgrade.lazy import lazy_module
from surfgrade.protocols import commands, jobs
from surfgrade.protocols.endpoints import HOST
from surfgrade.station import simulated_rig

if TYPE_CHECKING:
    from surfgrade.analysis.grading import model as models
    from surfgrade.daemon.plant import broker
else:
    models = lazy_module("surfgrade.analysis.grading.model")
    broker = lazy_module("surfgrade.daemon.plant.broker")  # it needs the extra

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
    if config.mqtt:
        yield _try("mqtt", partial(_mqtt, config))
    try:
        lines = lines_in_force(config)
    except StationError as error:
        yield Finding("database", False, str(error))
        lines = dict(config.lines)
    for name, line in lines.items():
        for finding in _check_line(name, line, Path(config.data), status, turn):
            yield msgspec.structs.replace(finding, line=name)
    if config.realitycapture:
        yield _try("realitycapture", partial(_realitycapture, config))


def check_worker(config: Config) -> Iterator[Finding]:
    """Try only what a further worker needs."""
    yield _try("station", partial(_jobs_port, config))
    if config.realitycapture:
        yield _try("realitycapture", partial(_realitycapture, config))


def _check_line(
    name: str, line: LineConfig, data: Path, status: commands.Status | None, turn: bool
) -> Iterator[Finding]:
    if line.watched_folder or line.can_trigger:
        yield _try(f"{name} model", partial(_model, line))
    with ExitStack() as resources:
        context = CheckContext(
            name=name,
            data=data,
            may_move=turn,
            alarms=[alarm for alarm in status.alarms if alarm.line == name] if status else None,
            start_simulators=simulated_rig,
            resources=resources,
        )
        for check in line.checks(context):
            yield _try(check.part, check.attempt)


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


def _mqtt(config: Config) -> str:
    assert config.mqtt
    config.mqtt.check()
    return broker.try_connection(config.mqtt)


def _model(line: LineConfig) -> str:
    load_recipe(line.recipe)
    products = []
    for product, file in line.models.items():
        if Path(file).exists():
            is_old = uses_old_method(models.load_model(Path(file)))
            products.append(f"{product} ({OLD_METHOD})" if is_old else product)
    if Path(line.model).exists():
        model = models.load_model(Path(line.model))
        origin = ", from simulated data" if model.simulated else ""
        note = f"; {OLD_METHOD}" if uses_old_method(model) else ""
        return f"grades {', '.join(model.grades)}{origin}{note}"
    if products:
        return f"for {', '.join(products)}"
    return "none yet, so samples are measured but not graded: see `surfgrade train`"


def _realitycapture(config: Config) -> str:
    settings = config.realitycapture
    assert settings
    program(msgspec.structs.replace(settings, stall_s=min(settings.stall_s, _START_S))).try_out()
    return "starts and ends by itself"
