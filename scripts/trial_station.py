"""A simulated station on loopback, for the scripts that try other programs against it.

As a command, it creates that station in the folder that it is given.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import tomlkit

from surfgrade import Client
from surfgrade.demo import free_ports

SURFGRADE = [sys.executable, "-m", "surfgrade"]
_SMALL_RIG = {
    "engine": "realitycapture",
    "mat": "mat.json",
    "photos": 13,
    "step_deg": 28,
    "dose_s": 0,
}


def create(folder: Path, **changes: object) -> int:
    """Create a station whose rig takes a few small photos for RealityCapture. Returns its port."""
    port = free_ports()
    for words in (
        ["init", folder, "--simulated", "--port", str(port)],
        ["mat", "--out", folder / "mat.pdf"],
    ):
        subprocess.run([*SURFGRADE, *words], check=True, stdout=subprocess.DEVNULL)
    file = folder / "station.toml"
    config = tomlkit.parse(file.read_text(encoding="utf-8")).unwrap()
    config["lines"]["powder"] |= _SMALL_RIG
    config["lines"]["powder"]["simulators"]["photo_width_px"] = 480
    config["lines"]["coating"]["command"] += ["--pixels", "640"]
    config |= {"workers": 0, "web": {"enabled": False}, **changes}
    file.write_text(tomlkit.dumps(config), encoding="utf-8")
    return port


@contextmanager
def running(folder: Path) -> Iterator[Client]:
    """Run the station in that folder, and give a client of it."""
    config = folder / "station.toml"
    with subprocess.Popen([*SURFGRADE, "run", "--config", config]) as station:
        try:
            with Client(config, timeout_s=120) as client:
                client.status()
                yield client
        finally:
            station.terminate()


if __name__ == "__main__":
    print(create(Path(sys.argv[1])))
