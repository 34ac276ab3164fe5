"""Runs one statement in the sandbox."""

IMPORTS = "import ctypes, fcntl, os, resource, shutil, socket, subprocess, sys"


def attempt(lib, statement, **arguments):
    lib.add(f"{IMPORTS}\ndef f({', '.join(arguments)}):\n    {statement}")
    return lib.call("f", arguments)
