"""The pages Set-up and Products in a real browser, as an engineer uses them on the first day."""

import os
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pypdfium2
import pytest
import trustme
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

import surfgrade
from browsing import CHROMIUM, address, ask, secure, serving
from harness import RunningStation, until
from specimens import rough
from surfgrade.cli.users import users
from surfgrade.daemon.store.command_log import recorded
from surfgrade.daemon.web import line_actions, product_actions

PRODUCT = '<b>Satin</b> & "Co"\''
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """As `init --simulated` makes it, with logins, and a quick recipe for small tiles."""
    folder = tmp_path_factory.mktemp("first day") / "plant"
    station = RunningStation(folder, True, {"coating": {"recipe": "raw", "product": None}})
    shutil.rmtree(folder / "data")  # it holds only example products, which a real station lacks
    secure(station, ada="engineer", shift="operate")
    yield serving(station)
    station.close()


@pytest.fixture(scope="module")
def page(station):
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(**CHROMIUM)
        page = browser.new_page(ignore_https_errors=True, viewport={"width": 820, "height": 1180})
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.route("**/parts/pictures/**", lambda route: route.fulfill(body=""))  # slow to draw
        page.goto(address(station, "login"))
        page.get_by_label("Name").fill("ada")
        page.get_by_label("Password").fill("ada's password")
        page.get_by_role("button", name="Log in").click()
        page.wait_for_url(address(station))
        yield page
    assert not faults


def is_accessible(page, name):
    """Set SURFGRADE_SCREENSHOTS to a folder to get pictures of each page that is checked."""
    assert page.evaluate("document.documentElement.scrollWidth") <= 820
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        rules = {"runOnly": ["color-contrast"]} if scheme == "dark" else {}
        for each in (
            Axe().run(page, options={"resultTypes": ["violations"]} | rules).response["violations"]
        ):
            found.append((scheme, each["id"], [node["html"][:120] for node in each["nodes"]]))
        for width in (1440, 820) if "SURFGRADE_SCREENSHOTS" in os.environ else ():
            page.set_viewport_size({"width": width, "height": 1180})
            path = Path(os.environ["SURFGRADE_SCREENSHOTS"], f"{name}-{width}-{scheme}.png")
            path.write_bytes(page.screenshot(full_page=True))
    assert not found
    return True


def press(place, name):
    place.get_by_role("button", name=name, exact=True).first.click()


def send_dialog(page, verb, **fields):
    dialog = page.get_by_role("dialog")
    for label, text in fields.items():
        dialog.get_by_label(label.replace("_", " ")).fill(text)
    with page.expect_navigation():
        press(dialog, verb)


def export(station, name, sq_um, seed):
    """As the instrument does."""
    tile = surfgrade.HeightMap(rough(seed, sq_um=sq_um), (5.0, 5.0))
    surfgrade.write(station.inbox / f"{name}.sdf", tile)


def wait_for_samples(station, count):
    until(lambda: (now := station.client.status()).last_seq >= count and not now.pending)


def test_a_new_user_gets_from_init_to_a_printed_lot_report_in_the_browser(station, page):
    page.get_by_role("link", name="Set it up").first.click()
    expect(page.get_by_role("region", name="Checks")).to_contain_text("0 files")
    page.get_by_role("link", name="Products").last.click()
    coating = page.get_by_role("region", name="Coating")
    expect(coating).to_contain_text("No product yet")
    press(coating, "Add a product")
    send_dialog(page, "Add", Name=PRODUCT)
    press(coating, "Change lot or product")
    send_dialog(page, "Change over", Lot="panel")
    expect(coating).to_contain_text(f"Lot panel, product {PRODUCT}")
    assert is_accessible(page, "products")

    # A tile's grade is its Sq in µm.
    grades = {f"tile-{seed}": 1 + 2 * (seed % 2) for seed in range(10)}
    for seed, (name, grade) in enumerate(grades.items()):
        export(station, name, grade, seed)
    wait_for_samples(station, 10)
    for event in station.client.events(follow=False):
        page.goto(address(station, f"samples/{event.acquisition}"))
        page.get_by_label("Grade", exact=True).fill(str(grades[Path(event.source.name).stem]))
        with page.expect_navigation():
            press(page, "Save")

    page.goto(address(station, "products"))
    page.get_by_role("link", name=PRODUCT).click()
    press(page, "Train a model")
    expect(page.get_by_role("progressbar", name="Training")).to_be_visible()
    model = page.get_by_role("region", name="Model")
    expect(model.locator(".total")).to_have_text("All1010 (100%)")
    assert station.client.status().lines["coating"].model is None
    press(model, "Activate")
    send_dialog(page, "Put it in force", At_most="2", Reason="First model")

    page.get_by_label("Another feature").select_option("P.Sq")
    press(page, "Show")
    limit = page.get_by_role("group", name="Limits on P.Sq").get_by_label("At least")
    limit.fill("0,5")
    assert not limit.evaluate("input => input.validity.valid")  # it must not be read as 5 or 0
    limit.fill("2")
    expect(page.locator("[data-count]").last).to_have_text(re.compile("^5 of these 10 samples"))
    limit.fill("0.5")
    expect(page.locator("[data-count]").last).to_have_text(re.compile("^0 of these 10 samples"))
    page.get_by_role("region", name="Limits").get_by_label("Reason").fill("Drawing 17")
    with page.expect_navigation():
        press(page, "Save limits")
    stored = station.client.products.history("coating", PRODUCT)[-1]
    assert (stored.version, stored.by, stored.reason) == (3, "dashboard: ada", "Drawing 17")
    limits = {name: (each.min, each.max) for name, each in stored.limits.items()}
    assert limits == {"score": (None, 2), "P.Sq": (0.5, None)}
    product_page = page.url

    page.goto(address(station, "products"))
    press(coating, "Change lot or product")
    send_dialog(page, "Change over", Lot="4711")
    export(station, "smooth", 1, 100)
    export(station, "coarse", 3, 101)
    wait_for_samples(station, 12)
    until(lambda: ask(station, "/api/samples?lot=4711", user="ada").content["total"] == 2)
    page.get_by_role("link", name="Lots").click()
    page.get_by_role("link", name="4711").click()
    expect(page.locator(".results .badge")).to_have_count(2)
    assert sorted(page.locator(".results .badge").all_inner_texts()) == ["Fail", "Pass"]
    printed = " ".join(
        each.get_textpage().get_text_range() for each in pypdfium2.PdfDocument(page.pdf())
    )
    assert "Lot report: 4711" in printed
    assert "at least 0.5" in printed

    page.goto(product_page)
    press(page, "Train a model")
    expect(model.locator(".total")).to_have_text("All1010 (100%)10 (100%)")
    expect(page.locator('#activate [data-end="max"]')).to_have_value("2")
    assert is_accessible(page, "product")
    press(model, "Activate")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("At most").fill("")
    dialog.get_by_label("Reason").fill("Second model")
    press(dialog, "Put it in force")
    expect(dialog.get_by_role("alert")).to_contain_text("Give the scores that pass")
    press(dialog, "Close")
    press(page, "Roll back")
    send_dialog(page, "Put it in force", Reason="Wrong drawing")
    assert list(station.client.products.history("coating", PRODUCT)[-1].limits) == ["score"]


def test_a_rig_gives_a_test_photo_and_takes_the_mat_s_lengths(station, page):
    page.goto(address(station, "setup?line=powder"))
    press(page, "Take a test photo")
    expect(page.locator("#trial-photo")).to_contain_text("above the table")
    found = int(re.search(r"(\d+) of 24 found", page.locator("#trial-photo").inner_text())[1])
    assert 12 <= found == page.locator("#trial-photo polygon").count()
    expect(page.get_by_role("region", name="Checks")).to_contain_text("Turntable")
    assert is_accessible(page, "setup")

    page.get_by_label("The x bar").fill("9.95")
    page.get_by_label("The y bar").fill("99.25")
    press(page, "Save lengths")
    expect(page.get_by_role("region", name="Mat")).to_contain_text("cannot be 9.95 mm long")
    page.get_by_label("The x bar").fill("99.5")
    press(page, "Save lengths")
    expect(page.get_by_role("region", name="Mat")).to_contain_text("uses 99.5 mm and 99.25 mm")

    # The trial heap is cancelled once it has its folder, since a reconstruction takes long.
    with page.expect_navigation():
        press(page, "Start a trial heap")
    (mat,) = until(lambda: list((station.folder / "data" / "archive").rglob("mat.json")))
    page.goto(address(station, "products"))
    powder = page.get_by_role("region", name="Powder")
    station.client.cancel("powder")
    assert re.search(r'"bars_mm":\s*\[\s*99.5,\s*99.25\s*\]', mat.read_text())
    press(powder, "Hold")
    send_dialog(page, "Hold the line", Reason="Cleaning")
    expect(powder).to_contain_text("by dashboard: ada: Cleaning")
    press(powder, "Change schedule")
    send_dialog(page, "Save", Minutes="1440")
    expect(powder).to_contain_text("A sample every 1440 min")


def test_an_operator_may_look_and_change_nothing(station, page):
    before = list(recorded(station.folder / "data"))
    cookie = ask(station, "/api/session", {"name": "shift", "password": "shift's password"})
    login = {"Cookie": cookie.headers["Set-Cookie"].partition(";")[0]}
    paths = [min(each.paths) for each in product_actions.HANDLERS + line_actions.HANDLERS]
    for path in [*paths, "/parts/trial-photo"]:
        assert ask(station, path, {"line": "powder"}, **login).status == 403, path
    for path in ("/products", "/setup?line=powder"):
        shown = ask(station, path, **login).content
        assert "role engineer" in shown
        assert "/api/lines" not in shown
    assert list(recorded(station.folder / "data")) == before


def test_an_operator_with_a_new_password_may_still_start_a_capture(station, page):
    words = ["add", "shift", "--config", str(station.folder / "station.toml")]
    assert CliRunner().invoke(users, words, input="another password\n").exit_code == 0
    with page.context.browser.new_context(ignore_https_errors=True) as context:
        tablet = context.new_page()
        tablet.goto(address(station, "login"))
        tablet.get_by_label("Name").fill("shift")
        tablet.get_by_label("Password").fill("another password")
        press(tablet, "Log in")
        expect(tablet.get_by_role("button", name="Start capture").first).to_be_visible()


def test_a_browser_gets_a_renewed_certificate_without_a_restart(station, page):
    def expiry_shown():
        with page.context.browser.new_context(ignore_https_errors=True) as context:
            answer = context.new_page().goto(address(station, "login"))
            return datetime.fromtimestamp(answer.security_details()["validTo"], UTC)

    expiry = datetime(2100, 1, 1, tzinfo=UTC)
    assert expiry_shown() != expiry
    authority = trustme.CA()
    authority.configure_trust(station.tls)
    renewed = authority.issue_cert("127.0.0.1", not_after=expiry)
    renewed.cert_chain_pems[0].write_to_path(station.folder / "dashboard.crt")
    renewed.private_key_pem.write_to_path(station.folder / "dashboard.key")
    assert expiry_shown() == expiry
