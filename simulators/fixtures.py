"""The simulators as pytest fixtures. To have them, list this module in `pytest_plugins`."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from surfgrade.simulators import csi, realitycapture
from surfgrade.simulators.faults import check_known
from surfgrade.simulators.grbl import GrblSimulator
from surfgrade.simulators.nikon import NikonSimulator
from surfgrade.simulators.rig import PowderRig, lone_camera
from surfgrade.simulators.zaber import ZaberSimulator


class SimulatedProgram:
    """A command for station.toml, and faults for its next runs: one a run, in order."""

    def __init__(self, module: str, known: Mapping[str, str], faults: Path) -> None:
        self.command = [sys.executable, "-m", module, "--faults", str(faults)]
        self._known = known
        self._faults = faults

    def inject(self, name: str) -> None:
        """Make a fault occur in the next run that has none yet."""
        check_known(name, self._known)
        with self._faults.open("a") as waiting:
            waiting.write(f"{name}\n")


@pytest.fixture
def simulated_grbl(tmp_path: Path) -> Iterator[GrblSimulator]:
    """A GRBL controller on a pseudo-terminal."""
    with GrblSimulator(tmp_path / "grbl") as controller:
        yield controller


@pytest.fixture
def simulated_zaber(tmp_path: Path) -> Iterator[ZaberSimulator]:
    """A Zaber stage on a pseudo-terminal."""
    with ZaberSimulator(tmp_path / "zaber") as stage:
        yield stage


@pytest.fixture
def simulated_camera() -> Iterator[NikonSimulator]:
    """A camera on loopback, which always sees the same heap."""
    with lone_camera() as camera:
        yield camera


@pytest.fixture
def simulated_rig(tmp_path: Path) -> Iterator[PowderRig]:
    """A GRBL turntable, and a camera whose photos follow its true angle."""
    with PowderRig(tmp_path / "turntable") as rig:
        yield rig


@pytest.fixture
def simulated_csi(tmp_path: Path) -> SimulatedProgram:
    """An Mx script that exports a synthetic tile."""
    return SimulatedProgram(csi.__name__, csi.FAULTS, tmp_path / "csi-faults")


@pytest.fixture
def simulated_realitycapture(tmp_path: Path) -> SimulatedProgram:
    """A program that takes RealityCapture's command line."""
    faults = tmp_path / "realitycapture-faults"
    return SimulatedProgram(realitycapture.__name__, realitycapture.FAULTS, faults)
