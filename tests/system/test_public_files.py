"""Real instrument files and meshes, against figures from independent tools."""

import hashlib
import shutil

import pytest

from harness import PUBLIC, needs_public_data, public_json
from inline import json_lines, surfgrade

pytestmark = needs_public_data
SURFACES, MESHES = public_json("surfaces/expected.json"), public_json("meshes/expected.json")
ZYGO = {name: facts for name, facts in SURFACES.items() if name.endswith((".dat", ".datx"))}
SOLID = {name: facts for name, facts in MESHES.items() if facts["triangles"]}


def test_height_maps_read_and_measure_as_expected():
    paths = [PUBLIC / "surfaces" / name for name in SURFACES]
    infos = json_lines("info", *paths)
    measured = json_lines("measure", "--recipe", "raw", "--pitch-um", 1, *paths)
    for (name, expected), info, result in zip(SURFACES.items(), infos, measured, strict=True):
        assert (info["kind"], info["shape"]) == ("heightmap", expected["shape"]), name
        pitch_um = expected["pitch_um"]
        assert info["pitch_um"] == (pitch_um and pytest.approx(pitch_um, rel=1e-6)), name
        assert info["valid_fraction"] == pytest.approx(expected["valid_fraction"], rel=1e-6), name
        sq_um = expected["Sq_um_plane_removed"]
        assert result["features"]["P.Sq"] == pytest.approx(sq_um, rel=1e-6), name


def test_files_that_are_no_height_maps_are_refused_for_the_right_reason():
    causes = {
        "x3p_point_cloud.x3p": "point cloud",
        "x3p_absolute_y.x3p": "regular grid",
        "profilometer_intensity.sur": "not lengths",
        "gwyddion_no_units.gwy": "unit",
    }
    not_maps = public_json("surfaces/expected_refusals.json").keys()
    assert not_maps - causes.keys() == {"dektak_line_scan.opdx"}
    assert json_lines("info", PUBLIC / "surfaces/dektak_line_scan.opdx")[0]["kind"] == "profile"
    done = surfgrade("measure", *(PUBLIC / "surfaces" / name for name in causes), status=1)
    assert not done.stdout
    for (name, cause), line in zip(causes.items(), done.stderr.splitlines(), strict=True):
        assert cause in line.partition(f"{name}: ")[2]


def test_meshes_read_and_measure_as_expected():
    paths = [PUBLIC / "meshes" / name for name in SOLID]
    infos, measured = json_lines("info", *paths), json_lines("measure", "--recipe", "raw", *paths)
    for (name, expected), info, result in zip(SOLID.items(), infos, measured, strict=True):
        assert (info["kind"], info["triangles"]) == ("mesh", expected["triangles"]), name
        found = [result["features"][f"normals.{metric}_p75"] for metric in ("angle", "area")]
        assert found == pytest.approx([expected["angle_p75_deg"], expected["area_p75"]], 1e-3), name


def test_each_file_cut_in_half_is_refused(tmp_path):
    paths = [PUBLIC / "meshes" / n for n in SOLID] + [PUBLIC / "surfaces" / n for n in SURFACES]
    for path in paths:
        data = path.read_bytes()
        (tmp_path / path.name).write_bytes(data[: len(data) // 2])
    done = surfgrade("info", tmp_path, status=1)
    assert not done.stdout
    assert [line for line in done.stderr.splitlines() if "truncated" not in line] == []
    assert len(done.stderr.splitlines()) == len(paths)


def test_each_file_copied_into_the_inbox_ends_in_its_event(new_station):
    station = new_station(workers=2).start()
    paths = [PUBLIC / "surfaces" / n for n in ZYGO] + [PUBLIC / "meshes" / n for n in MESHES]
    for path in paths:
        shutil.copyfile(path, station.inbox / path.name)
    events = {event["source"]["name"]: event for event in station.events(len(paths))}
    for path in paths:
        event = events[path.name]
        assert event["source"]["sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()
        assert (station.archived(event) / path.name).read_bytes() == path.read_bytes()
        if path.name in SOLID:
            assert (event["type"], event["line"], event["grade"]) == ("grade", "powder", None)
            assert "no scale" in event["reason"]
            expected = SOLID[path.name]["angle_p75_deg"]
            assert event["features"]["normals.angle_p75"] == pytest.approx(expected, rel=1e-3)
        elif path.name in MESHES:
            assert event["type"] == "failed"
            assert "point cloud" in event["reason"]
        elif ZYGO[path.name]["pitch_um"]:
            assert (event["type"], event["line"], event["grade"]) == ("grade", "coating", None)
            assert "no model" in event["reason"]
            assert event["features"]["P.Sq"] > 0
            assert not event["simulated"]
        else:
            assert (event["type"], event["code"]) == ("failed", "missing_pitch")
            assert "pitch_um" in event["reason"]
