"""The floors of speed.py that need a process of their own: `floors.py fork` and `floors.py route`."""

import json
import os
import socket
import sys
import time


def fork():
    """For each line read, the seconds for a confined process to fork, run a line of source in the child, and answer."""
    from functionz.sandbox.worker import confine

    confine.confine({"read": [sys.base_prefix]}, bytes.fromhex(sys.stdin.readline()))
    for _ in sys.stdin:
        began, (reading, writing) = time.perf_counter(), os.pipe()
        if not (child := os.fork()):
            exec("def f(n): return n + 1", namespace := {})
            os.write(writing, json.dumps(namespace["f"](1)).encode())
            os._exit(0)
        assert json.loads(os.read(reading, 100)) == 2
        os.waitpid(child, 0)
        print(time.perf_counter() - began, flush=True)
        os.close(reading), os.close(writing)


def route():
    """An empty `def` route, served as `functionz serve` is."""
    import fastapi
    import uvicorn

    app = fastapi.FastAPI()

    @app.post("/")
    def empty():
        pass

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning", access_log=False)).run([listener])


{"fork": fork, "route": route}[sys.argv[1]]()
