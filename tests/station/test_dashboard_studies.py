"""The dashboard's studies and marked pictures, on samples that are not as they should be."""

from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import surfgrade
from browsing import InProcessDashboard
from logbook import Logbook
from specimens import rough
from surfgrade.daemon.web import drawing
from surfgrade.protocols.events import Source
from surfgrade.protocols.products import Violation


@pytest.fixture
def web(inprocess_station, tmp_path):
    with closing(InProcessDashboard(inprocess_station(tmp_path))) as web:
        web.dashboard.pictures.get = drawing.draw
        yield web


@pytest.fixture
def history(tmp_path):
    archive = tmp_path / "data" / "archive"
    with Logbook(tmp_path / "data") as book:
        for name in ("dark", "cut", "pitted"):
            (archive / name).mkdir(parents=True)
        Image.new("L", (800, 600), 12).save(archive / "dark" / "000.jpg")
        (archive / "cut" / "000.jpg").write_bytes(b"\xff\xd8")
        for name in ("dark", "cut"):
            book.fail(name, line="powder", archive=name, source=Source("photos", None))
        heights_um = np.tile(rough(1, sq_um=0.05), (4, 4))
        heights_um[100:105, 100:105] -= 5
        surfgrade.write(archive / "pitted" / "a.sdf", surfgrade.HeightMap(heights_um, (5.0, 5.0)))
        pits = [Violation("defects.pit_count", 1, None, 0)]
        book.grade("pitted", archive="pitted", passed=False, violations=pits)
        book.grade("other recipe", recipe="raw", features={"varies": 99.0, "constant": 1.0})
        book.grade("unsound", unsound="too few points", features={"varies": 99.0, "constant": 1.0})
        for number in range(12):
            book.grade(f"{number}", features={"varies": float(number), "constant": 1.0})


def test_a_study_says_what_it_left_out_or_lacks(history, web):
    for query, words in {
        "quantity=varies&upper=20": "mean 5.5 ",
        "quantity=varies&upper=21": "1 of 13 samples are left out: they differ from the last",
        "quantity=varies&upper=22": "1 of 15 samples are left out: they were measured badly",
        "quantity=varies": "has no limit on varies",
        "quantity=varies&lower=5&upper=1": "No study yet",
        "quantity=constant&upper=2": "No study yet",
        "quantity=absent&upper=2": "no sample in this selection has",
        "lot=absent&study=gauge": "no sample in this selection has",
        "study=gauge": "at least two parts twice",
        "study=repeatability": "no checks of a reference",
        "study=process": "no process values",
        "study=agreement": "two panellists",
    }.items():
        assert words in web.text(f"/parts/study?line=coating&{query}"), query
        assert "Print" in web.text(f"/studies?{query}")
    for number in ("nan", "inf", "1,5"):
        assert web.ask(f"/studies?upper={number}").status_code == 400


def test_dark_and_damaged_photos_and_a_pit_without_a_good_sample_are_explained(history, web):
    assert "too dark: 100% of the photo. None of" in web.text("/parts/pictures/1/faults")
    assert "000.jpg: truncated or damaged photo" in web.text("/parts/pictures/2/faults")
    assert "none to compare with" in web.text("/parts/why/3")
    assert "red rings mark pits" in web.text("/parts/why/3/beside/3")
    assert "rings" not in web.text("/parts/panel/3")
