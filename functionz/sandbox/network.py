"""Connects on a function's behalf. The address that is checked is the one that is connected to."""

import errno
import ipaddress
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from functionz.definitions.grants import Destination

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True, slots=True)
class OwnPorts:
    """Where functionz itself listens, and where its database does."""

    servers: Collection[int] = ()
    database: int | None = None


def _address(text: str) -> Address | None:
    """The address, or the IPv4 one that it stands for."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    if isinstance(address, ipaddress.IPv6Address):
        inner = ipaddress.IPv4Address(int(address) % 2**32) if address in _NAT64 else None
        return inner or address.ipv4_mapped or address.sixtofour or address
    return address


def _is_of_this_machine(address: Address) -> bool:
    with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as trial:
        try:
            trial.bind((str(address), 0))
        except OSError:
            return False
    return True


def _names(rule: Destination, address: Address | None) -> bool:
    if address is None:
        return False
    return address in rule.addresses if rule.addresses else rule.name == "localhost" and address.is_loopback


def refusal(
    rules: Sequence[Destination], host: str, port: int, resolved: str | None, own: OwnPorts
) -> str | None:
    """Why the rules forbid the connection, if they do. Before the host is resolved, only its name is judged."""
    on_port = [rule for rule in rules if rule.port in (None, port)]
    matching = [r for r in on_port if (r.name and fnmatchcase(host, r.name)) or _names(r, _address(host))]
    if not matching:
        return "it is not in the function's network grant"
    address = _address(resolved) if resolved else None
    if address is None:
        return None
    private = not address.is_global or address.is_multicast
    if private and not any(_names(rule, address) for rule in on_port):
        return f"{address} is a private address, which the network grant must name"
    if port == own.database or (port in own.servers and (private or _is_of_this_machine(address))):
        exact = (r for r in matching if (r.addresses.num_addresses == 1 if r.addresses else r.name == host))
        if not any(rule.port == port for rule in exact):
            return "functionz or its database uses that port, so the network grant must name host and port"
    return None


def _refused(host: str, port: int, reason: str | None) -> PermissionError:
    return PermissionError(errno.EACCES, f"the connection to {host}:{port} was refused: {reason}")


def check_name(rules: Sequence[Destination], host: str, port: int, own: OwnPorts) -> str:
    """The host as the rules spell it. It is not looked up, since even that would carry data out."""
    host = host.lower().rstrip(".")
    if reason := refusal(rules, host, port, None, own):
        raise _refused(host, port, reason)
    return host


def connect(
    rules: Sequence[Destination], host: str, port: int, seconds: float, own: OwnPorts
) -> socket.socket:
    """Raises PermissionError if the rules forbid it, and OSError if it fails."""
    host, reason = check_name(rules, host, port, own), None
    failure: OSError | None = None
    for family, kind, _, _, target in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        if reason := refusal(rules, host, port, str(target[0]), own):
            continue
        try:
            with socket.socket(family, kind) as connection:
                connection.settimeout(seconds)
                connection.connect(target)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return connection.dup()
        except OSError as error:
            failure = error
    raise failure or _refused(host, port, reason)
