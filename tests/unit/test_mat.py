import json

import cv2
import numpy as np
import pypdfium2
import pytest

import surfgrade
from harness import json_lines
from surfgrade.analysis.photos.mat import load_mat

PX_PER_MM = 20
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
    ticks = np.flatnonzero(page[int(middle[1] + 109 * PX_PER_MM)] < 128)
    assert np.ptp(ticks) / PX_PER_MM == pytest.approx(100, abs=0.2)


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
