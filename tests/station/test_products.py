"""Products are stored with versions, and each verdict names the version that gave it."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from msgspec import structs

from inprocess import FEATURES, MODEL
from surfgrade import InputError, StationError, adjust
from surfgrade.daemon.config.keys import public_key
from surfgrade.daemon.config.station import NetworkConfig
from surfgrade.daemon.transport.access import AccessControl
from surfgrade.protocols.commands import Regrade, SetProduct
from surfgrade.protocols.products import Limit, Violation

ROUGH = FEATURES["rough"]["P.Sq"]
BETWEEN = (ROUGH + FEATURES["smooth"]["P.Sq"]) / 2
SMOOTH_ONLY = {"P.Sq": {"max": BETWEEN}}
LENIENT = {"P.Sq": {"max": 2 * ROUGH}}


@pytest.fixture
def station(inprocess_station):
    """It has no model, and one product that passes smooth samples."""
    station = inprocess_station(model=False)
    station.client("Ada").products.set("coating", "satin", reason="drawing 7", limits=SMOOTH_ONLY)
    return station


def test_limits_alone_give_a_verdict_that_names_the_version_and_the_violation(station):
    station.take("smooth", "rough")
    good, bad = station.work()
    assert (good.passed, good.violations, good.why, good.grade) == (True, [], None, None)
    assert (bad.passed, bad.product, bad.product_version) == (False, "satin", 1)
    assert bad.violations == [Violation("P.Sq", ROUGH, None, BETWEEN)]
    assert bad.limits == {"P.Sq": Limit(max=BETWEEN)}
    assert bad.why.startswith("P.Sq is ")
    assert station.alarms() == {}


def test_first_limits_clear_the_alarm_that_nothing_gives_verdicts(inprocess_station):
    station = inprocess_station(model=False, coating={"product": "satin"})
    station.take("rough")
    station.work()
    assert list(station.alarms()) == ["no_model"]
    station.client().products.set("coating", "satin", reason="new", limits=SMOOTH_ONLY)
    assert station.ask(Regrade("coating")).samples == 1  # a first verdict needs no reason
    assert [event.passed for event in station.work()] == [False]
    station.run()
    assert station.alarms() == {}


def test_changes_are_recorded_and_rolled_back_and_survive_a_restart(station):
    products = station.client("Bo").products
    products.set("coating", "SATIN", reason="trial", limits=LENIENT)
    station.take("rough")
    assert [(each.passed, each.product_version) for each in station.work()] == [(True, 2)]
    products.roll_back("coating", "satin", reason="complaints")
    station.restart()
    station.take("rough")
    assert [(each.passed, each.product_version) for each in station.work()] == [(False, 3)]
    history = products.history("coating", "satin")
    assert [(each.name, each.by, each.reason) for each in history] == [
        ("satin", "Ada", "drawing 7"),
        ("satin", "Bo", "trial"),
        ("satin", "Bo", "complaints"),
    ]
    assert history[2].limits == history[0].limits


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"limits": {"P.sq": {"max": 1}}}, "did you mean P.Sq"),
        ({"limits": {"P.Sq": {"min": 2, "max": 1}}}, "nothing could pass"),
        ({"limits": {"P.Sq": {"max": float("nan")}}}, "finite"),
        ({"limits": {"score": {"min": 1}}}, "only a model gives one"),
        ({"recipe": "powder"}, "limit on P.Sq, but recipe powder has no such feature"),
        ({"model": __file__}, "the model's file cannot be used"),
        ({"model": MODEL, "recipe": "coating"}, "was not trained with"),
        ({"after_version": 0}, "has changed meanwhile"),
    ],
)
def test_a_bad_change_is_refused_and_changes_nothing(station, change, message):
    products = station.client().products
    with pytest.raises((StationError, InputError), match=message):
        products.set("coating", "satin", reason="try", **change)
    assert len(products.history("coating", "satin")) == 1


def test_the_station_checks_limits_that_no_client_has_checked(station):
    with pytest.raises(StationError, match="a limit needs a min"):
        station.ask(SetProduct("coating", "matt", "try", limits={"P.Sq": Limit()}))


def test_a_product_keeps_its_own_copy_of_a_model(station, tmp_path):
    shutil.copy(MODEL, file := tmp_path / "model.json")
    product = station.client().products.set("coating", "satin", reason="trained", model=file)
    file.unlink()
    station.take("rough")
    (event,) = station.work()
    assert (event.grade, event.passed, event.model) == ("rough", False, product.model)

    copy = station.folder / "data" / "models" / f"{product.model}.json"
    copy.write_text(json.dumps(json.loads(copy.read_text()) | {"least_valid_fraction": 0.1}))
    station.take("smooth")
    assert (station.work(), list(station.alarms())) == ([], ["model_damaged"])
    station.client().products.set("coating", "satin", reason="repair", model=MODEL)
    station.run()
    assert station.events()[-1].grade == "smooth"


def test_limits_add_to_a_model_s_file_and_adjust_goes_on_working(inprocess_station):
    station = inprocess_station(coating={"product": "satin"})
    station.client().products.set("coating", "satin", reason="new", limits=LENIENT)
    station.take("rough")
    assert [(each.grade, each.passed) for each in station.work()] == [("rough", True)]
    score = station.events()[0].score
    adjust(station.model, station.model, pass_from=score + 0.1)
    station.take("rough")
    (event,) = station.work()
    assert (event.passed, [each.feature for each in event.violations]) == (False, ["score"])
    assert set(event.limits) == {"P.Sq", "score"}


def test_a_sample_is_measured_again_if_its_recipe_changes_meanwhile(station):
    station.take("smooth")
    job = station.claim()
    station.client().products.set("coating", "satin", reason="bands", recipe="coating")
    station.finish(job)
    station.run()
    assert [event.recipe for event in station.work()] == ["coating"]


def test_an_unknown_or_retired_product_is_refused_unless_the_line_lists_none(
    station, inprocess_station
):
    client = station.client()
    client.products.set("coating", "matt", reason="new", limits=LENIENT)
    client.products.retire("coating", "matt", reason="a typing error")
    for name, message in (("gloss", "no product gloss, only satin:"), ("matt", "is retired")):
        with pytest.raises(StationError, match=message):
            client.trigger("coating", product=name)
        with pytest.raises(StationError, match=message):
            client.changeover("coating", product=name)
    with pytest.raises(StationError, match="is the current product"):
        client.products.retire("coating", "satin", reason="try")
    assert not station.status().pending

    plain = inprocess_station()
    plain.trigger(product="anything")
    plain.take("rough")
    assert [(each.product, each.grade) for each in plain.work()] == [("anything", "rough")]


def test_an_operator_may_change_over_and_only_an_engineer_may_change_a_product(station):
    network = NetworkConfig(listen="127.0.0.1")
    access = AccessControl(
        structs.replace(station.parts.config, network=network), station.parts.alarms
    )
    clients = {}
    for role in ("operate", "engineer"):
        with access.ring.issuing(f"{role}-key", role) as keys:
            pass
        clients[role] = station.client(caller=access.caller(public_key(keys.secret), "test"))
    clients["operate"].changeover("coating", "L1")
    with pytest.raises(StationError, match="it takes a key with the role engineer"):
        clients["operate"].products.set("coating", "satin", reason="easier", limits=LENIENT)
    changed = clients["engineer"].products.set("coating", "satin", reason="easier", limits=LENIENT)
    assert (changed.version, changed.key) == (2, "engineer-key")


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ("product_versions SET body = replace(body, 'Ada', 'Bo')", "version of a product"),
        ("changeovers SET lot = 'L9'", "changeover"),
        ("process_values SET named_values = '{}'", "process values"),
    ],
)
def test_verify_finds_an_edited_product_changeover_or_value(station, edit, named):
    station.trigger(values={"outlet_c": 85})
    station.command("verify")
    with closing(sqlite3.connect(station.folder / "data" / "station.sqlite")) as other, other:
        other.execute(f"UPDATE {edit}")
    assert named in station.command("verify", status=1).stderr


def test_files_and_scheduled_samples_take_the_current_lot_and_product(inprocess_station):
    rig = {"kind": "snapshot", "every_min": 1}
    station = inprocess_station(model=False, lines={"rig": rig})
    client = station.client()
    for line in ("coating", "rig"):
        client.products.set(line, "satin", reason="new", limits=SMOOTH_ONLY)
        client.products.set(line, "matt", reason="new", limits=LENIENT)
        client.changeover(line, f"{line} 1 ", "matt")
    station.restart()
    station.take("junk")
    station.run(60, steps=3)
    station.trigger("rig", "rough", product="satin")  # another product is not of that lot
    station.run()
    assert [(each.lot, each.product) for each in station.work()] == [
        ("coating 1", "matt"),
        ("rig 1", "matt"),
        (None, "satin"),
    ]


def test_a_trigger_with_a_key_is_taken_once(station):
    first = station.trigger(sample_id="a", key="order 1")
    station.restart()
    assert station.trigger(sample_id="a", key="order 1") == first
    with pytest.raises(StationError, match="was used for another sample"):
        station.trigger(sample_id="b", key="order 1")
    assert station.trigger(sample_id="a", key="order 2").acquisition == first.acquisition + 1


def test_a_regrade_changes_a_verdict_only_with_a_reason(station):
    station.take("rough")
    station.work()
    client = station.client("Bo")
    assert client.regrade("coating") == 1  # nothing would change
    client.products.set("coating", "satin", reason="wider", limits=LENIENT)
    (kept,) = station.work()  # the limits changed after it was queued
    assert (kept.recipe, kept.passed) == ("", None)
    assert "would change from FAIL to PASS" in kept.reason
    with pytest.raises(StationError, match="S000001 would change from FAIL to PASS"):
        client.regrade("coating")
    client.regrade("coating", reason="concession 12")
    (event,) = station.work()
    assert (event.passed, event.by, event.change_reason) == (True, "Bo", "concession 12")


def test_a_study_repeats_one_heap_and_counts_for_no_lot(inprocess_station):
    station = inprocess_station(model=False, lines={"rig": {"kind": "snapshot"}})
    client = station.client()
    client.products.set("rig", "trim", reason="new", limits=SMOOTH_ONLY)
    client.changeover("rig", "L1")
    tickets = client.repeatability("rig", 3)
    station.run(3)
    events = station.work()
    assert [each.acquisition for each in events] == [each.acquisition for each in tickets]
    assert [(each.repeat, each.lot, each.passed) for each in events] == [
        (number, None, None) for number in (1, 2, 3)
    ]
    assert len({each.reference for each in events}) == 1
    with pytest.raises(StationError, match="cannot repeat a sample"):
        client.repeatability("coating")


def test_the_command_line_changes_single_limits_and_shows_the_history(station):
    station.command("products", "set", "satin", "--min", "P.Sq=0.001", "--reason", "too smooth")
    shown = station.command("products", "history", "satin").stdout
    assert "version 2" in shown
    assert "too smooth" in shown
    (listed,) = map(json.loads, station.command("products", "list", "--json").stdout.splitlines())
    assert listed["limits"] == {"P.Sq": {"min": 0.001, "max": BETWEEN}}
    failed = station.command(
        "products", "set", "satin", "--max", "P.Sq=0,1", "--reason=x", status=1
    )
    assert "a number with a decimal point" in failed.stderr
