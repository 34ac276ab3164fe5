"""The child process that serves the embedded model on loopback.

It reads its settings as one JSON line, answers with its address, and ends when its input closes.
"""

import json
import os
import sys

# Each kind of prompt has a fixed beginning, and llama.cpp keeps those that it has seen.
# The default model takes 0.19 MB a token, so the cache holds somewhat more than one whole context.
_CACHE_MB_A_TOKEN = 0.25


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
    parameters.cache_ram_mib = int(settings["context"] * _CACHE_MB_A_TOKEN)
    parameters.ui = parameters.warmup = parameters.endpoint_slots = False
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if usable <= 4:
        # llama.cpp counts physical cores, which leaves half of a small virtual machine idle.
        parameters.cpuparams.n_threads = parameters.cpuparams_batch.n_threads = usable
    processor = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_CPU
    if all(device["type"] == processor for device in xllamacpp.get_device_info()):
        # On a processor, flash attention writes more slowly, and the more so the longer the prompt.
        parameters.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    server = xllamacpp.Server(parameters)
    print(server.listening_address, file=answer, flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    main()
