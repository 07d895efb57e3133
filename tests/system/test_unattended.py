"""The watchdog, and checks for drift with real scripts and devices."""

import fcntl
import os
import signal
import socket
import sys

import pytest

import surfgrade as api
from harness import until
from specimens import rough, zygo_dat

# A station whose line keeps opening the file that is named first, as it would a device.
WITH_A_DEVICE = """
import sys
from pathlib import Path
from surfgrade.cli import main
from surfgrade.daemon.lines.instrument.line import InstrumentLine

device = Path(sys.argv.pop(1))
InstrumentLine.idle = lambda line: device.exists() and device.read_bytes()
main()
"""


def test_the_watchdog_is_fed_only_while_the_lines_run(new_station, tmp_path, request):
    station = new_station(workers=0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0surfgrade-{station.port}"), systemd.settimeout(60)
        asked = {"NOTIFY_SOCKET": f"@surfgrade-{station.port}", "WATCHDOG_USEC": "1000000"}
        program = [sys.executable, "-c", WITH_A_DEVICE, tmp_path / "device"]
        station.start(env=os.environ | asked, program=program)
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        before = signal.signal(signal.SIGIO, signal.SIG_IGN)
        request.addfinalizer(lambda: signal.signal(signal.SIGIO, before))
        with (tmp_path / "held").open("wb", buffering=0) as file:
            file.write(b"x")
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)  # so that opening it hangs
            (tmp_path / "held").rename(tmp_path / "device")
            until(lambda: "stuck" in str(station.client.status().alarms))
            systemd.settimeout(2.5)
            with pytest.raises(TimeoutError):
                for _ in range(12):  # those from before
                    systemd.recv(99)
        systemd.settimeout(60)
        assert systemd.recv(99) == b"WATCHDOG=1"
        assert station.stop() == 0
        until(lambda: systemd.recv(99) == b"STOPPING=1")


def test_a_script_measures_the_reference_when_it_is_due(new_station):
    reference = {
        "name": "tile 05",
        "tolerance_pct": {"P.Sq": 5},
        "nominal": {"P.Sq": 2},
        "command": ["sh", "-c", 'cp artefact.dat "$SURFGRADE_EXPORT.dat"'],
        "every_h": 0.0003,
    }
    station = new_station(coating={"recipe": "raw", "reference": reference})
    (station.folder / "artefact.dat").write_bytes(zygo_dat(rough(0, (24, 24))))
    events = station.start().client.events(timeout_s=60)
    checks = [next(events), next(events)]
    assert [(each.reference, each.passed) for each in checks] == [("tile 05", False)] * 2
    until(lambda: [alarm.code for alarm in station.faults()] == ["drift"])


def test_no_powder_is_dosed_onto_a_reference(new_station, simulated_rig):
    reference = {"name": "cast", "tolerance_pct": {"heap.volume_ml": 2}}
    station = new_station(
        workers=0,
        turntable={"port": simulated_rig.turntable.port, "speed_deg_s": 900},
        camera={"port": simulated_rig.camera.port, "settings": {"imagequality": "JPEG Fine"}},
        powder={"dose_s": 0.05, "settle_s": 0, "reference": reference},
    ).start()
    cast = simulated_rig.heap
    station.client.trigger("powder", reference=True)
    with pytest.raises(api.StationError, match="table is in use"):
        station.client.trigger("powder", reference=True)
    until(lambda: station.client.status().lines["powder"].activity.startswith("photo"))
    assert simulated_rig.heap is cast
