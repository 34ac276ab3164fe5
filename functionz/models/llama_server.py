"""The child process that serves the embedded model on loopback.

It reads its settings as one JSON line, answers with its address, and ends when its input closes.
"""

import json
import os
import sys

# Each kind of prompt has a fixed beginning, and llama.cpp keeps those that it has seen.
_PROMPT_CACHE_MB = 1024


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import xllamacpp

    parameters = xllamacpp.CommonParams()
    parameters.model.path = settings["path"]
    parameters.hostnames = ["127.0.0.1"]
    parameters.api_keys = [settings["key"]]
    parameters.n_ctx = settings["context"]
    parameters.cache_ram_mib = _PROMPT_CACHE_MB
    parameters.ui = parameters.warmup = parameters.endpoint_slots = False
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if usable <= 4:
        # llama.cpp counts physical cores, which leaves half of a small virtual machine idle.
        parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = usable
    server = xllamacpp.Server(parameters)
    print(server.listening_address, file=answer, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
