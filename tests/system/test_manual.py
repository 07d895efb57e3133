"""The manual's examples, run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import surfgrade
from harness import COMMAND, ROOT
from specimens import rough
from surfgrade.simulators.stitches import SimulatedStitch
from surfgrade.simulators.tiles import tile_field


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def run(*command, folder):
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": {**os.environ, "PATH": path}, "text": True}
    return subprocess.check_output(command, **options)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    files = {f"tiles/{g}/{n}.datx": tile_field(g, n) for g in (2, 8) for n in range(4)}
    files |= {f"fields/{n}.datx": f for n, f in SimulatedStitch(2, 0, (1, 2)).fields.items()}
    files |= dict.fromkeys(["new.datx", "scan.datx", "scans/a.sdf", "stitch.x3p"], tile_field(8, 9))
    for name, surface in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        surfgrade.write(folder / name, surface)
    np.savetxt(folder / "grid.txt", rough(0))
    return folder


def test_the_commands_on_files(lab):
    (measuring,), (grading,) = examples("measuring.md", "sh"), examples("grading.md", "sh")
    assert "1 of 1 files measured; wrote fields.html" in run("sh", "-ec", measuring, folder=lab)
    assert "new.datx (simulated): grade 8" in run("sh", "-ec", grading, folder=lab)


def test_the_recipe(tmp_path):
    (tmp_path / "mine.toml").write_text(*examples("measuring.md", "toml"))
    measured = surfgrade.measure(tile_field(1, 0, 128), tmp_path / "mine.toml")
    assert measured.recipe == "mine"
    assert 0 < measured.features["R.Sq"] < measured.features["W.Sq"]


def test_python_on_files_and_on_a_station(lab, new_station):
    on_files, on_station = examples("python.md", "python")
    assert run(sys.executable, "-c", on_files, folder=lab).endswith("1.0 8 None\n")
    station = new_station(simulated=True, coating={"model": str(lab / "coating.json")}).start()
    (lab / "plant").symlink_to(station.folder)
    assert run(sys.executable, "-c", on_station, folder=lab).endswith("\n0\n")


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./]+)(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.*)", (page.parent / target).read_text())
            assert anchor in ["", *(text.lower().replace(" ", "-") for text in headings)]
