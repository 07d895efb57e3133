"""The dashboard in a real browser."""

import csv
import re
import signal
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import surfgrade
from browsing import CHROMIUM, address, secure, serving
from harness import RunningStation
from logbook import Logbook
from specimens import rough
from surfgrade.daemon.config.users import Users
from surfgrade.daemon.store.database import reading
from surfgrade.protocols.events import Source
from surfgrade.simulators.heaps import Heap

MARKUP = "<img src=x onerror=alert(1)>\"'&"
expect.set_options(timeout=30_000)


def tile(path, grade, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    surfgrade.write(path, surfgrade.HeightMap(rough(seed, sq_um=grade), (5.0, 5.0)))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**CHROMIUM)


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page
    assert not faults


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """With a history, and a model by which a tile's grade is its Sq in µm. Grade 3 fails."""
    folder = tmp_path_factory.mktemp("dashboard")
    station = RunningStation(folder / "plant", False, {"coating": {"recipe": "raw"}})
    for grade, seed in np.ndindex(3, 4):
        tile(folder / "tiles" / str(grade + 1) / f"{seed}.sdf", grade + 1, 4 * grade + seed)
    model = surfgrade.train(folder / "tiles", recipe="raw", method="squid")
    surfgrade.adjust(model, station.folder / "models" / "coating.json", pass_to=2.5)

    (mesh := station.folder / "data" / "archive" / "heap" / "mesh").mkdir(parents=True)
    axis = np.arange(-70, 70, 0.5)
    station.heap = surfgrade.HeightMap(1e3 * Heap(9, 0).heights_mm(axis, axis), (500, 500), True)
    surfgrade.write(mesh / "heap.x3p", station.heap)
    for step in range(3):
        Image.new("RGB", (300 + step, 200)).save(mesh.parent / f"00{step}.jpg")
    (mesh.parent / "003.jpg").write_bytes(b"\xff\xd8 cut short")
    with Logbook(station.folder / "data") as book:
        powder = {"line": "powder", "recipe": "powder", "source": Source("photos", None)}
        first = book.grade("heap", grade="1", archive="heap", **powder)
        book.regrade(first, grade="2")
        book.regrade(first, grade=None, recipe="", reason="could not be measured again")
        book.grade("gone", archive="gone", **powder)
        for number, score in enumerate([5.1, 4.9] * 6 + [9.0]):
            book.grade(f"={number}", lot=f"7/{MARKUP}", score=score, passed=score < 6)
    yield serving(station)
    station.close()


def test_a_new_grade_shows_at_once_with_its_reason_and_takes_the_panel_s_grade(station, page):
    page.goto(address(station))
    page.get_by_role("button", name="Start capture").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Sample id").fill(MARKUP)
    dialog.get_by_label("Lot").fill("4711")
    dialog.get_by_role("button", name="Start").click()
    expect(page.locator("#progress-coating")).to_contain_text("Waiting for the export" + MARKUP)
    page.get_by_role("button", name="Start capture").click()
    dialog.get_by_role("button", name="Start").click()
    expect(dialog.get_by_role("alert")).not_to_be_empty()  # the station's refusal
    dialog.get_by_role("button", name="Cancel").click()
    tile(station.inbox / "new.sdf", 3, 99)
    latest = page.locator("#latest-coating")
    expect(latest.locator(".big b")).to_have_text("3")
    expect(latest).to_contain_text(re.compile(f"Fail.*{re.escape(MARKUP)} Lot 4711", re.S))
    expect(latest).not_to_contain_text("Simulated")

    latest.locator(".verdict").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    rule = re.match(r"grade 3 if (\S+) > (\S+).*\n.* = (\S+)", page.locator(".rule").inner_text())
    measured = surfgrade.measure(station.inbox / "new.sdf", "raw").features[rule[1]]
    assert float(rule[2]) < float(rule[3]) == pytest.approx(measured, rel=1e-4)
    expect(page.locator(".placing").first.locator(".range")).to_have_count(3)
    band = page.locator(".views").get_by_alt_text("Heights in band P")
    expect(band).to_have_js_property("naturalWidth", 80)

    page.get_by_label("Grade", exact=True).fill("2")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".panel .badge")).to_have_text("2")
    with reading(station.folder / "data") as database:
        assert [row["grade"] for row in database.execute("SELECT * FROM labels")] == ["2"]
        assert (
            '"dashboard: local user"'
            in database.execute("SELECT * FROM commands").fetchone()["command"]
        )
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator(".panel")).to_contain_text("Withdrawn")


def test_a_sample_that_failed_takes_the_place_of_the_last_grade(station, page):
    page.goto(address(station))
    (station.inbox / "cut.datx").touch()
    expect(page.locator("#latest-coating")).to_contain_text("Not measured")
    expect(page.locator("#latest-coating .big")).to_have_count(0)
    expect(page.locator(".alarm")).to_contain_text("cut.datx: the file is empty")
    expect(page.locator(".parts .is-alarm")).to_have_text("Exports: alarm")


def test_a_heap_shows_its_relief_lumps_photos_and_each_grading(station, page):
    page.goto(address(station, "samples/1"))
    expect(page.get_by_role("heading", level=1)).to_have_text("heap Simulated Regraded")
    expect(page.locator(".big b")).to_have_text("2")
    expect(page.locator("td.num b")).to_have_text(["1", "2", "–"])
    lumps = surfgrade.measure(station.heap, "powder").features["heap.lump_count"]
    assert lumps > 20
    expect(page.locator(".relief circle")).to_have_count(int(lumps))
    page.get_by_label("Turn the heap").fill("2")
    expect(page.get_by_alt_text("The chosen photo")).to_have_js_property("naturalWidth", 302)
    expect(page.locator(".notice")).to_contain_text("003.jpg: truncated or damaged photo")
    page.goto(address(station, "samples/2"))
    expect(page.locator(".notice")).to_contain_text("no longer in the archive")


def test_a_lot_is_found_exported_charted_and_printed(station, page):
    page.goto(address(station, "samples"))
    page.get_by_role("searchbox").fill("7/<IMG")
    page.get_by_label("Result").select_option("Pass")
    expect(page.locator("tbody tr")).to_have_count(12)
    with page.expect_download() as saved:
        page.get_by_role("link", name="Export CSV").click()
    rows = list(csv.DictReader(Path(saved.value.path()).read_text("utf-8-sig").splitlines()))
    assert [row["sample_id"] for row in rows] == [f"'={n}" for n in range(12)]

    page.get_by_role("link", name="Lots").click()
    page.get_by_role("row").filter(has_text=MARKUP).get_by_role("link", name="Trend").click()
    upper = 69 / 13 + 2.66 * (11 * 0.2 + 4.1) / 12
    expect(page.locator("text.ucl").first).to_have_text(f"UCL {upper:.3g}")
    signals = page.locator(".chart").first.locator(".signal")
    expect(signals).to_contain_text([*["9 in a row"] * 4, "=12: 9; beyond a control limit"])
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_role("button", name="Print")).to_be_visible()
    with pypdfium2.PdfDocument(page.pdf()) as printed:
        text = "".join(sheet.get_textpage().get_text_range() for sheet in printed)
    assert all(part in text for part in (MARKUP, "Holds simulated", "=12", "Signature"))
    assert "Trends" not in text


def test_a_fail_stays_in_sight_on_a_tablet_until_it_is_confirmed(new_station, page):
    station = new_station(workers=0)
    with Logbook(station.folder / "data", start=datetime.now(UTC), step_min=0) as book:
        book.grade("lumpy", passed=False)
        book.grade("fine", passed=True)
    page.set_viewport_size({"width": 820, "height": 1180})
    page.goto(address(serving(station)))
    fails = page.locator("#fails-coating")
    expect(fails.get_by_role("link", name="lumpy")).to_be_in_viewport()
    expect(page.locator("#recent-coating").get_by_role("link", name="lumpy")).to_be_visible()
    fails.get_by_role("button", name="I have seen these").click()
    page.reload()
    expect(page.locator("#latest-coating")).to_contain_text("fine")
    expect(fails).to_be_hidden()

    start, dialog = page.get_by_role("button", name="Start capture"), page.get_by_role("dialog")
    start.click()
    dialog.get_by_label("Sample id").fill("cancelled")
    dialog.get_by_role("button", name="Cancel").click()
    start.click()
    expect(dialog.get_by_label("Sample id")).to_be_empty()
    dialog.get_by_label("Sample id").fill("fine")
    dialog.get_by_role("button", name="Start").click()
    expect(dialog.get_by_role("alert")).to_contain_text("There is already a sample fine")

    page.route("**/api/captures", lambda route: (route.fetch(), route.abort()), times=1)
    dialog.get_by_role("button", name="Start").click()  # the station acts, and its reply is lost
    expect(dialog.get_by_role("alert")).to_contain_text("did not answer")
    page.clock.set_fixed_time(datetime.now(UTC))  # so that the next tap follows at once
    dialog.get_by_role("button", name="Start").click()
    expect(dialog).to_be_hidden()
    page.locator("#latest-coating .verdict").click()
    expect(page.locator("#latest-coating .verdict")).to_have_css("opacity", "0.45")
    assert (page.url, station.client.status().pending) == (address(station), 1)


def test_a_screen_says_when_the_station_is_lost_and_finds_it_again(new_station, page):
    station = new_station(workers=0)
    with Logbook(station.folder / "data") as book:
        book.grade("before", grade="7")
    secure(station, wall="watch")
    page.goto(address(serving(station)))
    page.get_by_label("Name").fill("wall")
    for password in ("a wrong one", "wall's password"):
        page.get_by_label("Password").fill(password)
        page.get_by_role("button", name="Log in").click()
        if "wrong" in password:
            expect(page.get_by_role("alert")).to_have_text("Wrong name or password")
    grade, banner = page.locator("#latest-coating .big b"), page.locator(".lost-banner")
    expect(grade).to_have_text("7")
    expect(page.get_by_role("button", name="Start capture")).to_have_count(0)
    page.evaluate("window.unbroken = true")

    station.process.send_signal(signal.SIGSTOP)  # its dashboard still answers
    expect(banner).to_contain_text("The station does not answer")
    expect(grade).to_be_hidden()
    station.stop(signal.SIGKILL)
    expect(banner).to_contain_text("Nothing has been heard")
    expect(banner).to_be_visible()
    page.get_by_role("button", name="Log out").click()
    expect(page.locator(".user output")).to_contain_text("You are still logged in")
    with Logbook(station.folder / "data") as book:
        book.grade("meanwhile", grade="8")
    station.start()
    expect(grade).to_have_text("8")
    expect(grade).to_be_visible()
    expect(banner).to_be_hidden()
    assert page.evaluate("window.unbroken")

    Users(station.folder / "data").remove("wall")
    expect(page.get_by_label("Password")).to_be_visible()
