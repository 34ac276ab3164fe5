"""nginx on loopback, as an HTTPS proxy that serves a server under a sub-path."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest
import trustme

from tests.support.waiting import eventually

# The `location` block is the one in docs/how-to/deploy.md.
_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        location {prefix}/ {{
            proxy_pass {upstream}/;
            proxy_set_header X-Forwarded-Prefix {prefix};
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_set_header X-Forwarded-Host $http_host;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
            proxy_buffering off;
            proxy_read_timeout 15m;
            client_max_body_size 0;
        }}
    }}
}}
"""


@contextmanager
def https_proxy(upstream, prefix, folder):
    """The public address of the server at `upstream`."""
    program = shutil.which("nginx") or shutil.which("/usr/sbin/nginx")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    certificate = trustme.CA().issue_cert("127.0.0.1")
    certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "nginx.conf").write_text(_CONFIGURATION.format(port=port, prefix=prefix, upstream=upstream))
    with subprocess.Popen([program, "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]) as process:
        try:
            # It writes this file once it is listening.
            eventually((folder / "nginx.pid").exists)
            yield f"https://127.0.0.1:{port}{prefix}"
        finally:
            process.terminate()
