"""Child processes: their deadlines, their messages, and that none of their family is left."""

import psutil
import pytest

from harness import until
from surfgrade.drivers.csi import MxScript
from surfgrade.drivers.devices import DeviceError, DeviceTimeout
from surfgrade.drivers.realitycapture import RealityCapture
from surfgrade.processes import Child

# Each starts a sleeper, and writes its process id into the file that is given as $0.
LAUNCHERS = {
    "a plain child": 'sleep 60 & echo $! > "$0"',
    "an orphan": '(sleep 60 & echo $! > "$0")',
    "an orphan in its own session": '(setsid sleep 60 & echo $! > "$0")',
    "a child without an environment": 'env -i setsid sleep 60 & echo $! > "$0"',
}


def sleeper_has_ended(id_file):
    try:
        return psutil.Process(int(id_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def once_started(id_file):
    """A tick that holds the deadline back until the launcher has started its sleeper."""
    return lambda: until(lambda: id_file.exists() and id_file.read_text())


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_nothing_that_a_launcher_starts_outlives_the_timeout(tmp_path, launcher):
    id_file = tmp_path / "id"
    command = ["sh", "-c", f"{LAUNCHERS[launcher]}; sleep 60", str(id_file)]
    with pytest.raises(DeviceTimeout):
        RealityCapture(command, 1000, timeout_s=0.05, tick=once_started(id_file)).try_out()
    until(lambda: sleeper_has_ended(id_file), 5)


def test_a_launcher_that_returns_before_the_work_is_done_leaves_nothing_running(tmp_path):
    id_file = tmp_path / "id"
    (tmp_path / "photos").mkdir()
    command = ["sh", "-c", LAUNCHERS["an orphan in its own session"], str(id_file)]
    with pytest.raises(DeviceError, match="wrote no mesh"):
        RealityCapture(command, 1000, timeout_s=60).reconstruct(tmp_path / "photos", {})
    until(lambda: sleeper_has_ended(id_file), 5)


def test_what_a_successful_script_starts_is_left_alone_even_when_another_fails(tmp_path):
    id_file = tmp_path / "id"
    command = ["sh", "-c", LAUNCHERS["an orphan in its own session"], str(id_file)]
    MxScript(command, tmp_path, 60).measure("a", None, tmp_path / "a")
    with pytest.raises(DeviceError, match="exit code 1"):
        MxScript(["false"], tmp_path, 60).measure("b", None, tmp_path / "b")
    assert not sleeper_has_ended(id_file)
    psutil.Process(int(id_file.read_text())).kill()


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["/no/such/RealityCapture"], "program_missing"),
        (["sh", "-c", "exec /no/such/wine"], "program_missing"),
        (["sh", "-c", "echo Your license has expired; exit 1"], "no_licence"),
        (["sh", "-c", "exit 112"], "disk_full"),
        (["sh", "-c", "exit 3"], "device_error"),
    ],
)
def test_trouble_with_the_installation_has_a_code_of_its_own_and_a_detail(command, code):
    with pytest.raises(DeviceError) as caught:
        RealityCapture(command, 1000, timeout_s=60).try_out()
    assert caught.value.code == code
    assert caught.value.detail
    assert caught.value.detail not in str(caught.value)


def test_another_program_does_not_inherit_the_password_of_the_broker(monkeypatch):
    monkeypatch.setenv("SURFGRADE_MQTT_PASSWORD", "secret")
    monkeypatch.setenv("SURFGRADE_LOT", "4711")
    with Child(["sh", "-c", 'test "$SURFGRADE_MQTT_PASSWORD/$SURFGRADE_LOT" = /4711']) as child:
        assert child.wait(30) == 0
