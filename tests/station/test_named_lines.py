"""Any number of lines of each kind, and what a sample keeps from the moment it was taken."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from harness import ROOT
from inprocess import MODEL, input_of
from surfgrade import StationError
from surfgrade.analysis.photos.mat import load_mat
from surfgrade.analysis.sample_input import PhotoSet, SurfaceFile
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.store.history import labelled_samples
from surfgrade.daemon.store.samples import RELEASE
from surfgrade.protocols.commands import Regrade, Retry, Trigger

LAB = {"kind": "inbox", "recipe": "raw", "product": "matt", "inbox": {"path": "lab"}}


def test_each_line_has_its_own_inbox_product_and_model(inprocess_station):
    station = inprocess_station(lines={"lab": LAB})
    station.drop("a.dat", "rough")
    station.drop("a.dat", "rough", line="lab")
    station.run(4)
    assert [(event.line, event.product, event.grade) for event in station.work()] == [
        ("coating", None, "rough"),
        ("lab", "matt", None),
    ]
    lines = station.status().lines
    assert [(line.kind, line.can_trigger) for line in lines.values()] == [
        ("instrument", True),
        ("inbox", False),
    ]


def test_a_new_kind_of_line_needs_only_its_class_and_its_registration(inprocess_station):
    line = {"kind": "snapshot", "model": str(MODEL)}
    station = inprocess_station(lines={"dryer1": line, "dryer2": line})
    station.trigger("dryer2", "smooth heap")
    station.trigger("dryer1", "rough heap")
    outcomes = [(event.line, event.grade) for event in station.work()]
    assert outcomes == [("dryer2", "smooth"), ("dryer1", "rough")]


@pytest.mark.parametrize("command", [Trigger, Regrade, Retry])
def test_an_unknown_line_is_refused_with_the_names_that_exist(inprocess_station, command):
    station = inprocess_station(lines={"lab": LAB})
    with pytest.raises(StationError, match="no line 'powder': this station has coating, lab"):
        station.ask(command("powder"))
    with pytest.raises(StationError, match="only takes the files in its inbox"):
        station.trigger("lab")


def test_a_mesh_that_nobody_triggered_goes_to_the_line_for_meshes(inprocess_station):
    station = inprocess_station(
        powder={"kind": "rig", "product": "trim"},
        coating={"meshes_to": "powder", "product": "satin"},
    )
    station.take("mesh", "rough", "junk")
    mesh, height_map, junk = station.work()
    assert (mesh.line, mesh.recipe, mesh.product) == ("powder", "powder", "trim")
    assert (height_map.line, height_map.recipe, height_map.product) == ("coating", "raw", "satin")
    assert (junk.line, junk.taken_on, junk.product) == (None, "coating", "satin")


def test_a_regrade_uses_the_settings_that_the_sample_was_taken_under(inprocess_station):
    station = inprocess_station(inbox={"pitch_um": 5, "unit": "um"}, coating={"product": "satin"})
    station.take("rough")
    station.run(2)
    (first,) = station.work()
    station.restart(inbox={"pitch_um": 9, "unit": "mm"}, coating={"product": "matt"})
    station.ask(Regrade("coating"))
    job = station.claim()
    assert input_of(job) == SurfaceFile(pitch_um=5, unit="um")
    station.finish(job)
    again = station.events()[-1]
    assert (again.product, again.sampled, again.order) == ("satin", first.sampled, first.order)
    assert again.time > first.time > first.sampled
    assert again.release == RELEASE
    assert len(again.recipe_digest) == 64


def test_samples_of_a_line_that_was_removed_fail_and_can_be_retried(inprocess_station):
    station = inprocess_station(lines={"lab": LAB})
    station.take("rough", line="lab")
    station.restart(lines={"lab": None})
    assert [event.code for event in station.work()] == ["unknown_line"]
    station.restart(lines={"lab": LAB})
    assert station.ask(Retry()).samples == 1
    assert station.work()[0].features


@pytest.fixture
def old_station(tmp_path):
    """Stored by release 0.2.0. To keep it small, it lacks the photos and the heap's content."""
    folder = shutil.copytree(ROOT / "tests" / "released" / "station-3", tmp_path / "old")
    with closing(sqlite3.connect(folder / "data" / "station.sqlite")) as database:
        database.executescript((folder / "data" / "station.sql").read_text())
        database.execute("UPDATE sqlite_sequence SET seq = 1000006")  # as after a restore
        database.commit()
    text = (folder / "station.toml").read_text().splitlines()
    without_devices = [line for line in text if not line.startswith(("turntable", "simulators"))]
    (folder / "station.toml").write_text("\n".join(without_devices))
    return folder


def test_a_station_of_release_0_2_0_opens_whole(inprocess_station, old_station):
    with closing(sqlite3.connect(old_station / "data" / "station.sqlite")) as database:
        bodies = [row[0].encode() for row in database.execute("SELECT body FROM events")]
    (labelled,) = labelled_samples(load_config(old_station / "station.toml"))
    assert labelled.sample.input == SurfaceFile(pitch_um=5, unit="um")

    # The archive shows how the heap was measured, whatever the config says by now.
    station = inprocess_station(old_station, realitycapture={"command": ["rc"]})
    station.restart(inbox={"pitch_um": 9, "unit": "mm"})
    assert [event.body for event in station.parts.events.after(0)] == bodies
    samples = [station.parts.samples.get(number) for number in range(1, 7)]
    assert [(each.source.name, each.line, each.product) for each in samples] == [
        ("bare.txt", "coating", "satin"),
        ("mesh.obj", "powder", "trim"),
        ("notes.doc", "coating", None),
        ("tile.dat", "coating", "satin"),
        ("photos", "powder", "trim"),
        ("waiting.dat", "coating", "satin"),
    ]
    heap = samples.pop(4)
    mat = load_mat(old_station / "data" / "archive" / heap.folder / "mat.json")
    assert heap.input == PhotoSet(mat=mat, engine="builtin")
    assert {each.input for each in samples} == {SurfaceFile(pitch_um=5, unit="um")}

    station.take("smooth")
    waiting, new = station.work()
    assert (waiting.source.name, new.acquisition) == ("waiting.dat", 1000007)
    assert max(json.loads(body)["acquisition"] for body in bodies) < waiting.order < new.order
