"""One of the processes of `serve --processes`. `api/supervisor.py` runs this module as a program."""

import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from functools import partial

from functionz.api import create_app, metrics, server
from functionz.api.siblings import Siblings
from functionz.errors import FunctionzError
from functionz.library import Library, runtime_of
from functionz.values.json_form import Document


def _serve(assignment: Document) -> None:
    """Serve on the socket that the supervisor has passed, until the lifeline closes or a signal arrives."""
    lifeline = _inherited(assignment["lifeline"])
    listener = _inherited(assignment["listener"])
    mail_slots = [_inherited(descriptor) for descriptor in assignment["mail_slots"]]
    siblings = Siblings(assignment["number"], _inherited(assignment["mailbox"]), mail_slots)
    threading.Thread(
        target=_stop_when_closed, args=[lifeline], name="functionz-lifeline", daemon=True
    ).start()

    with Library() as library:
        runtime = runtime_of(library)
        server.set_up_process(runtime.settings)
        app = create_app(library, root_path=assignment["prefix"])
        app.state.siblings = siblings
        siblings.answer_with(partial(metrics.process_report, runtime))
        with server.serving_on(listener, library, app) as http_server:
            with suppress(BrokenPipeError):
                lifeline.send(b".")
            http_server.run_on_listener()


def _inherited(descriptor: int) -> socket.socket:
    # A program that this process starts must not keep its sockets open after it.
    os.set_inheritable(descriptor, False)
    return socket.socket(fileno=descriptor)


def _stop_when_closed(lifeline: socket.socket) -> None:
    with suppress(ConnectionError):
        lifeline.recv(1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        _serve(json.loads(sys.argv[1]))
    except FunctionzError as error:
        sys.exit(f"Error: {error}")
