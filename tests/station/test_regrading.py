"""A model that cannot be used never costs a sample its grade."""

import json
import shutil

import pytest

from inprocess import MODEL
from surfgrade import StationError
from surfgrade.daemon.store import history
from surfgrade.daemon.store.raw_files import RawFiles
from surfgrade.protocols.commands import Regrade


def damage(path):
    path.write_bytes(MODEL.read_bytes()[:100])


def remove(path):
    path.unlink()


def change(**fields):
    return lambda path: path.write_text(json.dumps(json.loads(MODEL.read_text()) | fields))


@pytest.mark.parametrize(("spoil", "code"), [(damage, "model_damaged"), (remove, "model_missing")])
def test_samples_wait_for_a_model_that_was_spoilt(inprocess_station, spoil, code):
    station = inprocess_station(
        coating={"product": "satin", "models": {"matt": str(MODEL)}},
    )
    spoil(station.model)
    station.run()
    assert list(station.alarms()) == [code]
    station.take("rough", "smooth")
    station.trigger(product="matt")
    station.take("rough")
    assert [event.product for event in station.work()] == ["matt"]
    station.restart()
    assert (list(station.alarms()), station.status().pending) == ([code], 2)
    shutil.copy(MODEL, station.model)
    station.run()  # and no worker is needed again
    assert [event.grade for event in station.events()[1:]] == ["rough", "smooth"]
    assert station.alarms() == {}


def test_a_line_that_never_had_a_model_measures_and_says_so(inprocess_station):
    station = inprocess_station(model=False)
    assert station.alarms() == {}
    station.take("rough", "rough", "smooth")
    assert all(event.features and "no model" in event.reason for event in station.work())
    assert list(station.alarms()) == ["no_model"]
    assert station.ask(Regrade("coating", "S000001")).samples == 1  # it has no grade to lose
    station.work()
    shutil.copy(MODEL, station.model)
    assert station.ask(Regrade("coating")).samples == 3
    assert [event.grade for event in station.work()] == ["rough", "rough", "smooth"]
    assert station.alarms() == {}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (damage, "not valid JSON"),
        (remove, "No such file"),
        (change(product="matt"), "is for product matt, and the samples are satin"),
        (change(recipe=None), "was not trained with the line's recipe"),
    ],
)
def test_a_regrade_with_an_unusable_model_is_refused(inprocess_station, spoil, cause):
    station = inprocess_station(coating={"product": "satin"})
    station.take("rough")
    station.work()
    spoil(station.model)
    with pytest.raises(StationError, match=f"would lose their grades: .*{cause}"):
        station.ask(Regrade("coating"))
    assert not station.status().pending


@pytest.mark.parametrize("settings", [{"model": "mistyped.json"}, {"models": {"a": "a.json"}}])
def test_so_is_one_after_a_change_of_config_that_leaves_no_model(inprocess_station, settings):
    station = inprocess_station(coating={"product": "satin"})
    station.take("rough")
    station.work()
    station.restart(coating={"product": None, **settings})
    with pytest.raises(StationError, match="would lose their grades"):
        station.ask(Regrade("coating"))


def test_a_model_that_is_damaged_during_a_regrade_blanks_nothing(inprocess_station):
    station = inprocess_station()
    station.take("rough")
    station.work()
    station.ask(Regrade("coating"))
    damage(station.model)
    assert station.work() == []
    shutil.copy(MODEL, station.model)
    station.run()
    assert [event.grade for event in station.events()] == ["rough", "rough"]


def test_a_trigger_s_product_chooses_the_model(inprocess_station, tmp_path):
    change(product="satin")(satin := tmp_path / "satin.json")
    station = inprocess_station(coating={"models": dict.fromkeys(["satin", "matt"], str(satin))})
    for product in ("Satin", "matt"):
        station.trigger(product=product)
        station.take("rough")
    own, other = station.work()
    assert own.grade == "rough"
    assert "is for product satin" in other.reason
    with pytest.raises(StationError, match="has no product gloss, only satin, matt"):
        station.trigger(product="gloss")


def test_a_large_regrade_is_queued_in_batches_and_survives_a_restart(
    inprocess_station, monkeypatch
):
    monkeypatch.setattr(history, "REGRADE_BATCH", 2)
    station = inprocess_station()
    station.take(*["rough"] * 7)
    station.work()
    assert station.ask(Regrade("coating", reason="a new model")).samples == 7
    assert len(station.parts.samples.in_state("queued")) == 2
    assert station.status().pending == 7
    assert list(RawFiles(station.parts.database).deletable()) == []
    assert station.ask(Regrade("coating")).samples == 0
    station.restart()
    station.run(3)
    events = station.work()
    assert [event.acquisition for event in events] == [1, 2, 3, 4, 5, 6, 7]
    assert {event.change_reason for event in events} == {"a new model"}
    assert station.status().pending == 0
