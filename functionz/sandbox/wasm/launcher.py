"""A program that runs one job in pyeryx's CPython on WebAssembly. It imports nothing of functionz.

The job comes on standard input. Standard output gets a newline when the guest is about to start, and then the
answer. Whatever the guest prints goes to standard error.
"""

import json
import os
import sys
import threading
import time

_STDOUT = 1
_STDERR = 2
_ZONES_IN_GUEST = "/zoneinfo"


def _end_with_host(host_pid: int) -> None:
    """End this process once the host has gone, since it is the host that enforces the time limit."""
    while os.getppid() == host_pid:
        time.sleep(1)
    os._exit(1)


def main() -> None:
    """Run the job. The process ends without an answer if the guest does."""
    import eryx

    job = json.load(sys.stdin)
    threading.Thread(target=_end_with_host, args=[job["host_pid"]], daemon=True).start()
    # The guest can write to this process's standard output, so the answer goes to a descriptor that it lacks.
    answer = os.fdopen(os.dup(_STDOUT), "w", encoding="ascii")
    os.dup2(_STDERR, _STDOUT)

    def pass_on(printed: bytes) -> None:
        sys.stderr.buffer.write(printed)
        sys.stderr.buffer.flush()

    limits = eryx.ResourceLimits(
        execution_timeout_ms=job["milliseconds"],
        max_memory_bytes=job["memory_bytes"],
        max_vfs_bytes=job["file_bytes"],
    )
    # No folder of the host is writable. The guest's files are in memory.
    volumes = [(folder, _ZONES_IN_GUEST, True) for folder in job["time_zones"]]
    sandbox = eryx.Sandbox(resource_limits=limits, volumes=volumes, on_stdout=pass_on, on_stderr=pass_on)
    print(file=answer, flush=True)
    try:
        result = sandbox.execute(job["code"]).result
    except (eryx.EryxError, eryx.SandboxTimeoutError):
        sys.exit(1)
    with answer:
        answer.write(result)


if __name__ == "__main__":
    main()
