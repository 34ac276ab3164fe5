"""Opens connections on a function's behalf, within its network grant.

The address that is checked is the one that is connected to, so a name cannot resolve to another in between.
"""

import errno
import ipaddress
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from functionz.definitions.grants import Destination

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# These IPv6 addresses stand for the IPv4 address in their last 32 bits.
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True, slots=True)
class OwnPorts:
    """The ports on which functionz itself listens, and that of its database."""

    servers: Collection[int] = ()
    database: int | None = None


def connect(
    rules: Sequence[Destination], host: str, port: int, seconds: float, own: OwnPorts
) -> socket.socket:
    """Connect to the first of the host's addresses that the rules allow and that answers.

    Raises PermissionError if the rules forbid the connection, and OSError if it fails.
    """
    host = check_name(rules, host, port, own)
    reason: str | None = None
    failure: OSError | None = None
    for family, socket_type, _, _, socket_address in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        reason = refusal(rules, host, port, resolved=str(socket_address[0]), own=own)
        if reason:
            continue
        try:
            with socket.socket(family, socket_type) as connection:
                connection.settimeout(seconds)
                connection.connect(socket_address)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return connection.dup()
        except OSError as error:
            failure = error
    if failure:
        raise failure
    raise _permission_error(host, port, reason)


def check_name(rules: Sequence[Destination], host: str, port: int, own: OwnPorts) -> str:
    """Return the host as the rules spell it. Raises PermissionError unless they allow that name.

    The name is not looked up, since even a lookup would carry data out.
    """
    host = host.lower().rstrip(".")
    reason = refusal(rules, host, port, resolved=None, own=own)
    if reason:
        raise _permission_error(host, port, reason)
    return host


def refusal(
    rules: Sequence[Destination], host: str, port: int, resolved: str | None, own: OwnPorts
) -> str | None:
    """Return why the rules forbid a connection, or None if they allow it.

    `resolved` is the address that the host resolved to. Without it, only the name is judged.
    """
    rules_for_port = [rule for rule in rules if rule.port in (None, port)]
    rules_for_host = [rule for rule in rules_for_port if _matches_host(rule, host)]
    if not rules_for_host:
        return "it is not in the function's network grant"

    address = _parse_address(resolved) if resolved else None
    if address is None:
        return None
    is_private = not address.is_global or address.is_multicast
    if is_private and not any(_covers_address(rule, address) for rule in rules_for_port):
        return f"{address} is a private address, which the network grant must name"

    is_own_port = port == own.database or (port in own.servers and (is_private or _is_local(address)))
    if is_own_port and not any(_is_exact(rule, host, port) for rule in rules_for_host):
        return "functionz or its database uses that port, so the network grant must name host and port"
    return None


def _matches_host(rule: Destination, host: str) -> bool:
    """Whether the rule allows the host, which may be a name or an address."""
    if rule.name and fnmatchcase(host, rule.name):
        return True
    address = _parse_address(host)
    return address is not None and _covers_address(rule, address)


def _covers_address(rule: Destination, address: Address) -> bool:
    if rule.addresses:
        return address in rule.addresses
    return rule.name == "localhost" and address.is_loopback


def _is_exact(rule: Destination, host: str, port: int) -> bool:
    """Whether a rule that matches the host names it and the port, with no wildcard or range."""
    if rule.port != port:
        return False
    if rule.addresses:
        return rule.addresses.num_addresses == 1
    return rule.name == host


def _parse_address(text: str) -> Address | None:
    """Return the address, or None for a name. An IPv6 address that stands for an IPv4 one gives that one."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv4Address):
        return address
    if address in _NAT64:
        return ipaddress.IPv4Address(int(address) % 2**32)
    return address.ipv4_mapped or address.sixtofour or address


def _is_local(address: Address) -> bool:
    """Whether the address belongs to this machine, which is so if a socket can be bound to it."""
    family = socket.AF_INET if address.version == 4 else socket.AF_INET6
    with socket.socket(family) as trial:
        try:
            trial.bind((str(address), 0))
        except OSError:
            return False
    return True


def _permission_error(host: str, port: int, reason: str | None) -> PermissionError:
    return PermissionError(errno.EACCES, f"the connection to {host}:{port} was refused: {reason}")
