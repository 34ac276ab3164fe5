"""The grants that code seems to need. They are only proposed: a person decides, and the sandbox holds to that."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from functionz.definitions import scope
from functionz.definitions.advice import NEEDS, is_among
from functionz.definitions.grants import Access, Destination
from functionz.errors import InvalidInput

_CLIENTS = "litellm openai anthropic boto3 pymongo redis psycopg2 psycopg feedparser yfinance"
_READS = (
    "os.listdir os.walk os.scandir os.getcwd os.path.exists os.path.isfile os.path.isdir glob.glob glob.iglob"
)
_WRITES = "os.remove os.unlink os.rename os.replace os.mkdir os.makedirs os.rmdir shutil sqlite3.connect shelve.open"
_READING_METHODS = {"read_text", "read_bytes", "iterdir", "rglob", "read_csv", "read_excel", "read_parquet"}
_WRITING_METHODS = {"write_text", "write_bytes", "mkdir", "unlink", "to_excel", "to_parquet", "savefig"}
_URL = re.compile(r"(?:https?|wss?)://([\w-]+(?:\.[\w-]+)*)(:\d+)?(?=[/?#:]|$)")


@dataclass(frozen=True, slots=True)
class Needs:
    network: list[str]
    folders: list[str]
    access: Access | None
    """None if it uses no files. With no folders, the paths are relative or are not written in the code."""
    subprocess: bool


def needs_of(tree: ast.Module, has_secrets: bool) -> Needs:
    aliases = scope.import_aliases(tree)
    modules = set(scope.required_modules(tree))
    heads = {*modules, *aliases, "open"}
    named = (node for node in ast.walk(tree) if scope.dotted(node).partition(".")[0] in heads)
    used = {scope.full_name(node, aliases) for node in named}
    # A key is of use to another's package only if that sends it somewhere.
    has_client = has_secrets and bool(modules - sys.stdlib_module_names - {"functionz"})
    online = has_client or any(is_among(name, f"{NEEDS['network']} {_CLIENTS}") for name in used)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and "tempfile" not in modules]
    accesses = {_access(call, scope.full_name(call.func, aliases)) for call in calls} - {None}
    return Needs(
        (sorted(set(_hosts(tree))) or ["*"]) if online else [],
        sorted(set(_folders(tree))) if accesses else [],
        "write" if "write" in accesses else "read" if accesses else None,
        any(is_among(name, NEEDS["subprocess"]) for name in used),
    )


def _texts(tree: ast.Module) -> Iterator[str]:
    """The strings, but for docstrings."""
    documentation = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in documentation:
            yield node.value


def _hosts(tree: ast.Module) -> Iterator[str]:
    for found in filter(None, map(_URL.match, _texts(tree))):
        with suppress(InvalidInput):
            Destination.parse(host := found[1].lower() + (found[2] or ""))
            yield host


def _folders(tree: ast.Module) -> Iterator[str]:
    """A text that begins with a slash may also be a URL's path, so its first folder must exist."""
    for text in _texts(tree):
        if re.match(r"/\w", text) and text.isprintable() and os.path.isdir("/" + text.split("/")[1]):
            yield os.path.normpath(text if os.path.isdir(text) else os.path.dirname(text))


def _access(call: ast.Call, name: str) -> Access | None:
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    literals = [str(node.value) for node in given if isinstance(node, ast.Constant)]
    if ":memory:" in literals:
        return None
    if name in ("open", "io.open", "codecs.open", "gzip.open") or (method == "open" and not name):
        return (
            "write"
            if any(re.fullmatch("[bt]?([wax]|r[bt]?[+])[bt+]*", mode) for mode in literals)
            else "read"
        )
    if is_among(name, _WRITES) or method in _WRITING_METHODS or (method == "to_csv" and call.args):
        return "write"
    return "read" if is_among(name, _READS) or method in _READING_METHODS else None
