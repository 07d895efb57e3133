"""A station passes on how certain each verdict is, and keeps the two recipe versions apart."""

import csv
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest
from msgspec.structs import replace

import surfgrade
from browsing import InProcessDashboard
from heaps_by_hand import POWDER, heap, heaps, model_of
from surfgrade import StationError
from surfgrade.analysis.grading.versions import by_same_recipe
from surfgrade.analysis.recipes import BUILT_IN, Recipe
from surfgrade.daemon.plant import variables
from surfgrade.daemon.plant.handshake import Handshake, Result
from surfgrade.daemon.plant.notices.wording import fail_notice
from surfgrade.daemon.products.grader import measurement_of
from surfgrade.protocols import commands, jobs


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The files of a model of each recipe version."""
    folder = tmp_path_factory.mktemp("models")
    for version in (1, 2):
        model_of(heaps(version=version), method="ordinal").save(folder / f"{version}.json")
    return {version: folder / f"{version}.json" for version in (1, 2)}


def heap_station(inprocess_station, **line):
    station = inprocess_station(lines={"heaps": {"kind": "snapshot", "recipe": "powder"} | line})
    station.run(1)
    return station


def work(station, level, **changes):
    """As a worker does, measure the next job at the version of the job's recipe."""
    job = station.claim()
    version = msgspec.json.decode(job.heap_recipe, type=Recipe).version
    measured = msgspec.json.encode(replace(heap(level, version=version), **changes))
    station.tell(jobs.Measured(lease=job.lease, measurement=measured, is_heap=True))
    station.run(1)
    return station.events()[-1]


def pour(station, level, **trigger):
    station.trigger("heaps", **trigger)
    station.run(1)
    return work(station, level)


def test_a_verdict_near_its_limit_says_so_wherever_it_goes(inprocess_station, models, tmp_path):
    station = heap_station(inprocess_station)
    limits = {"WC.Sq": {"max": 59.5}}
    station.client().products.set("heaps", "trim", reason="new", limits=limits, model=models[2])
    assert pour(station, 0, product="trim", lot="7").caution is None
    event = pour(station, 1, product="trim", lot="7")
    caution = "his fail is not certain: WC.Sq may be 58.8 to 61.2 µm, and must be at most 59.5 µm"
    assert (event.passed, event.near_limits, event.caution) == (False, ["WC.Sq"], f"t{caution}")
    assert event.score_range[0] < event.score < event.score_range[1]
    assert replace(measurement_of(event), file="") == heap(1)

    shown = variables.of_handshake("heaps", Handshake(last=Result.of(event)))
    assert (shown["Heaps.Last.NearLimit"], shown["Heaps.Result.NearLimit"]) == (True, False)
    assert caution in shown["Heaps.Last.Caution"]
    assert caution in fail_notice(event).text
    assert caution in station.command("lot", "7").stdout
    with closing(InProcessDashboard(station)) as web:
        page = web.text(f"/samples/{event.acquisition}")
        assert all(words in page for words in (caution, "60 ± 1.2", "280 µm"))
        assert web.text("/samples").count("Near a limit") == 1

    station.command("export", "--out", tmp_path / "all.csv")
    _, row = csv.DictReader((tmp_path / "all.csv").read_text("utf-8-sig").splitlines())
    assert (row["near_limits"], row["caution"]) == ("WC.Sq", event.caution)
    assert (row["resolution_um"], row["uncertainty.WC.Sq"]) == ("280.0", "1.2")
    _, again = surfgrade.grade_all(tmp_path / "all.csv", models[2], spec=limits)
    assert (again.caution, again.score_range) == (event.caution, event.score_range)


@pytest.mark.parametrize("is_own_file", [False, True])
def test_a_line_measures_at_its_model_s_version(inprocess_station, models, tmp_path, is_own_file):
    recipe = "powder"
    if is_own_file:
        recipe = tmp_path / "own.toml"
        recipe.write_text(BUILT_IN["powder"].read_text().replace("version = 2", ""))
    model = tmp_path / "heaps.json"
    model.write_bytes(models[1].read_bytes())
    station = heap_station(inprocess_station, recipe=str(recipe), model=str(model))
    old = pour(station, 2, sample_id="a")
    assert (old.grade, old.recipe_digest) == ("2", POWDER.base_digest)
    with closing(InProcessDashboard(station)) as web:
        assert "old method" in web.text(f"/samples/{old.acquisition}")

    model.write_bytes(models[2].read_bytes())
    station.run(1)
    new = pour(station, 2, sample_id="b")
    assert (new.grade, new.recipe_digest) == ("2", POWDER.digest)
    of_release_0_2 = SimpleNamespace(recipe="powder", recipe_digest=None, resolution_um=None)
    assert [by_same_recipe(of_release_0_2, each) for each in (old, new)] == [True, False]

    station.command("export", "--out", tmp_path / "all.csv")
    with pytest.raises(surfgrade.InputError, match="do not mean the same"):
        surfgrade.train(tmp_path / "all.csv", label="grade")
    station.ask(commands.Regrade(line="heaps", sample_id="a"))
    station.run(1)
    assert work(station, 2).recipe_digest == POWDER.digest


def test_limits_on_features_do_not_move_to_version_2_unawares(inprocess_station, models):
    products = heap_station(inprocess_station).client().products
    limits = {"WC.Sq": {"max": 50}, "score": {"max": 1.5}}
    products.set("heaps", "trim", reason="old", limits=limits, model=models[1])
    with pytest.raises(StationError, match=r"limits on WC\.Sq were set for version 1"):
        products.set("heaps", "trim", reason="new", model=models[2])
    with pytest.raises(StationError, match="trained on photos by version 1"):
        products.set("heaps", "trim", reason="new", recipe="powder")
    moved = products.set("heaps", "trim", reason="new", model=models[2], recipe="powder")
    assert moved.recipe["version"] == 2


def test_meshes_are_graded_whichever_version_their_product_has(inprocess_station, tmp_path):
    def of_mesh(measured):
        features = {key: value for key, value in measured.features.items() if "colour" not in key}
        return replace(measured, features=features)

    examples = heaps(version=1)
    for example in examples:
        features = of_mesh(example.measurement).features
        example.measurement.features.clear()
        example.measurement.features.update(features)
    model_of(examples, method="ordinal").save(tmp_path / "mesh.json")
    station = heap_station(inprocess_station, engine="realitycapture")
    products = station.client().products
    products.set("heaps", "trim", reason="new", limits={"WC.Sq": {"max": 70}})
    product = products.set("heaps", "trim", reason="model", model=tmp_path / "mesh.json")
    assert product.recipe["version"] == 2
    station.trigger("heaps", product="trim")
    station.run(1)
    job = station.claim(engines=["realitycapture"])
    measured = msgspec.json.encode(of_mesh(heap(1, version=1)))
    station.tell(jobs.Measured(lease=job.lease, measurement=measured, is_heap=True))
    (event,) = station.events()
    assert (event.grade, event.passed) == ("1", True)


@pytest.mark.parametrize("had_drifted", [False, True])
def test_each_version_has_its_own_baseline(inprocess_station, models, tmp_path, had_drifted):
    model = tmp_path / "heaps.json"
    model.write_bytes(models[1].read_bytes())
    reference = {"name": "cone", "tolerance_pct": {"WC.Sq": 5}}
    station = heap_station(inprocess_station, model=str(model), reference=reference)
    assert pour(station, 0, reference=True).passed
    assert pour(station, int(had_drifted), reference=True).passed != had_drifted
    model.write_bytes(models[2].read_bytes())
    station.run(1)
    first = pour(station, 0.5, reference=True)
    if had_drifted:
        assert first.passed is None
        assert "drift" in station.alarms()
    else:
        assert (first.passed, pour(station, 0, reference=True).passed) == (True, False)
