"""A lot's verdict, the limits that gave it, and what was changed afterwards."""

import json
from contextlib import closing

import pytest

import surfgrade
from browsing import InProcessDashboard
from inprocess import FEATURES
from surfgrade.analysis.errors import InputError
from surfgrade.api.repeating import summary_of
from surfgrade.daemon.maintenance import export
from surfgrade.daemon.products import lots
from surfgrade.protocols.products import Limit

SMOOTH = FEATURES["smooth"]["P.Sq"]
ROUGH = FEATURES["rough"]["P.Sq"]
LIMIT = (SMOOTH + ROUGH) / 2


@pytest.fixture
def station(inprocess_station):
    station = inprocess_station(model=False, inbox={"lot_folders": True})
    station.client().products.set("coating", "satin", reason="new", limits={"P.Sq": {"max": LIMIT}})
    return station


def measure(station, lot, *values):
    """Put a file for each value of P.Sq into the lot's folder."""
    for value in values:
        station.drop(f"{lot}/{value}.dat", f"smooth {lot} {value}")
        station.run(6, steps=2)
        station.finish(station.claim(), **{"P.Sq": value})
    station.run(0.1)


def test_a_lot_that_was_regraded_to_pass_shows_its_fail_and_both_limits(station):
    measure(station, "L1", SMOOTH, ROUGH)
    failed = surfgrade.lot("L1", station.config)
    assert (failed.passed, failed.why) == (False, "1 of 2 samples failed")
    assert failed.fails[0].startswith("S000002: P.Sq is ")

    client = station.client("Bo")
    client.products.set("coating", "satin", reason="wider", limits={"P.Sq": {"max": 2 * ROUGH}})
    client.regrade("coating", "S000002", reason="concession 12")
    station.finish(station.claim(), **{"P.Sq": ROUGH})
    report = surfgrade.lot("L1", station.config)
    assert report.passed is True
    assert [(each.product_version, each.limits) for each in report.parts[0].limits_used] == [
        (1, {"P.Sq": Limit(max=LIMIT)}),
        (2, {"P.Sq": Limit(max=2 * ROUGH)}),
    ]
    (change,) = report.amendments
    assert (change.original, change.outcome, change.by) == ("fail", "pass", "Bo")
    assert "was fail at first, and became pass" in station.command("lot", "L1").stdout


def test_a_lot_a_study_or_a_workbook_beyond_its_limit_is_refused(station, monkeypatch):
    measure(station, "L1", SMOOTH, ROUGH)
    with closing(InProcessDashboard(station)) as web:
        assert "1 of 2 samples failed" in web.text("/lots/report?lot=L1")
        monkeypatch.setattr(lots, "MOST_IN_LOT", 1)
        for path in ("/lots/report", "/api/lots/report"):
            answer = web.ask(f"{path}?lot=L1")
            assert answer.status_code == 400
            assert "lot L1 has 2 samples, and the limit is 1" in answer.text
    with pytest.raises(InputError, match="has 2 samples, and the limit is 1"):
        surfgrade.lot("L1", station.config)
    monkeypatch.setattr(export, "MOST_IN_STUDY", 1)
    with pytest.raises(InputError, match="has 2 samples, and the limit is 1: narrow it"):
        surfgrade.chart(station.config, value="P.Sq")
    monkeypatch.setattr(export, "MOST_IN_WORKBOOK", 1)
    with pytest.raises(InputError, match=r"the limit is 1: write a \.csv file"):
        export.write_export(station.folder / "a.xlsx", station.folder / "data", export.Selection())


def test_a_lot_is_compared_by_the_limits_of_its_last_sample(station):
    """The earlier samples had no limit on P.Sa, and still count for its mean."""
    client = station.client()

    def finish(lot, height):
        station.drop(f"{lot}/{height}.dat", f"smooth {lot} {height}")
        station.run(6, steps=2)
        station.finish(station.claim(), **{"P.Sq": SMOOTH, "P.Sa": height})

    finish("good", 0.5)
    finish("L1", 1.0)
    client.products.set("coating", "satin", reason="other", limits={"P.Sa": {"max": 9}})
    finish("L1", 3.0)
    (part,) = surfgrade.lot("L1", station.config).parts
    assert part.comparisons == ["P.Sa averages 2 µm; good lots averaged 0.5 to 0.5 µm"]


def test_a_fail_that_is_moved_to_another_lot_stays_in_the_first_lot_s_report(station):
    measure(station, "L1", SMOOTH, ROUGH)
    station.client().correct("S000002", reason="wrong folder", lot="L2")
    first, second = (surfgrade.lot(name, station.config) for name in ("L1", "L2"))
    assert (first.passed, second.passed) == (True, False)
    assert [(each.sample_id, each.outcome) for each in first.amendments] == [("S000002", "fail")]


def test_a_lot_has_no_pass_while_a_sample_is_open_or_could_not_be_measured(station):
    measure(station, "L1", SMOOTH)
    station.drop("L1/x.dat", "bad")
    station.run(6, steps=2)
    assert surfgrade.lot("L1", station.config).passed is None
    station.work()
    assert json.loads(station.command("lot", "L1", "--json").stdout)["unjudged"] == 1


def test_a_lot_is_compared_with_the_good_lots_of_its_product(station):
    for number, share in enumerate((0.10, 0.11, 0.12, 0.11)):
        measure(station, f"good {number}", share * LIMIT)
    measure(station, "failed", 9 * LIMIT)
    measure(station, "high", 0.9 * LIMIT)
    report = surfgrade.lot("high", station.config)
    assert (report.passed, report.parts[0].unusual) == (True, ["P.Sq"])
    assert f"good lots averaged {0.1 * LIMIT:.5g} to " in report.parts[0].comparisons[0]


def test_imported_moisture_trains_a_model_that_then_judges_new_samples(station):
    client = station.client()
    client.products.set("coating", "satin", reason="only moisture counts", limits={})
    measure(station, "L1", *(1 + number / 10 for number in range(16)))
    rows = [f"S{number + 1:06d},{2 + number / 5}" for number in range(16)]  # twice P.Sq
    (table := station.folder / "lab.csv").write_text("\n".join(["sample,Moisture", *rows]))
    station.command("import-table", table)
    fit = surfgrade.correlate(station.config, x="process.moisture", y="P.Sq")
    assert (fit.slope, fit.r_squared) == pytest.approx((0.5, 1))
    surfgrade.train(station.config, model := station.folder / "wet.json", quantity="moisture")
    limits = {"score": {"max": 3.5}}
    product = client.products.set("coating", "satin", reason="fitted", model=model, limits=limits)
    assert product.error_rates[0].startswith("False passes: ")
    measure(station, "L2", 1.25, 2.25)
    dry, wet = station.events()[-2:]
    assert (dry.score, wet.score) == pytest.approx((2.5, 4.5), abs=0.1)
    assert (dry.passed, wet.passed, wet.violations[0].feature) == (True, False, "score")


def test_a_study_s_summary_gives_the_scatter_of_each_limited_feature(inprocess_station):
    station = inprocess_station(model=False, lines={"rig": {"kind": "snapshot"}})
    client = station.client()
    client.products.set("rig", "trim", reason="new", limits={"P.Sq": {"max": 9}})
    client.repeatability("rig", 6)
    station.run(6)
    for value in (1, 2, 3, 4, 5):
        station.finish(station.claim(), **{"P.Sq": value})
    station.finish(station.claim(), unsound="blurred")
    study = summary_of(station.events())
    (scatter,) = study.features
    assert (scatter.mean, scatter.sd, study.left_out) == (3, 2.5**0.5, ["S000006: blurred"])
    only = surfgrade.SampleSelection(artefact=study.name)
    assert surfgrade.type1(station.config, value="P.Sq", only=only).sd == scatter.sd


def test_the_fitted_line_is_that_of_anscombe_s_first_set(tmp_path):
    """American Statistician 27:17 (1973): y = 3 + 0.5 x, and R² = 0.667."""
    x = (10, 8, 13, 9, 11, 14, 6, 4, 12, 7, 5, 20)
    y = (8.04, 6.95, 7.58, 8.81, 8.33, 9.96, 7.24, 4.26, 10.84, 4.82, 5.68, "")
    rows = [f"{a},{b}" for a, b in zip(x, y, strict=True)]
    (table := tmp_path / "pairs.csv").write_text("\n".join(["x,y", *rows]))
    fit = surfgrade.correlate(table, x="x", y="y", report=tmp_path / "fit.html")
    assert (fit.intercept, fit.slope, fit.r_squared) == pytest.approx((3, 0.5, 0.667), abs=0.001)
    assert "explains 67% of the variation" in (tmp_path / "fit.html").read_text()
