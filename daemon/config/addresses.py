"""What kind of address a host is. Whether a connection needs TLS or a login depends on it."""

from ipaddress import ip_address


def is_ip_address(host: str) -> bool:
    """Whether the host is written as an IPv4 or IPv6 address, and not as a name."""
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    """Whether the host is this computer, by an address that no other computer can reach."""
    if is_ip_address(host):
        return ip_address(host).is_loopback
    return host == "localhost"
