"""Faults that are injected into a simulator, and occur at a chosen moment."""

import argparse
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

_HISTORY_LENGTH = 100


class _Armed(NamedTuple):
    after: int  # the occasions that are still to pass
    times: float


class Faults:
    """The faults of one simulator. Any thread may inject them.

    Each fault has its own kind of occasion, such as a move or a frame. `known` describes the
    faults by name, and `struck` lists the last hundred that occurred.
    """

    def __init__(self, known: Mapping[str, str]) -> None:
        self.known = known
        self.struck: list[str] = []
        self._armed: dict[str, _Armed] = {}
        self._lock = threading.Lock()

    def inject(self, name: str, after: int = 0, times: float = 1) -> None:
        """Let `after` occasions pass, then occur `times` times. `math.inf` lasts until `mend`."""
        check_known(name, self.known)
        with self._lock:
            self._armed[name] = _Armed(after, times)

    def mend(self) -> None:
        """Remove all injected faults."""
        with self._lock:
            self._armed.clear()

    def strikes(self, name: str) -> bool:
        """Whether the fault occurs now. The simulator asks this once on each occasion."""
        with self._lock:
            armed = self._armed.get(name)
            if armed is None or not armed.times:
                return False
            if armed.after:
                self._armed[name] = armed._replace(after=armed.after - 1)
                return False
            self._armed[name] = armed._replace(times=armed.times - 1)
            self.struck.append(name)
            del self.struck[:-_HISTORY_LENGTH]
            return True


def check_known(name: str, known: Mapping[str, str]) -> None:
    """Raise ValueError, with the choices, if there is no fault of this name."""
    if name not in known:
        raise ValueError(f"no fault is called {name!r}: choose from {', '.join(known)}")


def add_fault_options(parser: argparse.ArgumentParser, known: Mapping[str, str]) -> None:
    """Add --fault and --faults to a simulator that is a program. Each run is one occasion."""
    listed = "; ".join(f"{name}: {text}" for name, text in known.items())
    parser.add_argument("--fault", choices=known, metavar="NAME", help=f"on every run. {listed}")
    parser.add_argument("--faults", type=Path, help="a file from which each run takes one name")


def fault_of_this_run(options: argparse.Namespace) -> str | None:
    """The first name in the file of --faults, which is removed from it; or else --fault."""
    if options.faults and options.faults.exists():
        names = options.faults.read_text().split()
        if names:
            options.faults.write_text("".join(f"{name}\n" for name in names[1:]))
            return str(names[0])
    return str(options.fault) if options.fault else None
