import json

import cv2
import numpy as np
import pypdf
import pypdfium2
import pytest

import surfgrade
from inline import json_lines
from surfgrade.analysis.photos.mat import MatScale, load_mat, standard_mat

PX_PER_MM = 12
SQUARE = [[0, 9], [9, 9], [9, 0], [0, 0]]


@pytest.mark.parametrize(("paper", "size_pt"), [("a4", (595.28, 841.89)), ("Letter", (612, 792))])
def test_the_print_has_its_markers_where_mat_json_says(tmp_path, paper, size_pt):
    (made,) = json_lines("mat", "--out", tmp_path / "mat.pdf", "--paper", paper)
    with pypdfium2.PdfDocument(made["file"]) as pdf:
        assert pdf[0].get_size() == pytest.approx(size_pt, abs=0.01)
        page = np.array(pdf[0].render(PX_PER_MM * 25.4 / 72).to_pil().convert("L"))
    layout = json.loads((tmp_path / "mat.json").read_text())
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, layout["dictionary"]))
    corners, ids, _ = cv2.aruco.ArucoDetector(codes).detectMarkers(page)
    middle = np.array(page.shape[::-1]) / 2
    found = dict(zip(ids.ravel(), np.reshape(corners, (-1, 4, 2)) + 0.5, strict=True))
    assert len(found) == len(layout["markers"]) == 24
    for marker in layout["markers"]:
        printed_mm = (found[marker["id"]] - middle) * [1, -1] / PX_PER_MM
        np.testing.assert_allclose(printed_mm, marker["corners_mm"], atol=0.15)
    ticks = np.flatnonzero(page[int(middle[1] + 109 * PX_PER_MM), 30 * PX_PER_MM :] < 128)
    assert np.ptp(ticks) / PX_PER_MM == pytest.approx(100, abs=0.2)
    below_the_ring = page[int(middle[1] + 25 * PX_PER_MM) :, int(middle[0] - 98.5 * PX_PER_MM)]
    assert np.ptp(np.flatnonzero(below_the_ring < 128)) / PX_PER_MM == pytest.approx(100, abs=0.2)
    assert pypdf.PdfReader(made["file"]).viewer_preferences.print_scaling == "/None"


def test_measured_bars_scale_each_axis_and_are_kept(tmp_path):
    assert load_mat(surfgrade.mat(tmp_path / "mat.pdf")).scale() == MatScale("unmeasured")
    json_lines("mat", "--out", tmp_path / "mat.pdf", "--bars-mm", "97", "99")
    mat = load_mat(surfgrade.mat(tmp_path / "mat.pdf"))
    assert mat.scale() == MatScale("measured", 0.97, 0.99)
    # The ring is drawn 190 mm across.
    assert np.ptp(mat.corners_mm, axis=(0, 1)) == pytest.approx([184.3, 188.1])
    assert mat.centres_mm[400] == pytest.approx((0, 87.12))


@pytest.mark.parametrize("bars_mm", [(9.7, 9.7), (0.97, 0.97), (100, 190), (np.nan, 100), (0, 0)])
def test_bars_that_no_printer_gives_are_refused(tmp_path, bars_mm):
    with pytest.raises(surfgrade.InputError, match="bar cannot be"):
        surfgrade.mat(tmp_path / "mat.pdf", bars_mm=bars_mm)
    assert not list(tmp_path.iterdir())


def test_only_a_layout_that_differs_from_ours_states_its_own_lengths(tmp_path):
    layout = json.loads(surfgrade.mat(tmp_path / "mat.pdf").read_text())
    path = tmp_path / "own.json"
    layout["markers"] = layout["markers"][:2:-1]
    path.write_text(json.dumps(layout))
    assert load_mat(path).scale().source == "unmeasured"
    assert standard_mat().scale(simulated=True).source == "simulated"
    for marker in layout["markers"]:
        marker["corners_mm"] = (0.999 * np.array(marker["corners_mm"])).tolist()
    path.write_text(json.dumps(layout))
    assert load_mat(path).scale().source == "stated"
    with pytest.raises(surfgrade.InputError, match="describes another mat"):
        load_mat(path).with_bars((97, 97))


def test_a_plant_s_own_layout_is_not_overwritten(tmp_path):
    markers = [{"id": n, "corners_mm": SQUARE} for n in range(3)]
    (tmp_path / "mat.json").write_text(
        own := json.dumps({"dictionary": "DICT_4X4_50", "markers": markers})
    )
    with pytest.raises(surfgrade.InputError, match="describes another mat"):
        surfgrade.mat(tmp_path / "mat.pdf")
    assert (tmp_path / "mat.json").read_text() == own


@pytest.mark.parametrize(
    ("dictionary", "ids", "corners", "message"),
    [
        ("DICT_9X9", [0, 1, 2], SQUARE, "none of OpenCV's"),
        ("DICT_4X4_50", [0, 1, 50], SQUARE, "has no marker 50"),
        ("DICT_4X4_50", [0, 1, 1], SQUARE, "marker 1 more than once"),
        ("DICT_4X4_50", [0, 1], SQUARE, "markers: Expected `array` of length >= 3"),
        ("DICT_4X4_50", [0, 1, 2], SQUARE[:3], "corners_mm"),
    ],
)
def test_a_bad_layout_is_refused_by_name(tmp_path, dictionary, ids, corners, message):
    markers = [{"id": n, "corners_mm": corners} for n in ids]
    (path := tmp_path / "mat.json").write_text(
        json.dumps({"dictionary": dictionary, "markers": markers})
    )
    with pytest.raises(surfgrade.InputError, match=rf"mat\.json: .*{message}"):
        load_mat(path)
