"""What a reviewer should look at in a version's code. It is advice: the sandbox is the boundary."""

import ast
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition, top_functions
from functionz.values.display import brief


@dataclass(frozen=True, slots=True)
class Advice:
    line: int | None
    message: str


# Names, each standing for everything under it too, and what using one means.
_USES = {
    "eval exec compile __import__ importlib runpy": "runs or loads code that is not shown here",
    "pickle marshal shelve yaml.load": "can run code from the data that it reads",
    "ctypes cffi mmap": "reaches past Python, into the process's memory",
    "globals vars sys.modules sys._getframe inspect gc builtins": "can reach what the code does not name",
    "functionz.call": "calls whichever function is named at run time, with the caller's rights",
    "functionz.compat": "can call, read and draft functions by name, with the caller's rights",
    "random secrets uuid.uuid1 uuid.uuid4 os.urandom numpy.random": "can give another result each time",
    "time.time datetime.datetime.now datetime.datetime.utcnow datetime.datetime.today datetime.date.today": (
        "depends on the clock"
    ),
    "os.environ os.getenv": "finds nothing of the host's environment; a secret must be declared",
    "os.remove os.unlink os.rmdir shutil.rmtree": "deletes files",
}
NEEDS = {
    "network": "socket urllib.request http.client requests httpx aiohttp urllib3 smtplib ftplib imaplib",
    "subprocess": "subprocess multiprocessing os.system os.popen os.fork pty asyncio.create_subprocess_exec",
}
_INTERNALS = {
    "__subclasses__",
    "__globals__",
    "__builtins__",
    "__code__",
    "__closure__",
    "__bases__",
    "__mro__",
}
_ENCODED = re.compile(r"[A-Za-z0-9+/_=-]{80,}")
_CREDENTIAL = re.compile(r"(?i)passw|secret|token|api_?key")
_SHOWN = 50


def is_among(name: str, names: str) -> bool:
    return any(name == listed or name.startswith(f"{listed}.") for listed in names.split())


def _uses(tree: ast.Module, definition: Definition) -> Iterator[Advice]:
    aliases = scope.import_aliases(tree)
    imported = {
        a.name.partition(".")[0] for n in ast.walk(tree) if isinstance(n, ast.Import) for a in n.names
    }
    outside = imported | aliases.keys() | scope.free_names(tree)
    inner = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute) and node not in inner:
            name = scope.full_name(node, aliases) if scope.dotted(node).partition(".")[0] in outside else ""
            yield from (
                Advice(node.lineno, f"{name} {does}.")
                for names, does in _USES.items()
                if is_among(name, names)
            )
            for grant, names in NEEDS.items():
                if is_among(name, names):
                    held = getattr(definition.grants, grant)
                    how = f"uses the {grant} grant" if held else f"will be stopped: there is no {grant} grant"
                    yield Advice(node.lineno, f"{name} {how}.")


def _shapes(tree: ast.Module) -> Iterator[Advice]:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=attr) if attr in _INTERNALS:
                yield Advice(node.lineno, f"{attr} reaches into the interpreter.")
            case ast.ExceptHandler(type=None | ast.Name(id="Exception" | "BaseException")) if not _has(
                node, ast.Raise
            ):
                yield Advice(node.lineno, "Every error is caught here, so a failure can look like a result.")
            case ast.While(test=ast.Constant(value=True)) if not _has(
                node, ast.Break, ast.Return, ast.Raise, ast.Yield
            ):
                yield Advice(node.lineno, "This loop has no way out.")
            case ast.Constant(value=str(value)) if _ENCODED.search(value):
                yield Advice(node.lineno, "A long encoded text hides what it holds.")
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(value))):
                if _CREDENTIAL.search(name) and len(value) >= 8 and " " not in value:
                    yield Advice(node.lineno, f"{name} looks like a credential in the code. Use a secret.")
            case ast.Name(id=name) if not name.isascii() and _mixes_scripts(name):
                yield Advice(node.lineno, f"The name {name!a} mixes alphabets, and can pass for another.")


def _has(node: ast.AST, *kinds: type[ast.AST]) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))


def _mixes_scripts(name: str) -> bool:
    scripts = {unicodedata.name(letter, "?").split()[0] for letter in name if letter.isalpha()}
    return "LATIN" in scripts and bool(scripts & {"CYRILLIC", "GREEK"})


def _whole(tree: ast.Module, definition: Definition) -> Iterator[Advice]:
    grants, entry = definition.grants, top_functions(tree)[definition.entry]
    for number, line in enumerate(definition.source.split("\n"), 1):
        for hidden in sorted(
            {c for c in line if not c.isascii() and unicodedata.category(c) in ("Cf", "Zl", "Zp")}
        ):
            yield Advice(
                number,
                f"It holds the invisible character U+{ord(hidden):04X}, so it may not read as it runs.",
            )
    read = {node.id for node in ast.walk(entry) if isinstance(node, ast.Name)}
    for parameter in definition.parameters:
        if parameter.name not in read and "locals" not in read and not parameter.name.startswith("_"):
            yield Advice(entry.lineno, f"The parameter {parameter.name} is never used.")
    if grants.secrets and grants.network:
        yield Advice(None, f"It can send {', '.join(grants.secrets)} to {', '.join(grants.network)}.")
    for destination in grants.network:
        if destination.partition(":")[0] == "*":
            yield Advice(None, f"The network grant {brief(destination)} allows any public host.")
    for secret in grants.secrets:
        if secret not in definition.source:
            yield Advice(None, f"It is granted the secret {secret}, which its code never names.")


def calls_by_name(source: str) -> bool:
    tree = source_text.parse(source)
    aliases, named = (
        scope.import_aliases(tree),
        (n for n in ast.walk(tree) if isinstance(n, ast.Name | ast.Attribute)),
    )
    return any(is_among(scope.full_name(node, aliases), "functionz.call functionz.compat") for node in named)


def advise(definition: Definition) -> list[Advice]:
    """In the order of the lines, and each thing once."""
    if definition.remote:
        return [Advice(None, "Another server runs it, and wrote its description, which models will read.")]
    tree = source_text.parse(definition.source)
    found = sorted(
        (*_uses(tree, definition), *_shapes(tree), *_whole(tree, definition)), key=lambda a: a.line or 0
    )
    first: dict[str, Advice] = {}
    for advice in found:
        first.setdefault(advice.message, advice)
    return list(first.values())[:_SHOWN]
