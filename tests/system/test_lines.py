"""Triggers, through the real drivers to the simulated devices."""

import csv
import signal
import subprocess
import sys

import pytest

import inline
from harness import RunningStation, surfgrade, until
from inline import json_lines
from surfgrade.analysis.parameter_names import APPEARANCE
from surfgrade.simulators.photos import scene_of

SMALL_CSI = [sys.executable, "-m", "surfgrade.simulators.csi", "--grade", "3", "--pixels", "128"]
SMALL_PHOTOS = {"simulators": {"photo_width_px": 600}}
BRIDGED = {
    "realitycapture": {"command": [sys.executable, "-m", "surfgrade.simulators.realitycapture"]},
    "simulators": {"photo_width_px": 480},
}


def test_a_powder_sample_is_33_photos_11_degrees_apart_and_their_heap(new_station):
    station = new_station(simulated=True).start()
    hostile = "../$(reboot) 'é'"
    (event,) = station.ask(
        "trigger",
        "--line",
        "powder",
        "--sample-id",
        hostile,
        "--lot",
        "7",
        "--dose-g",
        "80",
        "--wait",
    )
    assert (event["type"], event["sample_id"], event["lot"]) == ("grade", hostile, "7")
    assert event["simulated"]
    folder = station.archived(event)
    rows = list(csv.DictReader((folder / "angles.csv").read_text().splitlines()))
    true_deg = [scene_of((folder / row["file"]).read_bytes()).angle_deg for row in rows]
    assert true_deg == pytest.approx([11 * step for step in range(33)], abs=0.06)
    assert [float(row["angle_deg"]) for row in rows] == pytest.approx(true_deg, abs=0.001)
    for place in (folder, folder / "mesh"):
        subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=place, check=True)
    again = json_lines("measure", folder / "mesh" / "heap.x3p", "--recipe", "powder")[0]["features"]
    assert again == event["features"] | dict.fromkeys([*APPEARANCE, "heap.density_g_ml"])
    assert (event["dose_g"], event["mat_scale"]["source"]) == (80, "simulated")
    assert event["features"]["heap.density_g_ml"] == pytest.approx(80 / 160, rel=0.02)
    assert event["features"]["heap.volume_ml"] == pytest.approx(160, rel=0.02)


def test_realitycapture_gives_a_mesh_in_the_frame_of_the_mat(new_station):
    powder = {"mat": "mat.json", "clear_s": 0.05, "photos": 12, "step_deg": 30}
    station = new_station(simulated=True, powder=powder, **BRIDGED)
    inline.surfgrade("mat", "--out", station.folder / "mat.pdf")
    (event,) = station.start().ask("trigger", "--line", "powder", "--wait")
    mesh = station.archived(event) / "mesh" / "mesh.ply"
    assert json_lines("measure", mesh)[0]["features"] == event["features"]
    assert event["features"]["heap.volume_ml"] == pytest.approx(160, rel=0.02)


def test_a_lone_worker_starts_on_the_photos_early_but_lets_other_work_go_first(new_station):
    station = new_station(simulated=True, powder={"settle_s": 2, "photos": 12, "step_deg": 30})
    station.configure(coating={"command": SMALL_CSI}, **SMALL_PHOTOS)
    heap = station.start().client.trigger("powder")
    until(lambda: list(station.folder.glob("data/scratch/*/*/*/files/000.jpg")))
    tile = station.client.trigger("coating").wait(120)
    assert station.client.status().lines["powder"].activity.startswith("photo")
    assert heap.wait(120).features["heap.volume_ml"] == pytest.approx(160, rel=0.02)
    assert tile.features


def test_without_a_mat_realitycapture_s_heap_is_measured_and_not_graded(new_station):
    station = new_station(simulated=True, powder={"photos": 12, "step_deg": 30}, **BRIDGED).start()
    event = station.client.trigger("powder").wait(120)
    assert event.grade is None
    assert "no scale" in event.reason


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_half_taken_set_is_failed_and_never_graded(new_station, how):
    station = new_station(
        simulated=True, powder={"settle_s": 1, "dose_s": 0}, **SMALL_PHOTOS
    ).start()
    ticket = station.client.trigger("powder")
    until(lambda: station.client.status().lines["powder"].activity.startswith("photo 2"))
    assert station.stop(how) == (0 if how == signal.SIGTERM else -how)
    station.configure(powder={"settle_s": 0, "photos": 12, "step_deg": 30})
    station.start()
    assert ticket.wait(60).code == "interrupted"
    assert station.client.trigger("powder").wait(120).features
    assert (station.archived(station.events(2)[0]) / "000.jpg").exists()


def test_each_coating_trigger_gets_its_own_export_even_among_strays(new_station):
    script = 'echo stray > "inbox/stray $SURFGRADE_SAMPLE_ID"; exec "$@"'
    station = new_station(coating={"command": ["sh", "-c", script, "sh", *SMALL_CSI]}).start()
    tickets = [station.client.trigger("coating", f"tile {n}") for n in range(3)]
    for ticket in tickets:
        event = ticket.wait(120)
        assert (event.sample_id, event.line, event.simulated) == (ticket.sample_id, "coating", True)
        assert event.source.name.startswith(f"surfgrade-{ticket.acquisition:06d}")
    assert [event["type"] for event in station.events(6)].count("failed") == 3


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    """A station with no powder line, whose coating line runs whatever mx.sh says."""
    coating = {"command": ["sh", "mx.sh"], "timeout_s": 2}
    station = RunningStation(tmp_path_factory.mktemp("scripted"), False, {"coating": coating})
    station.start()
    yield station
    station.close()


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'stage is not homed'; exit 3", "exit code 3: stage is not homed"),
        ("sleep 999", "did not finish within 2 s"),
    ],
)
def test_a_script_that_fails_or_hangs_ends_in_failed(scripted, script, reason):
    until(lambda: not scripted.client.status().pending)
    (scripted.folder / "mx.sh").write_text(script)
    assert reason in scripted.client.trigger("coating").wait(60).reason
    assert not scripted.children("sleep")


def test_a_line_that_is_not_there_refuses_its_trigger(scripted):
    done = surfgrade("trigger", "--config", scripted.config, "--line", "powder", status=1)
    assert "add [lines.powder.turntable]" in done.stderr
