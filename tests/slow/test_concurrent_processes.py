"""Many processes open one new library at once."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from functionz import Library


def test_processes_that_open_and_add_at_once_leave_consecutive_versions(empty_database):
    script = """if True:
        import sys
        from functionz import Library
        print(flush=True)
        sys.stdin.read()
        with Library() as lib:
            for n in range(3):
                lib.add(f"def f(): return {sys.argv[1]}, {n}")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script, str(n)], **pipes) for n in range(16)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(subprocess.Popen.communicate, processes))
    assert [process.returncode for process in processes] == [0] * 16
    with Library() as lib:
        assert [(v.version, v.active) for v in lib.versions("f")] == [(n, n == 48) for n in range(1, 49)]
