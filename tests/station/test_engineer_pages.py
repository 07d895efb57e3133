"""What the pages Products and Set-up ask of a station, without a browser."""

import hashlib
import shutil
import statistics

import msgspec
import pytest

from browsing import InProcessDashboard
from harness import until
from inprocess import MODEL
from surfgrade import StationError
from surfgrade.analysis.recipes import load_recipe
from surfgrade.daemon.plant.latest import LatestResults
from surfgrade.daemon.store.command_log import recorded
from surfgrade.daemon.store.records import last_taken
from surfgrade.daemon.transport.access import Caller
from surfgrade.daemon.web.live import live_view
from surfgrade.daemon.web.trainings import CANDIDATE_FILE, MODEL_FILE, Candidate
from surfgrade.protocols import commands, jobs

SATIN = {"line": "coating", "name": "satin"}
COATING = {"line": "coating"}


class EngineerDashboard(InProcessDashboard):
    def __getattr__(self, name):
        return getattr(self.station.client(by="dashboard: ada"), name)

    def refusal(self, path, body):
        answer = self.ask(path, body)
        assert answer.status_code in (400, 404, 409), answer.text
        return answer.json()["reason"]


@pytest.fixture
def web(inprocess_station):
    web = EngineerDashboard(inprocess_station(model=False))
    assert web.ask("/api/products", SATIN).json() == {"version": 1}
    yield web
    web.close()


def test_limits_are_refused_from_a_stale_page_and_if_nothing_could_pass(web):
    change = SATIN | {"reason": "drawing", "after_version": 1, "limits": {"P.Sq": {"max": 2}}}
    crossed = change | {"limits": {"P.Sq": {"min": 3, "max": 2}}}
    assert "nothing could pass" in web.refusal("/api/products/limits", crossed)
    assert web.ask("/api/products/limits", change).json() == {"version": 2}
    assert "changed meanwhile" in web.refusal("/api/products/limits", change)
    assert "already has" in web.refusal("/api/products", SATIN | {"name": "SATIN"})
    assert "P.Sq at most 2 µm" in web.text("/products")
    assert web.ask("/products/product?line=coating&name=matt").status_code == 404


def test_a_product_with_limits_is_not_shown_as_lacking_a_model(web):
    def last_light():
        view = live_view(web.dashboard.config, web.station.status(), web.dashboard.index)
        (line,) = (each for each in view.lines if each.line == "coating")
        return line.parts[-1].name, line.parts[-1].state

    web.changeover("coating", "7", "satin")
    assert last_light() == ("Model", "absent")
    web.products.set("coating", "satin", limits={"P.Sq": {"max": 2}}, reason="drawing")
    assert last_light() == ("Limits", "ok")


def test_the_plant_links_read_a_corrected_sample_with_its_new_names_and_verdict(web):
    web.products.set("coating", "satin", limits={"P.Sq": {"min": 0}}, reason="drawing")
    web.products.set("coating", "matt", limits={"P.Sq": {"min": 1e6}}, reason="drawing")
    web.changeover("coating", "7", "satin")
    web.station.take("rough")
    (first,) = web.station.work()
    assert first.passed
    web.correct(first.sample_id, reason="mixed up", new_sample_id="b", lot="8", product="matt")
    web.station.work()
    last = LatestResults(last_taken(web.dashboard.data, ["coating"])).of("coating")
    assert (last.sample_id, last.lot, last.product, last.passed) == ("b", "8", "matt", False)


def test_limits_are_proposed_from_a_good_lot_and_not_put_in_force(web):
    station = web.station
    web.ask("/api/lines/changeover", {"line": "coating", "lot": "7", "product": "satin"})
    values = [1 + step / 100 for step in range(12)]
    page = "/products/product?line=coating&name=satin&good_lot=7"
    for count, value in enumerate(values):
        if count == 3:
            assert "at least 10 good samples, and there are 3" in web.text(page)
        station.take("rough")
        station.finish(station.claim(), **{"P.Sq": value})
        station.run(1)
    # The prediction bound for one more sample, with t(0.995, 11) = 3.106 from a table.
    # It is widened for long tails by t(0.995, 5) = 4.032, over its deviation and the normal 2.576.
    factor = 3.106 * (1 + 1 / 12) ** 0.5 * 4.032 / (5 / 3) ** 0.5 / 2.576
    least = statistics.mean(values) - factor * statistics.stdev(values)
    assert f'value="{int(least * 1000) / 1000}"' in web.ask(page).text
    assert not station.status().lines["coating"].has_limits


def test_a_training_can_be_stopped_and_says_why_it_gave_no_model(web):
    page = "/products/product?line=coating&name=satin"
    is_over = "/parts/training?line=coating&name=satin"
    web.ask("/api/products/train", SATIN)
    assert "already running" in web.refusal("/api/products/train", SATIN)
    web.ask("/api/products/discard", SATIN)
    until(lambda: web.ask(is_over).status_code == 204)
    assert "No model was trained" not in web.text(page)

    web.ask("/api/products/train", SATIN)
    until(lambda: web.dashboard.trainings.progress("coating", "satin").is_over)
    assert "no sample of satin has a grade from the panel yet" in web.text(page)


def test_set_up_says_what_to_do_about_an_inbox_that_is_gone(web):
    assert "Good Inbox" in web.text("/parts/checks")
    web.station.parts.config.lines["coating"].watched_folder.rmdir()
    assert "Fix Inbox" in web.text("/parts/checks")
    assert "mount the share" in web.text("/parts/checks")
    assert "no camera" in web.refusal("/parts/trial-photo", {"line": "coating"})


def test_the_live_view_offers_stored_products_and_says_what_comes_next(web):
    assert "Set it up" in web.text("/")
    assert web.json("/api/live")["live"]["lines"][0]["products"] == ["satin"]
    web.station.take("rough")
    web.station.work()
    assert "Add limits under Products" in web.text("/")


def test_a_destination_is_added_and_removed_on_the_record_and_its_address_stays_secret(web):
    hook = {"name": "Lead", "url": "json://user:secret@127.0.0.1:9/", "topics": ["fails"]}
    assert web.ask("/api/notices", hook).status_code == 200
    assert "already a destination" in web.refusal("/api/notices", hook)
    assert "lead" in web.text("/products")
    assert "secret" not in web.ask("/products").text
    assert web.ask("/api/notices/remove", {"name": "lead"}).status_code == 200
    assert "Nobody is told yet" in web.text("/products")
    *_, added, removed = (each.command for each in recorded(web.dashboard.data))
    assert (added.action, removed.action, removed.by) == ("added", "removed", "dashboard: ada")


def test_a_schedule_starts_at_once_outlasts_a_restart_and_yields_to_the_config(inprocess_station):
    station = inprocess_station(lines={"snap": {"kind": "snapshot"}})
    operator = station.client(caller=Caller("plc", "test", frozenset({"orders"})))
    with pytest.raises(StationError):
        operator.set_schedule("snap", 1)
    with pytest.raises(StationError, match="every_min"):
        station.client().set_schedule("snap", 0)
    with pytest.raises(StationError, match="no use for mat_bars_mm"):
        station.client().set_mat_bars("snap", (100, 100))

    station.client().set_schedule("snap", 1)
    station.run(130, steps=13)
    assert station.status().pending == 2
    station.restart()
    assert station.status().lines["snap"].every_min == 1
    station.client().set_schedule("snap", None)
    station.run(130, steps=13)
    assert station.status().pending == 2

    station.client().set_schedule("snap", 1)
    station.restart(lines={"snap": {"kind": "snapshot", "every_min": 30}})
    assert station.status().lines["snap"].every_min == 30
    with pytest.raises(StationError, match=r"station\.toml sets"):
        station.client().set_schedule("snap", 5)


def test_retry_measures_a_sample_whose_worker_was_lost(web):
    station = web.station
    assert "no sample has failed" in web.refusal("/api/lines/retry", COATING)
    station.take("smooth")
    for _ in range(3):
        station.tell(jobs.Errored(station.claim().lease, "MemoryError"))
    assert web.ask("/api/lines/retry", COATING).json() == {"samples": 1}
    assert "being measured again" in web.text("/products?done=retry")
    (again,) = station.work()
    assert again.features
    assert "no sample has failed" in web.refusal("/api/lines/retry", COATING)


def test_cancel_ends_a_capture_and_says_so_if_there_is_none(web):
    assert "nothing was cancelled" in web.refusal("/api/lines/cancel", COATING)
    web.station.trigger("coating", "tile")
    assert web.ask("/api/lines/cancel", COATING).json() == {"samples": 1}
    web.station.run(2)
    (event,) = web.station.events()
    assert (event.sample_id, event.code, web.status().pending) == ("tile", "cancelled", 0)
    assert "were cancelled" in web.text("/products?done=cancel")


def test_release_lets_a_held_line_take_triggers_again(web):
    web.ask("/api/lines/hold", COATING | {"reason": "Cleaning"})
    assert "by dashboard: ada: Cleaning Release" in web.text("/products")
    with pytest.raises(StationError, match="Cleaning"):
        web.station.trigger("coating")
    assert web.ask("/api/lines/release", COATING).status_code == 200
    assert "The line takes triggers" in web.text("/products")
    assert web.station.trigger("coating", "tile").sample_id == "tile"


def test_a_retired_product_is_marked_and_neither_offered_nor_taken(web):
    retirement = SATIN | {"reason": "No longer made"}
    assert "current product" in web.refusal("/api/products/retire", retirement)
    web.ask("/api/products", SATIN | {"name": "gloss"})
    web.changeover("coating", "8", "gloss")
    assert web.ask("/api/products/retire", retirement).json() == {"version": 2}
    assert "satin Retired" in web.text("/products")
    assert "No longer made" in web.text("/products/product?line=coating&name=satin")
    assert web.json("/api/live")["live"]["lines"][0]["products"] == ["gloss"]
    assert "is retired" in web.refusal("/api/lines/changeover", COATING | {"product": "satin"})
    assert "matt" in web.refusal("/api/products/retire", retirement | {"name": "matt"})


def test_a_test_notice_is_ordered_only_for_a_destination_that_exists(web):
    assert "no destination" in web.refusal("/api/notices/test", {"name": "lead"})
    web.ask("/api/notices", {"name": "lead", "url": "json://127.0.0.1:9/"})
    assert web.ask("/api/notices/test", {"name": "lead"}).status_code == 200
    *_, order = recorded(web.dashboard.data)
    assert order.command == commands.SendTestNotice(destination="lead", by="dashboard: ada")
    assert order.answer == commands.Noted(1)
    assert "is sending the test" in web.text("/products?done=test")


def trained(web):
    """Leave a model as a training does, and return the request that activates it."""
    folder = web.dashboard.trainings.folder("coating", "satin")
    folder.mkdir(parents=True)
    shutil.copy(MODEL, folder / MODEL_FILE)
    candidate = Candidate(
        digest=hashlib.sha256(MODEL.read_bytes()).hexdigest(),
        recipe_digest=load_recipe("raw").digest,
        time="2027-03-01T08:00:00Z",
        by="dashboard: ada",
        summary=[],
        tallies=[],
        differences=[],
        difference_count=0,
        scores={},
        is_usable=True,
        keeps_scale=False,
        present_digest=None,
        present_file=None,
        own_limits=(None, None),
    )
    (folder / CANDIDATE_FILE).write_bytes(msgspec.json.encode(candidate))
    return SATIN | {"reason": "new", "after_version": 1, "model": candidate.digest, "limits": {}}


def test_only_the_model_that_was_looked_at_is_activated_and_only_once(web):
    activation = trained(web)
    another = activation | {"model": "0" * 64}
    assert "replaced meanwhile" in web.refusal("/api/products/activate", another)
    assert web.ask("/api/products/activate", activation).json() == {"version": 2}
    assert web.products.history("coating", "satin")[-1].model
    assert "activated or replaced" in web.refusal("/api/products/activate", activation)


@pytest.mark.parametrize(("part", "value"), [("model", MODEL), ("recipe", "coating")])
def test_a_model_is_not_activated_after_the_model_or_recipe_has_changed(web, part, value):
    activation = trained(web) | {"after_version": 2}
    web.products.set("coating", "satin", reason="meanwhile", **{part: value})
    assert f"another {part} since" in web.refusal("/api/products/activate", activation)
    assert len(web.products.history("coating", "satin")) == 2


def test_without_a_login_another_account_of_the_computer_is_an_operator(web):
    assert "Add a product" in web.text("/products")
    web.account = 54321
    refused = web.ask("/api/products", SATIN | {"name": "matt"})
    assert (refused.status_code, "role engineer" in refused.text) == (403, True)
    for path in ("/products", "/products/product?line=coating&name=satin", "/setup"):
        assert "under the account that runs the station" in web.text(path)
        assert "/api/products" not in web.ask(path).text
    assert "Start capture" in web.text("/")
