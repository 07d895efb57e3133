"""Who may log in to the dashboard. The file is read on every request: a change counts at once."""

import hashlib
import hmac
import re
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.daemon.config.private_files import changing, check_closed, save_privately
from surfgrade.daemon.process.link import StationError

Role = Literal["watch", "operate"]
LEAST_PASSWORD, MOST_PASSWORD = 10, 200


class User(msgspec.Struct, frozen=True):
    role: Role
    salt: bytes
    scrypt: bytes
    cost: tuple[int, int, int] = (1 << 15, 8, 3)  # N, r and p

    def has_password(self, password: str) -> bool:
        return hmac.compare_digest(self.hashed(password), self.scrypt)

    def hashed(self, password: str) -> bytes:
        typed = unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
        n, r, p = self.cost
        return hashlib.scrypt(typed, salt=self.salt, n=n, r=r, p=p, maxmem=1 << 28, dklen=32)


class Users:
    def __init__(self, data: Path) -> None:
        self.path = data / "keys" / "dashboard-users.json"

    def all(self) -> dict[str, User]:
        try:
            with blaming(self.path):
                if not self.path.exists():
                    return {}
                check_closed(self.path)
                return load_json(self.path, dict[str, User])
        except InputError as error:
            raise StationError(str(error)) from error

    def add(self, name: str, role: Role, password: str) -> None:
        """For a name that is there, this sets its role and password, and ends its sessions."""
        if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
            raise InputError("a user's name has up to 64 letters, digits and the signs . _ - @")
        if not LEAST_PASSWORD <= len(password) <= MOST_PASSWORD:
            raise InputError(f"a password has {LEAST_PASSWORD} to {MOST_PASSWORD} characters")
        user = User(role, secrets.token_bytes(16), b"")
        with self._changing() as users:
            users[name.casefold()] = msgspec.structs.replace(user, scrypt=user.hashed(password))

    def remove(self, name: str) -> None:
        with self._changing() as users:
            if not users.pop(name.casefold(), None):
                raise InputError(f"there is no user {name}: see `surfgrade users list`")

    @contextmanager
    def _changing(self) -> Iterator[dict[str, User]]:
        with changing(self.path.parent):
            yield (users := self.all())
            save_privately(self.path, users)
