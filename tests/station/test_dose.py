"""A heap's stated mass stays with its sample."""

import pytest

from inprocess import input_of
from surfgrade import InputError
from surfgrade.analysis.photos.mat import MatScale
from surfgrade.daemon.config.station import load_config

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
