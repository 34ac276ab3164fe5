"""Runs drafts in CPython on WebAssembly, where the kernel cannot confine a worker.

`runs.py` is the host's side. It starts `launcher.py` as a process, which runs `guest.py` inside WebAssembly.
"""
