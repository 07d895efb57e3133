"""Faults that wait in a simulator for their moment."""

import argparse
import threading
from collections.abc import Mapping
from pathlib import Path


class Faults:
    """Each names its occasion, such as a move or a frame, and strikes on a chosen one."""

    def __init__(self, known: Mapping[str, str]) -> None:
        self.known = known
        self.struck: list[str] = []  # the last hundred
        self._armed: dict[str, tuple[int, float]] = {}
        self._lock = threading.Lock()

    def inject(self, name: str, after: int = 0, times: float = 1) -> None:
        """Let `after` occasions pass, then strike on so many. `math.inf` lasts until `mend`."""
        check_known(name, self.known)
        with self._lock:
            self._armed[name] = (after, times)

    def mend(self) -> None:
        with self._lock:
            self._armed.clear()

    def strikes(self, name: str) -> bool:
        """The simulator asks this once on each occasion."""
        with self._lock:
            after, times = self._armed.get(name, (0, 0))
            if not times:
                return False
            self._armed[name] = (after - 1, times) if after else (0, times - 1)
            if not after:
                self.struck[:] = [*self.struck[-99:], name]
            return not after


def check_known(name: str, known: Mapping[str, str]) -> None:
    if name not in known:
        raise ValueError(f"no fault is called {name!r}: choose from {', '.join(known)}")


def add_fault_options(parser: argparse.ArgumentParser, known: Mapping[str, str]) -> None:
    """For the simulators that are programs, each run of which is one occasion."""
    listed = "; ".join(f"{name}: {text}" for name, text in known.items())
    parser.add_argument("--fault", choices=known, metavar="NAME", help=f"on every run. {listed}")
    parser.add_argument("--faults", type=Path, help="a file from which each run takes one name")


def fault_of_this_run(options: argparse.Namespace) -> str | None:
    if options.faults and options.faults.exists() and (names := options.faults.read_text().split()):
        options.faults.write_text("".join(f"{name}\n" for name in names[1:]))
        return str(names[0])
    return str(options.fault) if options.fault else None
