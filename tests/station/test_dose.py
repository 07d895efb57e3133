"""A heap's stated mass stays with its sample."""

import pytest

from inprocess import input_of
from surfgrade import InputError
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.check import check_station
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.store.command_log import Record, add_record
from surfgrade.daemon.store.database import FILE_NAME, Database
from surfgrade.protocols.commands import Noted, Refused, SetMatBars

LINES = {"heaps": {"kind": "snapshot"}}


@pytest.mark.parametrize("dose_g", [None, 52.5])
def test_the_trigger_s_mass_reaches_the_worker_after_a_restart(inprocess_station, dose_g):
    station = inprocess_station(lines=LINES)
    station.trigger("heaps", "rough 1", dose_g=dose_g)
    station.run(1)
    station.restart()
    assert input_of(station.claim()).dose_g == dose_g


def test_a_rig_s_settings_give_its_samples_their_mass_and_scale(tmp_path):
    config = tmp_path / "station.toml"
    config.write_text('[lines.heaps]\nkind = "rig"\ndose_g = 75\nmat_bars_mm = [97, 98]')
    settings = load_config(config).lines["heaps"].sample_input()
    assert settings.dose_g == 75
    assert settings.mat.scale() == MatScale("measured", 0.97, 0.98)
    config.write_text('[lines.heaps]\nkind = "rig"\nmat_bars_mm = [9.7, 9.8]')
    with pytest.raises(InputError, match="mat_bars_mm: the mat's x bar cannot be"):
        load_config(config)


def test_check_knows_the_mat_s_lengths_from_the_set_up_page(tmp_path, monkeypatch):
    config = tmp_path / "station.toml"
    config.write_text('[lines.heaps]\nkind = "rig"\nturntable = {port = "absent"}')
    monkeypatch.setattr("surfgrade.check._status", lambda _: None)
    monkeypatch.setattr("surfgrade.check._ports", lambda _: "free")

    def finding(part):
        """The checks end here, before they reach a device."""
        found = check_station(load_config(config), turn=False)
        return next(each for each in found if each.part in (part, "mat"))

    def enter(line, bars_mm, answer):
        record = Record("2027-03-01T08:00:00Z", None, "test", SetMatBars(line, bars_mm), answer)
        with Database(tmp_path / "data") as database, database.transaction():
            add_record(database, b"id", record)

    assert "until mat_bars_mm is set" in finding("mat").detail
    enter("removed", (97, 98), Noted(0))
    enter("heaps", (97, 98), Refused("no right"))
    assert "until mat_bars_mm is set" in finding("mat").detail
    enter("heaps", (97, 98), Noted(0))
    assert finding("mat").detail == "24 markers"
    enter("heaps", None, Noted(0))
    assert "until mat_bars_mm is set" in finding("mat").detail
    (tmp_path / "data" / FILE_NAME).write_text("damaged" * 100)
    assert not finding("database").ok
