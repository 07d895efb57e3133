"""Process values, imported tables and corrections, and how the export shows them."""

import csv
import io
import time

import pytest

from inline import json_lines
from inprocess import MODEL
from surfgrade import Entry, StationError
from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.store.index_queries import SampleFilter, newest_results
from surfgrade.daemon.store.records import sample_record
from surfgrade.protocols.commands import Readings


@pytest.fixture
def station(inprocess_station):
    """It has measured `a` and `b` of lot L1, and has failed to measure `c` of lot L2."""
    station = inprocess_station()
    for name, lot, content in (("a", "L1", "smooth"), ("b", "L1", "rough"), ("c", "L2", "bad")):
        station.trigger(sample_id=name, lot=lot, product="satin")
        station.take(content)
    station.work()
    return station


def exported(station, *options):
    text = station.command("export", *options).stdout
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


def column(station, name):
    return [row[name] for row in exported(station)]


def import_text(station, text, *options, status=0):
    table = station.folder / "lab.csv"
    table.write_text(text)
    return station.command("import-table", table, *options, status=status)


def test_a_sample_takes_its_trigger_s_values_and_the_plant_s_fresh_ones(inprocess_station):
    station = inprocess_station(coating={"values_max_age_s": 60})
    station.ask(Readings("coating", {"old": 1, "Outlet C": 80}))
    station.run(61, steps=1)
    station.ask(Readings("coating", {"Outlet C": 85, "feed": 2, "lost": 3}))
    station.ask(Readings("coating", {"lost": None}))
    station.command("trigger", "--line", "coating", "--value", "Feed=2.5")
    station.run(0.1)
    station.take("rough")
    assert station.work()[0].values == {"outlet c": 85, "feed": 2.5}


def test_a_table_gives_values_by_lot_and_by_sample_and_panel_grades(station):
    import_text(station, "Lot;Date;Moisture\nL1;04.01.2027;3,5\nL2;05.01.2027;4,25\n")
    import_text(station, "Sample ID,moisture,Grade\na,,7\nb,3.75,2\nMean,3.75,\n")
    assert column(station, "process.moisture") == ["3.5", "3.75", "4.25"]
    assert column(station, "panel_grade") == ["7", "2", ""]
    station.client().enter([Entry(sample_id="b", values={"moisture": None})])
    assert sample_record(station.folder / "data", 2).values == {"moisture": 3.5}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("b,wet,", "line 3, column moisture: 'wet' is not a number"),
        ("x,4,", "line 3: the station has no sample x"),
        ("a,4,", "lines 2 and 3 differ in the moisture of a"),
        (",4,", "line 3 names no sample"),
        ("c,4,7", "line 3: sample c was not measured"),
        (f"{'b' * 201},4,", "line 3 cannot be stored"),
    ],
)
def test_a_bad_table_is_refused_and_changes_nothing(station, rows, message):
    refused = import_text(station, f"sample,moisture,grade\na,3,5\n{rows}\n", status=1)
    assert "lab.csv" in refused.stderr
    assert message in refused.stderr
    first = exported(station)[0]
    assert ("process.moisture" in first, first["panel_grade"]) == (False, "")


def test_unknown_samples_are_named_if_they_are_skipped(station):
    done = import_text(station, "sample,moisture\na,3\nx,4\n", "--skip-unknown")
    assert "no sample x" in done.stderr
    assert column(station, "process.moisture") == ["3.0", "", ""]


def test_every_view_shows_corrected_names_and_the_log_keeps_the_old_ones(station):
    index = SampleIndex(station.folder / "data")
    index.catch_up()
    client = station.client("Ada")
    client.correct("a", reason="typed wrongly", new_sample_id="A1", lot="L2")
    client.correct("c", reason="wrong bag", lot=None, product="matt")
    index.catch_up()
    listed = newest_results(index, SampleFilter(), 10)[::-1]
    index.close()
    expected = [("A1", "L2", "satin"), ("b", "L1", "satin"), ("c", None, "matt")]
    assert [(each.sample_id, each.lot, each.product) for each in listed] == expected
    assert [(each.outcome, each.regraded) for each in listed[::2]] == [
        ("graded", False),
        ("unmeasured", False),
    ]
    rows = exported(station)
    assert [(row["sample_id"], row["lot"] or None, row["product"]) for row in rows] == expected
    assert [row["sample_id"] for row in exported(station, "--lot", "L2")] == ["A1"]
    client.label("A1", "7")

    first, correction = sample_record(station.folder / "data", 1).events
    assert (first.sample_id, correction.correction.sample_id) == ("a", "a")
    assert (correction.by, correction.change_reason) == ("Ada", "typed wrongly")
    assert correction.grade == first.grade
    station.command("verify")


def test_a_sample_of_another_product_is_graded_again(station):
    client = station.client()
    client.products.set("coating", "matt", reason="new", limits={"P.Sq": {"max": 0}})
    with pytest.raises(StationError, match="has no product gloss"):
        client.correct("a", reason="wrong bag", product="gloss")
    client.correct("a", reason="wrong bag", product="matt")
    assert column(station, "product")[0] == "satin"  # until it has that product's verdict
    (event,) = station.work()
    assert (event.product, event.passed, event.change_reason) == ("matt", False, "wrong bag")
    assert [exported(station)[0][name] for name in ("passed", "first_passed")] == ["False", ""]


def test_one_day_is_the_same_in_both_options_and_is_local(inprocess_station, monkeypatch):
    station = inprocess_station()
    for _ in range(3):  # at 08:00, 16:00 and 24:00 UTC on 1 March
        station.take("rough")
        station.clock.wall_s += 8 * 3600
    station.work()
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        day = exported(station, "--since", "2027-03-02", "--until", "2027-03-02")
        before = exported(station, "--until", "2027-03-02T00:00")
    time.tzset()
    assert [row["sampled_local"][:13] for row in day] == ["2027-03-02 01", "2027-03-02 09"]
    assert [row["acquisition"] for row in before] == ["1"]


def test_a_model_trained_on_files_grades_an_export_but_no_unsound_row(station):
    station.take("rough")
    station.finish(station.claim(), unsound="the heap has no base")
    station.command("export", "--out", table := station.folder / "all.csv")
    verdicts = json_lines("grade", table, "--model", MODEL)
    assert [each["grade"] for each in verdicts] == ["smooth", "rough", None, None]
    assert verdicts[-1]["reason"] == "the heap has no base"
