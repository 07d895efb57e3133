import gc
import os
import threading

import psutil
import pytest
from hypothesis import HealthCheck, settings

from harness import RunningStation
from inprocess import InProcessStation
from surfgrade.analysis.formats.hdf5_process import end_children
from surfgrade.daemon.config.lines import LINE_KINDS
from surfgrade.simulators.seeds import SEED_VARIABLE

pytest_plugins = ["surfgrade.simulators.fixtures"]

os.environ.setdefault(SEED_VARIABLE, "tests")  # or each run would get other heaps and tiles

gc.set_threshold(50_000)  # with all libraries loaded, each full collection is slow

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the test modules import stays until the end, so the garbage collector can ignore it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def nothing_is_left_running():
    threads, children = set(threading.enumerate()), set(psutil.Process().children())
    yield
    end_children()  # kept on purpose, for the next .datx
    assert not [t for t in set(threading.enumerate()) - threads if not t.daemon]
    assert not set(psutil.Process().children()) - children


@pytest.fixture
def new_station(tmp_path, nothing_is_left_running):
    """Makes stations through `surfgrade init`, and stops them afterwards."""
    made = []

    def make(simulated=False, **tables):
        made.append(RunningStation(tmp_path / f"station {len(made)}", simulated, tables))
        return made[-1]

    yield make
    for station in made:
        station.close()


@pytest.fixture
def inprocess_station(tmp_path, monkeypatch, nothing_is_left_running):
    """Makes stations that run within the test's process, on a fake clock: see inprocess.py."""
    monkeypatch.setitem(LINE_KINDS, "snapshot", "inprocess:SnapshotConfig")
    made = []

    def make(folder=None, **options):
        made.append(InProcessStation(folder or tmp_path / f"in process {len(made)}", **options))
        return made[-1]

    yield make
    for station in made:
        station.close()
