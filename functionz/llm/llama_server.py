"""The child process that serves the embedded model on loopback. It is run by path, and imports no functionz.

It reads its settings as one JSON line, answers with its address, and ends when its input closes.
"""

import json
import os
import sys
from typing import Any

_STDOUT = 1
_STDERR = 2
# Each kind of prompt has a fixed beginning, and llama.cpp keeps those that it has seen.
# SmolLM2 takes 0.19 MB a token, so this holds about 5,000 of them.
_CACHE_MB = 1024
_SMALL_MACHINE_CPUS = 4


def main() -> None:
    """Serve the model until standard input closes."""
    settings = json.loads(sys.stdin.readline())
    # Only the address may reach the parent. Whatever llama.cpp prints goes to the log.
    parent_pipe = os.fdopen(os.dup(_STDOUT), "w")
    os.dup2(_STDERR, _STDOUT)
    import xllamacpp

    parameters = _server_parameters(settings)
    server = xllamacpp.Server(parameters)
    print(server.listening_address, file=parent_pipe, flush=True)
    sys.stdin.read()
    os._exit(0)


def _server_parameters(settings: dict[str, Any]) -> Any:
    import xllamacpp

    parameters = xllamacpp.CommonParams()
    parameters.model.path = settings["path"]
    parameters.hostnames = ["127.0.0.1"]
    parameters.api_keys = [settings["key"]]
    parameters.n_ctx = settings["context"]
    parameters.cache_ram_mib = _CACHE_MB
    parameters.ui = False
    parameters.warmup = False
    parameters.endpoint_slots = False

    cpu_count = _usable_cpu_count()
    if cpu_count <= _SMALL_MACHINE_CPUS:
        # llama.cpp counts physical cores, which leaves half of a small virtual machine idle.
        parameters.cpuparams.n_threads = cpu_count
        parameters.cpuparams_batch.n_threads = cpu_count
    cpu_type = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_CPU
    if all(device["type"] == cpu_type for device in xllamacpp.get_device_info()):
        # On a CPU, flash attention writes more slowly, and the more so the longer the prompt.
        parameters.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    return parameters


def _usable_cpu_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


if __name__ == "__main__":
    main()
