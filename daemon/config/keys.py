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
from msgspec import Meta, Struct

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.daemon.config.private_files import changing, check_closed, save_privately
from surfgrade.protocols.endpoints import Keys, Role

Z85 = Annotated[str, Meta(pattern=r"\A[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]
OWN_NAME = "station"
_NAME = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,63}\Z")]


class Holder(Struct, frozen=True):
    name: _NAME
    role: Role
    public_key: Z85
    issued: str
    revoked: str | None = None


class _Ring(Struct, forbid_unknown_fields=True):
    station_secret: Z85
    own_secret: Z85  # with which its children, and commands on its own config, reach it
    holders: list[Holder]
    format_version: Literal[1] = 1


class KeyRing:
    """As it is on disk at this moment. It is made when first needed."""

    def __init__(self, data: Path) -> None:
        self.path = data / "keys" / "ring.json"
        with blaming(self.path):
            if not self.path.exists():
                with _changing(self.path):
                    pass
            self._ring = _load(self.path)

    @property
    def station_secret(self) -> str:
        return self._ring.station_secret

    @property
    def own(self) -> Keys:
        return Keys(public_key(self._ring.station_secret), self._ring.own_secret)

    @property
    def holders(self) -> list[Holder]:
        return self._ring.holders

    @contextmanager
    def issuing(self, name: str, role: Role) -> Iterator[Keys]:
        """The key counts once the block, which hands it over, has succeeded."""
        secret = _new_secret()
        try:
            holder = Holder(msgspec.convert(name, _NAME), role, public_key(secret), _now())
        except msgspec.ValidationError as error:
            raise InputError(
                f"{name!r}: a key's name is up to 64 letters, digits and ._-"
            ) from error
        with _changing(self.path) as self._ring:
            taken = [OWN_NAME, *(each.name for each in self.holders if not each.revoked)]
            if name.casefold() in map(str.casefold, taken):
                raise InputError(f"there is a key called {name}: revoke it, or take another name")
            yield Keys(self.own.station, secret)
            self.holders.append(holder)

    def revoke(self, name: str) -> None:
        with _changing(self.path) as self._ring:
            for place, holder in enumerate(self.holders):
                if holder.name.casefold() == name.casefold() and not holder.revoked:
                    self.holders[place] = msgspec.structs.replace(holder, revoked=_now())
                    return
            raise InputError(f"no valid key is called {name}: see `surfgrade keys list`")


def public_key(secret: str) -> str:
    return zmq.curve_public(secret.encode()).decode()


def _load(path: Path) -> _Ring:
    check_closed(path)
    return load_json(path, _Ring)


@contextmanager
def _changing(path: Path) -> Iterator[_Ring]:
    with changing(path.parent):
        ring = _load(path) if path.exists() else _Ring(_new_secret(), _new_secret(), [])
        yield ring
        save_privately(path, ring)


def _new_secret() -> str:
    return zmq.curve_keypair()[1].decode()


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
