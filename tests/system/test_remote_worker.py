"""RealityCapture's faults, on a worker that knows nothing of the station but its port."""

import json
import subprocess
import sys

import pytest

import inline
from harness import COMMAND, RunningStation, json_lines, until
from surfgrade.simulators import realitycapture
from surfgrade.simulators.fixtures import SimulatedProgram
from surfgrade.simulators.heaps import PITCH_MM
from surfgrade.simulators.photos import scene_of

FAULTS = {
    "crash": ("device_error", "RealityCapture crashed"),
    "hang": ("device_timeout", "hung for 6 s at 41% of meshing"),
    "split_alignment": ("reconstruction_failed", "no one component holds 12 of the 13"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    program = SimulatedProgram(realitycapture.__name__, realitycapture.FAULTS, folder / "faults")
    inline.surfgrade("mat", "--out", folder / "mat.pdf")
    powder = {
        "engine": "realitycapture",
        "mat": "../mat.json",
        "photos": 13,
        "step_deg": 28,
        "dose_s": 0,
    }
    tables = {"workers": 0, "powder": powder, "simulators": {"photo_width_px": 480}}
    station = RunningStation(folder / "station", True, tables).start()
    (config := folder / "worker.toml").write_text(
        f"port = {station.port}\n[realitycapture]\ncommand = {json.dumps(program.command)}\n"
        "stall_s = 6\n"
    )
    with subprocess.Popen([COMMAND, "worker", "--config", config]) as worker:
        yield station, program, config
        worker.terminate()
    station.close()


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_its_sample_with_the_cause_and_an_alarm(site, fault):
    station, program, _ = site
    program.inject(fault)
    ticket = station.client.trigger("powder")
    if fault == "hang":
        until(lambda: "meshing, 41%" in station.client.status().jobs.get(ticket.sample_id, ""))
    event, (code, cause) = ticket.wait(120), FAULTS[fault]
    assert cause in event.reason
    assert event.code == code
    (alarm,) = station.faults()
    assert (alarm.source, alarm.sample_id) == ("reconstruction", event.sample_id)
    assert event.reason in alarm.problem
    if fault == "crash":
        assert "access violation" in alarm.detail


def test_after_them_a_retry_delivers_a_mesh_and_the_alarm_clears(site):
    station, program, config = site
    if not station.faults():  # when this test runs alone
        program.inject("crash")
        assert station.client.trigger("powder").wait(120).code
    failed = station.events(station.client.status().last_seq)[-1]
    assert station.ask("retry", "--sample-id", failed["sample_id"]) == [{"samples": 1}]
    event = station.events(failed["seq"] + 1)[-1]
    heap = scene_of((station.archived(event) / "000.jpg").read_bytes()).heap
    true_ml = heap.heights_mm().sum() * PITCH_MM**2 / 1e3
    assert event["features"]["heap.volume_ml"] == pytest.approx(true_ml, rel=0.01)
    assert (station.archived(event) / "mesh" / "mesh.ply").stat().st_size > 4 << 20  # two chunks
    assert station.faults() == []
    assert [each["ok"] for each in json_lines("check", "--worker", "--config", config)] == [
        True
    ] * 2


def test_without_a_licence_the_sample_waits(site):
    station, program, _ = site
    program.inject("licence")
    ticket = station.client.trigger("powder")
    (alarm,) = until(lambda: station.faults("powder"))
    assert (alarm.code, alarm.sample_id) == ("no_licence", ticket.sample_id)
    assert station.client.status().pending == 1


def test_a_worker_needs_no_module_that_windows_lacks():
    code = """
import sys
sys.modules |= dict.fromkeys(["fcntl", "termios", "tty", "pwd", "grp", "gphoto2", "serial"])
import surfgrade.check, surfgrade.cli, surfgrade.daemon.jobs.worker
import surfgrade.drivers.realitycapture.alignment, surfgrade.drivers.realitycapture.masks
"""
    subprocess.run([sys.executable, "-c", code], check=True)
