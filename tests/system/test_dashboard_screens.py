"""Why a sample fails, panel grading, studies and the handling of every page, in a real browser."""

import base64
import csv
import hashlib
import io
import re
from contextlib import ExitStack
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import cv2
import numpy as np
import pypdfium2
import pytest
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import surfgrade
from browsing import CHROMIUM
from in_browser import TABLET, page_of
from inprocess import FEATURES, MODEL
from logbook import Logbook
from specimens import rough
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.daemon.store.process_values import Entry, add_entry
from surfgrade.protocols.commands import Regrade
from surfgrade.protocols.events import Source
from surfgrade.protocols.products import Limit, Violation

MARKUP = "<img src=x onerror=alert(1)>\"'&"
FLOW_RATES = [49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1]  # NIST 6.3.2.2
DRYER = {"dryer": {"kind": "snapshot", "models": {"trim": "absent.json"}}}
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**CHROMIUM)


@pytest.fixture
def open_page(browser, inprocess_station, tmp_path):
    with ExitStack() as stack:

        def open_page(path, *fillers, **tables):
            with Logbook(tmp_path / "data") as book, book.database.transaction():
                for fill in fillers:
                    fill(book, tmp_path / "data" / "archive")
            page = stack.enter_context(page_of(browser, inprocess_station(tmp_path, **tables)))
            page.goto(path)
            return page

        yield open_page


def tiles(book, archive):
    """Samples 1 to 3 pass. Sample 4 is too rough, and sample 5 passed under an earlier limit."""
    limits = {"P.Sq": Limit(max=2)}
    for number, sq_um in enumerate([0.5, 1.0, 1.8, 3.0, 2.5], start=1):
        (archive / str(number)).mkdir(parents=True)
        surface = surfgrade.HeightMap(rough(number, sq_um=sq_um), (5.0, 5.0))
        surfgrade.write(archive / str(number) / "a.sdf", surface)
        verdict = {"passed": True, "limits": limits, "grade": "Z9"}
        if number == 4:
            violations = [Violation("P.Sq", sq_um, None, 2)]
            verdict |= {"passed": False, "violations": violations, "why": "P.Sq is over 2 µm"}
        measured = {"recipe": "raw", "archive": str(number), "features": {"P.Sq": sq_um}}
        book.grade(f"{MARKUP}{number}", lot="7", **measured, **verdict)


def refused_capture(book, archive):
    """The mat from above, with a glare in its middle and its first marker covered."""
    mat = standard_mat()
    grey = np.full((900, 900), 200, np.uint8)
    to_px = 400 / np.abs(mat.corners_mm).max()
    for pattern, corners_mm in list(zip(mat.patterns(), mat.corners_mm, strict=True))[1:]:
        ink = np.kron(np.where(pattern, 200, 20), np.ones((10, 10))).astype(np.uint8)
        square = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * len(ink) - 0.5
        placing = cv2.getPerspectiveTransform(
            square, np.float32(450 + corners_mm * [to_px, -to_px])
        )
        cv2.warpPerspective(ink, placing, grey.shape, grey, borderMode=cv2.BORDER_TRANSPARENT)
    grey[405:495, 405:495] = 255
    (archive / "photos").mkdir(parents=True)
    Image.new("L", grey.shape, 90).save(archive / "photos" / "000.png")
    Image.fromarray(cv2.GaussianBlur(grey, (0, 0), 0.7)).save(archive / "photos" / "001.png")
    reason = "9 of 33 photos are overexposed (such as 001.png): shorten the exposure"
    book.fail("glare", archive="photos", source=Source("photos", None), reason=reason)


def flows(book, _):
    """Five parts, measured twice each. The oven's temperature is twice the flow, plus 80."""
    for number, flow in enumerate(FLOW_RATES):
        limits = {"flow": Limit(40, 60)}
        event = book.grade(f"part {number // 2}", features={"flow": flow}, limits=limits)
        entry = Entry(acquisition=event.acquisition, values={"oven": 2 * flow + 80})
        add_entry(book.database, entry, time=event.time, by=None)
        book.grade(f"check {number}", features={"flow": flow / 10}, reference="cone")


def pixels_of(image):
    content = base64.b64decode(image.get_attribute("src").split(",")[1])
    return np.asarray(Image.open(io.BytesIO(content)), float)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def figure(page, name):
    return page.locator(".study tr").filter(has=page.get_by_text(name, exact=True)).locator("td")


def test_a_fail_is_shown_beside_a_typical_pass_on_one_scale_and_can_be_turned(open_page):
    page = open_page("/lots/report?lot=7", tiles)
    expect(page.locator(".reasons li")).to_have_text(f"{MARKUP}4: P.Sq is over 2 µm")
    expect(page.locator(".pair h3").last).to_contain_text(f"{MARKUP}2, a typical good sample")
    page.locator(".reasons a").click()
    expect(page.locator("tr:has(.violated) td")).to_have_text(["3", "1", "–", "2"])
    expect(page.locator(".pair .bands p span:last-child")).to_have_text(["7.5 µm"] * 2)
    failed, good = (
        pixels_of(each).std(axis=(0, 1)).sum() for each in page.locator(".pair img").all()
    )
    assert failed > 2 * good

    page.get_by_text("Turn it in 3D").click()
    expect(page.locator(".solid .note")).to_contain_text("0.4 × 0.32 mm")
    page.get_by_label("Tilt").fill("90")
    measure_width = """() => {
        const row = document.querySelector("canvas").getContext("2d").getImageData(0, 280, 900, 1);
        return row.data.filter((value, place) => place % 4 === 3 && value).length;
    }"""
    # Seen from above, the long side takes 62% of the canvas, and the short one 4/5 of that.
    for turn, width in (("0", 558), ("90", 446)):
        page.get_by_label("Turn", exact=True).fill(turn)
        page.evaluate("new Promise(requestAnimationFrame)")
        assert page.evaluate(measure_width) == pytest.approx(width, rel=0.03)
    page.locator("canvas").drag_to(page.locator("canvas"), target_position={"x": 300, "y": 100})
    assert int(page.get_by_label("Turn", exact=True).input_value()) < 80


def test_a_refused_capture_shows_the_named_photo_with_its_trouble_marked(open_page):
    page = open_page("/samples/1", refused_capture)
    caption = page.locator(".marked figcaption").first
    expect(caption).to_contain_text(re.compile(r"001.png .*white: 1.0%.* 23 of 24 markers"))
    pixels = pixels_of(page.locator(".marked img").first)
    assert pixels[450, 450] == pytest.approx([255, 40, 40], abs=10)
    corners_mm = standard_mat().corners_mm
    x, y = 450 + corners_mm[0].mean(axis=0) * [400, -400] / np.abs(corners_mm).max()
    red, _, blue = pixels[round(y), round(x)]
    assert red > blue + 100  # the cross on the covered marker


def test_panellists_grade_blind_and_the_sample_shows_every_entry(open_page):
    page = open_page("/panel", tiles)
    page.get_by_label("Your name").fill(MARKUP)
    press(page, "Begin")
    expect(page.locator(".ask h2")).to_contain_text(f"{MARKUP}5")
    expect(page.get_by_alt_text("Heights in band P")).to_be_visible()
    assert not re.search("Z9|Pass|Fail|90%", page.locator("main").inner_html())
    for grade, following in (("07", 4), ("3", 3)):
        page.locator(".ask details").evaluate("details => details.open = true")
        page.get_by_label("New grade").fill(grade)
        press(page, "Add it, and give it")
        expect(page.locator(".ask h2")).to_contain_text(f"{MARKUP}{following}")

    page.goto("/panel?panellist=B")
    expect(page.locator(".choices button")).to_have_text(["3", "07"])
    press(page, "3")
    press(page, "Take it back")
    expect(page.locator(".ask h2")).to_contain_text(f"{MARKUP}5")
    press(page, "07")
    press(page, "3")
    expect(page.locator("main")).to_contain_text("2 done, 3 left")
    page.goto("/studies?study=agreement")
    expect(figure(page, f"{MARKUP} and B")).to_have_text("1.00")

    page.goto("/samples/5")
    expect(page.locator(".panel .badge")).to_have_text("07")
    expect(page.locator(".earlier")).to_contain_text([f"{MARKUP}: 07", "B: 3", "B: with", "B: 07"])
    page.get_by_label("Grade", exact=True).fill("banana")
    press(page, "Save")
    expect(page.locator(".panel output")).to_contain_text("is not a grade of this product")
    page.web.station.client().label(f"{MARKUP}5", "3")
    page.get_by_label("Grade", exact=True).fill("7")
    press(page, "Save")
    expect(page.locator(".panel output")).to_contain_text("has changed this grade meanwhile")


def test_studies_give_the_figures_of_their_formulas(open_page):
    page = open_page("/studies", flows)
    sigma = 1.8778 / 1.128  # the handbook's mean moving range; its mean is 50.81
    expect(figure(page, "Cpk")).to_have_text(f"{(60 - 50.81) / (3 * sigma):.2f}")
    page.get_by_label("Lower limit").fill("0")
    press(page, "Show")
    expect(figure(page, "Cp")).to_have_text(f"{60 / (6 * sigma):.2f}")
    page.get_by_role("link", name="Gauge R&R").click()
    within_pairs = np.sqrt(np.mean(np.diff(FLOW_RATES)[::2] ** 2) / 2)
    expect(figure(page, "repeatability").first).to_have_text(f"{within_pairs:.5g}")
    page.get_by_role("link", name="Repeatability").click()
    expect(figure(page, "mean")).to_have_text("5.081")
    page.get_by_role("link", name="Process data").click()
    expect(figure(page, "slope")).to_have_text("0.5")
    expect(figure(page, "intercept")).to_have_text("-40")
    page.get_by_role("link", name="Panel agreement").click()
    expect(page.locator(".study .notice")).to_contain_text("have at least two samples graded")


def test_a_start_that_hangs_gives_up_and_a_held_enter_starts_one_sample(open_page):
    page = open_page("/", lines={"coating": None, "dryer": {"kind": "snapshot"}})
    page.evaluate("""() => {
        const timeout = AbortSignal.timeout;
        AbortSignal.timeout = (ms) => timeout.call(AbortSignal, window.isHurried ? 1 : ms);
        window.isHurried = true;
    }""")
    page.route("**/api/captures", lambda route: None, times=1)
    press(page, "Start capture")
    dialog = page.get_by_role("dialog")
    press(dialog, "Start")
    expect(dialog.get_by_role("alert")).to_contain_text("did not answer")
    page.unroute("**/api/captures")
    page.evaluate("window.isHurried = false")

    dialog.get_by_label("Sample id").focus()
    page.keyboard.down("Enter")
    expect(dialog).to_be_hidden()
    expect(page.get_by_role("button", name="Start capture")).to_be_focused()
    for _ in range(3):
        page.keyboard.down("Enter")
        assert dialog.is_hidden()
    assert page.web.status().pending == 1


def test_live_shows_each_line_s_own_state_and_says_what_to_do_when_it_is_lost(open_page):
    heaps = {"kind": "instrument", "recipe": "powder", "inbox": {"path": "meshes"}}
    page = open_page("/", lines=DRYER | {"heaps": heaps})
    expect(page.locator("#recent-dryer .is-absent")).to_have_text("Model: none")
    station = page.web.station
    station.drop("heap 17.ply", "mesh", "heaps")
    station.run(6, steps=2)
    expect(page.locator("#progress-heaps")).to_contain_text("Waiting for a worker")
    expect(page.locator("#progress-coating")).not_to_contain_text("Waiting for a worker")
    station.work()
    expect(page.locator("#latest-heaps")).to_contain_text("heap 17.ply")

    page.route("**/parts/live*", lambda route: route.abort())
    banner = page.locator(".lost-banner")
    expect(banner).to_be_visible()
    expect(banner).to_contain_text(re.compile(r"for \d+ s\..*Check the network cable", re.S))
    assert not re.search(r"\d:\d\d", banner.inner_text())  # a time would be in the browser's zone


def test_long_names_stay_whole_and_each_printed_page_names_the_lot(open_page):
    lot = "L" * 40 + "-17"

    def long_names(book, _):
        for number in range(45):
            names = {"lot": lot, "source": Source(f"tile {number}.datx", None)}
            limits = {"P.Sq": Limit(max=2)}
            book.grade(f"{'W' * 60}-{number}", passed=True, limits=limits, **names)

    page = open_page("/samples", long_names)
    expect(page.locator("tbody .name").first).to_have_text(f"{'W' * 60}-44tile 44.datx")
    is_cut = "boxes => boxes.some(box => box.scrollWidth > box.clientWidth)"
    assert not page.locator("html, .scroll, .name").evaluate_all(is_cut)
    page.get_by_role("link", name=lot).first.click()
    expect(page.get_by_role("button", name="Print")).to_be_visible()
    with pypdfium2.PdfDocument(page.pdf()) as printed:
        sheets = [sheet.get_textpage().get_text_range() for sheet in printed]
    assert len(sheets) > 1
    assert all(lot in "".join(sheet.split()) for sheet in sheets)
    assert "P.Sq at most 2 µm" in sheets[0]
    export = page.get_by_role("link", name="Export CSV").get_attribute("href")
    name = "async url => (await fetch(url)).headers.get('Content-Disposition')"
    assert lot in page.evaluate(name, export)


def test_filters_are_exact_and_a_day_s_csv_is_the_export_s(open_page, time_machine):
    def two_days(book, _):
        book.time = datetime(2026, 3, 1, 10, 30, tzinfo=UTC)  # 23:30 in Auckland
        for lot, product in [("4711", "Crème"), ("4711 ", "CRÈME"), ("47110", "Crème")] * 2:
            event = book.grade("tile", lot=lot, product=product, score=4.497, passed=False)
        book.grade("check", lot="4711", reference="cone", passed=True)
        book.time = datetime(2026, 3, 9, tzinfo=UTC)
        book.regrade(event, grade="6")

    time_machine.move_to(datetime.now(ZoneInfo("Pacific/Auckland")))
    page = open_page("/samples", two_days)
    page.get_by_label("Lot (exact)").fill("4711")
    page.get_by_label("Product (exact)").fill("crème")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(4)
    assert len(list(csv.DictReader(exported(page)))) == 4

    page.goto("/samples?since=2026-03-02&until=2026-03-02")
    times = page.locator("tbody .time").all_inner_texts()[::-1]
    assert times == [f"2026-03-02 {time}" for time in ("00:00", "00:15", "00:30", "00:45", "01:00")]
    lines = exported(page)
    command = page.web.station.command("export", "--since", "2026-03-02", "--until", "2026-03-02")
    assert lines == command.stdout.lstrip("\ufeff").splitlines()
    assert all(time in line.replace("T", " ") for time, line in zip(times, lines[1:], strict=True))

    page.goto("/trends?lot=4177")
    page.get_by_label("Lot", exact=True).fill("4711")
    page.keyboard.press("Enter")
    expect(page.locator(".tabs a")).to_have_count(1)
    page.goto("/samples?since=20277-01-01")
    expect(page.locator("main")).to_contain_text("a year of four digits")


def exported(page):
    address = page.get_by_role("link", name="Export CSV").get_attribute("href")
    return page.evaluate("async url => (await fetch(url)).text()", address).splitlines()


def test_a_trend_keeps_its_digits_and_is_not_in_control_without_scores(open_page):
    def steady_then_unscored(book, _):
        for flow in FLOW_RATES:
            book.grade("steady", score=3 + flow / 1e4)
        book.grade("odd", grade=None, model="0" * 64, reason="unlike the training set")

    page = open_page("/trends", steady_then_unscored)
    expect(page.locator(".chart").first.locator("text.level")).to_have_text(
        ["UCL 3.00558", "Mean 3.00508", "LCL 3.00458"]
    )
    expect(page.locator("header .badge")).to_have_text("Latest samples not scored")


def test_a_new_pass_limit_and_one_regrade_leave_a_lot_s_chart_whole(open_page):
    page = open_page("/")
    station = page.web.station
    station.client().changeover("coating", "7")
    station.take(*["rough", "smooth"] * 6)
    middle = station.work()[6]
    page.goto("/lots/report?lot=7")
    levels = page.locator(".chart").first.locator("text.level")
    expect(levels).to_have_text([re.compile(name) for name in ("UCL", "Mean", "LCL")])
    before = levels.all_text_contents()

    surfgrade.adjust(station.model, station.model, pass_from=middle.score + 0.1)
    station.run()
    station.ask(Regrade("coating", middle.sample_id))
    (regraded,) = station.work()
    assert (regraded.passed, regraded.model == middle.model) == (False, False)
    for path in ("/lots/report?lot=7", "/trends?lot=7"):
        page.goto(path)
        expect(levels).to_have_text(before)
        expect(page.locator(".chart").first.locator("line.mean")).to_have_count(1)


def test_a_score_just_under_its_pass_limit_is_never_shown_as_the_limit(open_page):
    def near_miss(book, archive):
        model = archive.parent / "models" / "new.json"
        model.parent.mkdir(exist_ok=True)
        surfgrade.adjust(MODEL, model, pass_from=4.5)
        digest = hashlib.sha256(model.read_bytes()).hexdigest()
        model.rename(model.with_stem(digest))
        judged = {"grade": "rough", "score": 4.497, "passed": False, "model": digest}
        book.grade("near", lot="7", recipe="raw", features=FEATURES["rough"], **judged)

    page = open_page("/", near_miss)
    for path in ("/", "/samples", "/samples/1", "/lots/report?lot=7"):
        page.goto(path)
        expect(page.locator("main")).to_contain_text("4.497")
        expect(page.locator("main")).to_contain_text("Fail")
        assert not re.search(r"4\.50\b", page.locator("main").inner_text()), path


def test_the_panel_s_latest_grade_can_be_searched(open_page):
    def parts(book, _):
        for number in range(3):
            book.grade(f"part {number}")

    page = open_page("/samples", parts)
    client = page.web.station.client()
    for part, grade in (("part 0", "7"), ("part 1", "17"), ("part 2", "7"), ("part 2", "17")):
        client.label(part, grade)
    for grade, found in (("7", ["part 0"]), ("17", ["part 2", "part 1"]), ("5", [])):
        page.get_by_label("Panel's grade").fill(grade)
        with page.expect_navigation():
            press(page, "Search")
        expect(page.locator("tbody .name a[href^='/samples/']")).to_have_text(found)


def test_every_page_passes_the_accessibility_check(open_page):
    page = open_page("/", flows, refused_capture, tiles, lines=DRYER)
    paths = [link.get_attribute("href") for link in page.locator(".top nav a").all()]
    paths += ["/samples/21", "/samples/25", "/lots/report?lot=7", "/panel?panellist=A", "/nothing"]
    paths += ["/studies?quantity=flow&lower=0"]
    found = {}
    for path in paths:
        page.goto(path)
        expect(page.locator(".drawing")).to_have_count(0)
        page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= TABLET["width"], path
        page.evaluate(Axe().axe_script)
        for scheme, rules in (("light", {}), ("dark", {"runOnly": ["color-contrast"]})):
            page.emulate_media(color_scheme=scheme)
            options = {"resultTypes": ["violations"]} | rules
            for each in page.evaluate("async how => (await axe.run(how)).violations", options):
                found[path, scheme, each["id"]] = [node["html"][:100] for node in each["nodes"]][:3]
    assert not found, "\n".join(map(str, found.items()))
