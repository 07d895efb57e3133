"""Who may do what. Without [network], no key is asked: any local user may do anything."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import structlog

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.keys import OWN_NAME, KeyRing, public_key
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.protocols.endpoints import Role

Right = Literal["status", "events", "orders", "jobs", "concerns"]
_RIGHTS: dict[Role, frozenset[Right]] = {
    "watch": frozenset({"status", "events"}),
    "operate": frozenset({"status", "events", "orders"}),
    "work": frozenset({"status", "jobs"}),
}
_ALL: frozenset[Right] = frozenset({"status", "events", "orders", "jobs", "concerns"})
_QUIET_S = 60.0
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Caller:
    key: str | None  # its name
    address: str
    rights: frozenset[Right]

    def refusal(self, right: Right) -> str | None:
        if right in self.rights:
            return None
        if not self.rights:
            return "this key has been revoked"
        roles = [role for role, rights in _RIGHTS.items() if right in rights]
        needed = f"a key with the role {' or '.join(roles)}" if roles else "the station's own key"
        return f"the key {self.key} may not do that: it takes {needed}"


class Gate:
    def __init__(self, config: Config, alarms: Alarms) -> None:
        self._data, self._alarms = Path(config.data), alarms
        self.ring = KeyRing(self._data) if config.network else None
        self._own = {public_key(self.ring.own.secret): (OWN_NAME, _ALL)} if self.ring else {}
        self._known, self._stamp = self._own, (0, 0)
        self._has_withdrawn = False
        self._told: dict[tuple[str, str], float] = {}

    def caller(self, public: str, address: str) -> Caller:
        if not self.ring:
            return Caller(None, address, _ALL)
        self._refresh()
        name, rights = self._known.get(public, (None, frozenset()))
        return Caller(name, address, rights)

    def has_withdrawn(self) -> bool:
        """Whether a key has lost the right to events since this was last asked."""
        self._refresh()
        answer, self._has_withdrawn = self._has_withdrawn, False
        return answer

    def is_news(self, caller: Caller, refusal: str) -> bool:
        """Each kind is told once a minute for each peer, so that none can fill the disk."""
        now, who = time.monotonic(), (caller.key or caller.address, refusal)
        self._told = {each: when for each, when in self._told.items() if now - when < _QUIET_S}
        return self._told.setdefault(who, now) == now

    def _refresh(self) -> None:
        """A list that cannot be read lets in nobody but the station's own."""
        if not self.ring:
            return
        try:
            status = self.ring.path.stat()
            if (stamp := (status.st_ino, status.st_ctime_ns)) == self._stamp:
                return
            if (ring := KeyRing(self._data)).own != self.ring.own:
                raise InputError(f"{ring.path} has other keys of the station's own: restart it")
            self._stamp, holders, fault = stamp, ring.holders, None
        except (OSError, InputError) as error:
            self._stamp, holders, fault = (0, 0), [], f"no issued key is let in: {error}"
        self._alarms.set_for_station("keys", "station_error", fault)
        known = {
            each.public_key: (each.name, frozenset() if each.revoked else _RIGHTS[each.role])
            for each in holders
        }
        before, self._known = self._known, known | self._own
        self._has_withdrawn |= any(
            "events" in rights and "events" not in self._known.get(public, ("", ()))[1]
            for public, (_, rights) in before.items()
        )
