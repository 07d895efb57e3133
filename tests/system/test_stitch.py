"""Simulated stitches, through the command. The truth stays in the test."""

import base64
import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import harness
import surfgrade as api
from inline import json_lines, surfgrade
from specimens import rough, zygo_dat
from surfgrade.analysis.pipeline import surface_files
from surfgrade.api import files
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.stitches import SimulatedStitch
from surfgrade.simulators.tiles import NOISE_UM, tile_field


def export(fields, folder):
    folder.mkdir()
    for name, field in fields.items():
        api.write(folder / f"{name}.datx", field)
    return folder


def error_um(scene, folder, *options):
    """Against the true surface, less the one plane that no stitch can know."""
    (made,) = json_lines("stitch", folder, "--out", folder.parent / "stitch.x3p", *options)
    heights = api.read(made["file"]).heights_um
    file, position = next(iter(made["positions_px"].items()))
    origin = scene.true_positions_px[re.search(r"field-\d-\d", file)[0]] - position
    error = heights - scene.true_heights_um(origin, heights.shape)
    y, x = np.nonzero(np.abs(error - np.nanmedian(error)) < 20)
    terms = np.column_stack([np.ones(len(y[::7])), y[::7], x[::7]])
    piston, tilt_y, tilt_x = np.linalg.lstsq(terms, error[y[::7], x[::7]])[0]
    return (
        error
        - piston
        - tilt_y * np.arange(len(error))[:, None]
        - tilt_x * np.arange(error.shape[1])
    )


def test_a_six_by_six_stitch_is_recovered_and_holds_the_long_bands(tmp_path):
    scene = SimulatedStitch(2, seed=7, spikes=False)
    error = error_um(scene, export(scene.fields, tmp_path / "fields"))
    assert np.sqrt(np.nanmean(error**2)) < 2 * NOISE_UM
    assert np.isnan(error).mean() < 0.01
    (whole,) = json_lines("measure", tmp_path / "stitch.x3p")
    assert whole["features"]["WD.Sq"] > 0
    assert whole["features"]["WE.Sq"] > 0
    fields = json_lines("measure", tmp_path / "stitch.x3p", "--field-mm", 6.05, "--recipe", "raw")
    places = [(each["field"]["row"], each["field"]["column"]) for each in fields]
    assert places == list(np.ndindex(5, 5))


@pytest.mark.parametrize("signs", [(1, 1), (-1, 1), (1, -1)])
def test_a_missing_field_leaves_a_hole_whichever_way_the_stage_runs(tmp_path, signs):
    scene = SimulatedStitch(9, 1, (3, 4), 300, spikes=False)
    fields = {
        n: replace(f, stage_um=np.multiply(f.stage_um, signs).tolist())
        for n, f in scene.fields.items()
    }
    del fields["field-1-1"]
    error = error_um(scene, export(fields, tmp_path / "fields"))
    assert np.sqrt(np.nanmean(error**2)) < 2 * NOISE_UM
    assert np.isnan(error[320:460, 320:460]).all()


@pytest.mark.parametrize("kind", ["long waves", "grooves"])
def test_surfaces_with_little_to_hold_on_to_are_still_placed_truly(tmp_path, kind):
    fine, long = (ndimage.gaussian_filter(rough(0, (720, 720)), sigma) for sigma in (3, 40))
    truth = 100 * long if kind == "long waves" else 10 * fine[0] + 0.5 * fine
    rng, fields, corners = np.random.default_rng(0), {}, []
    for n, place in enumerate(np.ndindex(3, 3)):
        y, x = corner = 20 + 205 * np.array(place) + rng.integers(-4, 5, 2)
        heights = truth[y : y + 256, x : x + 256] + rough(n, (256, 256), 0.005)
        fields[n] = api.HeightMap(heights, (1, 1), False, (205.0 * place[0], 205.0 * place[1]))
        corners.append(corner)
    positions = np.array(
        list(api.stitch(export(fields, tmp_path / "fields")).positions_px.values())
    )
    assert np.ptp(positions - corners, axis=0).max() < 0.3


def test_a_spike_stays_one_point_and_gives_way_to_a_field_that_saw_better(tmp_path):
    scene = SimulatedStitch(5, 2, (1, 2), 300, spikes=False)
    scene.fields["field-0-0"].heights_um[[150, 150], [100, 270]] += 40
    error = error_um(scene, export(scene.fields, tmp_path / "fields"))
    assert error[np.abs(error) > 0.05] == pytest.approx([40], abs=0.1)


def test_fields_without_a_stage_position_take_a_table(tmp_path):
    scene, folder = SimulatedStitch(3, 3, (2, 2), 300, spikes=False), tmp_path / "fields"
    folder.mkdir()
    rows = ["File;X_mm;Y_mm"]
    for name, field in scene.fields.items():
        (folder / f"{name}.dat").write_bytes(zygo_dat(field.heights_um, 5.91))
        rows.append(f"C:\\scan\\{name}.DAT;{field.stage_um[1] / 1e3};{field.stage_um[0] / 1e3}")
    assert (
        "--positions" in surfgrade("stitch", folder, "--out", tmp_path / "a.x3p", status=1).stderr
    )
    (table := folder / "stage.csv").write_text("\n".join(rows))
    assert np.nanstd(error_um(scene, folder, "--positions", table)) < 2 * NOISE_UM


def test_a_field_of_another_tile_is_refused_by_name(tmp_path):
    fields = SimulatedStitch(3, 4, (2, 3), 300).fields
    fields["field-1-2"] = replace(tile_field(3, 0, 300), stage_um=fields["field-1-2"].stage_um)
    folder, out = export(fields, tmp_path / "fields"), tmp_path / "a.x3p"
    assert (
        "field-1-2.datx: no overlap matches"
        in surfgrade("stitch", folder, "--out", out, status=1).stderr
    )
    assert not out.exists()


def test_fields_that_disagree_in_an_overlap_are_refused_unless_that_is_allowed(tmp_path):
    fields = SimulatedStitch(1, 1, (1, 3), 300, spikes=False).fields
    y, x = np.indices((300, 300))
    fields["field-0-0"].heights_um[np.hypot(y - 150, x - 270) < 4] += 2  # dust does not count
    fields["field-0-2"].heights_um[:] += 0.1 * np.sin((x + y) / 9)  # vibration, 71 nm RMS
    folder = export(fields, tmp_path / "fields")
    out = tmp_path / "a.x3p"
    refusal = surfgrade("stitch", folder, "--out", out, status=1).stderr
    found = re.search(r"field-0-1.datx and \S*field-0-2.datx: they differ by (\S+) nm", refusal)
    # The median size of a sine is its RMS, and 1.48 medians estimate a standard deviation.
    assert float(found[1]) == pytest.approx(1.48 * 71, rel=0.15)
    assert not out.exists()
    surfgrade("stitch", folder, "--out", out, "--max-seam-um", 0.08, status=1)
    surfgrade("stitch", folder, "--out", out, "--max-seam-um", 0.15)
    (folder / "field-0-2.datx").unlink()
    surfgrade("stitch", folder, "--out", out)


def test_a_featureless_flat_is_placed_by_the_stage_when_told_how_it_runs(tmp_path):
    fields = {
        n: api.HeightMap(rough(n, (200, 200), 1e-3), (1, 1), False, (0, 160.0 * n))
        for n in range(3)
    }
    folder, out = export(fields, tmp_path / "fields"), tmp_path / "a.sdf"
    (made,) = harness.json_lines("stitch", folder, "--out", out, "--stage-axes", "-x+y")
    assert [x for _, x in made["positions_px"].values()] == pytest.approx([320, 160, 0])
    assert made["seam_rms_um"] == pytest.approx(np.sqrt(2) * 1e-3, rel=0.05)


def test_a_map_is_graded_field_by_field_and_never_whole_by_a_model_of_fields(tmp_path):
    for grade in (2, 8):
        export({n: tile_field(grade, n, 256) for n in range(10)}, tmp_path / str(grade))
    api.train(tmp_path, model := tmp_path / "model.json", method="squid")
    rows = [[tile_field(grade, 50, 256).heights_um for grade in row] for row in ((2, 8), (8, 8))]
    rows[1][1][:] = np.nan
    api.write(path := tmp_path / "<b>map.x3p", api.HeightMap(np.block(rows), (5.91, 5.91), True))
    assert "--field-mm" in json_lines("grade", path, "--model", model)[0]["reason"]
    options = ("--model", model, "--field-mm", 1.513, "--report", tmp_path / "map.html")
    assert surfgrade("grade", path, *options).stdout.splitlines()[1:3] == ["2  8", "8  -"]
    page = (tmp_path / "map.html").read_text()
    assert re.findall(r'title="[^"]*">(\w+)</div>', page)[:4] == ["2", "8", "8", "none"]
    assert "<b>map" not in page


def test_a_report_made_while_measuring_reads_once_and_is_the_one_made_afterwards(
    tmp_path, monkeypatch
):
    api.write(tile := tmp_path / "tile.sdf", tile_field(4, 0, 128))
    api.write(heap := tmp_path / "heap.ply", Heap(9, 0, volume_ml=20).scanned(0.45))
    api.report(list(api.measure_all([tile, heap])), tmp_path / "after.html")
    reads, read = [], files.read_surface
    monkeypatch.setattr(surface_files, "read_surface", lambda *a: reads.append(a) or read(*a))
    monkeypatch.setattr(files, "read_surface", lambda *given: reads.append(given) or read(*given))
    surfgrade("measure", tile, heap, "--report", tmp_path / "a.html", "--psd", tmp_path / "a.csv")
    assert len(reads) == 2
    during, after = (
        re.findall(r"data:image/(?:webp|jpeg)[^\"]*", (tmp_path / name).read_text())
        for name in ("a.html", "after.html")
    )
    assert during == after
    assert len(during) == 3 + 1  # bands P, WR and WA; and the relief


def test_a_folder_goes_to_a_table_spectra_and_one_self_contained_report(tmp_path):
    folder = export({n: tile_field(4, n, 600) for n in range(3)}, tmp_path / "tiles")
    (folder / "cut.datx").write_bytes(b"")
    outputs = {
        "--csv": folder / "a.csv",
        "--psd": folder / "psd.csv",
        "--report": folder / "a.html",
    }
    for run in (harness.surfgrade, surfgrade):  # the second must not take the first's outputs
        done = run("measure", folder, *(w for pair in outputs.items() for w in pair), status=1)
        assert len(done.stderr.splitlines()) == 1
    table, spectra = (
        list(csv.DictReader(outputs[o].read_text().splitlines())) for o in ("--csv", "--psd")
    )
    assert float(table[2]["WB.Sdq"]) == api.measure(folder / "2.datx").features["WB.Sdq"]
    assert {row["file"] for row in spectra} == {row["file"] for row in table}
    page = outputs["--report"].read_text()
    assert "cut.datx: the file is empty" in page
    sources = re.findall(r'src="([^"]*)"', page)
    assert len(sources) == 3 * (5 + 1)
    assert all(source.startswith("data:image/") for source in sources)
    plots = base64.b64decode(sources[5].partition(",")[2])
    assert b"Non-directional PSD" in plots
    assert b"Material ratio" in plots
