"""An HTTP proxy on loopback, which leads every tunnel to one port on loopback, whatever host is asked for."""

import base64
import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSWORD = "s3cret/p@ss"
AUTHORIZATION = "Basic " + base64.b64encode(f"operator:{PASSWORD}".encode()).decode()


class Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        proxy = self.server
        proxy.asked.append(self.path)
        given = self.headers["Proxy-Authorization"]
        status = proxy.status_for(self.path) if given == AUTHORIZATION else 407
        # A careless proxy repeats the credentials. The greeting is in the same packet as the head.
        head = f"HTTP/1.1 {status} {given} {PASSWORD}\r\nX-Seen: {given}\r\n\r\n"
        self.wfile.write(head.encode() + proxy.greeting)
        if status == 200 and proxy.leads_to:
            with suppress(OSError), socket.create_connection(("127.0.0.1", proxy.leads_to)) as upstream:
                relay(self.connection, upstream)

    def log_message(self, *arguments):
        pass


def relay(one, other):
    while True:
        readable, _, _ = select.select([one, other], [], [])
        for source in readable:
            data = source.recv(65536)
            if not data:
                return
            (other if source is one else one).sendall(data)


@contextmanager
def connect_proxy():
    """Yield the proxy. A test sets `leads_to`, `status_for` and `greeting`, and reads `asked`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.url = f"http://operator:s3cret%2Fp%40ss@127.0.0.1:{proxy.server_port}"
        proxy.asked = []
        proxy.leads_to = None
        proxy.status_for = lambda authority: 200
        proxy.greeting = b""
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
