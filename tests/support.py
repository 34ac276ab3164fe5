"""What several test files share."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import sqlalchemy as sa
from forking import Forked

from functionz.babyagi.func import Func
from functionz.errors import AwaitingConfirmation
from functionz.library import caller_of, runtime_of
from functionz.settings import Settings
from functionz.store.database import Database, database_url

ROOT = Path(__file__).resolve().parents[1]
COMMAND = [str(Path(sys.executable).with_name("functionz"))]

AREA = '''def area(width: float, height: float) -> float:
    """Area of a rectangle."""
    return width * height
'''
TO_FAHRENHEIT = '''def to_fahrenheit(celsius: float) -> float:
    """Convert Celsius to Fahrenheit."""
    return celsius * 9 / 5 + 32
'''
TO_CELSIUS = '''def to_celsius(fahrenheit: float) -> float:
    """Convert Fahrenheit to Celsius."""
    return (fahrenheit - 32) * 5 / 9
'''
INVOICES = ROOT / "docs" / "examples" / "invoices.csv"
TOTALS = {"Acme Paper": 1000.0, "Café Zoë": 38.2, "Harbour; Sons": 410.0}
MAIN_JOB = [
    "request",
    "Convert 37 degrees Celsius to Fahrenheit",
    "--example",
    "100 -> 212",
    "--example",
    "0 -> 32",
]


def returning(expression, name="f", parameters="", before=""):
    return f"{before}\ndef {name}({parameters}):\n    return {expression}\n"


def acting_as(library, role, **rights):
    return library.as_token(library.create_token(f"{role}-{len(list(library.tokens()))}", role, **rights))


def last(library, function=None):
    return next(iter(library.executions(function)))


def cli(*arguments, ok=True, command=None, env=None, **options):
    """Run `functionz`, or another command."""
    arguments, environment = list(map(str, arguments)), {**os.environ, **(env or {})}
    if command:
        done = subprocess.run(
            [*command, *arguments], capture_output=True, text=True, env=environment, **options
        )
    else:
        with Forked([*COMMAND, *arguments], environment, **options) as process:
            printed = process.communicate()
            done = subprocess.CompletedProcess(arguments, process.wait(), *printed)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback (most recent call last)" not in done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, "--json", **options).stdout)


@contextmanager
def serving(command=None, printed=r"http://[\d.:]+", **options):
    """The address of a real `functionz serve`."""
    start = partial(subprocess.Popen, stderr=subprocess.PIPE, text=True) if command else Forked
    with start([*(command or COMMAND), "serve", "--port", "0"], **options) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(printed, line)))
        finally:
            server.terminate()
            log = server.communicate()[1]
    assert "Traceback" not in log, log


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return outcome


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextmanager
def web_server(answer, tls=None):
    """A loopback HTTP server. `answer` maps a request to (status, headers, body). Yields its port and paths seen."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.path)
            status, headers, body = answer(self)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port, seen
        finally:
            server.shutdown()


def history(library, **filters):
    """Oldest first."""
    return [(run.function, run.status) for run in library.executions(**filters)][::-1]


def dump_of(home):
    """Everything that a SQLite library has on disk, but for its key."""
    # By another process: closing a file here would drop the locks that SQLite holds on it.
    return subprocess.run(["cat", *home.glob("functionz.db*")], capture_output=True, check=True).stdout


def sql(statement, **values):
    """Go behind the library's back."""
    with closing(Database(database_url(Settings.load()))) as database, database.connect() as connection:
        result = connection.execute(sa.text(statement), values)
        return result.all() if result.returns_rows else None


def waiting_call(library, name, arguments=None):
    """The identifier of a high-risk call."""
    with pytest.raises(AwaitingConfirmation) as raised:
        library.call(name, arguments)
    return raised.value.execution_id


def func_of(library):
    """BabyAGI's `func`, over a library."""
    return Func(runtime_of(library).babyagi_backend(caller_of(library)))
