"""The turntable drivers with other firmware, and with other stored settings, than the usual."""

import math

import pytest

from harness import until
from surfgrade.daemon.lines.rig.config import TurntableConfig
from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Pacing
from surfgrade.drivers.grbl import GrblTurntable
from surfgrade.drivers.zaber import ZaberTurntable
from surfgrade.simulators.grbl import GrblSimulator
from surfgrade.simulators.grbl_relatives import FluidNcSimulator, GrblHalSimulator
from surfgrade.simulators.zaber import ZaberSimulator

PACING = Pacing(1000, 5000)


@pytest.fixture
def port(tmp_path):
    return tmp_path / "tty"


def assert_arrives(table, board, angle_deg=18):
    table.make_ready()
    assert table.rotate_to(angle_deg) == pytest.approx(angle_deg, abs=0.001)
    assert not board.is_moving
    assert board.true_angle_deg == pytest.approx(angle_deg, abs=0.001)


@pytest.mark.parametrize("version", [(3, 7, 12), (3, 9, 4), (3, 9, 9)])
def test_fluidnc_makes_each_move_once_at_our_acceleration(port, version):
    with FluidNcSimulator(port, version) as board, GrblTurntable(board.port, PACING) as table:
        assert_arrives(table, board)
        assert table.describe().startswith("FluidNC, 3200 steps a turn")
        assert "$1" not in table.describe()
    assert board.motor.busy_s == pytest.approx(2 * math.sqrt(18 / 5000), rel=0.01)
    assert sum(" X18" in line for line in board.received) == 1


def test_fluidnc_that_joins_wifi_and_wants_homing_is_waited_for_and_unlocked(port, monkeypatch):
    monkeypatch.setattr("surfgrade.drivers.grbl._BOOT_S", 0.5)
    with FluidNcSimulator(port) as board:
        board.boot_s = 2.5  # longer than the driver waits for a board that prints nothing
        board.has_homing = True
        board.settings[1] = 25
        with GrblTurntable(board.port, PACING) as table:
            assert_arrives(table, board)
            assert "idle_ms" in table.describe()


def test_fluidnc_is_recognised_though_its_banner_was_changed(port, monkeypatch):
    monkeypatch.setattr("surfgrade.drivers.grbl._BOOT_S", 0.1)
    with FluidNcSimulator(port, (3, 9, 4)) as board:
        board.banner = "Turntable 2"
        with GrblTurntable(board.port, PACING) as table:
            assert_arrives(table, board)


def test_grblhal_turns_or_says_how_to_do_without_homing(port):
    with GrblHalSimulator(port) as board, GrblTurntable(board.port, PACING) as table:
        assert_arrives(table, board)
        assert table.describe().startswith("grblHAL")
    with GrblHalSimulator(port) as board:
        board.must_home = True
        with pytest.raises(DeviceError, match=r"homed.*\$22=0"):
            GrblTurntable(board.port, PACING)


def test_the_clear_relay_closes_whatever_the_top_spindle_speed(port):
    heard = []
    with GrblSimulator(port, heard.append) as board:
        board.settings[30] = 10_000
        with GrblTurntable(board.port, PACING) as table:
            table.pulse("clear", 0.01)
    assert heard == ["clear"]


@pytest.mark.parametrize(("configured", "expected"), [(200, 200), (None, 10)])
def test_a_stored_acceleration_is_raised_only_if_the_config_states_one(port, configured, expected):
    pacing = TurntableConfig(str(port), acceleration_deg_s2=configured).driver_settings().pacing
    with GrblSimulator(port) as board:
        board.settings[120] = 10
        with GrblTurntable(board.port, pacing):
            assert board.settings[120] == expected


def test_idle_before_a_move_has_started_is_not_taken_for_arrival(port):
    with GrblSimulator(port) as board, GrblTurntable(board.port, PACING) as table:
        board.faults.inject("false_idle")
        assert_arrives(table, board)
    assert board.faults.struck == ["false_idle"]


@pytest.mark.parametrize(
    ("simulator", "driver"), [(GrblSimulator, GrblTurntable), (ZaberSimulator, ZaberTurntable)]
)
def test_a_controller_that_falls_silent_in_a_long_move_is_stopped(
    port, monkeypatch, simulator, driver
):
    def hurry_once_it_moves():
        if board.true_angle_deg > 0:
            monkeypatch.setattr(f"{driver.__module__}._ANSWER_S", 0.05)

    with simulator(port) as board:
        board.faults.inject("silent")
        with (
            pytest.raises(DeviceTimeout),
            driver(board.port, Pacing(2, 100), tick=hurry_once_it_moves) as table,
        ):
            table.make_ready()
            table.rotate_to(40)
        until(lambda: not board.is_moving, 5)
        assert 0 < board.true_angle_deg < 30


def test_a_zaber_s_driver_is_enabled_but_not_during_an_emergency_stop(port):
    with ZaberSimulator(port) as board, ZaberTurntable(board.port, PACING) as table:
        board.disable_driver()
        assert_arrives(table, board)
        board.set_emergency_stop(pressed=True)
        with pytest.raises(DeviceError, match="emergency stop is pressed"):
            table.make_ready()
        assert sum("driver enable" in line for line in board.received) == 1
        board.set_emergency_stop(pressed=False)
        assert_arrives(table, board, 27)
