import os
import re
import threading
import tomllib

import msgspec
import pytest

from surfgrade import InputError
from surfgrade.daemon.config import folders
from surfgrade.daemon.config.station import config_from, load_config
from surfgrade.station import init_station


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", "unknown key `prot`"),
        ("port = 80", "port: Expected `int` >= 1024"),
        ("[inbox]\nsettle_s = '2'", "inbox.settle_s: Expected `float`, got `str`"),
        ("[inbox]\nsettle_s = nan", "inbox.settle_s"),
        ("[inbox]\nunit = 'feet'", "inbox: unit: 'feet' is not a unit"),
        ("[powder]\nphotos = 12", "powder: photos × step_deg is 132°"),
        ("[turntable]\nbaud = 9600", "turntable: missing key `port`"),
        ("[turntable]\nport = 'a'\nstart_input = 1", "turntable: start_input: for GRBL it is"),
        ("[turntable]\nport = 'a'\ndose_output = 3", "turntable: device, axis and the outputs"),
        ("[powder]\nevery_min = 5", "powder: every_min needs a turntable"),
        ("[coating]\nevery_min = 5", "coating: every_min needs a command"),
        ("data = 'inbox/data'", "data: must not lie within the inbox"),
        ("format_version = 3", "format_version"),
        ("[camera]\niso = 64", "camera: unknown key `iso`"),
        ("[powder]\nengine = 'x'", "powder.engine: there is no engine 'x'"),
        ("inbox = 'x'", "inbox: must be a table"),
        ("[lines.a]", "lines.a.kind: must be one of rig, instrument, inbox"),
        ("[lines]\nkind = 'rig'", "lines.kind: must be a table"),
        ("[[lines]]\nkind = 'rig'", "lines: give each line a table of its own"),
        ("[lines.'a/b']\nkind = 'rig'", "lines.a/b: a line's name is a letter"),
        ("lines = {a.kind = 'rig', A.kind = 'rig'}", "lines.A: the name a is already in use"),
        ("lines.a = {kind = 'inbox', command = ['x']}", "lines.a: unknown key `command`"),
        ("lines.a = {kind = 'inbox', every_min = 5}", "lines.a: every_min and reference need"),
        ("lines.a = {kind = 'inbox', meshes_to = 'b'}", "lines.a.meshes_to: there is no line 'b'"),
        ("lines = {a.kind = 'inbox', b.kind = 'inbox'}", "lines.a.inbox.path: the line b also"),
        (
            "lines.a = {kind = 'rig', turntable.port = 'a'}\n[turntable]\nport = 'b'",
            "lines.a.camera.port: the line powder also uses the only camera on USB",
        ),
        # Where a table is given in both formats, the error names the one with the mistake.
        ("powder.step_deg = 11\nlines.powder = {kind = 'rig', mat = 1}", "lines.powder.mat: Exp"),
        ("powder.mat = 1\nlines.powder = {kind = 'rig', mat = 'a'}", "powder.mat: Expected"),
        ("powder.step_deg = 11\nlines.powder = {kind = 'rig', x = 1}", "lines.powder: unknown"),
        ("port = ", "not valid TOML"),
    ],
)
def test_errors_name_the_file_and_the_key(tmp_path, text, message):
    (path := tmp_path / "station.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(f"station.toml: {message}")):
        load_config(path)


def test_paths_are_relative_to_the_file_even_as_notepad_saves_it(tmp_path):
    (path := tmp_path / "station.toml").write_bytes(
        b"\xef\xbb\xbf[coating]\r\nrecipe = 'a.toml'\r\n"
    )
    coating, powder = (load_config(path).lines[name] for name in ("coating", "powder"))
    assert (coating.recipe, powder.recipe) == (str(tmp_path / "a.toml"), "powder")
    assert (coating.inbox.path, coating.meshes_to) == (str(tmp_path / "inbox"), "powder")
    assert powder.model == str(tmp_path / "models" / "powder.json")


def test_tables_of_format_1_win_in_a_file_that_init_wrote(tmp_path):
    path = init_station(tmp_path, True, 6000)
    old = "[inbox]\nsettle_s = 7\n[coating]\nrecipe = 'raw'\n[turntable]\nprotocol = 'zaber'"
    path.write_text(f"{path.read_text()}\n{old}")
    config = load_config(path)
    coating, turntable = config.lines["coating"], config.lines["powder"].turntable
    assert (coating.inbox.settle_s, coating.recipe, turntable.protocol) == (7, "raw", "zaber")
    assert coating.command
    assert turntable.speed_deg_s == 600
    assert config.moved_tables["turntable"] == "lines.powder.turntable"


def test_a_child_process_gets_the_same_config(tmp_path):
    config = load_config(init_station(tmp_path, True, 6000))
    assert config_from(msgspec.json.decode(msgspec.json.encode(config))) == config


@pytest.mark.parametrize("simulated", [False, True])
def test_every_commented_setting_that_init_writes_is_valid(tmp_path, simulated):
    path = init_station(tmp_path / 'line "$3"', simulated, 6000)
    assert load_config(path).name == 'line "$3"'
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    assert tomllib.loads(path.read_text())["workers"] == load_config(path).workers
    assert load_config(path).lines["powder"].turntable


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "station.toml").write_text("port = 7000")
    with pytest.raises(InputError, match="exists already"):
        init_station(tmp_path, False, 6000)
    assert load_config(tmp_path / "station.toml").port == 7000


def test_folders_are_compared_through_links_but_a_hung_share_stops_nothing(tmp_path, monkeypatch):
    config = tmp_path / "station.toml"
    (tmp_path / "link").symlink_to("share")
    config.write_text("data = 'link/data'\nlines.a = {kind = 'inbox', inbox.path = 'share'}")
    with pytest.raises(InputError, match="data: must not lie within the inbox"):
        load_config(config)

    answers = threading.Event()
    lstat = os.lstat

    def hanging(path, **options):
        if str(path).startswith(str(tmp_path / "share")):
            answers.wait()
        return lstat(path, **options)

    monkeypatch.setattr(os, "lstat", hanging)
    monkeypatch.setattr(folders, "PATIENCE_S", 0.05)
    line = "lines.a = {kind = 'inbox', inbox.path = 'share/in'}"
    config.write_text(f"storage.move_to = 'share/old'\n{line}")
    assert load_config(config).watched_folders == [tmp_path / "share" / "in"]
    config.write_text(f"storage.move_to = 'share/in/old'\n{line}")
    with pytest.raises(InputError, match="move_to: must not lie within the inbox"):
        load_config(config)
    answers.set()
