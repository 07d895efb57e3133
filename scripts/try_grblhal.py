"""Build the real grblHAL firmware for this PC, and run the GRBL driver against it.

    git clone --recurse-submodules https://github.com/grblHAL/Simulator
    python scripts/try_grblhal.py Simulator

It needs cmake and a C compiler. The firmware runs on a pseudo-terminal, so its replies are real,
and its timing and its pins are not. It was last run with the simulator at commit c9f6b81.
"""

import argparse
import contextlib
import os
import subprocess
import tempfile
import time
import tty
from collections.abc import Callable, Iterator
from pathlib import Path

import serial

from surfgrade.drivers.devices import DeviceError, Pacing
from surfgrade.drivers.grbl import GrblTurntable

STEP_DEG = 360 / 3200


@contextlib.contextmanager
def running_firmware(program: Path, folder: str) -> Iterator[str]:
    """Provide a serial port on which the firmware starts a moment later, as a board's does.

    It keeps its settings in `folder`. This PC build hangs if a setting is written after a soft
    reset, so every trial that writes one gets a fresh start.
    """
    master, port = os.openpty()
    tty.setraw(port)
    later = ["sh", "-c", 'sleep 0.3; exec "$@"', "sh"]
    command = [*later, str(program), "-n", "-b", os.devnull, "-s", os.devnull]
    with subprocess.Popen(command, stdin=master, stdout=master, cwd=folder) as firmware:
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


def try_moves(port: str) -> None:
    """Turn, pulse both outputs, and raise the acceleration from the stored 10°/s²."""
    with GrblTurntable(port, Pacing(30, 200)) as table:
        print(table.describe())
        assert table.describe().startswith("grblHAL, 3200 steps a turn, 30°/s, 200°/s²")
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


def main() -> None:
    """Build the firmware, and make each trial."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a checkout of grblHAL/Simulator")
    source = parser.parse_args().source.resolve()
    build = source / "build"
    for arguments in (["-S", source, "-B", build], ["--build", build, "-t", "grblHAL_sim"]):
        subprocess.run(["cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
    steps: list[Callable[[str], None]] = [
        lambda port: store(port, f"$100={1 / STEP_DEG:.5f}", "$110=6000", "$30=10000"),
        try_moves,
        try_braking,
        lambda port: store(port, "$22=5"),
        try_required_homing,
    ]
    with tempfile.TemporaryDirectory() as folder:
        for step in steps:
            with running_firmware(build / "grblHAL_sim", folder) as port:
                step(port)
    print("All trials passed.")


if __name__ == "__main__":
    main()
