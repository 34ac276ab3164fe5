"""BabyAGI's side of warm_call.py, run by the interpreter of BabyAGI's own environment.

For each number read from standard input it times that many calls, and prints the seconds as a JSON line.
"""

import json
import os
import sys
import time

answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

import babyagi  # noqa: E402  It prints on import.


@babyagi.register_function(metadata={"description": "Add two numbers."})
def add(a, b):
    return a + b


for line in sys.stdin:
    seconds = []
    for number in range(int(line)):
        began = time.perf_counter()
        # Not babyagi.add, which after registering is the bare function: neither resolved nor logged.
        result = babyagi.get_func_instance().execute_function("add", number, 1)
        seconds.append(time.perf_counter() - began)
        assert result == number + 1
    logged = sum(log["log_type"] == "success" for log in babyagi.get_func_instance().get_logs("add"))
    print(json.dumps({"seconds": seconds, "logged": logged}), file=answers, flush=True)
