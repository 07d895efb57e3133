"""A station's products, the panel's labels, and grading the archive again."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import surfgrade as api
from harness import ROOT, json_lines, surfgrade
from specimens import rough, zygo_dat
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.database import SCHEMA_VERSION, Database
from surfgrade.daemon.store.eventlog import EventLog
from surfgrade.daemon.store.samples import Samples


def next_events(client, since, count):
    events = client.events(since, timeout_s=90)
    return [event for _, event in zip(range(count), events, strict=False)]


def test_labels_train_a_model_that_regrades_the_archive(new_station):
    line = {"recipe": "raw", "product": "satin", "models": {"Satin": "satin.json"}}
    station = new_station(coating=line).start()
    config, model = station.folder / "station.toml", station.folder / "satin.json"
    for n in range(8):
        (station.folder / "inbox" / f"{n}.dat").write_bytes(
            zygo_dat(rough(n, sq_um=1 + 4 * (n % 2)))
        )
    with api.Client(config) as client:
        first = next_events(client, 0, 8)
        truths = {each.sample_id: "12"[int(each.source.name[0]) % 2] for each in first}
        assert {(each.grade, each.product) for each in first} == {(None, "satin")}
        surfgrade("label", first[0].sample_id, "9", "--config", config)  # put right below
        for name, grade in truths.items():
            client.label(name, grade)
        with pytest.raises(api.StationError, match="no sample absent"):
            client.label("absent", "1")
        trained = api.train(config, model, method="ordinal")
        assert (trained.grades, trained.product, trained.validation.samples) == (
            ["1", "2"],
            "satin",
            8,
        )
        limited = api.adjust(model, model, pass_to=1.5)
        shutil.rmtree(station.folder / "data" / "archive" / first[0].archive)
        assert json_lines("regrade", "--line", "coating", "--config", config) == [{"samples": 8}]
        again = {each.sample_id: each for each in next_events(client, 8, 8)}
        assert all(isinstance(each, api.RegradeEvent) for each in again.values())
        assert "could not be measured again" in again.pop(first[0].sample_id).reason
        for name, each in again.items():
            assert (each.grade, each.passed) == (truths[name], truths[name] == "1")
            assert each.model == limited.digest
        assert next_events(client, 0, 8) == first
        assert client.regrade("powder") == client.regrade("coating", lot="other") == 0


def test_a_database_of_format_1_opens_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / "station.sqlite")) as old:
        old.executescript((ROOT / "tests" / "released" / "database-1.sql").read_text())
        bodies = [row[0].encode() for row in old.execute("SELECT body FROM events")]
    for _ in range(2):
        with Database(tmp_path) as database:
            events = EventLog(database)
            assert [each.body for each in events.after(0)] == bodies != []
            waiting = Samples(database, events, Config()).in_state("triggered")
            assert [(each.sample_id, each.product) for each in waiting] == [("B", None)]
            assert database.run("PRAGMA user_version")[0][0] == SCHEMA_VERSION


def test_a_photo_set_is_regraded_and_measured_for_training_from_the_archive(new_station):
    small = {"powder": {"photos": 12, "step_deg": 30}, "simulators": {"photo_width_px": 720}}
    station = new_station(simulated=True, **small).start()
    with api.Client(station.config) as client:
        first = client.trigger("powder", "heap", product="trim").wait(150)
        assert client.regrade("powder", product="Trim") == 1
        (again,) = next_events(client, 1, 1)
        client.label("heap", "0")
    assert (type(again), again.product) == (api.RegradeEvent, "trim")
    assert again.features["WD.Sq"] == pytest.approx(first.features["WD.Sq"], rel=0.02)
    with pytest.raises(api.InputError, match="two grades, and this has 1"):
        api.train(station.config)
