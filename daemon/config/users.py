"""Who may log in to the dashboard. The file is read at each request, so changes apply at once."""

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

from surfgrade.analysis.documents import load_json, naming_the_key
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.private_files import changing, check_closed, save_privately
from surfgrade.daemon.process.link import StationError

Role = Literal["watch", "operate", "engineer"]
SHORTEST_PASSWORD = 10
LONGEST_PASSWORD = 200


class User(msgspec.Struct, frozen=True):
    """A user's role and the salted hash of their password."""

    role: Role
    salt: bytes
    scrypt: bytes
    cost: tuple[int, int, int] = (1 << 15, 8, 3)  # scrypt's N, r and p

    def has_password(self, password: str) -> bool:
        """Check a password. This is slow on purpose."""
        return hmac.compare_digest(self.hash(password), self.scrypt)

    def hash(self, password: str) -> bytes:
        """Hash a password with this user's salt."""
        typed = unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")
        n, r, p = self.cost
        return hashlib.scrypt(typed, salt=self.salt, n=n, r=r, p=p, maxmem=1 << 28, dklen=32)


class _UserList(msgspec.Struct, kw_only=True):
    """The content of the file. Format 1 holds only the users, and has no role `engineer`."""

    format_version: Literal[2] = 2
    users: dict[str, User]


class Users:
    """The file of users in a station's data folder. Letter case does not count in a name."""

    def __init__(self, data: Path) -> None:
        self.path = data / "keys" / "dashboard-users.json"

    def all(self) -> dict[str, User]:
        """Read all users. Raises StationError if the file is damaged or open to other users."""
        try:
            with naming_file(self.path):
                if not self.path.exists():
                    return {}
                check_closed(self.path)
                return _users_in(load_json(self.path, dict[str, object]))
        except InputError as error:
            raise StationError(str(error)) from error

    def add(self, name: str, role: Role | None, password: str) -> Role:
        """Add a user, or set a new password, which ends the user's sessions. Returns the role.

        If no role is given, an existing user keeps theirs, and a new user may only watch.
        """
        if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
            raise InputError("a user's name has up to 64 letters, digits and the signs . _ - @")
        if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
            raise InputError(f"a password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
        name = name.casefold()
        with self._changing() as users:
            if role is None:
                role = users[name].role if name in users else "watch"
            user = User(role, salt=secrets.token_bytes(16), scrypt=b"")
            users[name] = msgspec.structs.replace(user, scrypt=user.hash(password))
        return role

    def remove(self, name: str) -> None:
        """Remove a user, which ends the user's sessions."""
        with self._changing() as users:
            if not users.pop(name.casefold(), None):
                raise InputError(f"there is no user {name}: see `surfgrade users list`")

    @contextmanager
    def _changing(self) -> Iterator[dict[str, User]]:
        with changing(self.path.parent):
            users = self.all()
            yield users
            save_privately(self.path, _UserList(users=users))


def _users_in(document: dict[str, object]) -> dict[str, User]:
    # In format 1, "format_version" could be the name of a user.
    has_version = isinstance(document.get("format_version"), int)
    with naming_the_key("JSON"):
        if has_version:
            return msgspec.convert(document, _UserList).users
        return msgspec.convert(document, dict[str, User])
