"""Who may do what. Without [network] no key is asked for, and any local user may do anything."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.keys import OWN_NAME, Holder, KeyRing, public_key
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.protocols.endpoints import Role

Right = Literal["status", "events", "orders", "products", "jobs", "concerns"]
_RIGHTS: dict[Role, frozenset[Right]] = {
    "watch": frozenset({"status", "events"}),
    "operate": frozenset({"status", "events", "orders"}),
    "engineer": frozenset({"status", "events", "orders", "products"}),
    "work": frozenset({"status", "jobs"}),
}
_ALL_RIGHTS: frozenset[Right] = frozenset(get_args(Right))
_REPORT_EVERY_S = 60.0
_MOST_REPORTS = 1000  # in that time


@dataclass(frozen=True, slots=True)
class Caller:
    """The sender of a request, and what it may do."""

    key: str | None  # the name of its key
    address: str
    rights: frozenset[Right]

    def refusal(self, right: Right) -> str | None:
        """Say why the caller does not have this right, or return None if it has."""
        if right in self.rights:
            return None
        if not self.rights:
            return "this key has been revoked"
        roles = [role for role, rights in _RIGHTS.items() if right in rights]
        needed = f"a key with the role {' or '.join(roles)}" if roles else "the station's own key"
        return f"the key {self.key} may not do that: it takes {needed}"


class AccessControl:
    """Looks up callers in the list of keys, as it is on disk now. Only the main loop calls it."""

    def __init__(self, config: Config, alarms: Alarms) -> None:
        self._data = Path(config.data)
        self._alarms = alarms
        self.ring = KeyRing(self._data) if config.network else None
        self._own_key = public_key(self.ring.own.secret) if self.ring else None
        self._holders: dict[str, Holder] = {}  # by public key
        self._file_version: tuple[int, int] | None = None
        self._has_lost_subscriber = False
        self._reported: set[tuple[str, str]] = set()
        self._reported_since = time.monotonic()

    def caller(self, public: str, address: str) -> Caller:
        """Return the name and the rights that belong to a public key."""
        if not self.ring:
            return Caller(None, address, _ALL_RIGHTS)
        if public == self._own_key:
            return Caller(OWN_NAME, address, _ALL_RIGHTS)
        self._reload()
        holder = self._holders.get(public)
        if not holder:
            return Caller(None, address, frozenset())
        return Caller(holder.name, address, frozenset() if holder.revoked else _RIGHTS[holder.role])

    def has_lost_a_subscriber_key(self) -> bool:
        """Whether a key has lost the right to events since this was last asked."""
        self._reload()
        has_lost = self._has_lost_subscriber
        self._has_lost_subscriber = False
        return has_lost

    def should_report(self, caller: Caller, kind: str) -> bool:
        """Allow one report a minute for each peer and kind, so that no peer can fill the disk."""
        if time.monotonic() - self._reported_since > _REPORT_EVERY_S:
            self._reported.clear()
            self._reported_since = time.monotonic()
        report = (caller.key or caller.address, kind)
        if report in self._reported or len(self._reported) >= _MOST_REPORTS:
            return False
        self._reported.add(report)
        return True

    def _reload(self) -> None:
        """Read the list if it has changed. One that cannot be read admits no issued key."""
        if not self.ring:
            return
        holders = {}
        try:
            status = self.ring.path.stat()
            version = (status.st_ino, status.st_ctime_ns)
            if version == self._file_version:
                return
            ring = KeyRing(self._data)
            if ring.own != self.ring.own:
                raise InputError(f"{ring.path} has new keys for the station itself: restart it")
            self._file_version = version
            holders = {holder.public_key: holder for holder in ring.holders}
            self._alarms.clear("keys")
        except (OSError, InputError) as error:
            self._file_version = None
            self._alarms.activate("keys", "station_error", detail=error)
        if _may_subscribe(self._holders) - _may_subscribe(holders):
            self._has_lost_subscriber = True
        self._holders = holders


def _may_subscribe(holders: dict[str, Holder]) -> set[str]:
    return {
        public
        for public, holder in holders.items()
        if not holder.revoked and "events" in _RIGHTS[holder.role]
    }
