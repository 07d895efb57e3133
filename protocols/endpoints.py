"""Where a station listens. It owns ten ports, from the one in its config upwards."""

from dataclasses import dataclass, field
from typing import Literal

Role = Literal["watch", "operate", "engineer", "work"]
HOST = "127.0.0.1"
DEFAULT_PORT = 5570


@dataclass(frozen=True, slots=True)
class Keys:
    """The keys with which a peer connects through CURVE, in Z85 text."""

    station: str  # public
    secret: str = field(repr=False)  # its own


@dataclass(frozen=True, slots=True)
class Address:
    """One port of a station, with the keys to reach it if it needs any."""

    host: str
    port: int
    keys: Keys | None = None

    def __str__(self) -> str:
        return f"tcp://{self.host}:{self.port}"


@dataclass(frozen=True, slots=True)
class Endpoints:
    """All the ports of a station, counted from its first."""

    port: int
    host: str = HOST
    keys: Keys | None = None

    @property
    def commands(self) -> Address:
        return Address(self.host, self.port, self.keys)

    @property
    def events(self) -> Address:
        return Address(self.host, self.port + 1, self.keys)

    @property
    def jobs(self) -> Address:
        return Address(self.host, self.port + 2, self.keys)

    @property
    def web_port(self) -> int:
        return self.port + 3

    @property
    def opcua_port(self) -> int:
        return self.port + 4

    @property
    def simulated_camera_port(self) -> int:
        return self.port + 9
