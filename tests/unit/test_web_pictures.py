"""What the sample view shows: the relief, the bands, the photos, and the reason for a grade."""

import base64
import io

import numpy as np
import psutil
import pytest
from PIL import Image

import surfgrade
from harness import until
from labelled import ladder, measured, trained
from surfgrade.analysis.recipes import Band, Texture, load_recipe
from surfgrade.analysis.report import band_pictures
from surfgrade.analysis.report.explanation import explain
from surfgrade.analysis.report.previews import preview
from surfgrade.analysis.report.relief import relief
from surfgrade.daemon.web import pictures as picture_module
from surfgrade.daemon.web.pictures import PictureCache, PictureRequest


def grey(picture):
    content = base64.b64decode(picture.url.partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(content)).convert("L"), float)


def test_a_lump_is_marked_where_it_lies_and_is_lit_from_the_top_left(tmp_path):
    y, x = np.mgrid[-40:40:0.25, -40:40:0.25]
    cone = np.maximum(24 - 0.8 * np.hypot(x, y), 0)
    ball = np.sqrt(np.maximum(2.5**2 - (x - 12) ** 2 - (y - 6) ** 2, 0))
    heap = surfgrade.HeightMap(1e3 * (cone + ball), (250, 250))
    picture = relief(heap, load_recipe("powder"))
    lump, (height_mm, width_mm) = (
        max(picture.lumps, key=lambda its: its.diameter_mm),
        picture.size_mm,
    )
    assert (lump.x_mm - width_mm / 2, height_mm / 2 - lump.y_mm) == pytest.approx((12, 6), abs=0.5)
    assert lump.diameter_mm == pytest.approx(5, rel=0.15)
    shade, row, column = grey(picture), round(4 * lump.y_mm), round(4 * lump.x_mm)
    assert shade[row - 5, column - 5] > shade[row + 5, column + 5] + 80
    surfgrade.write(path := tmp_path / "heap.x3p", heap)
    surfgrade.report([surfgrade.measure(path, "powder")], tmp_path / "a.html", "powder")
    assert f'<circle cx="{lump.x_mm}" cy="{lump.y_mm}"' in (tmp_path / "a.html").read_text()


def test_a_large_map_s_bands_have_the_amplitude_of_their_waves(monkeypatch):
    monkeypatch.setattr(band_pictures, "_FILTERED_PX", 128)
    _, x = np.indices((64, 1600)) * 10.0
    waves = 2 * np.sin(2 * np.pi * x / 4000) + 0.5 * np.sin(2 * np.pi * x / 83)
    recipe = Texture({"S": Band(long_um=200), "L": Band(short_um=600)}, form_degree=0)
    short, long = band_pictures.quick_band_pictures(surfgrade.HeightMap(waves, (10, 10)), recipe)
    assert (short.size_mm[1], long.size_mm[1]) == pytest.approx((10.24, 16), rel=0.01)
    assert short.range_um == pytest.approx((-0.5, 0.5), rel=0.05)
    assert long.range_um == pytest.approx((-2, 2), rel=0.05)


def test_a_photo_is_made_small_or_refused_by_name(tmp_path):
    Image.new("RGB", (2700, 1800), (90, 90, 90)).save(path := tmp_path / "000.jpg")
    small = grey(preview(path))
    assert (small.shape, small.mean()) == ((600, 900), pytest.approx(90, abs=1))
    for name in ("cut.jpg", "cut.nef"):
        (tmp_path / name).write_bytes(path.read_bytes()[:2000])
        with pytest.raises(surfgrade.InputError, match=f"{name}: truncated or damaged photo"):
            preview(tmp_path / name)


@pytest.mark.parametrize("code", ["import os; os._exit(11)", "import signal; signal.pause()"])
def test_a_reader_that_crashes_or_hangs_costs_only_its_picture(tmp_path, monkeypatch, code):
    (tmp_path / "bad_reader.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(picture_module, "DRAWING_MODULE", "bad_reader")
    pictures = PictureCache(deadline_s=0.3).get
    wanted = PictureRequest(kind="surface", files=("a",))
    (problem,) = until(lambda: pictures(wanted).problems)
    assert "crashed, hung" in problem


def test_one_child_draws_sample_after_sample_then_ends_and_old_pictures_go(tmp_path, monkeypatch):
    monkeypatch.setattr(picture_module, "MOST_BYTES", 250_000)
    pictures, before = PictureCache(idle_s=1).get, set(psutil.Process().children())

    def drawn(name):
        wanted = PictureRequest(kind="photos", files=(str(tmp_path / name),))
        until(lambda: pictures(wanted).is_ready)
        return [each.name for each in pictures(wanted).pictures]

    for name in ("a.png", "b.png", "c.png"):
        Image.new("RGB", (9, 9)).save(tmp_path / name)
        assert drawn(name) == [name]
        (tmp_path / name).unlink()
    assert (drawn("b.png"), drawn("a.png")) == (["b.png"], [])
    until(lambda: set(psutil.Process().children()) == before)


@pytest.mark.parametrize("method", ["squid", "ordinal", "linear", "svm"])
def test_the_rule_shown_is_one_for_the_grade_given(method):
    values, labels = ladder(0, 5, sd=0.1)
    model = trained(values, labels, method)
    for row in ladder(1, 2, sd=0.1)[0]:
        grade = model.judge(sample := measured(row)).grade
        why = explain(model, sample.features, grade, None)
        if method in ("squid", "ordinal"):
            assert why.rules[why.rule_met].startswith(f"grade {grade} if ")
            assert why.rule_grade == grade
        elif method == "linear":
            assert why.working.startswith(f"grade {grade} = ")
        for placing in why.placings:
            assert [each.typical for each in placing.grades] == pytest.approx(
                [10, 11, 12, 13], abs=0.2
            )
            own = placing.grades[int(grade)]
            assert own.low < placing.value < own.high
