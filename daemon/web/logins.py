"""Checking passwords, keeping sessions, and slowing down whoever guesses passwords.

Sessions are stored, so that a screen on a wall is still logged in after the station restarts.
"""

import contextlib
import hashlib
import hmac
import math
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import structlog
from msgspec import Struct

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.private_files import save_privately
from surfgrade.daemon.config.users import Role, User, Users
from surfgrade.daemon.web.problems import Problem

UNUSED_S = 7 * 86400  # a session ends when it has not been used for so long
FREE_GUESSES = 5
_LONGEST_WAIT_S = 300
_GUESSES_KEPT_S = 3600
_SAVE_EVERY_S = 3600  # how often a session's time of last use is written to the disk
_MOST_ENTRIES = 1000  # in each table, so that nobody can fill the memory
# Checked in place of an unknown name, so that the time taken does not reveal which names exist.
_NOBODY = User("watch", salt=bytes(16), scrypt=b"")
T = TypeVar("T")
log = structlog.get_logger()


class Visitor(Struct, frozen=True):
    """Who sent a request. The name is None on a dashboard without a login."""

    name: str | None
    role: Role

    @property
    def may_operate(self) -> bool:
        """Whether the visitor may start captures and enter the panel's grades."""
        return self.role in ("operate", "engineer")


class _Session(Struct):
    name: str
    salt: bytes  # the user's, which changes with the password
    used: float


@dataclass(frozen=True, slots=True)
class _WrongGuesses:
    count: int
    last: float

    @property
    def next_try(self) -> float:
        if self.count < FREE_GUESSES:
            return self.last
        doublings = min(self.count - FREE_GUESSES, 9)
        return self.last + min(2 << doublings, _LONGEST_WAIT_S)


class Logins:
    """Identifies users by password or by session. Any thread may call it."""

    def __init__(self, data: Path, clock: Callable[[], float] = time.time) -> None:
        self._users = Users(data)
        self._clock = clock
        self._path = self._users.path.with_name("dashboard-sessions.json")
        self._session_lock = threading.Lock()
        self._password_lock = threading.Lock()
        self._guesses: dict[str, _WrongGuesses] = {}
        # A quick hash of each accepted password, so that a program which sends its password with
        # every request does not wait for scrypt each time. It is valid for one address only.
        self._accepted: dict[str, bytes] = {}
        self._sessions: dict[str, _Session] = {}
        with contextlib.suppress(InputError):
            self._sessions = load_json(self._path, dict[str, _Session])

    def by_password(self, name: str, password: str, address: str) -> Visitor:
        """Check a password. Raises Problem if it is wrong, or if there were too many wrong ones."""
        name = name.strip().casefold()
        user = self._users.all().get(name, _NOBODY)
        quick_hash = hmac.digest(user.salt + user.scrypt, password.encode(), "sha256")
        sender = f"{address} {name}"
        with self._password_lock:
            if not hmac.compare_digest(self._accepted.get(sender, b""), quick_hash):
                self._check_slowly(name, user, password, address)
                _remember(self._accepted, sender, quick_hash)
        return Visitor(name, user.role)

    def by_token(self, token: str) -> Visitor | None:
        """The user of a session. None if there is no such session, or if it has ended."""
        users = self._users.all()
        now = self._clock()
        with self._session_lock:
            session = self._sessions.get(_digest(token))
            if not session or now - session.used > UNUSED_S:
                return None
            user = users.get(session.name)
            if not user or user.salt != session.salt:
                return None
            if now - session.used > _SAVE_EVERY_S:
                session.used = now
                _remember(self._sessions, _digest(token), session)
                self._save()
        return Visitor(session.name, user.role)

    def open(self, name: str) -> str:
        """Start a session for a user whose password was checked. Returns its token."""
        token = secrets.token_urlsafe(32)
        salt = self._users.all().get(name, _NOBODY).salt
        with self._session_lock:
            _remember(self._sessions, _digest(token), _Session(name, salt, used=self._clock()))
            self._save()
        return token

    def close(self, token: str) -> None:
        """End a session."""
        with self._session_lock:
            if self._sessions.pop(_digest(token), None):
                self._save()

    def _check_slowly(self, name: str, user: User, password: str, address: str) -> None:
        now = self._clock()
        by_name = f"name {name}"
        earlier = {key: self._wrong_guesses(key, now) for key in (by_name, f"from {address}")}
        wait_s = math.ceil(max(guesses.next_try for guesses in earlier.values()) - now)
        if wait_s > 0:
            # Otherwise the quick hash would go on testing this sender's guesses without a wait.
            self._accepted.pop(f"{address} {name}", None)
            reason = f"too many wrong passwords: try again in {wait_s} s"
            raise Problem(429, reason, {"Retry-After": str(wait_s)})
        if not user.has_password(password):
            for key, guesses in earlier.items():
                _remember(self._guesses, key, _WrongGuesses(guesses.count + 1, last=now))
            log.warning("login refused", user=None if user is _NOBODY else name, by=address)
            raise Problem(401, "wrong name or password")
        self._guesses.pop(by_name, None)

    def _wrong_guesses(self, key: str, now: float) -> _WrongGuesses:
        guesses = self._guesses.get(key)
        if guesses and 0 <= now - guesses.last < _GUESSES_KEPT_S:
            return guesses
        return _WrongGuesses(count=0, last=now)

    def _save(self) -> None:
        try:
            save_privately(self._path, self._sessions)
        except InputError as error:  # a full disk must not lock the operators out
            log.warning("sessions not stored", reason=str(error))


def _remember(table: dict[str, T], key: str, value: T) -> None:
    """Make this the table's newest entry, and remove the oldest if the table is full."""
    table.pop(key, None)
    table[key] = value
    if len(table) > _MOST_ENTRIES:
        del table[next(iter(table))]


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
