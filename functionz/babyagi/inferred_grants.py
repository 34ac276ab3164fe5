"""Guesses which grants some code needs. They are only proposed: a person decides, and the sandbox enforces that."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from functionz.definitions import scope
from functionz.definitions.advice import NAMES_NEEDING_GRANT, is_among
from functionz.definitions.grants import Access, Destination
from functionz.errors import InvalidInput

# These three are in the form that `is_among` takes: names with spaces between, each standing for all below it.
_NETWORK_CLIENTS = "litellm openai anthropic boto3 pymongo redis psycopg2 psycopg feedparser yfinance"
_READING_FUNCTIONS = (
    "os.listdir os.walk os.scandir os.getcwd os.path.exists os.path.isfile os.path.isdir glob.glob glob.iglob"
)
_WRITING_FUNCTIONS = (
    "os.remove os.unlink os.rename os.replace os.mkdir os.makedirs os.rmdir "
    "shutil sqlite3.connect shelve.open"
)
_OPENING_FUNCTIONS = ("open", "io.open", "codecs.open", "gzip.open")
_READING_METHODS = {"read_text", "read_bytes", "iterdir", "rglob", "read_csv", "read_excel", "read_parquet"}
_WRITING_METHODS = {"write_text", "write_bytes", "mkdir", "unlink", "to_excel", "to_parquet", "savefig"}
_WRITING_MODE = re.compile("[bt]?([wax]|r[bt]?[+])[bt+]*")
_URL = re.compile(r"(?:https?|wss?)://(?P<host>[\w-]+(?:\.[\w-]+)*)(?P<port>:\d+)?(?=[/?#:]|$)")


@dataclass(frozen=True, slots=True, kw_only=True)
class InferredGrants:
    """What some code seems to need of the outside."""

    network: list[str]
    file_access: Access | None
    """None if it uses no files."""
    folders: list[str]
    """Empty if its paths are relative, or are not written in the code."""
    subprocess: bool


def infer_grants(tree: ast.Module, has_secrets: bool) -> InferredGrants:
    """Return what the code seems to need, judging by its imports, its calls and its strings."""
    aliases = scope.import_aliases(tree)
    modules = set(scope.required_modules(tree))
    used_names = _imported_names_used(tree, modules, aliases)

    network = []
    if _uses_network(used_names, modules, has_secrets):
        network = sorted(set(_hosts_in(tree))) or ["*"]

    # Code that makes temporary files is taken to use only those, and they need no grant.
    file_access = None if "tempfile" in modules else _file_access(tree, aliases)
    folders = sorted(set(_folders_in(tree))) if file_access else []

    starts_programs = any(is_among(name, NAMES_NEEDING_GRANT["subprocess"]) for name in used_names)
    return InferredGrants(
        network=network, file_access=file_access, folders=folders, subprocess=starts_programs
    )


def _imported_names_used(tree: ast.Module, modules: set[str], aliases: dict[str, str]) -> set[str]:
    """Return the full names, such as `os.path.exists`, of what the code uses from its imports."""
    roots = {*modules, *aliases, "open"}
    used_names = set()
    for node in ast.walk(tree):
        root = scope.dotted(node).partition(".")[0]
        if root in roots:
            used_names.add(scope.full_name(node, aliases))
    return used_names


def _uses_network(used_names: set[str], modules: set[str], has_secrets: bool) -> bool:
    # A secret is of use to a third party's package only if the package sends it somewhere.
    third_party_modules = modules - sys.stdlib_module_names - {"functionz"}
    if has_secrets and third_party_modules:
        return True
    network_names = f"{NAMES_NEEDING_GRANT['network']} {_NETWORK_CLIENTS}"
    return any(is_among(name, network_names) for name in used_names)


def _file_access(tree: ast.Module, aliases: dict[str, str]) -> Access | None:
    """Return the widest access to files that any call in the code needs."""
    accesses = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            accesses.add(_access_of_call(node, scope.full_name(node.func, aliases)))
    if "write" in accesses:
        return "write"
    if "read" in accesses:
        return "read"
    return None


def _access_of_call(call: ast.Call, function: str) -> Access | None:
    """Return what one call does to files. `function` is empty for a method of an unnamed object."""
    method = call.func.attr if isinstance(call.func, ast.Attribute) else ""
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    literals = [str(node.value) for node in arguments if isinstance(node, ast.Constant)]
    if ":memory:" in literals:
        return None
    if function in _OPENING_FUNCTIONS or (method == "open" and not function):
        has_writing_mode = any(_WRITING_MODE.fullmatch(literal) for literal in literals)
        return "write" if has_writing_mode else "read"
    if is_among(function, _WRITING_FUNCTIONS) or method in _WRITING_METHODS:
        return "write"
    # Without a path, `to_csv` returns the text.
    if method == "to_csv" and call.args:
        return "write"
    if is_among(function, _READING_FUNCTIONS) or method in _READING_METHODS:
        return "read"
    return None


def _hosts_in(tree: ast.Module) -> Iterator[str]:
    """Yield the host, with its port, of each string that is a URL and that could be granted."""
    for text in _strings_in(tree):
        url = _URL.match(text)
        if url is None:
            continue
        destination = url["host"].lower() + (url["port"] or "")
        try:
            Destination.parse(destination)
        except InvalidInput:
            continue
        yield destination


def _folders_in(tree: ast.Module) -> Iterator[str]:
    """Yield the folder of each string that is an absolute path."""
    for text in _strings_in(tree):
        if not re.match(r"/\w", text) or not text.isprintable():
            continue
        # A URL's path begins with a slash too, so the first folder must exist.
        first_folder = "/" + text.split("/")[1]
        if os.path.isdir(first_folder):
            folder = text if os.path.isdir(text) else os.path.dirname(text)
            yield os.path.normpath(folder)


def _strings_in(tree: ast.Module) -> Iterator[str]:
    """Yield the string literals that are not docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in docstrings:
            yield node.value
