"""Both turntable drivers, on pseudo-terminals. What their faults do to a sample is tested apart."""

import errno
import math
import os
import signal
import subprocess
import sys
from unittest import mock

import pytest
import serial
from zaber_motion import BadDataException, DeviceDbSourceType, Library, MovementFailedException
from zaber_motion.ascii import Connection, DigitalOutputAction

from harness import until
from surfgrade.drivers import advice
from surfgrade.drivers.devices import (
    DeviceError,
    DeviceTimeout,
    Disconnected,
    Pacing,
    TurntableSettings,
    keep_waiting,
)
from surfgrade.drivers.grbl import GrblTurntable
from surfgrade.drivers.registry import TURNTABLES
from surfgrade.drivers.zaber import ZaberTurntable
from surfgrade.simulators.grbl import GrblSimulator
from surfgrade.simulators.zaber import ZaberSimulator

BRISK = Pacing(200_000, 1e9)
MODELS = {
    "grbl": GrblSimulator,
    "zaber": ZaberSimulator,
    "old zaber": lambda *given: ZaberSimulator(*given, firmware=6.25, wraps=True),
}


@pytest.fixture
def port(tmp_path):
    return tmp_path / "tty"


@pytest.fixture
def heard():
    return []


@pytest.fixture(params=MODELS)
def board(request, port, heard):
    with MODELS[request.param](port, heard.append) as simulator:
        yield simulator


def connect(board, pacing=BRISK, tell=lambda level: None, **options):
    if isinstance(board, GrblSimulator):
        return GrblTurntable(board.port, pacing, start_input=("P", tell), **options)
    outputs = {"dose": 1, "clear": 2}
    return ZaberTurntable(board.port, pacing, start_input=("1", tell), outputs=outputs, **options)


def half_step_deg(board):
    return 180 / board.motor.steps_per_turn + 1e-9


def test_the_simulator_answers_as_grbl_1_1h_is_recorded_to(port):
    exchanges = [
        (b"", b"\r\nGrbl 1.1h ['$' for help]\r\n"),
        (b"$G\n", b"[GC:G0 G54 G17 G21 G90 G94 M5 M9 T0 F0 S0]\r\nok\r\n"),
        (b"G21\r\n", b"ok\r\nok\r\n"),
        (b"G1 X1\n", b"error:22\r\n"),
        (b"G1 X1e-05 F600\n", b"error:20\r\n"),
        (b"G4\n", b"error:28\r\n"),
        (b"G90 G1 X22 F6000\nG4 P0\n", b"ok\r\nok\r\n"),
        (b"?", b"<Idle|MPos:22.050,0.000,0.000|FS:0,0|WCO:0.000,0.000,0.000>\r\n"),
        (b"G1 X300 F60\nG4 P0\n", b"ok\r\n"),
        (
            b"\x18",
            b"ALARM:3\r\nok\r\n\r\nGrbl 1.1h ['$' for help]\r\n[MSG:'$H'|'$X' to unlock]\r\n",
        ),
        (b"M9\n", b"error:9\r\n"),
        (b"$X\n", b"[MSG:Caution: Unlocked]\r\nok\r\n"),
    ]
    with GrblSimulator(port), serial.Serial(str(port), timeout=10) as link:
        for sent, expected in exchanges:
            link.write(sent)
            assert link.read(len(expected)) == expected


def test_zaber_s_own_client_drives_the_simulator(port, tmp_path):
    # With a file as its device database, the library has no reason to go to the network.
    Library.set_device_db_source(DeviceDbSourceType.FILE, str(tmp_path / "none.sqlite"))
    with (
        ZaberSimulator(port) as stage,
        Connection.open_serial_port(os.path.realpath(port), direct=True) as link,
    ):
        link.default_request_timeout = 2000  # detection always waits this long
        (device,) = link.detect_devices(identify_devices=False)
        link.default_request_timeout = 20_000
        axis = device.get_axis(1)
        assert axis.warnings.get_flags() == {"WR"}
        with pytest.raises(BadDataException):
            axis.move_absolute(100)
        axis.home()
        axis.move_absolute(round(axis.settings.get("limit.cycle.dist") * 11 / 360))
        assert stage.true_angle_deg == pytest.approx(11, abs=0.001)
        axis.move_relative(-933)
        assert axis.get_position() == 46_000
        device.io.set_digital_output(2, DigitalOutputAction.ON)
        stage.start_input = True
        assert (stage.outputs, device.io.get_digital_input(1)) == ({"clear"}, True)
        device.io.set_digital_output_schedule(2, DigitalOutputAction.ON, DigitalOutputAction.OFF, 5)
        until(lambda: not stage.outputs)
        stage.faults.inject("stall")
        with pytest.raises(MovementFailedException, match="FS"):
            axis.move_absolute(0)
        axis.driver_disable()
        assert axis.warnings.get_flags() == {"FO"}
        axis.driver_enable()
        assert not axis.warnings.get_flags()


def test_every_step_arrives_and_is_reported_as_it_is(board):
    with connect(board, Pacing(6000, 200_000)) as table:
        assert table.make_ready() == 0
        for step in range(33):
            reported = table.rotate_to(11 * step)
            assert not board.is_moving
            assert reported == pytest.approx(board.true_angle_deg, abs=0.001)
            assert reported == pytest.approx(11 * step, abs=half_step_deg(board))


@pytest.mark.parametrize("board", ["grbl", "zaber"], indirect=True)
def test_a_thousand_revolutions_leave_no_error(board):
    """To and fro, as the station turns, by way of angles that are no whole number of steps."""
    with connect(board) as table:
        for _ in range(500):
            table.make_ready()
            for angle_deg in (359.9, 187, 0):
                table.rotate_to(angle_deg)
                assert abs(board.true_angle_deg - angle_deg) <= half_step_deg(board)
        assert board.true_angle_deg == 0


def test_a_thousand_revolutions_one_way_leave_no_error_either(port):
    with GrblSimulator(port) as board, connect(board) as table:
        table.make_ready()
        for angle_deg in range(0, 360_001, 341):
            table.rotate_to(angle_deg)
        # GRBL's 32-bit floats are 0.03° apart up there.
        assert board.true_angle_deg == pytest.approx(angle_deg, abs=half_step_deg(board) + 0.05)


def test_a_move_takes_as_long_as_the_gentle_acceleration_demands(board):
    with connect(board, Pacing(100, 500)) as table:
        table.make_ready()
        table.rotate_to(9)
    assert board.motor.busy_s == pytest.approx(2 * math.sqrt(9 / 500), rel=0.01)


def test_grbl_in_work_coordinates_on_a_board_that_does_not_restart(port):
    with GrblSimulator(port, restarts_on_open=False) as board:
        board.settings[10] = 2
        board.motor.recount(3200 * 14 + 800)
        with connect(board) as table:
            assert table.make_ready() == 90
            assert table.rotate_to(112) == pytest.approx(112.05)
    assert board.received[-2:] == ["G21 G90 G53 G1 X5152.000", "G4 P0"]


def test_outputs_are_pulsed_and_end_off(board, heard):
    with connect(board) as table:
        table.pulse("clear", 0.01)
        table.pulse("dose", 0.01)
        assert (heard, board.outputs) == (["clear", "dose"], set())


def test_an_abandoned_pulse_ends_off(board):
    def give_up():
        if board.outputs:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), connect(board, tick=give_up) as table:
        table.pulse("dose", 600)
    until(lambda: not board.outputs)


PULSING = """
import sys
from surfgrade.drivers import devices, grbl, zaber
kind, port, output, duration_s = sys.argv[1:]
if kind == "GrblSimulator":
    table = grbl.GrblTurntable(port, devices.Pacing(1, 1))
else:
    table = zaber.ZaberTurntable(port, devices.Pacing(1, 1), outputs={"dose": 1, "clear": 2})
table.pulse(output, float(duration_s))
"""


def kill_in_mid_pulse(board, output, duration_s):
    """The board itself kills the host as the output goes on, so no short pulse can be missed."""
    words = [type(board).__name__, board.port, output, str(duration_s)]
    outputs_at_kill = []

    def kill(_):
        outputs_at_kill.append(set(board.outputs))
        host.kill()

    with (
        mock.patch.object(board, "_on_output", kill),
        subprocess.Popen([sys.executable, "-c", PULSING, *words]) as host,
    ):
        host.wait()
    assert outputs_at_kill == [{output}]
    assert host.returncode == -signal.SIGKILL


@pytest.mark.parametrize("output", ["dose", "clear"])
@pytest.mark.parametrize("board", ["grbl", "zaber"], indirect=True)
def test_the_controller_ends_the_pulse_of_a_host_that_is_killed(board, output):
    kill_in_mid_pulse(board, output, 0.7)
    until(lambda: not board.outputs)


@pytest.mark.parametrize("output", ["dose", "clear"])
def test_connecting_ends_the_pulse_of_a_host_that_was_killed(board, output):
    kill_in_mid_pulse(board, output, 600)
    assert board.outputs == {output}
    with connect(board):
        assert not board.outputs


def test_the_start_input_is_seen_during_a_move_and_giving_up_stops_the_table(board):
    def tell(level):
        if level:
            board.start_input = False
            raise KeyboardInterrupt
        board.start_input = board.true_angle_deg > 0.1

    with pytest.raises(KeyboardInterrupt), connect(board, Pacing(2, 100), tell) as table:
        table.make_ready()
        table.rotate_to(300)
    assert not board.is_moving
    assert board.true_angle_deg < 200


@pytest.mark.parametrize("board", ["grbl", "old zaber"], indirect=True)
def test_a_line_that_garbles_every_move_never_passes_for_arrival(board):
    board.faults.inject("garbled_command", times=math.inf)
    with pytest.raises(DeviceError, match=r"not at 11|no Zaber stage"), connect(board) as table:
        table.make_ready()
        table.rotate_to(11)


def test_a_restart_between_moves_is_noticed_even_without_a_banner(port):
    with GrblSimulator(port) as board, connect(board) as table:
        table.make_ready()
        table.rotate_to(22)
        board.power_cycle(greets=False)
        with pytest.raises(DeviceError, match="angle is unknown"):
            table.rotate_to(33)
        assert board.true_angle_deg == pytest.approx(22.05)


@pytest.mark.skipif("SURFGRADE_TEST_GRBL" not in os.environ, reason="names no real controller")
def test_real_grbl_firmware():
    """This turns the table, and pulses both outputs."""
    port, levels = os.environ["SURFGRADE_TEST_GRBL"], []

    def give_up():
        if len(levels) > 12:
            raise KeyboardInterrupt

    with (
        pytest.raises(KeyboardInterrupt),
        GrblTurntable(port, Pacing(2, 60), tick=give_up, start_input=("P", levels.append)) as table,
    ):
        table.rotate_to(table.make_ready() + 300)
    with GrblTurntable(port, Pacing(15, 60)) as table:
        start_deg = table.make_ready()
        table.pulse("clear", 0.1)
        table.pulse("dose", 0.1)
        for turned_deg in (11, 22, 33, 0):
            reached_deg = table.rotate_to(start_deg + turned_deg)
            assert reached_deg == pytest.approx(start_deg + turned_deg, abs=0.2)


def test_a_port_that_cannot_be_used_says_what_to_do(port, monkeypatch):
    monkeypatch.setattr("surfgrade.drivers.grbl._BOOT_S", 0.1)
    with pytest.raises(Disconnected, match=r"cannot open the turntable.*turntable\.port"):
        GrblTurntable(str(port), BRISK)
    with ZaberSimulator(port) as board:
        with connect(board), pytest.raises(Disconnected, match=rf"process {os.getpid()}\) holds"):
            connect(board)
        assert f"usermod -aG {port.group()}" in advice.for_serial_port(board.port, errno.EACCES)
        with pytest.raises(DeviceTimeout, match=r"no GRBL controller.*turntable\.protocol"):
            GrblTurntable(board.port, BRISK)


def give_up_once_moving(board, then=lambda: None):
    def tick():
        if board.true_angle_deg > 0.1:
            then()
            raise KeyboardInterrupt

    return tick


def test_a_zaber_stage_is_stopped_and_its_other_output_ends_though_one_output_is_refused(port):
    channels = {"dose": 1, "clear": 2}
    with ZaberSimulator(port) as board:
        tick = give_up_once_moving(board, then=lambda: channels.update(dose=99))
        with (
            pytest.raises(KeyboardInterrupt),
            ZaberTurntable(board.port, Pacing(2, 100), tick=tick, outputs=channels) as table,
        ):
            table.make_ready()
            table.rotate_to(300)
        assert any(" stop:" in line for line in board.received)
        assert "io set do 2 0" in board.received[-1]
        until(lambda: not board.is_moving, 5)


@pytest.mark.parametrize("board", ["grbl", "zaber"], indirect=True)
def test_a_table_is_stopped_though_the_name_of_its_port_has_gone(board, tmp_path):
    (name := tmp_path / "by-id").symlink_to(board.port)
    driver = GrblTurntable if isinstance(board, GrblSimulator) else ZaberTurntable
    tick = give_up_once_moving(board, then=name.unlink)
    with pytest.raises(KeyboardInterrupt), driver(str(name), Pacing(2, 100), tick=tick) as table:
        table.make_ready()
        table.rotate_to(300)
    until(lambda: not board.is_moving, 5)


def test_grbl_ends_a_pulse_though_the_listener_of_the_start_input_keeps_failing(port):
    def tell(level):
        if board.outputs:
            raise OSError("the trigger cannot be stored")

    with GrblSimulator(port) as board:
        with pytest.raises(OSError, match="trigger"), connect(board, tell=tell) as table:
            table.pulse("dose", 600)
        until(lambda: not board.outputs, 5)


@pytest.mark.parametrize("board", ["grbl", "zaber"], indirect=True)
def test_a_table_is_opened_by_its_name_in_the_registry(board, heard):
    name, pin = ("grbl", "P") if isinstance(board, GrblSimulator) else ("zaber", 1)
    settings = TurntableSettings(
        port=board.port, pacing=BRISK, start_input=pin, outputs_in_use=frozenset(["dose"])
    )
    TURNTABLES[name].check(settings)
    levels = []
    with TURNTABLES[name].open(settings, keep_waiting, levels.append) as table:
        table.watch()
        table.pulse("dose", 0.01)
    assert (heard, set(levels)) == (["dose"], {False})
