"""The MQTT link: every event at least once and in order, and the station's status, retained.

Events wait only in the station's log. The link's place in it moves when the broker has taken one.
"""

import contextlib
import queue
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.child import as_child
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.plant.broker import Broker, ConnectionLost, MessageRefused
from surfgrade.daemon.plant.following import (
    ANSWER_S,
    Place,
    StationContact,
    follow,
    load_state,
    resume,
)
from surfgrade.daemon.plant.latest import LatestResults
from surfgrade.daemon.plant.readings import TopicReadings
from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.daemon.store.records import last_taken
from surfgrade.daemon.store.results import outcome_of
from surfgrade.protocols.events import Event

_OFFLINE = b'{"online":false}'
_POLL_S = 1.0
_REFRESH_S = 30.0
_FIRST_PAUSE_S = 0.25
_LONGEST_PAUSE_S = 5.0
# A change in one of these is no reason to send the status again.
_ALWAYS_CHANGING = ("time", "uptime_s", "disk_free_bytes", "disk_days_left", "jobs", "steps")
# What is left out of a message that is too large for the broker.
_BULK_OF_EVENT = ("features", "uncertainty", "fields")
_BULK_OF_STATUS = ("last", "jobs", "steps")
_FIELDS_OF_LAST = (
    *("seq", "acquisition", "time", "sampled", "sample_id", "lot", "product"),
    *("grade", "score", "passed", "simulated", "product_version", "why"),
    *("near_limits", "caution"),
)


class MqttLink:
    """Publishes to one broker, and connects again whenever the connection is lost."""

    def __init__(self, config: Config, client: Client) -> None:
        assert config.mqtt
        self._settings = config.mqtt
        self._lines = list(config.lines)
        topic = config.mqtt.topic_for(config.name)
        self._status_topic = f"{topic}/status"
        self._events_topic = f"{topic}/events"  # one for all: MQTT keeps order only within a topic
        self._station = StationContact(client, "mqtt")
        self._client = client
        self._readings = TopicReadings(config)
        self._data = Path(config.data)
        self._file = self._data / "mqtt.json"
        self._place = resume(client, load_state(self._file, Place))
        self._saved_place = self._place
        # Every broker must accept 23 letters and digits. Two stations may have the same name.
        default_id = f"surfgrade{self._place.log_id}".replace("-", "")[:23]
        self._client_id = self._settings.client_id or default_id
        self._events: queue.Queue[Event] = queue.Queue(50)
        self._unsent: Event | None = None
        self._broker: Broker | None = None
        self._published_status: object = None
        self._last_results: dict[str, object] = {}
        self._last_read_at_seq: int | None = None
        self._next_poll = 0.0
        self._next_refresh = 0.0
        self._disk_fault: str | None = None
        follow(config, self._place, self._events.put)

    def run(self) -> NoReturn:
        """Publish until the process is ended."""
        pause_s = _FIRST_PAUSE_S
        try:
            while True:
                try:
                    self._step()
                except (ConnectionLost, MessageRefused) as error:
                    self._handle_failure(error)
                    time.sleep(pause_s)
                    pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
                else:
                    refusal = self._broker.subscription_fault if self._broker else None
                    self._station.set_alarm(self._disk_fault or refusal or self._readings.fault)
                    pause_s = _FIRST_PAUSE_S
        finally:
            self._save_place()

    def _handle_failure(self, error: ConnectionLost | MessageRefused) -> None:
        detail = None
        if isinstance(error, ConnectionLost):
            detail = error.detail
            if self._broker:
                self._broker.close()
                self._broker = None
        self._save_place()
        self._station.set_alarm(str(error), detail)

    def _step(self) -> None:
        broker = self._connected_broker()
        broker.keep_alive()
        for line, values in self._readings.take().items():
            with contextlib.suppress(NoAnswer):  # a station that does not answer takes no sample
                self._client.send_readings(line, values)
        if time.monotonic() >= self._next_poll:
            self._save_place()
            self._publish_status(broker)
            self._next_poll = time.monotonic() + _POLL_S
        if not self._unsent:
            with contextlib.suppress(queue.Empty):
                self._unsent = self._events.get(timeout=0.25)
        if not self._unsent:
            self._save_place()
            return
        self._publish_event(broker, self._unsent)
        self._place = Place.of(self._unsent)
        self._unsent = None

    def _connected_broker(self) -> Broker:
        if not self._broker:
            will = (self._status_topic, _OFFLINE)
            self._broker = Broker(self._settings, self._client_id, will)
            if self._readings.topics:
                self._broker.subscribe(self._readings.topics, self._readings.note)
            self._published_status = None
            self._next_poll = 0.0
        return self._broker

    def _publish_event(self, broker: Broker, event: Event) -> None:
        payload = msgspec.json.encode(event)
        if not broker.fits(self._events_topic, payload):
            payload = _without(msgspec.to_builtins(event), _BULK_OF_EVENT)
        broker.publish(self._events_topic, payload, name=f"event {event.seq}")

    def _publish_status(self, broker: Broker) -> None:
        message = self._status_message()
        steady = {key: value for key, value in message.items() if key not in _ALWAYS_CHANGING}
        if steady == self._published_status and time.monotonic() < self._next_refresh:
            return
        payload = msgspec.json.encode(message)
        if not broker.fits(self._status_topic, payload):
            payload = _without(message, _BULK_OF_STATUS)
        broker.publish(self._status_topic, payload, name="the status", retain=True)
        self._published_status = steady
        self._next_refresh = time.monotonic() + _REFRESH_S

    def _status_message(self) -> dict[str, Any]:
        status = self._station.status()
        if not status:
            return {"online": False}
        if status.last_seq != self._last_read_at_seq:
            self._read_last_results(status.last_seq)
        return {
            "online": True,
            "time": timestamp(),
            "sent_seq": self._place.seq,
            **msgspec.to_builtins(status),
            "last": self._last_results,
        }

    def _read_last_results(self, last_seq: int) -> None:
        """They come from the database, so that they are current even while events wait."""
        try:
            latest = LatestResults(last_taken(self._data, self._lines))
        except StationError:  # no result is better than an old one, and the next poll tries again
            latest = LatestResults()
        else:
            self._last_read_at_seq = last_seq
        self._last_results = {line: _summary(latest.of(line)) for line in self._lines}

    def _save_place(self) -> None:
        """If this fails, events are still sent. A restart would only repeat some of them."""
        try:
            if self._place != self._saved_place:
                save_json(self._file, self._place)
        except InputError as error:
            self._disk_fault = f"cannot store which events the MQTT broker has: {error}"
        else:
            self._saved_place = self._place
            self._disk_fault = None


def _summary(event: Event | None) -> dict[str, object] | None:
    if not event:
        return None
    fields = {name: getattr(event, name, None) for name in _FIELDS_OF_LAST}
    return fields | {"outcome": outcome_of(event)}


def _without(message: dict[str, Any], keys: tuple[str, ...]) -> bytes:
    """Empty some lists or tables of a message, so that its size does not hold up all others."""
    emptied = {key: type(message[key])() for key in keys if key in message}
    return msgspec.json.encode(message | emptied | {"omitted": list(emptied)})


if __name__ == "__main__":
    station_config, _ = as_child()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Client(station_config, timeout_s=ANSWER_S) as station:
        MqttLink(station_config, station).run()
