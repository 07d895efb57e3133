"""Regenerates docs/events.schema.json from the event classes."""

from pathlib import Path

from surfgrade.analysis.documents import save_json
from surfgrade.protocols.events import event_schema

save_json(Path(__file__).parent.parent / "docs" / "events.schema.json", event_schema())
