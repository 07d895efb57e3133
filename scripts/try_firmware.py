"""Run the GRBL driver against a real firmware that its makers have ported to the PC.

    python scripts/try_firmware.py GRBL grbl_sim.exe
    python scripts/try_firmware.py grblHAL grblHAL_sim
    python scripts/try_firmware.py FluidNC program

The second argument is that program, from grbl/grbl-sim, grblHAL/Simulator or bdring/FluidNC
(version 4.0.4 or later). It runs on a pseudo-terminal, so its replies are real, and its timing and
its pins are not. The driver gives up a move that is late, so the program must keep up with real
time. grbl-sim simulates every clock cycle, and can be too slow for that at 16 MHz.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
import time
import tty
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import serial

from surfgrade.drivers.devices import DeviceError, Pacing
from surfgrade.drivers.grbl import GrblTurntable

STEP_DEG = 360 / 3200
FLUIDNC_CONFIG = f"""
name: Turntable
stepping:
  engine: Timed
  idle_ms: 255
axes:
  x:
    steps_per_mm: {1 / STEP_DEG:.5f}
    max_rate_mm_per_min: 6000
    acceleration_mm_per_sec2: 10
    motor0:
      standard_stepper:
        step_pin: gpio.12
        direction_pin: gpio.14
coolant:
  flood_pin: gpio.15
Relay:
  output_pin: gpio.17
"""
FLUIDNC_HOMING = """    homing:
      cycle: 1
    motor0:
      limit_neg_pin: gpio.16
"""
Trial = Callable[[str], None]


@contextlib.contextmanager
def running_firmware(command: list[str], folder: Path) -> Iterator[str]:
    """Provide a serial port on which the firmware starts a moment later, as a board's does.

    It keeps its settings in `folder`. The PC build of grblHAL hangs if a setting is written after
    a soft reset, so every trial gets a fresh start.
    """
    master, port = os.openpty()
    tty.setraw(port)
    later = ["sh", "-c", 'sleep 0.3; exec "$@"', "sh"]
    with subprocess.Popen([*later, *command], stdin=master, stdout=master, cwd=folder) as firmware:
        try:
            yield os.ttyname(port)
        finally:
            firmware.kill()
            os.close(port)
            os.close(master)


def store(port: str, *settings: str) -> None:
    """Write settings, as the owner of the table would in a terminal."""
    with serial.Serial(port, timeout=10) as link:
        link.read_until(b"for help]")
        for setting in settings:
            link.write(f"{setting}\n".encode())
            answer = link.read_until(b"ok")
            assert answer.endswith(b"ok"), (setting, answer)
        time.sleep(1)  # it saves them afterwards


def try_moves(name: str, port: str) -> None:
    """Turn, pulse both outputs, and raise the acceleration from the stored 10°/s²."""
    with GrblTurntable(port, Pacing(30, 200)) as table:
        print(table.describe())
        assert table.describe().startswith(f"{name}, 3200 steps a turn, 30°/s, 200°/s²")
        start_deg = table.make_ready()
        table.pulse("clear", 0.1)
        table.pulse("dose", 0.1)
        for turned_deg in (11, 22, 0):
            reached_deg = table.rotate_to(start_deg + turned_deg)
            print(f"asked for {start_deg + turned_deg:.3f}°, reached {reached_deg:.3f}°")
            assert abs(reached_deg - start_deg - turned_deg) <= STEP_DEG


def try_braking(port: str) -> None:
    """Give a long move up. The table must stop short, and be ready for the next set."""
    give_up_at = float("inf")

    def tick() -> None:
        if time.monotonic() > give_up_at:
            raise KeyboardInterrupt

    with (
        contextlib.suppress(KeyboardInterrupt),
        GrblTurntable(port, Pacing(10, 60), tick=tick) as table,
    ):
        start_deg = table.make_ready()
        give_up_at = time.monotonic() + 1
        table.rotate_to(start_deg + 300)
    with GrblTurntable(port, Pacing(10, 60)) as table:
        stopped_deg = table.make_ready()
    print(f"a move to 300° was stopped at {stopped_deg:.1f}°")
    assert 0 < stopped_deg < 100


def try_required_homing(port: str) -> None:
    """A controller that insists on homing must be refused with the remedy."""
    try:
        GrblTurntable(port, Pacing(10, 60))
    except DeviceError as error:
        print(error)
        assert "$22=0" in str(error)
    else:
        raise AssertionError("the controller did not insist on homing")


def make_trials(command: list[str], folder: Path, trials: list[Trial]) -> None:
    """Make each trial with a firmware that has just started."""
    for trial in trials:
        with running_firmware(command, folder) as port:
            trial(port)


def try_grbl(name: str, program: Path, folder: Path) -> None:
    """With homing on, GRBL starts locked and is unlocked. grblHAL insists on homing."""
    is_stock = name == "GRBL"
    trials: list[Trial] = [
        lambda port: store(port, f"$100={1 / STEP_DEG:.5f}", "$110=6000", "$30=10000"),
        partial(try_moves, name),
        try_braking,
        lambda port: store(port, "$22=1" if is_stock else "$22=5"),
        partial(try_moves, name) if is_stock else try_required_homing,
    ]
    # grbl-sim waits for new input although its buffer still holds some, so it gets no buffer.
    command = ["stdbuf", "--input=0", str(program), "-n", "-b", os.devnull, "-s", os.devnull]
    make_trials(command, folder, trials)


def try_fluidnc(program: Path, folder: Path) -> None:
    """With homing configured, FluidNC starts in an alarm and is unlocked."""
    config = folder / "native_localfs" / "config.yaml"
    config.parent.mkdir()
    config.write_text(FLUIDNC_CONFIG)
    make_trials([str(program)], folder, [partial(try_moves, "FluidNC"), try_braking])
    config.write_text(FLUIDNC_CONFIG.replace("    motor0:\n", FLUIDNC_HOMING))
    make_trials([str(program)], folder, [partial(try_moves, "FluidNC")])


def main() -> None:
    """Make the trials for one firmware."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("firmware", choices=["GRBL", "grblHAL", "FluidNC"])
    parser.add_argument("program", type=Path, help="the firmware as a program for this PC")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.firmware == "FluidNC":
            try_fluidnc(options.program.resolve(), Path(folder))
        else:
            try_grbl(options.firmware, options.program.resolve(), Path(folder))
    print("All trials passed.")


if __name__ == "__main__":
    main()
