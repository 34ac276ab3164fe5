"""Makes Python's `socket` module connect through the host, so that client libraries work unchanged.

This is a convenience and no boundary: the kernel lets a worker neither make nor connect a socket.
"""

import errno
import os
import socket
from collections.abc import Callable
from typing import Any

Connect = Callable[[str, int, float | None], int]
"""Asks the host for a connection, and gives its descriptor."""

_INTERNET = (socket.AF_INET, socket.AF_INET6)


def install(ask_host: Connect) -> None:
    create, peer_name = socket.socket.__init__, socket.socket.getpeername

    def initialise(
        self: socket.socket, family: int = -1, type: int = -1, proto: int = -1, fileno: Any = None
    ) -> None:
        if fileno is None and family in (-1, *_INTERNET) and type in (-1, socket.SOCK_STREAM):
            # A stand-in holds the descriptor's number until there is a connection to put in its place.
            stand_in, other_end = socket.socketpair()
            other_end.close()
            family, type, proto, fileno = (
                max(family, socket.AF_INET),
                socket.SOCK_STREAM,
                0,
                stand_in.detach(),
            )
        create(self, family, type, proto, fileno)

    def connect(self: socket.socket, address: Any) -> None:
        descriptor = ask_host(_text(address[0]), int(address[1]), self.gettimeout())
        os.dup2(descriptor, self.fileno(), inheritable=False)
        os.close(descriptor)
        self.settimeout(self.gettimeout())

    def connect_ex(self: socket.socket, address: Any) -> int:
        try:
            connect(self, address)
        except OSError as error:
            return error.errno or errno.ETIMEDOUT
        return 0

    def getpeername(self: socket.socket) -> Any:
        name = peer_name(self)
        if self.family in _INTERNET and not isinstance(name, tuple):
            raise OSError(errno.ENOTCONN, os.strerror(errno.ENOTCONN))
        return name

    def getaddrinfo(host: Any, port: Any, *args: Any, **kwargs: Any) -> list[Any]:
        """The name goes to the host unresolved."""
        number = {"http": 80, "https": 443}.get(_text(port)) or int(port or 0)
        return [(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (_text(host), number))]

    methods = {
        "__init__": initialise,
        "connect": connect,
        "connect_ex": connect_ex,
        "getpeername": getpeername,
    }
    for name, method in {**methods, "setsockopt": lambda *arguments: None}.items():
        setattr(socket.socket, name, method)
    vars(socket).update(getaddrinfo=getaddrinfo, gethostbyname=_text)


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
