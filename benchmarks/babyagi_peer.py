"""BabyAGI's side of speed.py, run by the interpreter of BabyAGI's own environment.

It prints the port of its REST API. For each name and number that it then reads, it times that many calls.
"""

import json
import os
import sys
import threading
import time

from werkzeug.serving import make_server

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

import babyagi  # noqa: E402  It prints on import.

func, described = babyagi.get_func_instance(), {"description": "For a benchmark."}
func.add_function("link0", described, "def link0(n):\n    return n + 1")
for n in range(1, 11):
    func.add_function(
        f"link{n}", described, f"def link{n}(n):\n    return link{n - 1}(n)", None, [f"link{n - 1}"]
    )

# What `app.run` does.
server = make_server("127.0.0.1", 0, babyagi.create_app(), threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.port, file=answers, flush=True)
for line in sys.stdin:
    (name, calls), seconds = line.split(), []
    for number in range(int(calls)):
        began = time.perf_counter()
        result = func.execute_function(name, number)
        seconds.append(time.perf_counter() - began)
        assert result == number + 1
    print(json.dumps(seconds), file=answers, flush=True)
