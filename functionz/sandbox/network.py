"""Opens connections on a function's behalf, within its network grant.

The address that is checked is the one that is connected to, so a name cannot resolve to another in between.
The exception is a name that an outbound proxy is asked for, because this machine cannot resolve it or the
proxy forbids addresses.
"""

import errno
import ipaddress
import re
import socket
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from http import HTTPStatus
from typing import Any

from functionz.definitions.grants import Destination
from functionz.proxies import Proxy, proxy_for
from functionz.sandbox.tunnels import HTTP_PORT, HTTPS_PORT, ProxyError, open_tunnel

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

# These IPv6 addresses stand for the IPv4 address in their last 32 bits.
_NAT64 = ipaddress.ip_network("64:ff9b::/96")
# The last label starts with a letter, so no proxy can read the name as an address.
_HOST_NAME = re.compile(r"([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*")
# Names under these are never public.
_PRIVATE_DOMAINS = (
    ".localhost",
    ".localdomain",
    ".local",
    ".internal",
    ".lan",
    ".home",
    ".corp",
    ".home.arpa",
)
_PORTS = range(1, 65536)
_OWN_PORT = "functionz or its database uses that port, so the network grant must name host and port"


@dataclass(frozen=True, slots=True)
class OwnPorts:
    """The ports on which functionz itself listens, and that of its database."""

    servers: Collection[int] = ()
    database: int | None = None


def connect(
    rules: Sequence[Destination], host: str, port: int, seconds: float, own: OwnPorts
) -> socket.socket:
    """Connect to the first of the host's addresses that the rules allow and that answers, by the proxy if any.

    Raises PermissionError if the rules forbid the connection, and OSError if it fails.
    """
    host = check_name(rules, host, port, own)
    if port not in _PORTS:
        raise _permission_error(host, port, "there is no such port")
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except socket.gaierror:
        # Behind a proxy, often only the proxy can resolve public names.
        proxy = proxy_for(_proxy_schemes(port), host, port)
        if proxy is None:
            raise
        return open_tunnel(proxy, _name_for_proxy(rules, host, port, own), port, seconds)

    addresses = [str(socket_address[0]) for *_, socket_address in found]
    reasons = [refusal(rules, host, port, resolved=address, own=own) for address in addresses]
    allowed = [address for address, reason in zip(addresses, reasons, strict=True) if reason is None]
    if not allowed:
        raise _permission_error(host, port, reasons[-1])
    proxy = proxy_for(_proxy_schemes(port), host, port, addresses)
    if proxy is None:
        return _connect_directly([entry for entry in found if entry[-1][0] in allowed], seconds)
    may_ask_by_name = allowed == addresses and _parse_address(host) is None
    return _connect_through(proxy, allowed, port, seconds, name=host if may_ask_by_name else None)


def _connect_directly(found: Sequence[Any], seconds: float) -> socket.socket:
    """Connect to the first of `getaddrinfo`'s results that answers."""
    failures = []
    for family, socket_type, _, _, socket_address in found:
        try:
            with socket.socket(family, socket_type) as connection:
                connection.settimeout(seconds)
                connection.connect(socket_address)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return connection.dup()
        except OSError as error:
            failures.append(error)
    raise failures[-1]


def _connect_through(
    proxy: Proxy, addresses: Sequence[str], port: int, seconds: float, name: str | None
) -> socket.socket:
    """Open a tunnel to one of the addresses, or else to the name, if one is given and the proxy forbids them."""
    try:
        return _tunnel_to_any(proxy, addresses, port, seconds)
    except ProxyError as error:
        # A proxy with a list of allowed names forbids every address.
        if name is None or error.http_status != HTTPStatus.FORBIDDEN:
            raise
    return open_tunnel(proxy, _well_formed_name(name, port), port, seconds)


def _tunnel_to_any(proxy: Proxy, addresses: Sequence[str], port: int, seconds: float) -> socket.socket:
    """Open a tunnel to the first of the addresses that the proxy can reach."""
    *earlier, last = addresses
    for address in earlier:
        try:
            return open_tunnel(proxy, address, port, seconds)
        except ProxyError as error:
            if error.http_status is None or error.http_status < HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
    return open_tunnel(proxy, last, port, seconds)


def _proxy_schemes(port: int) -> tuple[str, ...]:
    """Return whose proxy serves a port, best first. A function asks for a port, and never says for what."""
    if port == HTTP_PORT:
        return ("http", "all")
    if port == HTTPS_PORT:
        return ("https", "all")
    return ("https", "all", "http")


def _name_for_proxy(rules: Sequence[Destination], host: str, port: int, own: OwnPorts) -> str:
    """Return a name that this machine cannot resolve, after checking all that can be checked without its address."""
    name = _well_formed_name(host, port)
    if "." not in name or name.endswith(_PRIVATE_DOMAINS):
        raise _permission_error(host, port, "it is a private name, whose address this machine cannot check")
    # The name could be one of this machine's.
    is_own_port = port == own.database or port in own.servers
    if is_own_port and not any(_is_exact(rule, host, port) for rule in rules if _matches_host(rule, host)):
        raise _permission_error(host, port, _OWN_PORT)
    return name


def _well_formed_name(host: str, port: int) -> str:
    """Return the name in ASCII. A wildcard matches any text, which must not get into the request to a proxy."""
    name = host.encode("idna").decode()
    if not _HOST_NAME.fullmatch(name):
        raise _permission_error(host, port, "it is not a host name")
    return name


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
        return _OWN_PORT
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
