"""Run the file commands and a RealityCapture worker with a Windows Python, under Wine.

    micromamba create -p FOLDER --platform win-64 -c conda-forge python=3.12
    uv pip install --python-platform windows --python-version 3.12 --only-binary :all: \\
        --target FOLDER/Lib/site-packages -r pyproject.toml pydantic==2.7.1
    python scripts/try_wine.py FOLDER

The commands must give the results that they give on this machine. The worker takes a sample from a
simulated station on this machine. It was last run with Wine 8.0, which lacks a system library that
newer builds of pydantic and cryptography need. That run had cryptography 42.0.5.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import trial_station

ROOT = Path(__file__).resolve().parent.parent
MEASURED = "tiles/8/Prüfling 0.datx"


def install(python: Path) -> None:
    """Copy this checkout into the Windows Python. Its links become folders, as in a wheel."""
    packages = python / "Lib/site-packages"
    litter = shutil.ignore_patterns("__pycache__")
    shutil.copytree(
        ROOT / "src/surfgrade", packages / "surfgrade", ignore=litter, dirs_exist_ok=True
    )
    metadata = packages / f"surfgrade-{version('surfgrade')}.dist-info/METADATA"
    metadata.parent.mkdir(exist_ok=True)
    metadata.write_text(
        f"Metadata-Version: 2.1\nName: surfgrade\nVersion: {version('surfgrade')}\n"
    )


def run(*words: object) -> bytes:
    """Return a command's output. Under Wine, Python starts only if its streams are pipes."""
    done = subprocess.run(list(map(str, words)), input=b"", capture_output=True, timeout=900)
    if done.returncode:
        sys.exit(f"{words} ended with {done.returncode}:\n{done.stderr.decode(errors='replace')}")
    return done.stdout


def assert_same_features(first: dict, second: dict) -> None:
    assert first["features"].keys() == second["features"].keys()
    for name, value in first["features"].items():
        other = second["features"][name]
        is_same = value == other or math.isclose(value, other, rel_tol=1e-3, abs_tol=1e-5)
        assert is_same, (name, value, other)


def try_files(windows: list[str]) -> None:
    here = trial_station.SURFGRADE
    for grade in (2, 8):
        Path(f"tiles/{grade}").mkdir(parents=True)
        for number in range(4):
            export = f"tiles/{grade}/Prüfling {number}"
            run(*here, "simulate", "csi", "--grade", grade, "--pixels", 640, "--export", export)
    measure = ["measure", MEASURED, "--json"]
    assert_same_features(json.loads(run(*windows, *measure)), json.loads(run(*here, *measure)))
    run(*windows, "measure", MEASURED, "--report", "report.html")
    print("ok: measure, and its report", flush=True)

    run(*windows, "train", "tiles", "--out", "model.json", "--report", "model.html")
    grade = ["grade", MEASURED, "--model", "model.json", "--json"]
    assert json.loads(run(*windows, *grade))["grade"] == "8"
    assert json.loads(run(*here, *grade))["grade"] == "8"
    print("ok: train and grade, and the model works on this machine too", flush=True)

    run(*here, "simulate", "csi", "--grid", 2, 2, "--pixels", 400, "--loose", "--export", "fields")
    run(*windows, "stitch", "fields", "--out", "windows.x3p")
    run(*here, "stitch", "fields", "--out", "here.x3p")
    stitches = run(*here, "measure", "windows.x3p", "here.x3p", "--json")
    assert_same_features(*map(json.loads, stitches.splitlines()))
    print("ok: stitch", flush=True)


def try_worker(windows: list[str], python: Path) -> None:
    station = Path("station").resolve()
    port = trial_station.create(station)
    simulator = [f"Z:{python}/python.exe", "-m", "surfgrade.simulators.realitycapture"]
    Path("worker.toml").write_text(
        f"port = {port}\n[realitycapture]\ncommand = {json.dumps(simulator)}\n"
    )
    with trial_station.running(station) as client:
        run(*windows, "check", "--worker", "--config", "worker.toml")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([*windows, "worker", "--config", "worker.toml"], **pipes) as worker:
            try:
                event = client.trigger("powder").wait(240)
            finally:
                run("wineserver", "--kill")  # the one of this trial's own prefix
                print(worker.communicate()[1].decode(errors="replace"))
    assert getattr(event, "features", None), event
    print("ok: check, and a worker that runs the RealityCapture simulator")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the folder that has python.exe")
    parser.add_argument("--only", choices=["files", "worker"])
    options = parser.parse_args()
    python = options.python.resolve()
    install(python)
    work = python / "trial"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    os.chdir(work)
    os.environ |= {
        "WINEPREFIX": str(python / "wine-prefix"),
        "WINEDEBUG": "-all",
        # Wine's own C library lacks the complex functions that NumPy calls. Python's has them.
        # Without wbemprox, Python does not ask WMI for the platform, which Wine 8 cannot answer.
        "WINEDLLOVERRIDES": "ucrtbase=n,b;wbemprox,mscoree,mshtml,winedbg.exe=",
        "LC_ALL": "C.UTF-8",
    }
    run("wine", "winecfg", "-v", "win10")
    windows = ["wine", str(python / "python.exe"), "-m", "surfgrade"]
    if options.only != "worker":
        try_files(windows)
    if options.only != "files":
        try_worker(windows, python)


if __name__ == "__main__":
    main()
