"""`backup`, `verify` and `restore`, on a station whose samples are written straight to its data."""

import json
import os
import shutil
from pathlib import Path

import pytest

from harness import ROOT
from inline import json_lines, surfgrade
from stored import StoredStation
from surfgrade.daemon.config.keys import KeyRing
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.config.users import Users
from surfgrade.daemon.store.archive import folders_in

MODEL = (ROOT / "tests" / "released" / "model-1" / "squid.json").read_bytes()
SETTINGS = """\
format_version = 1
[coating]
model = "../share/coating.json"  # kept by the lab
models = {{ matt = "{home}/models/matt.json" }}
[network]
listen = "127.0.0.1"
"""


class Station(StoredStation):
    def back_up(self, status=0):
        words = "backup", self.backup, "--config", self.config_path, "--json"
        done = surfgrade(*words, status=status)
        return json.loads(done.stdout) if done.stdout else done.stderr

    def faults(self):
        done = surfgrade("verify", "--config", self.config_path, "--json", status=1)
        return json.loads(done.stdout)["faults"]

    def in_backup(self, path):
        return self.backup / path.relative_to(self.data)

    def in_snapshot(self, name):
        (snapshot,) = self.backup.glob("*Z-*")
        return snapshot / name

    def restore(self, *options):
        self.again = self.backup.parent / "new" / "station"
        return surfgrade("restore", self.backup, self.again, *options).stderr


@pytest.fixture
def station(tmp_path):
    home = tmp_path / "station"
    made = Station(home, SETTINGS.format(home=home))
    made.backup = tmp_path / "backup"
    for path in (tmp_path / "share" / "coating.json", home / "models" / "matt.json"):
        path.parent.mkdir()
        path.write_bytes(MODEL)
    for name in ("lab", "stolen"):
        with KeyRing(made.data).issuing(name, "watch"):
            pass
    made.folder = made.add()
    yield made
    made.close()


def flip_a_byte(path):
    """As the disk itself would: the size and the time stay."""
    before = path.stat()
    content = path.read_bytes()
    path.write_bytes(bytes([content[0] ^ 1]) + content[1:])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def valid_keys(home):
    return [holder.name for holder in KeyRing(home / "data").holders if not holder.revoked]


def test_verify_finds_damaged_missing_and_unknown_files_and_a_lost_database(station):
    flip_a_byte(station.folder / "a.dat")
    (station.add() / "a.dat").unlink()
    unknown = station.archive.new_folder()
    with station.archive.depositing():
        damaged, missing, stray = station.faults()
    assert "a.dat: does not match its checksum (sample S000001)" in damaged
    assert "a.dat: No such file or directory (sample S000002)" in missing
    assert f"{unknown}: the database knows no sample" in stray
    station.close()
    (station.data / "station.sqlite").write_bytes(b"")
    assert "the database is empty" in station.faults()[0]


def test_only_new_files_are_copied(station):
    assert station.back_up()["files"] == 2
    station.add()
    assert station.back_up()["files"] == 2
    assert station.back_up()["files"] == 0
    assert len(list(station.backup.glob("*/manifest.json"))) == 1


@pytest.mark.parametrize("content", [b"", b"\0" * 50, MODEL[:500], b"{}", None])
@pytest.mark.parametrize("name", ["models/matt.json", "data/keys/ring.json"])
def test_a_damaged_or_lost_file_does_not_replace_its_good_copy(station, name, content):
    good = (station.home / name).read_bytes()
    station.back_up()
    (station.home / name).unlink()
    if content is not None:
        (station.home / name).write_bytes(content)
    for _ in range(2):
        (fault,) = station.back_up(status=1)["faults"]
        assert f"{name}: cannot be used" in fault
    assert station.in_snapshot(name).read_bytes() == good
    assert json_lines("verify", station.backup)[0]["faults"] == []


def test_a_damaged_mat_config_or_database_does_not_replace_its_good_copy(station):
    surfgrade("mat", "--out", station.home / "mat.pdf")
    mat = station.home / "mat.json"
    good = mat.read_bytes()
    settings = station.config_path.read_text() + '[powder]\nmat = "mat.json"\n'
    station.config_path.write_text(settings)
    station.back_up()
    mat.write_text("{}")
    assert "mat.json: cannot be used" in station.back_up(status=1)["faults"][0]
    station.config_path.write_text("")
    assert "has lost all its settings" in station.back_up(status=1)
    station.config_path.write_text(settings)
    station.database.run("DROP TRIGGER no_delete_events")
    station.database.run("DELETE FROM events")
    assert "the database is damaged" in station.back_up(status=1)
    assert station.in_snapshot("mat.json").read_bytes() == good
    assert station.in_snapshot("station.toml").read_text() == settings
    assert json_lines("verify", station.backup)[0]["events"] == 1


def test_damage_that_cannot_be_seen_leaves_the_earlier_version(station):
    whole = station.config_path.read_text()
    station.back_up()
    station.config_path.write_text(whole.partition("[network]")[0])
    station.back_up()
    (earlier,) = station.backup.glob("earlier/*/*")
    assert earlier.read_text() == whole


@pytest.mark.parametrize("name", ["a.dat", "SHA256SUMS", "angles.csv"])
def test_a_damaged_archived_file_does_not_replace_its_good_copy(station, name):
    (station.folder / "angles.csv").write_text("file,angle_deg\n")
    good = (station.folder / name).read_bytes()
    station.back_up()
    (station.folder / name).write_bytes(good[:5])
    assert name in station.back_up(status=1)["faults"][0]
    assert station.in_backup(station.folder / name).read_bytes() == good


@pytest.mark.parametrize("is_verified", [False, True])
def test_a_corrupt_copy_is_repaired(station, is_verified):
    station.back_up()
    copy = station.in_backup(station.folder / "a.dat")
    snapshot = station.in_snapshot("")
    flip_a_byte(copy)
    while copy.stat().st_ctime <= snapshot.stat().st_ctime:  # the kernel's clock is coarse
        copy.chmod(0o644)
    if is_verified:
        snapshot.touch()  # so that only what `verify` has noted gives the damage away
        assert "a.dat: does not match" in surfgrade("verify", station.backup, status=1).stderr
    assert station.back_up()["files"] == 1
    assert json_lines("verify", station.backup)[0]["faults"] == []


def test_a_restore_brings_back_what_retention_has_deleted_or_moved_and_what_is_unlisted(station):
    moved, never_copied = station.add(), station.add()
    station.back_up()
    for folder in (station.folder, moved, never_copied, station.in_backup(never_copied)):
        shutil.rmtree(folder)
    station.database.run("UPDATE samples SET raw = 'removed'")
    station.back_up()
    unlisted = Path("2027/01/01/120000-00000000")
    shutil.copytree(station.in_backup(moved), station.backup / "archive" / unlisted)
    assert "1 folders in the backup belong to no sample" in station.restore()
    data = station.again / "data"
    expected = {str(each.relative_to(station.archive.root)) for each in (station.folder, moved)}
    assert folders_in(data / "archive") == expected
    assert (data / "unlisted" / unlisted / "a.dat").exists()
    (checked,) = json_lines("verify", "--config", station.again / "station.toml")
    assert (checked["samples"], checked["faults"]) == (2, [])


@pytest.mark.parametrize("format_version", [1, 2])
def test_a_restored_config_names_the_restored_models(station, tmp_path, format_version):
    station.back_up()
    if format_version == 1:
        manifest = station.in_snapshot("manifest.json")
        files = json.loads(manifest.read_text())["files"]
        manifest.write_text(json.dumps({"files": files, "format_version": 1}))
    shutil.rmtree(tmp_path / "share")
    assert "the restored copy of ../share/coating.json" in station.restore()
    line = load_config(station.again / "station.toml").lines["coating"]
    for path in map(Path, (line.model, line.models["matt"])):
        assert path.is_relative_to(station.again)
        assert path.read_bytes() == MODEL
    assert "# kept by the lab" in (station.again / "station.toml").read_text()


def test_a_restore_overwrites_no_database(station):
    station.back_up()
    assert "exists" in surfgrade("restore", station.backup, station.home, status=1).stderr


@pytest.fixture
def revoked_later(station):
    """A key and a user are withdrawn after the backup."""
    users = Users(station.data)
    user = {"role": "watch", "salt": "", "scrypt": ""}
    users.path.write_text(json.dumps({"stays": user, "left": user}))
    users.path.chmod(0o600)
    station.back_up()
    KeyRing(station.data).revoke("stolen")
    users.remove("left")
    return station


@pytest.mark.parametrize("options", [[], ["--same-log"], ["--keep-access"]])
def test_a_restore_takes_the_current_keys_and_users_if_it_can_read_them(revoked_later, options):
    revoked_later.restore(*options)
    assert valid_keys(revoked_later.again) == ["lab"]
    assert list(Users(revoked_later.again / "data").all()) == ["stays"]


@pytest.mark.parametrize("options", [[], ["--same-log"]])
def test_without_the_old_station_no_key_or_user_is_valid_until_someone_says_so(
    revoked_later, options
):
    station = revoked_later
    own = KeyRing(station.data).own
    shutil.rmtree(station.home)
    with KeyRing(station.data).issuing("of-another-station", "operate"):
        pass
    told = station.restore(*options)
    assert "lab, stolen" in told
    assert "surfgrade users add" in told
    assert valid_keys(station.again) == []
    assert Users(station.again / "data").all() == {}
    config = "--config", station.again / "station.toml"
    surfgrade("keys", "reinstate", "lab", *config)
    surfgrade("keys", "revoke", "stolen", *config)
    surfgrade("keys", "reinstate", "stolen", *config, status=1)
    assert valid_keys(station.again) == ["lab"]
    assert KeyRing(station.again / "data").own == own


def test_a_list_that_was_outdated_in_the_backup_is_never_trusted(revoked_later):
    station = revoked_later
    KeyRing(station.data).path.write_text("")
    station.back_up(status=1)
    shutil.rmtree(station.home)
    station.restore("--keep-access")
    assert valid_keys(station.again) == []
    assert list(Users(station.again / "data").all()) == ["stays"]
