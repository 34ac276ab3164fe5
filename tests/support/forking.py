"""Runs the command in a process of its own, forked from one that has done the imports.

Those take several seconds a command. The tests of packaging and of imports start it from nothing instead.
"""

import contextlib
import functools
import multiprocessing
import os
import sys
import tempfile
from multiprocessing import forkserver, reduction

from tests.support.paths import ROOT


@functools.cache
def fork_server():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "tests.support.preload"])
    # The server finds the package `tests` in its working folder.
    with contextlib.chdir(ROOT):
        forkserver.ensure_running()
    return context


class _Descriptor:
    def __init__(self, number):
        self._number = number

    def __reduce__(self):
        return _detach, (reduction.DupFd(self._number),)


def _detach(descriptor):
    return descriptor.detach()


def _run(argv, environment, folder, streams):
    from functionz.cli.main import main

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, sys.stdin = argv, os.fdopen(0)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    main()


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, argv, env=None, cwd=None, input=""):
        self._output, (reading, writing) = tempfile.TemporaryFile("w+", encoding="utf-8"), os.pipe()  # noqa: SIM115
        self.stderr = os.fdopen(reading, encoding="utf-8")
        with tempfile.TemporaryFile() as given:
            given.write(input.encode())
            given.seek(0)
            streams = [*map(_Descriptor, (given.fileno(), self._output.fileno(), writing))]
            self._process = fork_server().Process(
                target=_run, args=(argv, env or dict(os.environ), cwd or os.getcwd(), streams)
            )
            self._process.start()
        os.close(writing)
        self.terminate, self.kill = self._process.terminate, self._process.kill

    def wait(self):
        self._process.join()
        return self._process.exitcode

    def communicate(self):
        log = self.stderr.read()
        self.wait()
        self._output.seek(0)
        return self._output.read(), log

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self.wait()
        self.stderr.close()
        self._output.close()
