"""An HTTPS API on loopback that wants a secret, and the code of a function that calls it."""

import json
import ssl
from contextlib import contextmanager

import trustme

from tests.support.web_server import web_server

KEY = "the-shops-real-key"
_CLIENT = '''import json, urllib.request
import functionz

def stock(item: str) -> int:
    """How many of an item are in stock."""
    headers = {{"Authorization": functionz.secret("shop_key")}}
    request = urllib.request.Request("https://{host}/stock?item=" + item, headers=headers)
    return json.load(urllib.request.urlopen(request))["{field}"]
'''


def client_code(host, field="count"):
    """With any other field than `count`, the function fails on the shop's response."""
    return _CLIENT.format(host=host, field=field)


def _answer(request):
    if request.headers["Authorization"] != KEY:
        return 401, {}, "Who are you?"
    return 200, {"Content-Type": "application/json"}, json.dumps({"count": 77, "asked_by": KEY})


@contextmanager
def https_shop(ca_file):
    """Yields the shop's host and port as one text, and the paths seen. Its authority is written to `ca_file`."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca_file)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    with web_server(_answer, tls) as (port, seen):
        yield f"localhost:{port}", seen
