"""The chain of records: what `verify` finds after another program has changed the database."""

import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from harness import ROOT
from inline import surfgrade
from surfgrade.daemon.config.signing_key import SigningKey
from surfgrade.daemon.store.chain import Chain
from surfgrade.daemon.store.database import Database
from surfgrade.protocols import commands

FORGE = """UPDATE events SET body = replace(body, '"grade":"rough"', '"grade":"smooth"')"""


@pytest.fixture
def station(inprocess_station):
    """Its records are events 1 to 3, label 1, command 1, and event 4."""
    made = inprocess_station()
    made.take("rough", "rough", "rough")
    made.work()
    made.ask(commands.EnterLabel("S000001", "rough"))
    made.take("rough")
    made.work()
    return made


def connect(station):
    return closing(sqlite3.connect(station.folder / "data/station.sqlite", isolation_level=None))


def alter(station, script):
    with connect(station) as database:
        database.executescript(script)


def rewrite(station, script, key_folder):
    """Change the records, compute all hashes again, and sign with the key in that folder."""
    with connect(station) as database:
        database.executescript(f"{script}; DELETE FROM chain")
        Chain(database, SigningKey.of_station(key_folder)).begin("2027-03-01T08:00:00.000Z")


def verify(config, *words, status=1):
    return json.loads(
        surfgrade("verify", "--config", config, "--json", *words, status=status).stdout
    )


def first_fault(station, *words):
    return verify(station.config, *words)["faults"][0].partition("station.sqlite: ")[2]


def test_the_head_is_computed_and_signed_as_the_manual_says(inprocess_station):
    station = inprocess_station()
    station.take("rough")
    station.work()
    head = station.status().head
    body = station.parts.events.after(0)[0].body.decode().replace(f'"log_id":"{head.log_id}"', "\1")
    columns = {"acquisition": 1, "body": body, "seq": 1, "type": "grade"}
    record = msgspec.msgpack.encode(["events", 1, columns])
    assert str(head) == f"1:{hashlib.sha256(bytes(32) + record).hexdigest()}"
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(head.key))
    key.verify(bytes.fromhex(head.signature), f"surfgrade head 1 {head.log_id} {head}".encode())
    assert verify(station.config, status=0)["head"] == msgspec.to_builtins(head)


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (f"{FORGE} WHERE seq >= 2", "event 2 was changed"),
        ("UPDATE events SET type = 'regrade' WHERE seq = 3", "event 3 was changed"),
        ("UPDATE events SET body = CAST(x'ff' AS TEXT) WHERE seq = 1", "event 1 was changed"),
        ("UPDATE labels SET grade = 'smooth'", "label 1 was changed"),
        ("UPDATE labels SET specimen = ''", "label 1 was changed"),
        ("UPDATE commands SET key = 'another'", "command 1 was changed"),
        ("DELETE FROM labels", "label 1 was deleted"),
        ("DELETE FROM events WHERE seq = 2", "event 2 was deleted"),
        (
            "DELETE FROM labels; DELETE FROM chain WHERE kind = 'labels'",
            "1 record was deleted after event 3, before command 1",
        ),
        (
            "UPDATE events SET seq = -seq WHERE seq IN (2, 3); "
            "UPDATE events SET seq = 5 + seq, body = json_set(body, '$.seq', 5 + seq) "
            "WHERE seq < 0",
            "event 2 was changed or moved",
        ),
        (
            "UPDATE chain SET number = -number WHERE number IN (3, 4); "
            "UPDATE chain SET number = 7 + number WHERE number < 0",
            "label 1 was changed or moved",
        ),
        ("INSERT INTO labels VALUES (2, '', 'smooth', NULL)", "label 2 was inserted"),
        (
            "DELETE FROM events WHERE seq = 4; DELETE FROM chain WHERE number = 6",
            "1 record was deleted after command 1, at the end of the log",
        ),
        (
            "DELETE FROM events WHERE seq = 4; DELETE FROM chain WHERE number = 6; UPDATE log SET "
            "(head_records, head_sha256) = "
            "(SELECT 5, lower(hex(hash)) FROM chain WHERE number = 5)",
            "the signature of the head is not valid",
        ),
        ("DELETE FROM chain", "6 records were deleted"),
        ("DROP TABLE chain", "a table of records was removed"),
        ("UPDATE samples SET source_sha256 = 'ab' WHERE acquisition = 2", "the checksum of a"),
    ],
)
def test_verify_names_the_first_altered_record(station, script, found):
    alter(station, script)
    assert first_fault(station).startswith(found)


def test_a_limit_that_was_loosened_in_the_database_is_found(station):
    station.client().products.set("coating", "satin", reason="new", limits={"P.Sq": {"max": 0.25}})
    alter(station, "UPDATE product_versions SET body = replace(body, '0.25', '25')")
    assert first_fault(station).startswith("version of a product 1 was changed")


def test_the_station_itself_cannot_change_a_record_and_a_rollback_leaves_no_link(station):
    database = station.parts.database
    head = station.status().head
    for sql in (FORGE, "DELETE FROM labels"):
        with pytest.raises(sqlite3.IntegrityError, match="add a new one"), database.transaction():
            database.run("INSERT INTO labels VALUES (2, '', 'smooth', NULL)")
            database.run(sql)
    assert station.status().head == head
    station.ask(commands.EnterLabel("S000002", "rough"))
    assert verify(station.config, status=0)["head"]["records"] == 8


@pytest.mark.parametrize("is_running", [True, False])
def test_the_station_does_not_sign_over_a_log_rewritten_without_its_key(station, is_running):
    rewrite(station, FORGE, station.folder / "other")
    assert "signed with another key" in first_fault(station)
    if not is_running:
        station.restart()
    station.take("rough")
    assert station.work()[0].grade == "rough"
    assert "records_altered" in station.alarms()
    station.restart()
    station.run()
    assert "records_altered" not in station.alarms()
    assert first_fault(station).startswith("event 5 was stored after the station had found a head")


def test_a_head_kept_elsewhere_exposes_a_log_rewritten_with_the_key(station, tmp_path):
    status = station.status()
    saved = tmp_path / "status.json"
    saved.write_text(msgspec.json.encode(status).decode() + "\r\n{}\r\n", "utf-16")  # as PowerShell
    backup = tmp_path / "backup"
    surfgrade("backup", backup, "--config", station.config)
    copies = (str(status.head), f" {status.head}\n".upper(), saved, backup)
    station.ask(commands.EnterLabel("S000002", "rough"))
    for copy in copies:
        verify(station.config, "--head", copy, status=0)

    rewrite(station, FORGE, station.folder / "data")
    verify(station.config, status=0)
    for copy in copies:
        assert first_fault(station, "--head", copy).startswith("at least one of the records 1 to 6")
    for _ in range(2):
        complaint = surfgrade("backup", backup, "--config", station.config, status=1).stderr
        assert "the log was rewritten" in complaint
    good, altered = sorted(backup.glob("*Z-*"))
    verify(station.config, good, "--head", saved, status=0)
    verify(station.config, altered, "--head", saved)

    rewrite(
        station,
        "DELETE FROM labels; DELETE FROM commands; DELETE FROM log_notes",
        station.folder / "data",
    )
    assert "covers 6 records, but the log has only 5" in first_fault(station, "--head", saved)


def test_a_head_that_is_mistyped_or_forged_is_refused(station, tmp_path):
    head = msgspec.structs.replace(station.status().head, records=5)
    (tmp_path / "forged.json").write_bytes(msgspec.json.encode({"head": head}))
    (tmp_path / "none.json").write_text("{}")
    (tmp_path / "text.txt").write_text("my notes")
    for given, cause in {
        str(head)[:-1]: "is neither a file nor a head",
        tmp_path / "forged.json": "signature is not valid",
        tmp_path / "none.json": "holds no head",
        tmp_path / "text.txt": "must be JSON",
    }.items():
        assert (
            cause
            in surfgrade("verify", "--config", station.config, "--head", given, status=1).stderr
        )


@pytest.mark.parametrize("options", [(), ("--same-log",)])
def test_a_restored_station_goes_on_with_the_chain(station, inprocess_station, tmp_path, options):
    before = station.status().head
    surfgrade("backup", tmp_path / "backup", "--config", station.config)
    station.ask(commands.EnterLabel("S000002", "rough"))
    after = station.status().head
    station.close()
    shutil.rmtree(station.folder)
    surfgrade("restore", tmp_path / "backup", tmp_path / "new", *options)
    restored = inprocess_station(tmp_path / "new")
    restored.take("smooth")
    restored.work()
    assert not restored.alarms()
    checked = verify(restored.config, "--head", before, status=0)
    assert checked["head"]["key"] == before.key
    assert "restored from the backup" in checked["log_notes"][0]
    assert "restored from an earlier backup" in first_fault(restored, "--head", after)


def test_records_of_the_last_release_are_chained_at_the_upgrade(tmp_path):
    shutil.copytree(ROOT / "tests/released/station-3", tmp_path, dirs_exist_ok=True)
    config = tmp_path / "station.toml"
    with closing(sqlite3.connect(tmp_path / "data/station.sqlite", isolation_level=None)) as old:
        old.executescript((tmp_path / "data/station.sql").read_text())
        counts = [
            old.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
            for table in ("events", "labels", "commands")
        ]

        def checked():
            words = ("verify", "--config", config, "--json")
            return json.loads(surfgrade(*words, status=1).stdout)  # its photos are left out

        before = checked()
        assert before["head"] is None
        with Database(tmp_path / "data"):
            pass
        after = checked()
        assert after["faults"] == before["faults"]
        assert after["head"]["records"] == sum(counts) + 1
        assert "stored without a chain" in after["log_notes"][0]
        old.execute("UPDATE events SET body = body || ' ' WHERE seq = 2")
        assert "event 2 was changed" in checked()["faults"][0]
    (tmp_path / "data/station.sqlite").unlink()
    with closing(sqlite3.connect(tmp_path / "data/station.sqlite")) as put_back:
        put_back.executescript((tmp_path / "data/station.sql").read_text())
    assert "no chain, but the station has a signing key" in checked()["faults"][0]
