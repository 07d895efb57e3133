"""The reconstruction engines that a station can use.

To add one, write a module with a class that follows `pipeline.Engine`, and list it in `ENGINES`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from surfgrade.analysis.errors import InputError, ProgramMissing
from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.pipeline.engines import BuiltInEngine, Engine
from surfgrade.analysis.sample_input import BUILT_IN_ENGINE
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs import realitycapture
from surfgrade.drivers.devices import Tick, keep_waiting

OnProgress = Callable[[str], None]


@dataclass(frozen=True, slots=True, kw_only=True)
class EngineKind:
    """What a station knows about an engine, and how a worker creates it."""

    create: Callable[[Config, Tick, OnProgress], Engine | None]  # None if it is not configured
    surface_name: str  # of the file in the archive
    starts_early: bool = False  # whether it can start while the photos are still being taken
    check_mat: Callable[[Mat], None] = lambda mat: None  # raises InputError if it cannot use it


ENGINES = {
    BUILT_IN_ENGINE: EngineKind(
        create=lambda config, tick, on_progress: BuiltInEngine(),
        surface_name=BuiltInEngine.surface_name,
        starts_early=True,
    ),
    "realitycapture": EngineKind(
        create=realitycapture.create,
        surface_name=realitycapture.RealityCaptureEngine.surface_name,
        check_mat=realitycapture.check_mat,
    ),
}


def _ignore_progress(text: str) -> None:
    pass


def engine_kind(name: str) -> EngineKind:
    """Look an engine up by its name, or raise `InputError` with the names that there are."""
    if name not in ENGINES:
        raise InputError(f"there is no engine {name!r}: use {' or '.join(ENGINES)}")
    return ENGINES[name]


def available_engines(config: Config) -> list[str]:
    """Return the names of the engines that a worker with this configuration can run."""
    return [
        name
        for name, kind in ENGINES.items()
        if kind.create(config, keep_waiting, _ignore_progress) is not None
    ]


def create_engine(
    name: str,
    config: Config,
    *,
    tick: Tick = keep_waiting,
    on_progress: OnProgress = _ignore_progress,
) -> Engine:
    """Create the named engine. `tick` is called while it works, and may raise to stop it."""
    engine = engine_kind(name).create(config, tick, on_progress)
    if engine is None:
        raise ProgramMissing(f"the configuration has no [{name}] table that names the program")
    return engine
