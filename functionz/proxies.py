"""Chooses the outbound proxy for a connection, from the usual variables of this process."""

import ipaddress
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit


@dataclass(frozen=True, slots=True)
class Proxy:
    """An operator's proxy. Messages name its variable, because its URL may hold credentials."""

    variable: str
    url: str = field(repr=False)


def proxy_for(schemes: Sequence[str], host: str, port: int, addresses: Sequence[str] = ()) -> Proxy | None:
    """Return the proxy of the first scheme that has one, or None for a direct connection.

    The schemes are "http", "https" and "all". `addresses` are those that the host has resolved to, if any.
    """
    # This is slow to import, and most calls open no connection.
    from urllib.request import getproxies_environment

    variables = getproxies_environment()
    scheme = next((scheme for scheme in schemes if scheme in variables), None)
    if scheme is None:
        return None
    host = host.lower().rstrip(".")
    exceptions = variables.get("no", "").lower().replace(",", " ").split()
    for name in (host, *addresses):
        if _is_loopback(name) or any(_matches(exception, name, port) for exception in exceptions):
            return None
    url = variables[scheme].strip()
    if "://" not in url:
        url = f"http://{url}"
    return Proxy(f"{scheme.upper()}_PROXY", url)


def is_private_channel(url: str) -> bool:
    """Return whether nobody on the network can read or change what goes to a URL: it is HTTPS, or on loopback."""
    parts = urlsplit(url)
    if not parts.hostname:
        return False
    return parts.scheme == "https" or (parts.scheme == "http" and _is_loopback(parts.hostname))


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    if isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped:
        address = address.ipv4_mapped
    # A connection to 0.0.0.0 stays on the machine too.
    return address.is_loopback or address.is_unspecified


def _matches(exception: str, host: str, port: int) -> bool:
    """Return whether an entry of NO_PROXY covers a name or an address. urllib's own test knows no ranges."""
    if exception == "*":
        return True
    for pattern in (exception, exception.removesuffix(f":{port}")):
        with suppress(ValueError):
            return ipaddress.ip_address(host) in ipaddress.ip_network(pattern.strip("[]"), strict=False)
        domain = pattern.lstrip("*").strip(".")
        if host == domain or host.endswith(f".{domain}"):
            return True
    return False
