"""Process values that arrive on MQTT topics."""

import math

import msgspec
from msgspec import Struct

from surfgrade.daemon.config.station import Config


class _Wrapped(Struct):
    value: float | None


_payloads: msgspec.json.Decoder[float | _Wrapped | None] = msgspec.json.Decoder(
    float | _Wrapped | None
)


class TopicReadings:
    """Collects the latest value from each topic, until it is taken for the station."""

    def __init__(self, config: Config) -> None:
        self._uses: dict[str, list[tuple[str, str]]] = {}  # each topic's lines and names
        for line, settings in config.lines.items():
            for name, topic in settings.mqtt_values.items():
                self._uses.setdefault(topic, []).append((line, name))
        self._unsent: dict[str, dict[str, float | None]] = {}
        self._unreadable: set[str] = set()

    @property
    def topics(self) -> list[str]:
        """The topics to subscribe to."""
        return list(self._uses)

    @property
    def fault(self) -> str | None:
        """The reason for an alarm, while the last message on some topic is no number."""
        if not self._unreadable:
            return None
        topic = min(self._unreadable)
        return f'the message on {topic} is no process value: send 85.2 or {{"value": 85.2}}'

    def note(self, topic: str, payload: bytes) -> None:
        """A message that holds no number ends the earlier reading, which may be wrong by now."""
        self._unreadable.discard(topic)
        try:
            content = _payloads.decode(payload or b"null")
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            self._unreadable.add(topic)
            content = None
        value = content.value if isinstance(content, _Wrapped) else content
        for line, name in self._uses.get(topic, []):
            is_valid = value is not None and math.isfinite(value)
            self._unsent.setdefault(line, {})[name] = value if is_valid else None

    def take(self) -> dict[str, dict[str, float | None]]:
        """The values that have come since the last call, by line."""
        unsent = self._unsent
        self._unsent = {}
        return unsent
