"""PgBouncer in transaction mode, on loopback, in front of the tests' PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import sqlalchemy as sa

from tests.support.waiting import eventually

# Debian installs it outside an ordinary user's PATH.
PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
# The session is reset after each transaction, so whatever relies on one fails at once, and not by chance.
SETTINGS = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {folder}/users
pool_mode = transaction
server_reset_query_always = 1
"""


def answers(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True


@contextmanager
def pgbouncer(database_url):
    """Yield the URL under which the pooler offers a database."""
    url = sa.make_url(database_url)
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        Path(folder, "users").write_text(f'"{url.username}" ""\n')
        Path(folder, "settings").write_text(SETTINGS.format(server_port=url.port, port=port, folder=folder))
        # It refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        with subprocess.Popen([PGBOUNCER, "--quiet", f"{folder}/settings"], user=user) as process:
            try:
                pooled_url = str(url.set(port=port))
                eventually(lambda: answers(pooled_url))
                yield pooled_url
            finally:
                process.kill()
