"""What a version may reach beyond its own arguments. Approving the version approves these."""

import ipaddress
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

from functionz import limits
from functionz.definitions.names import is_name
from functionz.errors import InvalidInput
from functionz.values.display import brief

Access = Literal["read", "write"]
Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_DESTINATION = re.compile(r"(?:\[(?P<ipv6>[0-9a-f:./]+)]|(?P<host>[^:\[\]]+))(?::(?P<port>[0-9]{1,5}))?")
# `*`, `*.example.com` or `example.com`. The last label starts with no digit, which rules out an IPv4 address.
_HOST_NAME = re.compile(r"\*|(\*\.)?([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*")
_MAX_PORT = 65535


@dataclass(frozen=True, slots=True)
class Destination:
    """One entry of `network`: a host name or pattern, or else addresses, and optionally a port."""

    name: str | None
    addresses: Network | None
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an entry such as `*.example.com:443` or `10.0.0.0/24`. Raises InvalidInput."""
        match = _DESTINATION.fullmatch(text.lower())
        if not match:
            raise _not_a_host(text)
        port = int(match["port"]) if match["port"] else None
        if port is not None and not 1 <= port <= _MAX_PORT:
            raise _not_a_host(text)

        host = (match["ipv6"] or match["host"]).rstrip(".")
        if _HOST_NAME.fullmatch(host):
            return cls(name=host, addresses=None, port=port)
        try:
            addresses = ipaddress.ip_network(host)
        except ValueError:
            raise _not_a_host(text) from None
        return cls(name=None, addresses=addresses, port=port)


def _not_a_host(text: str) -> InvalidInput:
    return InvalidInput(
        f"Option network: {brief(text)} is not a host. Write api.example.com, *.example.com:443, "
        "10.0.0.0/24 or [::1]:8080, with no scheme and no path."
    )


@dataclass(frozen=True, slots=True)
class Grants:
    """The secrets, hosts and folders that a version may use, and whether it may start programs or ask the model."""

    secrets: list[str] = field(default_factory=list)
    network: list[str] = field(default_factory=list)
    files: dict[str, Access] = field(default_factory=dict)
    subprocess: bool = False
    model: bool = False

    def __bool__(self) -> bool:
        """Return whether anything at all is granted."""
        return bool(self.secrets or self.network or self.files or self.subprocess or self.model)


def check_secret_name(name: object) -> str:
    """Return the name, or raise InvalidInput if a secret cannot have it."""
    if not isinstance(name, str) or "." in name or not name.isascii() or not is_name(name):
        raise InvalidInput(
            f"{brief(name)} is not a secret's name. It becomes a global, so use an ASCII Python identifier "
            f"of at most {limits.NAME_CHARS} characters."
        )
    return name


def read_folders(given: Sequence[str] | Mapping[str, Access]) -> dict[str, Access]:
    """Read the option `files` as the access to each folder. Folders in a plain list may only be read."""
    access_by_folder: Mapping[str, Access]
    if isinstance(given, Mapping):
        access_by_folder = given
    else:
        access_by_folder = dict.fromkeys(given, "read")
    for folder in access_by_folder:
        if not os.path.isabs(folder) or not folder.isprintable():
            raise InvalidInput(f"Option files: {brief(folder)} must be the absolute path of a folder.")
    return {os.path.normpath(folder): access_by_folder[folder] for folder in sorted(access_by_folder)}
