"""Passwords, sessions, and the brake on guessing.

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
from pathlib import Path
from typing import TypeVar

import structlog
from msgspec import Struct

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.private_files import save_privately
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.users import Role, User, Users

UNUSED_S = 7 * 86400  # after which a session ends
FREE_GUESSES = 5
_LONGEST_WAIT_S, _FORGOTTEN_S, _MOST_KEPT = 300, 3600, 1000
_NOBODY = User("watch", bytes(16), b"")  # so that an unknown name takes as long as a known one
T = TypeVar("T")
log = structlog.get_logger()


class Visitor(Struct, frozen=True):
    name: str | None  # None where there is no login
    role: Role


class _Session(Struct):
    name: str
    salt: bytes  # the user's, which a new password changes
    used: float


class Logins:
    def __init__(self, data: Path, clock: Callable[[], float] = time.time) -> None:
        self._users, self._clock = Users(data), clock
        self._path = self._users.path.with_name("dashboard-sessions.json")
        self._lock, self._one_guess = threading.Lock(), threading.Lock()
        self._guesses: dict[str, tuple[int, float]] = {}
        self._proven: dict[str, bytes] = {}  # spares a scraper the slow hash
        self._sessions: dict[str, _Session] = {}
        with contextlib.suppress(InputError):
            self._sessions = load_json(self._path, dict[str, _Session])

    def by_password(self, name: str, password: str, address: str) -> Visitor:
        name = name.strip().casefold()
        user = self._users.all().get(name, _NOBODY)
        # Tied to the address, so that it gives a guesser elsewhere no way round the brake.
        proof, origin = (
            hmac.digest(user.salt + user.scrypt, password.encode(), "sha256"),
            f"{address} {name}",
        )
        with self._one_guess:
            if not hmac.compare_digest(self._proven.get(origin, b""), proof):
                self._prove(name, user, password, address)
                _keep(self._proven, origin, proof)
        return Visitor(name, user.role)

    def by_token(self, token: str) -> Visitor | None:
        users, now = self._users.all(), self._clock()
        with self._lock:
            session = self._sessions.get(_digest(token))
            user = users.get(session.name) if session else None
            if not (session and user and user.salt == session.salt):
                return None
            if now - session.used > UNUSED_S:
                return None
            if now - session.used > 3600:
                session.used = now
                _keep(self._sessions, _digest(token), session)
                self._save()
        return Visitor(session.name, user.role)

    def open(self, name: str) -> str:
        token, salt = secrets.token_urlsafe(32), self._users.all().get(name, _NOBODY).salt
        with self._lock:
            _keep(self._sessions, _digest(token), _Session(name, salt, self._clock()))
            self._save()
        return token

    def close(self, token: str) -> None:
        with self._lock:
            if self._sessions.pop(_digest(token), None):
                self._save()

    def _prove(self, name: str, user: User, password: str, address: str) -> None:
        keys, now = (f"name {name}", f"from {address}"), self._clock()
        known = (self._guesses.get(key, (0, now)) for key in keys)
        before = [(n, at) if 0 <= now - at < _FORGOTTEN_S else (0, now) for n, at in known]
        if (wait_s := math.ceil(max(at + _pause_s(n) for n, at in before) - now)) > 0:
            self._proven.pop(f"{address} {name}", None)  # or it would answer guesses unbraked
            reason = f"too many wrong passwords: try again in {wait_s} s"
            raise Problem(429, reason, {"Retry-After": str(wait_s)})
        if not user.has_password(password):
            for key, (count, _) in zip(keys, before, strict=True):
                _keep(self._guesses, key, (count + 1, now))
            log.warning("login refused", user=name if user is not _NOBODY else None, by=address)
            raise Problem(401, "wrong name or password")
        self._guesses.pop(keys[0], None)

    def _save(self) -> None:
        try:
            save_privately(self._path, self._sessions)
        except InputError as error:  # a full disk must not lock the operators out
            log.warning("sessions not stored", reason=str(error))


def _pause_s(guesses: int) -> int:
    return (
        0 if guesses < FREE_GUESSES else min(2 << min(guesses - FREE_GUESSES, 9), _LONGEST_WAIT_S)
    )


def _keep(table: dict[str, T], key: str, value: T) -> None:
    table.pop(key, None)
    table[key] = value
    if len(table) > _MOST_KEPT:
        del table[next(iter(table))]


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
