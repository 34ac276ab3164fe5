"""Makes Python's `socket` module connect through the host, so that client libraries work unchanged.

This is a convenience and no boundary: the kernel lets a worker neither make nor connect a socket.
"""

import errno
import os
import socket
from collections.abc import Callable
from typing import Any

Connect = Callable[[str, int, float | None], int]
"""Asks the host for a connection to a host and port, with a timeout, and returns its descriptor."""

# What `socket.socket` takes for a family, type or protocol that is not given.
_UNSPECIFIED = -1
_INTERNET_FAMILIES = (socket.AF_INET, socket.AF_INET6)
_SERVICE_PORTS = {"http": 80, "https": 443}


def install(ask_host: Connect) -> None:
    """Patch the `socket` module for the rest of this process's life."""
    original_init = socket.socket.__init__
    original_getpeername = socket.socket.getpeername

    def initialise(
        self: socket.socket,
        family: int = _UNSPECIFIED,
        type: int = _UNSPECIFIED,
        proto: int = _UNSPECIFIED,
        fileno: Any = None,
    ) -> None:
        is_tcp = family in (_UNSPECIFIED, *_INTERNET_FAMILIES) and type in (_UNSPECIFIED, socket.SOCK_STREAM)
        if fileno is None and is_tcp:
            if family == _UNSPECIFIED:
                family = socket.AF_INET
            original_init(self, family, socket.SOCK_STREAM, 0, _placeholder_descriptor())
        else:
            original_init(self, family, type, proto, fileno)

    def connect(self: socket.socket, address: Any) -> None:
        descriptor = ask_host(_text(address[0]), int(address[1]), self.gettimeout())
        os.dup2(descriptor, self.fileno(), inheritable=False)
        os.close(descriptor)
        # This gives the new descriptor the socket's blocking mode.
        self.settimeout(self.gettimeout())

    def connect_ex(self: socket.socket, address: Any) -> int:
        try:
            connect(self, address)
        except OSError as error:
            return error.errno or errno.ETIMEDOUT
        return 0

    def getpeername(self: socket.socket) -> Any:
        name = original_getpeername(self)
        # An internet address is a tuple. Anything else is the name of the placeholder's peer.
        if self.family in _INTERNET_FAMILIES and not isinstance(name, tuple):
            raise OSError(errno.ENOTCONN, os.strerror(errno.ENOTCONN))
        return name

    def setsockopt(*arguments: Any) -> None:
        """Do nothing. The filter denies this call, and client libraries make it as a matter of course."""

    methods = {
        "__init__": initialise,
        "connect": connect,
        "connect_ex": connect_ex,
        "getpeername": getpeername,
        "setsockopt": setsockopt,
    }
    for name, method in methods.items():
        setattr(socket.socket, name, method)
    vars(socket).update(getaddrinfo=_getaddrinfo, gethostbyname=_text)


def _placeholder_descriptor() -> int:
    """Return a descriptor that holds a socket's number until there is a connection to put in its place."""
    placeholder, other_end = socket.socketpair()
    other_end.close()
    return placeholder.detach()


def _getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> list[Any]:
    """Return the name as if it were an address, so that it goes to the host unresolved."""
    port_number = _SERVICE_PORTS.get(_text(port))
    if port_number is None:
        port_number = int(port or 0)
    return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (_text(host), port_number))]


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return str(value)
