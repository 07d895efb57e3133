"""One connection to an MQTT broker, driven by the caller's thread.

One message is under way at a time, so none can overtake another that is refused. Under MQTT 3.1.1
a broker may acknowledge a message that it throws away (section 3.3.5 of that standard). So there a
message counts as taken only when the broker has also sent it back to us.
"""

import math
import secrets
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.plant import MqttConfig
from surfgrade.daemon.process.link import StationError

_KEEPALIVE_S = 15
_ANSWER_S = 30.0
_READ_BACK_S = 5.0
_LONGEST_READ_S = 0.2
_HEADER_BYTES = 10  # of a PUBLISH with QoS 1 and no properties, at most


class ConnectionLost(Exception):
    """The connection could not be made, or cannot be used any more."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        super().__init__(reason)
        self.detail = detail  # the error in the words of a library or the system


class MessageRefused(Exception):
    """The broker did not take this message. The connection is still open."""


class Broker:
    """A connection that is made at once. `will` is the topic and payload of its last will."""

    def __init__(self, config: MqttConfig, client_id: str, will: tuple[str, bytes] | None) -> None:
        self.name = "the MQTT broker at {}:{}".format(*config.address)
        self.protocol = config.protocol or "5"
        self.subscription_fault: str | None = None
        self._config = config
        self._answer: ReasonCode | None = None
        self._most_bytes = math.inf
        self._has_read_message = False
        self._takers: dict[str, Callable[[str, bytes], None]] = {}  # by topic
        self._not_read_back: bytes | None = None
        try:
            self._connect(client_id, will)
        except ConnectionLost:
            if config.protocol or self._answer != "Unsupported protocol version":
                raise
            self.protocol = "3.1.1"
            self._connect(client_id, will)

    def subscribe(self, topics: Sequence[str], take: Callable[[str, bytes], None]) -> None:
        """Have `take` called with each new message. A retained one is of unknown age, so is not."""
        for topic in topics:
            self._takers[topic] = take
            self._answer = None
            self._client.subscribe(topic, qos=0)
            answer = self._await_answer(f"the subscription to {topic}")
            if answer.is_failure:
                self.subscription_fault = f"{self.name} refuses to send {topic}: {answer}"

    def fits(self, topic: str, payload: bytes) -> bool:
        """Whether a message is within the packet size that the broker has announced."""
        return _HEADER_BYTES + len(topic.encode()) + len(payload) <= self._most_bytes

    def publish(self, topic: str, payload: bytes, *, name: str, retain: bool = False) -> None:
        """Return once the broker has taken the message. `name` says what it is, for errors."""
        if not self.fits(topic, payload):
            raise MessageRefused(
                f"{self.name} takes packets of {self._most_bytes} bytes, too few for {name}"
            )
        reads_back = self.protocol == "3.1.1" and self._config.read_back
        if reads_back and topic not in self._takers:
            self.subscribe([topic], self._note_read_back)
        self._not_read_back = payload
        self._answer = None
        self._client.publish(topic, payload, qos=1, retain=retain)
        answer = self._await_answer(f"{name} (check its size limit)")
        if answer.is_failure:
            raise MessageRefused(f"{self.name} refuses {name} on {topic}: {answer}")
        if reads_back and not self._await_read_back():
            raise MessageRefused(
                f"{self.name} did not send {name} back, so it may have discarded it: "
                f"allow the station to both write and read {topic}"
            )

    def keep_alive(self) -> None:
        """Call this every second or so, also when there is nothing to publish."""
        deadline = time.monotonic() + _LONGEST_READ_S
        self._has_read_message = True
        while self._has_read_message and time.monotonic() < deadline:  # each turn reads only one
            self._has_read_message = False
            if not self._exchange(0):
                raise ConnectionLost(f"lost the connection to {self.name}")

    def close(self) -> None:
        """Close without a DISCONNECT packet, so that the broker publishes the last will."""
        if connection := self._client.socket():
            connection.close()
        # The callbacks make a reference cycle, which would keep the client's other sockets open.
        self._client.on_connect = None
        self._client.on_publish = None
        self._client.on_message = None
        self._client.on_subscribe = None

    def disconnect(self) -> None:
        """Say goodbye, so that the broker logs no fault, and close."""
        self._client.disconnect()
        self.close()

    def _connect(self, client_id: str, will: tuple[str, bytes] | None) -> None:
        config = self._config
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTv5 if self.protocol == "5" else MQTTv311,
            reconnect_on_failure=False,
        )
        self._client = client
        self._answer = None
        client.on_connect = self._on_connect
        client.on_publish = self._on_publish
        client.on_subscribe = self._on_subscribe
        client.on_message = self._on_message
        if will:
            client.will_set(*will, qos=1, retain=True)
        try:
            client.username_pw_set(config.username, config.password())
            if context := config.tls_context():
                client.tls_set_context(context)
            client.connect(*config.address, keepalive=_KEEPALIVE_S)  # with a clean session
        except InputError as error:
            raise ConnectionLost(f"cannot connect to {self.name}: {error}") from error
        except OSError as error:
            raise ConnectionLost(f"cannot connect to {self.name}", detail=str(error)) from error
        connection = client.socket()
        if isinstance(connection, socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await_answer(
            'the connection (check tls, and for an old broker try protocol = "3.1.1")'
        )

    def _await_read_back(self) -> bool:
        deadline = time.monotonic() + _READ_BACK_S
        while self._not_read_back is not None and time.monotonic() < deadline:
            if not self._exchange(0.1):
                raise ConnectionLost(f"lost the connection to {self.name}")
        return self._not_read_back is None

    def _note_read_back(self, _topic: str, payload: bytes) -> None:
        if payload == self._not_read_back:
            self._not_read_back = None

    def _await_answer(self, what: str) -> ReasonCode:
        deadline = time.monotonic() + _ANSWER_S
        while self._exchange(0.5) and time.monotonic() < deadline:
            if self._answer is not None:
                return self._answer
        self.close()
        if self._answer is not None and self._answer.is_failure:
            raise ConnectionLost(f"{self.name} refuses the connection: {self._answer}")
        raise ConnectionLost(f"{self.name} did not acknowledge {what}")

    def _exchange(self, timeout_s: float) -> bool:
        return self._client.loop(timeout_s) == MQTTErrorCode.MQTT_ERR_SUCCESS

    def _on_connect(self, *arguments: Any) -> None:
        *_, answer, properties = arguments
        self._answer = answer
        self._most_bytes = getattr(properties, "MaximumPacketSize", math.inf)

    def _on_publish(self, *arguments: Any) -> None:
        *_, answer, _properties = arguments
        self._answer = answer

    def _on_subscribe(self, *arguments: Any) -> None:
        *_, answers, _properties = arguments
        self._answer = answers[0]

    def _on_message(self, _client: Client, _data: object, message: MQTTMessage) -> None:
        self._has_read_message = True
        take = self._takers.get(message.topic)
        if take and not message.retain:
            take(message.topic, bytes(message.payload))


def try_connection(config: MqttConfig) -> str:
    """Log in and leave again, and say how that went. Raises StationError if it fails.

    It publishes nothing. Its client id is its own, since a broker would drop a running station
    that has the same id.
    """
    try:
        broker = Broker(config, f"surfgrade{secrets.token_hex(7)}", will=None)
    except ConnectionLost as error:
        raise StationError(f"{error} ({error.detail})" if error.detail else str(error)) from error
    broker.disconnect()
    security = "with TLS" if config.uses_tls else "without TLS"
    return f"{broker.name} accepts a connection by MQTT {broker.protocol}, {security}"
