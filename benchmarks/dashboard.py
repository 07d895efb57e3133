"""The dashboard on a log of made-up samples, in Chromium and over HTTP. Needs the `test` extra.

.venv/bin/python benchmarks/dashboard.py [SAMPLES]
"""

import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from playwright.sync_api import sync_playwright

import surfgrade
from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.store import products
from surfgrade.protocols.events import FieldGrade, Source
from surfgrade.protocols.products import Limit, Product
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.tiles import tile_field

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from browsing import CHROMIUM, address, ask, serving
from harness import RunningStation, until
from logbook import Logbook

PAGES = [
    *("", "samples", "samples?q=s0001", "samples?q=nothing", "samples?outcome=unmeasured"),
    *("samples/1", "samples/2", "samples/3", "trends", "trends?quantity=WB.Sq&last=1000"),
    *("trends?lot=L0", "lots", "lots/report?lot=L0", "lots/report?lot=long"),
    *("products", "products/product?line=coating&name=P0&good_lot=long", "setup"),
    *("panel?panellist=A", "studies", "studies?last=1000", "studies?study=repeatability"),
]
STUDY = "parts/study?line=coating&product=P0&last=1000&upper=9"
CALLS = [
    *("api/live", "api/samples", "api/samples?limit=1000", "api/samples?q=nothing"),
    *("api/samples?since=2001-01-01&until=2001-01-02", "api/samples/3"),
    *("api/samples/3/explanation", "api/trend", "api/trend?quantity=WB.Sq&last=2000"),
    *("api/lots", "api/lots?limit=1000", "api/samples.csv?lot=L0", "api/openapi.json", "metrics"),
    *("api/lots/report?lot=L0", "api/lots/report?lot=long", "parts/why-lot?lot=long"),
    *("parts/why/4", "parts/checks?line=coating"),
    *(f"{STUDY}&study={kind}" for kind in ("capability", "gauge", "agreement", "process")),
]
CHANGES = {
    "api/labels": {"acquisition": 2, "grade": "05"},
    "api/lines/changeover": {"line": "coating", "lot": "next"},
    "api/lines/hold": {"line": "coating"},
    "api/lines/release": {"line": "coating"},
}
PICTURES = {
    "33 photos of 9 MP": "1/pictures/photos",
    "a heap's relief": "1/pictures/surface",
    "then a 1024² tile's bands": "2/pictures/surface",
    "then a 5120² stitch's bands": "3/pictures/surface",
}
NOTE_CHANGES = """new MutationObserver(() => requestAnimationFrame(() => window.shown = Date.now()))
    .observe(document.getElementById("latest-coating"), {childList: true})"""
HURRY = """const plain = fetch; window.left = 0;
    window.fetch = (url, options) => plain(left-- > 0 ? url.split("?")[0] : url, options); 0"""


def small_tile(path: Path, grade: int, seed: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    surfgrade.write(path, tile_field(grade, seed, 256))


def fill(folder: Path, count: int) -> None:
    """Three samples with raw files. Of the rest, half are one lot, and half in lots of 50."""
    for grade, seed in np.ndindex(10, 3):
        small_tile(folder / "tiles" / f"{grade + 1:02d}" / f"{seed}.x3p", grade + 1, seed)
    model = surfgrade.train(folder / "tiles", folder / "models/coating.json", method="ordinal")
    archive, heap, axis = folder / "data" / "archive", Heap(9, 0), np.arange(-70, 70, 0.1)
    for name in ("heap/mesh", "tile", "stitch"):
        (archive / name).mkdir(parents=True)
    (archive / "heap/000.jpg").write_bytes(Studio(heap, Optics(3690)).photo(0))
    for step in range(1, 33):
        shutil.copy(archive / "heap/000.jpg", archive / f"heap/{step:03d}.jpg")
    heights_um = 1e3 * heap.heights_mm(axis, axis)
    surfgrade.write(archive / "heap/mesh/heap.x3p", surfgrade.HeightMap(heights_um, (100, 100)))
    surfgrade.write(archive / "tile/a.datx", tile := tile_field(5, 0))
    surfgrade.write(archive / "stitch/a.datx", tile_field(5, 0, 5120))
    features, rng = surfgrade.measure(tile).features, np.random.default_rng(0)
    judged = {"grade": "05", "score": 5.0, "features": features, "model": model.digest}
    judged["recipe_digest"] = surfgrade.measure(tile).recipe_digest
    judged["limits"] = {"WA.Sq": Limit(max=1), "score": Limit(min=4)}
    fields = [
        FieldGrade(f"{x}{y}.datx", 4.8 * x, 4.8 * y, "05", 0.9, None, features)
        for x, y in np.ndindex(6, 6)
    ]
    start = datetime.now(UTC) - timedelta(minutes=5 * (count + 1))
    with Logbook(folder / "data", start, 5) as book, book.database.transaction():
        for name in ("P0", "P1", "P2"):
            named = {"line": "coating", "name": name, "time": timestamp(start), "reason": "new"}
            product = Product(**named, version=1, by=None, limits={"WA.Sq": Limit(max=1)})
            products.add_version(book.database, product)
        powder = {"line": "powder", "recipe": "powder", "source": Source("photos", None)}
        book.grade("heap", archive="heap", **powder)
        book.grade("tile", archive="tile", **judged)
        book.grade("stitch", archive="stitch", fields=fields, **judged)
        for n in range(count - 3):
            its = {"lot": "long" if n % 2 else f"L{n // 100}", "score": rng.normal(5, 0.3)}
            if n % 1000 == 999:
                book.fail(f"S{n:06d}")
            else:
                book.grade(f"S{n:06d}", **judged | its, product=f"P{n % 3}", passed=n % 7 > 0)


def timed(action, *arguments) -> float:
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def show(what: str, seconds: list[float]) -> None:
    first, middle, worst = (1e3 * s for s in (seconds[0], statistics.median(seconds), max(seconds)))
    print(f"{what:<52} first {first:6.0f}  median {middle:6.0f}  worst {worst:6.0f} ms", flush=True)


def get(station, path: str):
    answer = ask(station, f"/{path}")
    assert answer.status == 200, answer
    return answer.content


def post(station, path: str, body: dict) -> None:
    answer = ask(station, f"/{path}", body)
    assert answer.status < 300, answer


def download(station, path: str) -> None:
    """As a browser does, without holding the whole file in memory."""
    with urlopen(address(station, path)) as answer:
        while answer.read(1 << 20):
            pass


def over_http(station) -> None:
    (child,) = station.children("daemon.web web-")
    get(station, "static/icon.svg")
    print(f"start: {sum(child.cpu_times()[:2]):.2f} CPU-s, {child.memory_info().rss >> 20} MiB")
    started, waits = time.perf_counter(), []
    while True:
        waits.append(timed(get, station, ""))
        if get(station, "api/samples?limit=1")["indexed"] == 1:
            break
        time.sleep(0.3)
    print(f"index built in {time.perf_counter() - started:.1f} s")
    show("/ meanwhile", waits)
    before = sum(child.cpu_times()[:2])
    time.sleep(5)
    print(f"idle: {(sum(child.cpu_times()[:2]) - before) / 5:.1%} of a core")
    for path in CALLS:
        show(f"/{path}", [timed(get, station, path) for _ in range(5)])
    for path, body in CHANGES.items():
        show(f"POST /{path}", [timed(post, station, path, body) for _ in range(5)])
    before = sum(child.cpu_times()[:2])
    show("/api/samples.csv, whole", [timed(download, station, "api/samples.csv")])
    print(f"that took {sum(child.cpu_times()[:2]) - before:.1f} CPU-s")
    with ThreadPoolExecutor() as pool:
        reports = [pool.submit(timed, get, station, "lots/report?lot=long") for _ in range(3)]
        waits = []
        while not all(report.done() for report in reports):
            waits.append(timed(get, station, "samples"))
            time.sleep(0.2)
    show("three reports of the long lot at once", [report.result() for report in reports])
    show("/samples meanwhile", waits)
    print(f"the process has {child.memory_info().rss >> 20} MiB")

    def drawn(path: str) -> None:
        until(lambda: get(station, f"api/samples/{path}")["is_ready"], longest_pause_s=0.02)
        assert get(station, f"api/samples/{path}")["pictures"]

    for what, path in PICTURES.items():
        show(what, [timed(drawn, path) for _ in range(3)])


def in_chromium(station, page) -> None:
    def load(path: str) -> None:
        assert page.goto(address(station, path)).ok
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    for path in PAGES:
        show(f"page /{path}", [timed(load, path) for _ in range(3)])
    load("")
    page.evaluate(NOTE_CHANGES)
    delays = []
    for n in range(10):
        ticket = station.client.trigger("coating", f"new-{n}")
        until(lambda: station.client.status().lines["coating"].activity != "idle")
        small_tile(station.inbox / f"{n}.x3p", n + 1, 9)
        stored = datetime.fromisoformat(ticket.wait(60).time).timestamp()
        page.locator("#latest-coating", has_text=f"new-{n}").wait_for()
        page.wait_for_timeout(50)
        delays.append(page.evaluate("window.shown") / 1e3 - stored)
    show("from a grade's event to the screen", delays)


def left_open(station, page) -> None:
    """The live view asks without waiting for news, so that hours of updates pass in seconds."""
    (child,), tools = station.children("daemon.web web-"), page.context.new_cdp_session(page)
    page.evaluate(HURRY)
    for count in (1000, 2000, 3000):
        page.evaluate("left = 1000")
        until(lambda: page.wait_for_timeout(200) or page.evaluate("left") < 0)
        tools.send("HeapProfiler.collectGarbage")
        print(
            f"after {count} updates: {tools.send('Memory.getDOMCounters')['nodes']} nodes, "
            f"{tools.send('Runtime.getHeapUsage')['usedSize'] / 1e6:.2f} MB of script heap; "
            f"the process has {child.memory_info().rss >> 20} MiB and {child.num_fds()} files"
        )


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        station = RunningStation(Path(scratch, "plant"), False, {})
        fill(station.folder, count)
        print(f"{count} made-up samples")
        try:
            over_http(serving(station))
            with sync_playwright() as playwright:
                in_chromium(station, page := playwright.chromium.launch(**CHROMIUM).new_page())
                left_open(station, page)
        finally:
            station.client.close()
            station.stop()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
