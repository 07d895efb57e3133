"""A heap's stated mass stays with its sample."""

import pytest

from inprocess import input_of

LINES = {"heaps": {"kind": "snapshot"}}


@pytest.mark.parametrize("dose_g", [None, 52.5])
def test_the_trigger_s_mass_reaches_the_worker_after_a_restart(inprocess_station, dose_g):
    station = inprocess_station(lines=LINES)
    station.trigger("heaps", "rough 1", dose_g=dose_g)
    station.run(1)
    station.restart()
    assert input_of(station.claim()).dose_g == dose_g
