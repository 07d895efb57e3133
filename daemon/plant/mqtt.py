"""The MQTT link: every event at least once and in order, and the station's status, retained.

The log is the only backlog. The place in it moves only when the broker has taken an event.
"""

import contextlib
import queue
import signal
import sys
import time
from pathlib import Path
from typing import NoReturn

import msgspec

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.plant.broker import Broker, BrokerAway, BrokerRefuses
from surfgrade.daemon.plant.following import ANSWER_S, Lookout, Place, follow, recall, resume
from surfgrade.daemon.process.children import as_child
from surfgrade.daemon.store.eventlog import timestamp
from surfgrade.protocols.events import Event

_OFFLINE = b'{"online":false}'
_LOOK_S, _REFRESH_S = 1.0, 30.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 5.0
_DRIFTING = ("time", "uptime_s", "disk_free_bytes", "disk_days_left", "jobs")


class MqttLink:
    def __init__(self, config: Config, client: Client) -> None:
        assert config.mqtt
        self._config, self._topic = config.mqtt, config.mqtt.topic_for(config.name)
        self._lookout, self._file = Lookout(client, "mqtt"), Path(config.data, "mqtt.json")
        self._place = self._saved = resume(client, recall(self._file, Place))
        # No broker may refuse 23 letters and digits, and two stations may share a name.
        own_id = f"surfgrade{self._place.log_id}".replace("-", "")[:23]
        self._client_id = self._config.client_id or own_id
        self._events: queue.Queue[Event] = queue.Queue(50)
        self._unsent: Event | None = None
        self._broker: Broker | None = None
        self._shown: object = None
        self._next_look = self._next_refresh = 0.0
        self._disk_fault: str | None = None
        follow(config, self._place, self._events.put)

    def run(self) -> NoReturn:
        pause_s = _FIRST_PAUSE_S
        try:
            while True:
                try:
                    self._step()
                except (BrokerAway, BrokerRefuses) as error:
                    if isinstance(error, BrokerAway) and self._broker:
                        self._broker.close()
                        self._broker = None
                    self._save()
                    self._lookout.report(f"{error}. Events wait in the log until that is mended")
                    time.sleep(pause_s)
                    pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
                else:
                    self._lookout.report(self._disk_fault)
                    pause_s = _FIRST_PAUSE_S
        finally:
            self._save()

    def _step(self) -> None:
        if not self._broker:
            self._broker = Broker(self._config, self._client_id, (self._status_topic, _OFFLINE))
            self._shown, self._next_look = None, 0.0
        self._broker.keep_alive()
        if time.monotonic() >= self._next_look:
            self._save()
            self._show_status(self._broker)
            self._next_look = time.monotonic() + _LOOK_S
        with contextlib.suppress(queue.Empty):
            self._unsent = self._unsent or self._events.get(timeout=0.25)
        if self._unsent:
            self._send(self._broker, self._unsent)
            self._place, self._unsent = Place.of(self._unsent), None
        else:
            self._save()

    @property
    def _status_topic(self) -> str:
        return f"{self._topic}/status"

    def _send(self, broker: Broker, event: Event) -> None:
        """One topic for all, since MQTT keeps the order only within a topic."""
        topic, payload = f"{self._topic}/events", msgspec.json.encode(event)
        if not broker.fits(topic, payload):  # a stitch's grade must not hold up all that follow
            fields = msgspec.to_builtins(event)
            emptied = {key: type(fields[key])() for key in ("features", "fields") if key in fields}
            payload = msgspec.json.encode(fields | emptied | {"omitted": list(emptied)})
        broker.publish(f"event {event.seq}", topic, payload)

    def _show_status(self, broker: Broker) -> None:
        message: dict[str, object] = {"online": False}
        if status := self._lookout.status():
            message = {"online": True, "time": timestamp(), "sent_seq": self._place.seq}
            message |= msgspec.to_builtins(status)
        gist = {key: value for key, value in message.items() if key not in _DRIFTING}
        if gist != self._shown or time.monotonic() >= self._next_refresh:
            broker.publish("the status", self._status_topic, msgspec.json.encode(message), True)
            self._shown, self._next_refresh = gist, time.monotonic() + _REFRESH_S

    def _save(self) -> None:
        """If it fails, events still flow: a restart would only repeat some."""
        try:
            if self._place != self._saved:
                save_json(self._file, self._place)
            self._saved, self._disk_fault = self._place, None
        except InputError as error:
            self._disk_fault = f"cannot note which events the MQTT broker has: {error}"


if __name__ == "__main__":
    station_config, _ = as_child()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with Client(station_config, timeout_s=ANSWER_S) as station:
        MqttLink(station_config, station).run()
