import threading

import pytest
import serial

from harness import until
from surfgrade.drivers.devices import DeviceError, DeviceTimeout
from surfgrade.drivers.grbl import GrblTurntable
from surfgrade.simulators.grbl import GrblSimulator

HALF_STEP_DEG = 360 / 3200 / 2


@pytest.fixture
def port(tmp_path):
    return tmp_path / "tty"


@pytest.fixture
def board(port):
    with GrblSimulator(port) as simulator:
        yield simulator


def test_the_simulator_answers_as_grbl_1_1h_is_recorded_to(board, port):
    exchanges = [
        (b"", b"\r\nGrbl 1.1h ['$' for help]\r\n"),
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
    with serial.Serial(str(port), timeout=10) as link:
        for sent, expected in exchanges:
            link.write(sent)
            assert link.read(len(expected)) == expected


@pytest.mark.parametrize("report_mask", [1, 2])
def test_every_step_arrives_and_rounding_never_adds_up(board, port, report_mask):
    board.settings[10] = report_mask
    with GrblTurntable(str(port), 600) as table:
        for step in range(33):
            reported = table.rotate_to(11 * step)
            assert not board.is_moving
            assert reported == pytest.approx(board.true_angle_deg, abs=0.001)
            assert reported == pytest.approx(11 * step, abs=HALF_STEP_DEG)
    assert board.received[-2:] == ["G21 G90 G94 G53 G1 X352.000 F36000.0", "G4 P0"]


def test_a_board_that_does_not_restart_on_opening_is_reset(port):
    with GrblSimulator(port, restarts_on_open=False), GrblTurntable(str(port), 600) as table:
        assert table.rotate_to(22) == 22.05


def test_outputs_are_pulsed_and_end_off(port):
    heard = []
    with GrblSimulator(port, heard.append) as board, GrblTurntable(str(port), 600) as table:
        table.pulse("clear", 0.01)
        table.pulse("dose", 0.01)
        assert (heard, board.outputs) == (["spindle", "flood"], set())


@pytest.mark.parametrize(
    ("mishap", "message"),
    [("soft_reset", "alarm 3"), ("power_cycle", "angle is unknown"), ("unplug", "lost the")],
)
def test_a_move_cut_short_never_passes_for_arrival(board, port, mishap, message):
    def strike():
        until(lambda: board.true_angle_deg > 1)
        getattr(board, mishap)()

    (saboteur := threading.Thread(target=strike)).start()
    with pytest.raises(DeviceError, match=message), GrblTurntable(str(port), 10) as table:
        table.rotate_to(300)
    saboteur.join()


def test_a_move_that_is_abandoned_stops_the_table(board, port):
    def give_up():
        if board.true_angle_deg > 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), GrblTurntable(str(port), 5, tick=give_up) as table:
        table.rotate_to(300)
    assert not board.is_moving
    assert board.true_angle_deg < 100


def test_a_wrong_port_says_what_to_check(port):
    with pytest.raises(DeviceError, match=r"cannot open the turntable.*turntable\.port"):
        GrblTurntable(str(port), 10)
    with pytest.raises(DeviceTimeout, match="no GRBL controller answers"):
        GrblTurntable("loop://", 10)
