"""One connection to an MQTT broker, driven by the caller's thread.

It is MQTT 5 only, since under 3.1.1 a broker may acknowledge a message that it throws away. One
message is under way at a time, so none can overtake another that is refused.
"""

import math
import socket
import time
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.plant import MqttConfig

_KEEPALIVE_S = 15
_PATIENCE_S = 30.0
_HEADER_BYTES = 10  # of a PUBLISH with QoS 1 and no properties, at most


class BrokerAway(Exception):
    """The connection is of no more use."""


class BrokerRefuses(Exception):
    """This message was not taken, but the connection stands."""


class Broker:
    def __init__(self, config: MqttConfig, client_id: str, will: tuple[str, bytes]) -> None:
        self.name = "the MQTT broker at {}:{}".format(*config.address)
        self._answer: ReasonCode | None = None
        self._most_bytes = math.inf
        self._client = client = Client(CallbackAPIVersion.VERSION2, client_id, protocol=MQTTv5)
        client.on_connect, client.on_publish = self._on_connect, self._on_publish
        client.will_set(*will, qos=1, retain=True)
        try:
            client.username_pw_set(config.username, config.password())
            if context := config.tls_context():
                client.tls_set_context(context)
            client.connect(*config.address, keepalive=_KEEPALIVE_S, clean_start=True)
        except (InputError, OSError) as error:
            raise BrokerAway(f"cannot connect to {self.name}: {error}") from error
        if isinstance(connection := client.socket(), socket.socket):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._await_answer("the connection (check tls, and that it speaks MQTT 5)")

    def fits(self, topic: str, payload: bytes) -> bool:
        return _HEADER_BYTES + len(topic.encode()) + len(payload) <= self._most_bytes

    def publish(self, what: str, topic: str, payload: bytes, retain: bool = False) -> None:
        """Returns once the broker has taken it."""
        if not self.fits(topic, payload):
            raise BrokerRefuses(
                f"{self.name} takes packets of {self._most_bytes} bytes, too few for {what}"
            )
        self._answer = None
        self._client.publish(topic, payload, qos=1, retain=retain)
        if (answer := self._await_answer(f"{what} (check its size limit)")).is_failure:
            raise BrokerRefuses(f"{self.name} refuses {what} on {topic}: {answer}")

    def keep_alive(self) -> None:
        if not self._turn(0):
            raise BrokerAway(f"lost the connection to {self.name}")

    def close(self) -> None:
        """Without a goodbye, so that the broker publishes the will."""
        if connection := self._client.socket():
            connection.close()
        self._client.on_connect = self._client.on_publish = None  # a cycle keeps its sockets open

    def _await_answer(self, what: str) -> ReasonCode:
        deadline = time.monotonic() + _PATIENCE_S
        while self._turn(0.5) and time.monotonic() < deadline:
            if self._answer is not None:
                return self._answer
        self.close()
        if self._answer is not None and self._answer.is_failure:
            raise BrokerAway(f"{self.name} turns us away: {self._answer}")
        raise BrokerAway(f"{self.name} did not acknowledge {what}")

    def _turn(self, timeout_s: float) -> bool:
        return self._client.loop(timeout_s) == MQTTErrorCode.MQTT_ERR_SUCCESS

    def _on_connect(self, *told: Any) -> None:
        *_, self._answer, properties = told
        self._most_bytes = getattr(properties, "MaximumPacketSize", math.inf)

    def _on_publish(self, *told: Any) -> None:
        *_, self._answer, _ = told
