"""Who may reach a station: its own CURVE keys, and the list of those that it has issued.

The station keeps no peer's secret. Nobody else may read or change what is in `data/keys`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import zmq
from msgspec import Meta, Struct, structs

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.private_files import changing, check_closed, save_privately
from surfgrade.protocols.endpoints import Keys, Role

Z85 = Annotated[str, Meta(pattern=r"\A[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]
OWN_NAME = "station"
_NAME = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,63}\Z")]


class Holder(Struct, frozen=True):
    """A key that the station has issued. It is valid unless `revoked` gives a time."""

    name: _NAME
    role: Role
    public_key: Z85
    issued: str
    revoked: str | None = None
    suspended: bool = False  # it was revoked only by a restore, and can be reinstated


class KeyList(Struct, forbid_unknown_fields=True):
    """The content of data/keys/ring.json. Format 1 has no suspended keys."""

    station_secret: Z85
    own_secret: Z85  # with which its children, and commands on its own config, reach it
    holders: list[Holder]
    format_version: Literal[1, 2] = 2

    def suspend_all(self) -> list[str]:
        """Suspend every valid key, and return their names."""
        names = []
        for index, holder in enumerate(self.holders):
            if not holder.revoked:
                self.holders[index] = structs.replace(holder, revoked=_now(), suspended=True)
                names.append(holder.name)
        return names


class KeyRing:
    """A station's list of keys, as it is on disk now. The list is made when first needed."""

    def __init__(self, data: Path) -> None:
        self.path = data / "keys" / "ring.json"
        with naming_file(self.path):
            if not self.path.exists():
                with self._changing():
                    pass
            self._list = self._load()

    @property
    def station_secret(self) -> str:
        """The secret key with which the station proves who it is."""
        return self._list.station_secret

    @property
    def own(self) -> Keys:
        """The keys with which the station's own processes connect to it."""
        return Keys(public_key(self._list.station_secret), self._list.own_secret)

    @property
    def holders(self) -> list[Holder]:
        """Every key that was ever issued."""
        return self._list.holders

    @contextmanager
    def issuing(self, name: str, role: Role) -> Iterator[Keys]:
        """Make a key. It becomes valid once the block, which hands it over, has succeeded."""
        secret = _new_secret()
        try:
            holder = Holder(msgspec.convert(name, _NAME), role, public_key(secret), _now())
        except msgspec.ValidationError as error:
            raise InputError(
                f"{name!r}: a key's name is up to 64 letters, digits and ._-"
            ) from error
        with self._changing():
            if name.casefold() == OWN_NAME or self._index_of(name) is not None:
                raise InputError(f"there is a key called {name}: revoke it, or take another name")
            yield Keys(self.own.station, secret)
            self.holders.append(holder)

    def revoke(self, name: str) -> None:
        """Withdraw a valid or suspended key for good."""
        with self._changing():
            index = self._index_of(name)
            if index is None:
                raise InputError(f"no valid key is called {name}: see `surfgrade keys list`")
            holder = self.holders[index]
            self.holders[index] = structs.replace(holder, revoked=_now(), suspended=False)

    def reinstate(self, name: str) -> None:
        """Make a key valid again that a restore has suspended."""
        with self._changing():
            index = self._index_of(name)
            if index is None or not self.holders[index].suspended:
                raise InputError(f"no suspended key is called {name}: see `surfgrade keys list`")
            holder = self.holders[index]
            self.holders[index] = structs.replace(holder, revoked=None, suspended=False)

    def _index_of(self, name: str) -> int | None:
        """Find the valid or suspended key of that name. There is at most one."""
        for index, holder in enumerate(self.holders):
            is_in_use = holder.suspended or not holder.revoked
            if is_in_use and holder.name.casefold() == name.casefold():
                return index
        return None

    def _load(self) -> KeyList:
        check_closed(self.path)
        return read_key_list(self.path)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with changing(self.path.parent):
            if self.path.exists():
                self._list = self._load()
            else:
                self._list = KeyList(_new_secret(), _new_secret(), [])
            yield
            save_privately(self.path, self._list)


def read_key_list(path: Path) -> KeyList:
    """Read a list of keys of any format, whoever else may read its file."""
    return structs.replace(load_json(path, KeyList), format_version=2)


def public_key(secret: str) -> str:
    """Return the public key that belongs to a secret key. Both are in Z85."""
    return zmq.curve_public(secret.encode()).decode()


def _new_secret() -> str:
    return zmq.curve_keypair()[1].decode()


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
