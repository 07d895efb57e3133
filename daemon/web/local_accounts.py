"""Which account of this computer has opened a connection, and whether it may set the station up."""

import grp
import ipaddress
import os
import pwd
import struct
from pathlib import Path

Endpoint = tuple[str, int]  # an IP address and a port
_TABLES = (Path("/proc/self/net/tcp"), Path("/proc/self/net/tcp6"))
_ESTABLISHED = "01"
_ROOT = 0


def account_of(client: Endpoint, server: Endpoint) -> int | None:
    """Return the user id that owns the client's socket, or None if that cannot be told.

    Only an open connection counts, because Linux lists a closed one as root's.
    """
    for table in filter(Path.exists, _TABLES):
        for row in table.read_text(encoding="ascii").splitlines()[1:]:
            _, local, remote, state, _, _, _, user_id, *_ = row.split()
            if state == _ESTABLISHED and _is_at(local, client) and _is_at(remote, server):
                return int(user_id)
    return None


def looks_after_station(user_id: int | None) -> bool:
    """Whether this is root, the station's own account, or one that was added to its group."""
    if user_id is None:
        return False
    if user_id in (_ROOT, os.geteuid()):
        return True
    try:
        group = grp.getgrgid(os.getegid())
        is_own_group = group.gr_name == pwd.getpwuid(os.geteuid()).pw_name  # and not, say, "users"
        return is_own_group and pwd.getpwuid(user_id).pw_name in group.gr_mem
    except KeyError:  # an id without a name
        return False


def _is_at(listed: str, endpoint: Endpoint) -> bool:
    """Linux lists an address in hexadecimal, as words of 32 bits in the machine's byte order."""
    digits, port = listed.split(":")
    if int(port, 16) != endpoint[1]:
        return False
    words = struct.iter_unpack(">I", bytes.fromhex(digits))
    address = ipaddress.ip_address(b"".join(struct.pack("=I", *word) for word in words))
    return ipaddress.ip_address(endpoint[0]) in (address, getattr(address, "ipv4_mapped", None))
