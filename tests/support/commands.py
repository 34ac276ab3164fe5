"""Runs the `functionz` command, its server and its worker in processes of their own."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from tests.support.forking import Forked

COMMAND = [str(Path(sys.executable).with_name("functionz"))]
# A real kernel that has no Landlock, as far as this process and its children can tell.
WITHOUT_LANDLOCK = [
    sys.executable,
    "-c",
    "import errno, os, sys, pyseccomp as s; f = s.SyscallFilter(s.ALLOW); f.add_rule(s.ERRNO(errno.ENOSYS), 444);"
    "f.load(); os.execv(sys.argv[1], sys.argv[1:])",
    *COMMAND,
]
MAIN_JOB = [
    "request",
    "Convert 37 degrees Celsius to Fahrenheit",
    "--example",
    "100 -> 212",
    "--example",
    "0 -> 32",
]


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
def serving(command=None, printed=r"http://[\d.:]+", arguments=(), **options):
    """The address of a real `functionz serve`."""
    start = partial(subprocess.Popen, stderr=subprocess.PIPE, text=True) if command else Forked
    with start([*(command or COMMAND), "serve", "--port", "0", *arguments], **options) as server:
        try:
            yield next(found[0] for line in server.stderr if (found := re.search(printed, line)))
        finally:
            server.terminate()
            log = server.communicate()[1]
    assert "Traceback" not in log, log


@contextmanager
def worker():
    with Forked([*COMMAND, "worker"]) as process:
        try:
            assert "Working for" in process.stderr.readline()
            yield process
        finally:
            process.terminate()
            log = process.communicate()[1]
    assert "Traceback" not in log, log
