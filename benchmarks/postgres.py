"""A PostgreSQL server of our own, on loopback, which can be restarted. The tests use it too."""

import glob
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress

import psycopg

INITDB = max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=shutil.which("initdb"))


class Postgres:
    def __init__(self, durable=True):
        self._folder, self._numbers, self._durable = tempfile.mkdtemp(), itertools.count(), durable
        self._options = {"cwd": self._folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(self._folder, "nobody")
            self._options["user"] = "nobody"
        subprocess.run(
            [INITDB, "-D", "data", "-U", "test", "-A", "trust", "-E", "UTF8", "-N"],
            check=True,
            **self._options,
        )
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            self._port = reserved.getsockname()[1]
        self.url = f"postgresql://test@127.0.0.1:{self._port}"
        self.start()

    def start(self):
        command = [
            os.path.join(os.path.dirname(INITDB), "postgres"),
            "-D",
            "data",
            "-k",
            "",
            "-h",
            "127.0.0.1",
        ]
        self._server = subprocess.Popen(
            [*command, "-N", "300", "-p", str(self._port), *["-F"] * (not self._durable)], **self._options
        )
        while self._server.poll() is None:
            with suppress(psycopg.OperationalError):
                return psycopg.connect(f"{self.url}/postgres").close()
            time.sleep(0.02)
        raise RuntimeError("PostgreSQL did not start.")

    @property
    def pid(self):
        return self._server.pid

    def stop(self):
        """At once, as in a crash."""
        self._server.send_signal(signal.SIGQUIT)
        self._server.wait()

    def new_database(self, copy_of=None):
        """Return the URL of an empty database, or of a copy of the one at another URL."""
        name = f"library_{next(self._numbers)}"
        template = copy_of.rpartition("/")[2] if copy_of else "template1"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{self.url}/{name}"

    def drop(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, statement):
        with psycopg.connect(f"{self.url}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)
