import msgspec
import pytest

from surfgrade.analysis.documents import load_json, load_toml
from surfgrade.analysis.text import decode_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "text",
    ["", "µ", "°", "é", "µm", "20°", "a,é\r\n1,2\r\n", "Größe;€;–\n", "1.0,2.0\n" * 50_000 + "µ"],
    ids=lambda text: text[:8],
)
def test_one_letter_is_enough_to_tell_the_encoding(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_needs_no_byte_order_mark(encoding):
    text = "grade\tSq [µm]\r\n1\t0.25\r\n"
    assert decode_text(text.encode(encoding)) == text


class Named(msgspec.Struct):
    name: str


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_toml_and_json_are_read_as_windows_editors_save_them(tmp_path, encoding):
    (tmp_path / "a.toml").write_bytes('name = "crème"\r\n'.encode(encoding))
    (tmp_path / "a.json").write_bytes('{"name": "crème"}\r\n'.encode(encoding))

    assert load_toml(tmp_path / "a.toml", Named) == Named("crème")
    assert load_json(tmp_path / "a.json", Named) == Named("crème")
