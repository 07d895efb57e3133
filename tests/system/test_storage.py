"""A full disk, retention, backups and exports. The station of tests/released is the one at hand."""

import csv
import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

import surfgrade as api
from harness import ROOT, until
from inline import json_lines, surfgrade
from specimens import rough, zygo_dat
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.config.users import Users

RELEASED = ROOT / "tests" / "released"


@pytest.fixture
def old(new_station):
    """Format 2: one sample graded, one labelled and regraded, one failed, one still queued."""
    station = new_station(coating={"recipe": "raw"})
    shutil.copytree(
        RELEASED / "station-2" / "models", station.folder / "models", dirs_exist_ok=True
    )
    shutil.copytree(RELEASED / "station-2" / "data", data := station.folder / "data")
    with closing(sqlite3.connect(data / "station.sqlite")) as database:
        database.executescript((data / "station.sql").read_text())
        station.stored = [json.loads(row[0]) for row in database.execute("SELECT body FROM events")]
    (data / "station.sql").unlink()
    return station


def ask(station, *words):
    return json_lines(*words, "--config", station.config)


def sql(station, statement):
    with closing(sqlite3.connect(station.folder / "data" / "station.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def raw_states(station):
    return [state for (state,) in sql(station, "SELECT raw FROM samples")]


def alarms(station):
    return {(alarm.source, alarm.code) for alarm in station.client.status().alarms}


def test_a_released_station_opens_whole_and_by_default_nothing_is_deleted(old):
    sql(old, "UPDATE samples SET accepted = '2001-01-01T00:00:00.000Z'")
    assert ask(old, "verify")[0] | {"bytes": 0, "log_notes": []} == {
        "head": None,
        "log_notes": [],
        "events": 4, "samples": 4, "files": 8, "bytes": 0, "faults": []
    }  # fmt: skip
    assert sql(old, "PRAGMA user_version") == [(2,)]
    events = old.start().events(5)
    assert all(
        event.items() >= stored.items() for event, stored in zip(events, old.stored, strict=False)
    )
    assert (events[4]["grade"], events[4]["model"]) == ("rough", events[0]["model"])
    kept = old.folder / "data" / "models" / f"{events[0]['model']}.json"
    assert api.grade(old.archived(events[0]) / "a.dat", kept).score == pytest.approx(
        events[0]["score"]
    )
    old.client.label("S000001", "rough")
    assert old.client.regrade("coating") == 3
    assert raw_states(old) == ["here"] * 4


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/*.toml")), ids=lambda path: path.stem)
def test_released_configs_load(path):
    config = load_config(path)
    assert Path(config.lines["coating"].model) == path.parent / "models" / "coating.json"
    assert config.network is config.storage.keep_days is None


def test_retention_spares_the_young_the_labelled_and_the_waiting(old):
    sql(old, "UPDATE samples SET accepted = '2001-01-01T00:00:00.000Z'")
    old.configure(workers=0, storage={"keep_days": 30})
    old.start()
    until(lambda: raw_states(old) == ["removed", "here", "removed", "here"])
    assert [old.archived(event).exists() for event in old.stored[:3]] == [False, True, False]
    with pytest.raises(api.StationError, match="were removed"):
        old.client.label("S000001", "rough")
    (old.inbox / "young.dat").write_bytes(zygo_dat(rough(1, (24, 24))))
    old.spawn("worker")
    until(lambda: raw_states(old) == ["removed", "here", "removed", "removed", "here"])
    assert old.events(6)[0]["features"] == old.stored[0]["features"]
    assert old.client.regrade("coating") == 2
    assert ask(old, "verify")[0]["faults"] == []


def test_moved_files_are_regraded_backed_up_and_restored_as_before(old, tmp_path):
    (cold := tmp_path / "cold").mkdir()
    old.configure(storage={"move_to": str(cold)})
    old.start().events(5)
    until(lambda: raw_states(old) == ["moved"] * 4)
    assert not list((old.folder / "data" / "archive").rglob("*.d*"))
    assert old.client.regrade("coating", "S000001") == 1
    assert old.events(6)[-1]["grade"] == "rough"
    assert ask(old, "backup", tmp_path / "backup")[0]["files"] == 8
    cold.rename(tmp_path / "unmounted")
    json_lines("restore", tmp_path / "backup", tmp_path / "again")
    assert len(list((tmp_path / "again" / "data" / "archive").rglob("*.d*"))) == 4


def test_capture_pauses_below_the_reserve_and_status_forecasts(new_station):
    station = new_station(workers=0, storage={"reserve_gb": 1e6}).start()
    (station.inbox / "a.bin").write_bytes(b"x" * 10_000_000)
    until(lambda: alarms(station) == {("disk", "disk_full")})
    with pytest.raises(api.StationError, match="capture is paused"):
        station.client.trigger("coating")
    assert surfgrade("status", "--config", station.config).stdout.count("FAULT") == 1
    assert station.client.status().pending == 0
    station.stop()
    station.configure(workers=1, storage={"reserve_gb": 0.001, "warn_days": 36500})
    station.start().events(1)
    status = until(lambda: (now := station.client.status()).disk_days_left and now)
    assert status.disk_days_left == pytest.approx(status.disk_free_bytes / 20e6, rel=0.1)


def test_a_station_that_cannot_write_loses_nothing_and_resumes(new_station):
    station = new_station(coating={"recipe": "raw"}).start()
    until(lambda: station.client.status().workers)
    process = psutil.Process(station.process.pid)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, psutil.RLIM_INFINITY))  # its log too
    (station.inbox / "a.dat").write_bytes(zygo_dat(rough(1)))
    until(station.faults)
    with pytest.raises(api.StationError, match="could not do it"):
        station.client.trigger("coating")
    process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    assert station.events(1)[0]["type"] == "grade"
    until(lambda: not station.faults())


def test_a_backup_of_a_running_station_restores_with_a_new_log(old, tmp_path):
    backup, again = tmp_path / "backup", tmp_path / "again"
    assert ask(old, "backup", backup)[0]["files"] == 8  # of format 2, before the upgrade
    old.start().events(5)
    (old.inbox / "e.dat").write_bytes(zygo_dat(rough(5, (24, 24))))
    events = old.events(6)
    assert ask(old, "backup", backup)[0]["files"] == 2
    assert len(list(backup.glob("*/manifest.json"))) == 1
    old.stop()
    assert json_lines("verify", backup)[0]["faults"] == []

    assert json_lines("restore", backup, again)[0]["files"] == 10
    old.folder, old.config, old.inbox = again, again / "station.toml", again / "inbox"
    old.start()
    (old.inbox / "f.dat").write_bytes(zygo_dat(rough(6, (24, 24))))
    *restored, new = old.events(7)
    assert restored == [event | {"log_id": new["log_id"]} for event in events]
    assert (new["grade"], new["acquisition"]) == ("rough", 1_000_006)
    with pytest.raises(api.StationError, match="another event log"):
        next(old.client.events(api.Cursor(events[0]["log_id"], 7)))
    assert ask(old, "verify")[0]["faults"] == []


def test_a_station_that_moves_keeps_its_log(old, tmp_path):
    ask(old, "backup", backup := tmp_path / "backup")
    json_lines("restore", backup, tmp_path / "moved", "--same-log")
    old.folder = tmp_path / "moved"
    assert [json.loads(body) for (body,) in sql(old, "SELECT body FROM events")] == old.stored


def test_an_export_has_a_row_for_each_sample_and_no_formula(old):
    sql(old, """UPDATE events SET body = replace(body, '"L1"', '"=1+1;@A1, -2 ü"')""")
    text = surfgrade("export", "--config", old.config).stdout
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert [(row["sample_id"], row["type"], row["grade"], row["panel_grade"]) for row in rows] == [
        ("S000001", "grade", "rough", ""),
        ("tile 7", "regrade", "smooth", "smooth"),
        ("S000003", "failed", "", ""),
    ]
    assert {name: float(rows[0][name]) for name in old.stored[0]["features"]} == old.stored[0][
        "features"
    ]
    for separator in ",;":
        cells = [c for row in csv.reader(io.StringIO(text), delimiter=separator) for c in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(("=", "@", "+", "-2 "))]
    only = "--lot", "L1", "--since", "2027-01-01", "--decimal-comma"
    text = surfgrade("export", "--config", old.config, *only).stdout
    (row,) = csv.DictReader(io.StringIO(text), delimiter=";")
    assert row["P.Sq"] == rows[1]["P.Sq"].replace(".", ",")


def test_a_backup_holds_the_files_that_the_config_names_and_keeps_secrets_closed(old, tmp_path):
    for path in (old.folder / "own.pem", old.folder / "own.key", tmp_path / "plc.der"):
        path.write_text(path.name), path.chmod(0o600)
    opcua = {"certificate": "own.pem", "private_key": "own.key", "trusted": ["../plc.der"]}
    old.configure(opcua=opcua, network={"listen": "127.0.0.1"})
    ask(old, "keys", "issue", "lab", "--role", "watch", "--out", tmp_path / "lab.toml")
    ask(old, "backup", tmp_path / "backup")
    done = surfgrade("restore", tmp_path / "backup", again := tmp_path / "new" / "station")
    assert "elsewhere" in done.stderr
    assert Path(f"{again}/elsewhere{tmp_path}/plc.der").read_text() == "plc.der"
    assert (again / "own.key").stat().st_mode & 0o077 == 0
    assert json_lines("keys", "list", "--config", again / "station.toml") == ask(
        old, "keys", "list"
    )


def test_a_released_backup_restores_with_its_database_keys_and_logins(tmp_path):
    """Its database is of format 3. Its keys are made up."""
    shutil.copytree(RELEASED / "backup-1", tmp_path / "backup")
    words = "restore", tmp_path / "backup", tmp_path / "plant", "--keep-access"
    assert json_lines(*words)[0]["events"] == 2
    config, data = tmp_path / "plant" / "station.toml", tmp_path / "plant" / "data"
    assert [each["command"]["by"] for each in json_lines("audit", "--config", config)] == [
        "night shift"
    ] * 2
    rows = csv.DictReader(io.StringIO(surfgrade("export", "--config", config).stdout))
    assert [(row["reference"], row["panel_grade"]) for row in rows] == [("tile", ""), ("", "rough")]
    assert [each["name"] for each in json_lines("keys", "list", "--config", config)] == ["lab"]
    assert Users(data).all()["shift-a"].has_password("a long password")


def test_a_backup_of_format_2_restores_with_its_chain_products_keys_and_logins(tmp_path):
    """Its database is of format 4, and its config and both lists of format 2. Keys are made up."""
    shutil.copytree(RELEASED / "backup-2", tmp_path / "backup")
    words = "restore", tmp_path / "backup", tmp_path / "plant", "--keep-access"
    assert json_lines(*words)[0]["events"] == 2
    config = tmp_path / "plant" / "station.toml"
    (verified,) = json_lines("verify", "--config", config, "--head", tmp_path / "backup")
    assert verified["faults"] == []
    (row,) = csv.DictReader(io.StringIO(surfgrade("export", "--config", config).stdout))
    assert (row["line"], row["sample_id"], row["lot"]) == ("bench", "A17", "4711")
    assert (row["product"], row["product_version"], row["passed"]) == ("gloss", "1", "False")
    assert (row["panel_grade"], row["process.moisture"]) == ("rough", "3.4")
    (key,) = json_lines("keys", "list", "--config", config)
    assert (key["name"], key["role"]) == ("lab", "engineer")
    user = Users(tmp_path / "plant" / "data").all()["quality"]
    assert user.role == "engineer"
    assert user.has_password("a long password")
