"""`surfgrade check` and `surfgrade simulate`, as someone who sets up a rig runs them."""

import json
import socket
import subprocess
import sys

import pytest

import surfgrade as api
from harness import COMMAND, surfgrade, until
from plant_peers import example


def findings(station, *options, status):
    return {each.pop("part"): each for each in station.ask("check", *options, status=status)}


def test_a_simulated_station_passes_before_and_while_it_runs(new_station):
    station = new_station(simulated=True, turntable={"protocol": "zaber", "start_input": 1})
    stored = set(station.folder.glob("data/*"))
    found = findings(station, "--turn", status=0)
    assert found["turntable"]["detail"].endswith("turned 11° and back; its start input is off")
    assert "iso 64" in found["camera"]["detail"]
    assert "Markers: " in found["camera"]["detail"]
    assert set(station.folder.glob("data/*")) == stored
    station.start()
    assert "running station" in findings(station, status=0)["camera"]["detail"]
    (station.folder / "simulated-turntable").unlink()
    until(lambda: "turntable" in [alarm.source for alarm in station.faults()])
    assert "cannot open" in findings(station, status=1)["turntable"]["detail"]


def test_one_run_names_every_fault_and_its_remedy(new_station, simulated_realitycapture):
    station = new_station(
        inbox={"path": "unmounted"},
        coating={"command": ["./measure"]},
        powder={"mat": "none.json"},
        turntable={"port": "ttyUSB9"},
        realitycapture={"command": simulated_realitycapture.command, "stall_s": 0.5},
    )
    station.configure(camera={"port": f"ptpip:127.0.0.1:{station.port + 9}:{station.port + 9}"})
    simulated_realitycapture.inject("sign_in")
    (station.folder / "models" / "powder.json").write_text("{")
    with socket.create_server(("127.0.0.1", station.port + 1)):
        found = findings(station, status=1)
    remedies = {
        "ports": "change port",
        "inbox": "mount the share",
        "csi": "check lines.coating.command",
        "powder model": "not valid JSON",
        "mat": "none.json",
        "turntable": "check the cable and turntable.port",
        "camera": "check its cable and power",
        "realitycapture": "start it once by hand",
    }
    assert {part for part, each in found.items() if not each["ok"]} == remedies.keys()
    for part, remedy in remedies.items():
        assert remedy in found[part]["detail"]


def test_a_rig_that_is_simulated_alone_serves_a_station_and_shows_its_fault(new_station, tmp_path):
    command = [
        COMMAND,
        "simulate",
        "rig",
        "--link",
        tmp_path / "tty",
        "--fault",
        "reset@2",
        "--json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as rig:
        try:
            found = findings(new_station(**json.loads(rig.stdout.readline())), "--turn", status=1)
        finally:
            rig.terminate()
    assert "reset while moving" in found["turntable"]["detail"]
    assert "a test photo came as .nef" in found["camera"]["detail"]
    assert (rig.returncode, (tmp_path / "tty").is_symlink()) == (0, False)


def test_the_simulators_that_are_programs_take_their_own_arguments(tmp_path):
    surfgrade("simulate", "csi", "--export", tmp_path / "a", "--pixels", 64)
    assert api.read(tmp_path / "a.datx").heights_um.shape == (64, 64)
    done = surfgrade("simulate", "realitycapture", "-headless", "-mesh", "-quit", status=0x60)
    assert "unknown command or wrong number of arguments: -mesh" in done.stdout


@pytest.mark.parametrize("device", ["turntable", "camera"])
def test_an_unknown_fault_is_refused_with_the_known_ones(device, tmp_path):
    done = surfgrade("simulate", device, "--fault", "fire", status=1, cwd=tmp_path)
    assert "late_" in done.stderr
    assert not list(tmp_path.iterdir())


def test_the_manual_s_example_runs_as_an_integrator_s_test(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        example("reference/simulators.md", "python", "pytest_plugins")
    )
    subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd=tmp_path, check=True)
