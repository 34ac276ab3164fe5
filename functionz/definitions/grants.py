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

_DESTINATION = re.compile(r"(?:\[(?P<six>[0-9a-f:./]+)]|(?P<host>[^:\[\]]+))(?::(?P<port>[0-9]{1,5}))?")
_HOST_NAME = re.compile(r"\*|(\*\.)?([a-z0-9_-]+\.)*[a-z_][a-z0-9_-]*")


@dataclass(frozen=True, slots=True)
class Destination:
    """One entry of `network`: a host name or pattern, or else addresses, and optionally a port."""

    name: str | None
    addresses: Network | None
    port: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _DESTINATION.fullmatch(text.lower())
        port = int(match["port"]) if match and match["port"] else None
        if match and (port is None or 0 < port < 2**16):
            host = (match["six"] or match["host"]).rstrip(".")
            if _HOST_NAME.fullmatch(host):
                return cls(host, None, port)
            try:
                return cls(None, ipaddress.ip_network(host), port)
            except ValueError:
                pass
        raise InvalidInput(
            f"Option network: {brief(text)} is not a host. Write api.example.com, *.example.com:443, "
            "10.0.0.0/24 or [::1]:8080, with no scheme and no path."
        )


@dataclass(frozen=True, slots=True)
class Grants:
    secrets: list[str] = field(default_factory=list)
    network: list[str] = field(default_factory=list)
    files: dict[str, Access] = field(default_factory=dict)
    subprocess: bool = False
    model: bool = False

    def __bool__(self) -> bool:
        return bool(self.secrets or self.network or self.files or self.subprocess or self.model)


def check_secret_name(name: object) -> str:
    if not isinstance(name, str) or "." in name or not name.isascii() or not is_name(name):
        raise InvalidInput(
            f"{brief(name)} is not a secret's name. It becomes a global, so use an ASCII Python identifier "
            f"of at most {limits.NAME_CHARS} characters."
        )
    return name


def read_folders(given: Sequence[str] | Mapping[str, Access]) -> dict[str, Access]:
    folders: Mapping[str, Access] = given if isinstance(given, Mapping) else dict.fromkeys(given, "read")
    for folder in folders:
        if not os.path.isabs(folder) or not folder.isprintable():
            raise InvalidInput(f"Option files: {brief(folder)} must be the absolute path of a folder.")
    return {os.path.normpath(folder): folders[folder] for folder in sorted(folders)}
