"""The manual's examples, run as they are printed."""

import csv
import os
import re
import runpy
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import surfgrade
from harness import COMMAND, ROOT, free_ports, until
from inprocess import InProcessStation
from photography import photograph
from specimens import rough
from surfgrade.daemon.config.lines import LINE_KINDS
from surfgrade.daemon.config.station import load_config
from surfgrade.simulators.stitches import SimulatedStitch
from surfgrade.simulators.tiles import tile_field


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def run(*command, folder):
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    options = {"cwd": folder, "env": {**os.environ, "PATH": path}, "text": True}
    return subprocess.check_output(command, **options)


def adapt_config(config):
    """The manual's ports may be in use here. One worker is enough, and costs less."""
    text = config.read_text().replace("# workers = 2", "workers = 1")
    port = free_ports()
    config.write_text(text.replace("5579", str(port + 9)).replace("5570", str(port)))
    return port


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
    (measuring,), (grading,) = (
        examples("how-to/measuring.md", "sh"),
        examples("explanation/grading.md", "sh"),
    )
    assert "1 of 1 files measured; wrote fields.html" in run("sh", "-ec", measuring, folder=lab)
    assert "new.datx (simulated): grade 8" in run("sh", "-ec", grading, folder=lab)


def test_the_recipe(tmp_path):
    with_bands, with_parameters = examples("reference/recipes.md", "toml")
    (tmp_path / "few.toml").write_text(with_parameters)
    assert "P.Spd" in surfgrade.measure(tile_field(1, 0, 128), tmp_path / "few.toml").features
    (tmp_path / "mine.toml").write_text(with_bands)
    measured = surfgrade.measure(tile_field(1, 0, 128), tmp_path / "mine.toml")
    assert measured.recipe == "mine"
    assert 0 < measured.features["R.Sq"] < measured.features["W.Sq"]


def test_python_on_files_and_on_a_station(lab, new_station):
    on_files, on_station = examples("reference/python.md", "python")
    assert run(sys.executable, "-c", on_files, folder=lab).endswith("1.0 8 None\n")
    station = new_station(simulated=True, coating={"model": str(lab / "coating.json")}).start()
    (lab / "plant").symlink_to(station.folder)
    assert run(sys.executable, "-c", on_station, folder=lab).endswith("\n0\nlab 1\n")


def test_every_link_between_pages_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for target, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
            headings = re.findall(
                r"(?m)^#+ (.*)", (page.parent / target).read_text(errors="replace")
            )
            assert anchor in [
                "",
                *(re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings),
            ]


def test_the_generated_pages_agree_with_the_code():
    pages = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["generated_pages"]()
    stale = [path.name for path, text in pages.items() if path.read_text("utf-8") != text]
    assert len(pages) == 2
    assert not stale, "run `python scripts/write_reference.py`"


def test_commissioning_then_backups_then_keys(tmp_path, request):
    """One station is led through several pages, as their reader would."""
    start, label, train = examples("how-to/commissioning.md", "sh")
    init, change_folder, check, serve = start.splitlines()
    run("sh", "-ec", init, folder=tmp_path)
    config = (plant := tmp_path / change_folder.removeprefix("cd ")) / "station.toml"
    settings = [*examples("how-to/network.md", "toml"), *examples("how-to/disk.md", "toml")]
    adapt_config(config)
    config.write_text(config.read_text() + "".join(settings).replace("0.0.0.0", "127.0.0.1"))
    assert "FAILED" not in run("sh", "-ec", check, folder=plant)
    station = subprocess.Popen([COMMAND, *serve.removesuffix(" &").split()[1:]], cwd=plant)
    request.addfinalizer(lambda: (station.terminate(), station.wait()))
    with surfgrade.Client(config, timeout_s=60) as client:
        for number, grade in enumerate([1, 1, 8, 8, 8]):
            surfgrade.write(plant / "inbox" / f"{number}.datx", tile_field(grade, number))
            client.label(next(client.events(number)).sample_id, str(grade))
        assert "FAIL: WA.Sq is" in run("sh", "-ec", label, folder=plant)
        assert "6 samples queued" in run("sh", "-ec", train, folder=plant)
        until(lambda: not client.status().pending)
        assert next(client.events(11)).model
    assert "12 events" in run("sh", "-ec", *examples("how-to/backups.md", "sh"), folder=plant)
    run("sh", "-ec", *examples("how-to/export.md", "sh"), folder=plant)
    assert len((plant / "results.csv").read_text().splitlines()) == 1 + 6
    assert (tmp_path / "new-station" / "models" / "coating.json").exists()
    assert "label sample_id=A17" in run(
        "sh", "-ec", *examples("how-to/network.md", "sh"), folder=plant
    )


def test_the_reference_s_table(tmp_path):
    (table,) = examples("how-to/drift.md", "toml")
    (tmp_path / "station.toml").write_text(f'[lines.coating]\nkind = "instrument"\n{table}')
    assert (
        load_config(tmp_path / "station.toml").lines["coating"].reference.tolerance_pct["WB.Sq"]
        == 3
    )


def test_the_readme(lab, request):
    """Its first two commands are test_demo's and this test run's own."""
    _, serving, on_files = examples("../README.md", "sh")
    init, serve = serving.splitlines()
    run("sh", "-ec", init, folder=(home := lab / "readme").mkdir() or home)
    port = adapt_config(home / "plant" / "station.toml")
    station = subprocess.Popen([COMMAND, *serve.split()[1:]], cwd=home)
    request.addfinalizer(lambda: (station.terminate(), station.wait()))
    photograph(lab / "photos", angles=range(0, 360, 30), width_px=720)
    assert "new.datx (simulated): grade 8" in run("sh", "-ec", on_files, folder=lab)
    assert surfgrade.info(lab / "heap.ply")["triangles"] > 10_000
    assert "Powder" in run(
        "curl", "-sf", "--retry", "9", "--retry-connrefused", f"127.0.0.1:{port + 3}", folder=lab
    )


def test_printing_the_mat(tmp_path):
    run("sh", "-ec", *examples("how-to/rig.md", "sh"), folder=tmp_path)
    assert (tmp_path / "mat.pdf").read_bytes().startswith(b"%PDF")


def test_the_line_kind_in_adding_a_part(tmp_path, monkeypatch):
    module = ModuleType("snapshot")
    monkeypatch.setitem(sys.modules, "snapshot", module)
    exec(*examples("how-to/extending.md", "python"), vars(module))
    monkeypatch.setitem(LINE_KINDS, "snapshot", "snapshot:SnapshotConfig")
    (table,) = examples("how-to/extending.md", "toml")
    (tmp_path / "station.toml").write_text(f"workers = 0\n{table}")
    with closing(InProcessStation(tmp_path, model=False)) as station:
        station.trigger("bench")
        station.run()
        (tmp_path / "latest.sdf").write_text("rough")
        station.trigger("bench")
        station.run()
        station.work()
        missing, measured = station.events()
    assert missing.code == "device_error"
    assert (measured.line, measured.source.name) == ("bench", "latest.sdf")
    assert measured.features


def start_station(command, folder, request):
    """Run a tutorial's `surfgrade run`, as its reader does in a second terminal."""
    station = subprocess.Popen([COMMAND, *command.split()[1:]], cwd=folder)
    request.addfinalizer(lambda: (station.terminate(), station.wait()))


def test_the_coating_lab_tutorial(tmp_path, request, monkeypatch):
    """On small fields, which are quicker to make and to measure."""
    monkeypatch.setenv("SURFGRADE_SIMULATOR_SEED", "tutorial")
    *on_files, serve, copy_in, export, product, lot = examples("tutorials/coating-lab.md", "sh")
    script = "".join(on_files).replace("simulate csi", "simulate csi --pixels 384")
    printed = run("sh", "-ec", script, folder=tmp_path)
    assert re.search(r"smooth.datx .*grade 8 .*pass", printed)
    assert re.search(r"rough.datx .*grade 3 .*FAIL", printed)
    config = tmp_path / "lab" / "station.toml"
    adapt_config(config)
    start_station(serve, tmp_path, request)
    run("sh", "-ec", copy_in, folder=tmp_path)
    with surfgrade.Client(config, timeout_s=60) as client:
        assert next(client.events(0)).passed
    run("sh", "-ec", export, folder=tmp_path)
    assert "smooth" in (tmp_path / "results.csv").read_text()
    run("sh", "-ec", product, folder=tmp_path)
    with surfgrade.Client(config, timeout_s=60) as client:
        assert [each.feature for each in next(client.events(1)).violations] == ["WA.Sq", "score"]
    assert "FAIL: its only sample failed" in run("sh", "-ec", lot, folder=tmp_path)


def test_the_dryer_tutorial_up_to_its_first_label(tmp_path, request):
    """With only 12 photos, to be quick. The rest of the tutorial takes twelve more heaps."""
    init, check, serve, trigger, export, label, *_ = examples("tutorials/dryer.md", "sh")
    run("sh", "-ec", init, folder=tmp_path)
    dryer = tmp_path / "dryer"
    config = dryer / "station.toml"
    adapt_config(config)
    config.write_text(config.read_text().replace("# photos = 33", "photos = 12\nstep_deg = 30"))
    assert check == "surfgrade check --turn\n"  # which the commissioning page's test runs
    start_station(serve, dryer, request)
    with surfgrade.Client(config, timeout_s=60) as client:
        client.status()
    assert "first: labelled 0" in run("sh", "-ec", trigger + export + label, folder=dryer)
    (row,) = csv.DictReader((dryer / "results.csv").read_text("utf-8-sig").splitlines())
    assert (row["product"], row["passed"]) == ("trim", "True")
    assert float(row["heap.density_g_ml"]) == pytest.approx(80 / float(row["heap.volume_ml"]), 1e-3)
