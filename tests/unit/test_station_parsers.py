"""The station's parsers on arbitrary input: each gives a result or a clear refusal."""

import csv
import io
from contextlib import suppress

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from logbook import Logbook
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.tables.cells import unguarded
from surfgrade.analysis.tables.entries import read_entries
from surfgrade.daemon.maintenance.export import Selection, csv_blocks
from surfgrade.daemon.maintenance.heads import kept_heads
from surfgrade.daemon.plant.notices.adding import new_entry
from surfgrade.protocols.events import Source

TEXT = st.text(st.sampled_from("=+-@'\" ,;\t\r\n.aµnul1"), min_size=1, max_size=6)
FEATURE = st.sampled_from(["P.Sa", "null.Sq", "Wa.Sq", "heap.lumps"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=4,
)
HEAD = st.fixed_dictionaries(
    {
        "log_id": st.text(max_size=3),
        "records": st.integers() | JSON,
        "sha256": st.text(max_size=3),
        "key": st.just("ab" * 32) | st.text(max_size=3),
        "signature": st.just("ab" * 64) | JSON,
    }
)
HEADINGS = ["sample_id", "lot", "acquisition", "grade", "type", "panel_grade", "process.t"]
CELL = st.sampled_from(
    [*HEADINGS, "Total", "", "1", "1,5", "-1e999", "nan", "0", "S1", '"', "#", "9" * 30]
)


@given(
    text=TEXT,
    features=st.dictionaries(FEATURE, st.none() | st.floats(-1e30, 1e30), max_size=3),
    separator=st.sampled_from(",;\t"),
)
def test_an_export_gives_back_any_text_and_number(tmp_path_factory, text, features, separator):
    data = tmp_path_factory.mktemp("data")
    with Logbook(data) as book:
        book.grade("first", features={"P.Sa": 0.5})
        book.grade(text, lot=text, why=text, source=Source(text, None), features=features)
    blocks = csv_blocks(data, Selection(), separator == ";", use_tabs=separator == "\t")
    lines = io.StringIO(b"".join(blocks).decode("utf-8-sig"), newline="")
    header, first, second = csv.reader(lines, delimiter=separator)
    assert not any(cell.startswith(("=", "+", "@", "\t", "\r")) for cell in header + second)
    assert len(first) == len(header)
    row = dict(zip(map(unguarded, header), second, strict=True))
    assert {unguarded(row[name]) for name in ("sample_id", "lot", "why", "source")} == {text}
    numbers = {name: float(row[name].replace(",", ".")) if row[name] else None for name in features}
    assert numbers == features


@given(st.binary(max_size=30) | (JSON | st.builds(dict, head=HEAD)).map(msgspec.json.encode))
@example(b'{"a":' + b"[" * 100_000)
def test_a_file_without_a_signed_head_is_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "heads.json"
    path.write_bytes(content)
    with pytest.raises(InputError):
        kept_heads(str(path))


@given(st.text(max_size=20))
@example("a" * 5000)
@example("a\0")
def test_a_mistyped_head_is_refused(typed):
    with pytest.raises(InputError):
        kept_heads(f"12:{typed}!")


@given(st.lists(st.lists(CELL, min_size=3, max_size=3), max_size=4))
def test_each_imported_row_names_a_sample_or_a_lot(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "values.csv"
    path.write_text("\n".join(map(";".join, rows)))
    with suppress(InputError):
        for entry in read_entries(path):
            assert entry.sample_id or entry.acquisition or entry.lot
            assert entry.values or entry.grade


@given(
    scheme=st.sampled_from(["http://", "https://", "json://", "mailto://", "slack://", ""]),
    rest=st.text(st.sampled_from("a1:/@[]?=&%# \n\0é."), max_size=12),
    shift=st.just("06:00") | st.text(max_size=5),
)
def test_a_destination_is_taken_or_refused_without_being_contacted(scheme, rest, shift):
    with suppress(InputError):
        entry = new_entry(
            "night", scheme + rest, topics=["fails"], lines=[], shifts=[shift], every_min=5
        )
        assert entry.destination.service
