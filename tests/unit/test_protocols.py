import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import ROOT
from surfgrade.protocols import commands, grbl
from surfgrade.protocols.events import event_schema

TRANSCRIPT = [
    (b"\r\n\xff\x00Grbl 1.1h ['$' for help]\r\n", grbl.Banner()),
    (b"GrblHAL 1.1f ['$' or '$HELP' for help]\r\n", grbl.Banner()),
    (b"[MSG:'$H'|'$X' to unlock]\r\n", grbl.Remark("[MSG:'$H'|'$X' to unlock]")),
    (b"ok\r\n", grbl.Ok()),
    (b"error:20\r\n", grbl.Error(20)),
    (b"ALARM:3\r\n", grbl.Alarm(3)),
    (b"$100=8.889\r\n", grbl.Setting(100, 8.889)),
    (b"<Idle|MPos:22.050,0.000,0.000|FS:0,1000|A:SF>\r\n", grbl.Report("Idle", 22.05, None, None)),
    (b"<Hold:0|WPos:-1.000,0,0,0|Bf:15,128|WCO:5.000,0,0>\r\n", grbl.Report("Hold:0", None, -1, 5)),
]


@given(st.lists(st.integers(0, 300)))
def test_grbl_replies_decode_wherever_they_are_split(cuts):
    data, decoder = b"".join(line for line, _ in TRANSCRIPT), grbl.Decoder()
    edges = [0, *sorted(cuts), len(data)]
    replies = [
        r for i in range(len(edges) - 1) for r in decoder.feed(data[edges[i] : edges[i + 1]])
    ]
    assert replies == [reply for _, reply in TRANSCRIPT]


@given(st.binary())
def test_noise_on_the_line_spoils_no_later_reply(noise):
    assert grbl.Decoder().feed(noise + b"\r\nok\r\n")[-1] == grbl.Ok()


def test_a_move_is_absolute_and_never_in_exponent_form():
    assert grbl.encode(grbl.move(1e-5, 10)) == b"G21 G90 G94 G53 G1 X0.000 F600.0\n"


def test_commands_have_the_documented_bytes():
    trigger = b'{"type":"trigger","line":"powder","sample_id":"a","lot":null}'
    assert msgspec.json.encode(commands.Trigger("powder", "a")) == trigger
    assert msgspec.json.encode(commands.Replay(7)) == b'{"type":"replay","since":7}'


@pytest.mark.parametrize("label", ["", "a\n", "\x1b[2J", "x" * 201])
def test_a_sample_id_is_one_short_line_of_text(label):
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"type": "trigger", "line": "powder", "sample_id": label}, commands.Trigger)


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs" / "events.schema.json").read_text())
    assert published == event_schema(), "run: .venv/bin/python scripts/write_schema.py"
