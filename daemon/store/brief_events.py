"""Reading many events for a few of their features, in a fraction of the time and memory."""

from collections.abc import Iterable
from typing import Any, TypedDict

import msgspec

from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, RegradeEvent


def brief_decoder(features: Iterable[str] = ()) -> msgspec.json.Decoder[Event]:
    """Return a decoder whose events have only these features, and no `fields` or `uncertainty`."""
    make_typed_dict: Any = TypedDict
    wanted = make_typed_dict("Features", dict.fromkeys(features, float | None), total=False)
    changes: list[Any] = [
        ("features", wanted),
        # No event has these keys, so that the real ones are skipped.
        ("fields", list, msgspec.field(default=[], name="no fields")),
        ("uncertainty", dict, msgspec.field(default={}, name="no uncertainty")),
    ]
    grade, regrade = (
        msgspec.defstruct(
            kind.__name__, changes, bases=(kind,), tag=kind.__struct_config__.tag, kw_only=True
        )
        for kind in (GradeEvent, RegradeEvent)
    )
    return msgspec.json.Decoder(grade | regrade | FailedEvent)
