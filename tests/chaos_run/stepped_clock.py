"""Runs surfgrade with a wrong clock: stepped_clock.py OFFSET_FILE COMMAND...

The file holds the seconds by which the clock is ahead, and may change at any time. Only this
process sees that time. Its monotonic clock goes on as usual, as it does when a clock is set.
"""

import sys
import threading
import time
from pathlib import Path

from surfgrade.cli import main

sys.modules["pytest"] = None  # or time_machine loads it, and the station seems to need more memory

import time_machine  # noqa: E402


def follow(path, clock, offset_s):
    while True:
        time.sleep(0.05)
        wanted_s = float(path.read_text())
        clock.shift(wanted_s - offset_s)
        offset_s = wanted_s


if __name__ == "__main__":
    path = Path(sys.argv.pop(1))
    offset_s = float(path.read_text())
    clock = time_machine.travel(time.time() + offset_s).start()
    threading.Thread(target=follow, args=(path, clock, offset_s), daemon=True).start()
    main()
