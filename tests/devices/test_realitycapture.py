import subprocess
import sys

import numpy as np
import pytest

import surfgrade
from surfgrade.analysis.mat import standard_mat
from surfgrade.drivers.devices import DeviceError, DeviceTimeout
from surfgrade.drivers.processes import python_module
from surfgrade.drivers.realitycapture import RealityCapture
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio

SIMULATOR = python_module("surfgrade.simulators.realitycapture")
MARKERS = {marker.id: marker.centre_mm for marker in standard_mat().markers}
HEAP = Heap(5, 1)


@pytest.fixture
def photograph(tmp_path):
    def take(angles_deg=range(0, 360, 11)):
        studio, folder = Studio(HEAP, Optics(width_px=200)), tmp_path / "my photos"
        folder.mkdir()
        for number, angle_deg in enumerate(angles_deg):
            (folder / f"{number}.jpg").write_bytes(studio.photo(angle_deg))
        return folder

    return take


def test_the_mesh_comes_in_metres_and_within_the_triangle_count(photograph):
    made = RealityCapture(SIMULATOR, 100_000, 120).reconstruct(photograph(), MARKERS)
    mesh = surfgrade.read(made)
    assert 50_000 < len(mesh.triangles) <= 100_000
    assert np.ptp(mesh.vertices[:, 2]) == pytest.approx(HEAP.heights_mm().max() / 1e3, rel=0.01)


@pytest.mark.parametrize(
    ("angles_deg", "markers", "message"),
    [
        ([*range(0, 220, 11), *[209] * 13], MARKERS, "aligned only 20 of 33"),
        ([0] * 33, MARKERS, "no component"),
        (range(0, 360, 11), {400: (0, 88), 401: (23, 85), 500: (0, 0)}, "found 2 of the mat's"),
    ],
)
def test_a_stalled_table_or_another_mat_gives_no_mesh(photograph, angles_deg, markers, message):
    with pytest.raises(DeviceError, match=message):
        RealityCapture(SIMULATOR, 700_000, 120).reconstruct(photograph(angles_deg), markers)


def test_a_hang_ends_at_the_deadline(photograph):
    hanging = [sys.executable, "-c", "import time; time.sleep(999)"]
    with pytest.raises(DeviceTimeout, match=r"within 0\.5 s"):
        RealityCapture(hanging, 700_000, 0.5).reconstruct(photograph([0]), MARKERS)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("-headless -alignImages -quit", 0x60),
        ("-silent -quit", 0x60),
        ("-set appQuitOnError true -quit", 0x60),
        ("-set appQuitOnError=true -set RealityCaptureQuitOnError=true -quit", 0xFF),
        ("-set appQuitOnError=true -addFolder relative -quit", 0x57),
        ("-set appQuitOnError=true -simplify 1000 -quit", 0x57),
        ("-silent / -simplify 1000 -quit", 0),  # without appQuitOnError, a failure exits with 0
    ],
)
def test_the_simulator_is_as_strict_as_the_program_is_reported_to_be(arguments, code):
    done = subprocess.run([*SIMULATOR, *arguments.split()], capture_output=True, timeout=60)
    assert done.returncode == code
