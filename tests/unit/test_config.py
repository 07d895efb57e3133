import re
import tomllib

import pytest

from surfgrade import InputError
from surfgrade.daemon.config.station import load_config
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
        ("[powder]\nevery_min = 5", "powder.every_min needs a [turntable]"),
        ("[coating]\nevery_min = 5", "coating: every_min needs a command"),
        ("data = 'inbox/data'", "data must not lie within inbox.path"),
        ("format_version = 2", "format_version"),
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
    config = load_config(path)
    assert (config.coating.recipe, config.powder.recipe) == (str(tmp_path / "a.toml"), "powder")
    assert config.inbox.path == str(tmp_path / "inbox")


@pytest.mark.parametrize("simulated", [False, True])
def test_every_commented_setting_that_init_writes_is_valid(tmp_path, simulated):
    path = init_station(tmp_path / 'line "$3"', simulated, 6000)
    assert load_config(path).name == 'line "$3"'
    path.write_text(re.sub(r"(?m)^# (?=\w+ = |\[)", "", path.read_text()))
    assert tomllib.loads(path.read_text())["workers"] == load_config(path).workers
    assert load_config(path).turntable


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "station.toml").write_text("port = 7000")
    with pytest.raises(InputError, match="exists already"):
        init_station(tmp_path, False, 6000)
    assert load_config(tmp_path / "station.toml").port == 7000
