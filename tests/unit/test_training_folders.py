"""What may lie in a grade's folder beside the samples."""

import pytest

import surfgrade
from specimens import rough, zygo_dat

BYSTANDERS = {
    "readme.txt": b"",
    "how we graded.txt": "Graded by the panel at 21 °C.\r\n2 of 3 agreed.\r\n".encode("cp1252"),
    "Thumbs.db": b"\xd0\xcf\x11\xe0" + bytes(100),
    "certificate.PDF": b"%PDF-1.7\n" + bytes(100),
    "summary.docx": b"PK\x03\x04" + bytes(100),
    "panels.csv": b"panel,thickness\np1,80.5\np2,79.1\np3,81.0\np4,80.2\n",
    **{f"view {n}.png": b"\x89PNG\r\n" + bytes(100) for n in range(12)},
}


@pytest.fixture
def tiles(tmp_path):
    for n in range(4):
        (tmp_path / "AB"[n % 2]).mkdir(exist_ok=True)
        (tmp_path / "AB"[n % 2] / f"{n}.dat").write_bytes(zygo_dat(rough(n)))
    return tmp_path


def train(folder):
    return surfgrade.train(folder, recipe="raw", method="squid", cache=False)


def test_documents_and_pictures_are_named_and_do_not_stop_training(tiles, caplog):
    for name, content in BYSTANDERS.items():
        (tiles / "A" / name).write_bytes(content)
    (tiles / "stray.dat").write_bytes(zygo_dat(rough(9)))
    (tiles / "B" / "screenshots").mkdir()
    for n in range(3):
        (tiles / "B" / "screenshots" / f"{n}.png").write_bytes(b"\x89PNG\r\n")

    assert train(tiles).validation.samples == 4
    for name in (*BYSTANDERS, "stray.dat", "screenshots"):
        assert f"{name}: left out" in caplog.text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.dat", zygo_dat(rough(0))[:1000]),
        ("noise.datx", b"not what its ending says"),
        ("empty.txt", b""),
        ("zeros.csv", bytes(5000)),
        ("header.txt", b"# Channel: Height\n# Width: 40 um\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_surface_file_stops_training(tiles, name, content):
    (tiles / "A" / name).write_bytes(content)
    with pytest.raises(surfgrade.InputError, match=name):
        train(tiles)
