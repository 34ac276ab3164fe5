"""Points out what a reviewer should look at in a version's code. It is advice: the sandbox is the boundary."""

import ast
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition
from functionz.definitions.grants import Grants
from functionz.definitions.reader import top_functions
from functionz.values.display import brief


@dataclass(frozen=True, slots=True)
class Advice:
    """One remark for a reviewer. It has no line if it is about the version as a whole."""

    line: int | None
    message: str


NAMES_NEEDING_GRANT = {
    "network": "socket urllib.request http.client requests httpx aiohttp urllib3 smtplib ftplib imaplib",
    "subprocess": (
        "subprocess multiprocessing.Pool multiprocessing.pool.Pool multiprocessing.Process multiprocessing.get_context "
        "concurrent.futures.ProcessPoolExecutor os.system os.popen os.fork pty asyncio.create_subprocess_exec"
    ),
}
"""For each grant, the names whose use needs it, in the form that `is_among` takes."""

# Names, in the form that `is_among` takes, and what using one of them means.
_NOTABLE_NAMES = {
    "eval exec compile __import__ importlib runpy": "runs or loads code that is not shown here",
    "pickle marshal shelve yaml.load": "can run code from the data that it reads",
    "ctypes cffi mmap": "reaches past Python, into the process's memory",
    "globals vars sys.modules sys._getframe inspect gc builtins": "can reach what the code does not name",
    "functionz.call": "calls whichever function is named at run time, with the caller's rights",
    "functionz.state": "keeps values from run to run, and reads what earlier versions have kept",
    "functionz.compat": "can call, read and draft functions by name, with the caller's rights",
    "random secrets uuid.uuid1 uuid.uuid4 os.urandom numpy.random": "can give another result each time",
    "time.time datetime.datetime.now datetime.datetime.utcnow datetime.datetime.today datetime.date.today": (
        "depends on the clock"
    ),
    "os.environ os.getenv": "finds nothing of the host's environment; a secret must be declared",
    "__file__": "lies in the run's own working folder, without the files that stood beside the source",
    "os.remove os.unlink os.rmdir shutil.rmtree": "deletes files",
}
_INTERPRETER_ATTRIBUTES = {
    "__subclasses__",
    "__globals__",
    "__builtins__",
    "__code__",
    "__closure__",
    "__bases__",
    "__mro__",
}
_LOOP_EXITS = (ast.Break, ast.Return, ast.Raise, ast.Yield)
_LONG_ENCODED_TEXT = re.compile(r"[A-Za-z0-9+/_=-]{80,}")
_CREDENTIAL_NAME = re.compile(r"(?i)passw|secret|token|api_?key")
_MIN_CREDENTIAL_CHARS = 8
# Unicode's format characters, and its line and paragraph separators.
_INVISIBLE_CATEGORIES = ("Cf", "Zl", "Zp")
_MAX_ADVICE = 50


def advise(definition: Definition) -> list[Advice]:
    """Return the advice on a version in the order of its lines, with each message only once."""
    if definition.remote:
        return [Advice(None, "Another server runs it, and wrote its description, which models will read.")]
    tree = source_text.parse(definition.source)
    found = [
        *_advice_on_names(tree, definition.grants),
        *_advice_on_constructs(tree),
        *_advice_on_invisible_characters(definition.source),
        *_advice_on_parameters(tree, definition),
        *_advice_on_grants(definition),
    ]
    found.sort(key=lambda advice: advice.line or 0)

    first_by_message: dict[str, Advice] = {}
    for advice in found:
        first_by_message.setdefault(advice.message, advice)
    return list(first_by_message.values())[:_MAX_ADVICE]


def calls_by_name(source: str) -> bool:
    """Return whether the code can call functions that it names only at run time."""
    tree = source_text.parse(source)
    aliases = scope.import_aliases(tree)
    references = (node for node in ast.walk(tree) if isinstance(node, ast.Name | ast.Attribute))
    return any(
        is_among(scope.full_name(node, aliases), "functionz.call functionz.compat") for node in references
    )


def is_among(name: str, names: str) -> bool:
    """Return whether a dotted name is one of the space-separated `names`, or lies under one of them."""
    return any(name == listed or name.startswith(f"{listed}.") for listed in names.split())


def _advice_on_names(tree: ast.Module, grants: Grants) -> Iterator[Advice]:
    for line, name in _outside_names(tree):
        for names, meaning in _NOTABLE_NAMES.items():
            if is_among(name, names):
                yield Advice(line, f"{name} {meaning}.")
        for grant, names in NAMES_NEEDING_GRANT.items():
            if not is_among(name, names):
                continue
            if getattr(grants, grant):
                yield Advice(line, f"{name} uses the {grant} grant.")
            else:
                yield Advice(line, f"{name} will be stopped: there is no {grant} grant.")


def _outside_names(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """Yield the line and the full dotted name of each use of something that is imported or built in."""
    aliases = scope.import_aliases(tree)
    outside = aliases.keys() | scope.free_names(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            outside.update(scope.first_part(alias.name) for alias in node.names)

    # Of `os.path.join`, only the whole counts, and not `os.path` or `os`.
    prefixes = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if not isinstance(node, ast.Name | ast.Attribute) or node in prefixes:
            continue
        if scope.first_part(scope.dotted(node)) in outside:
            yield node.lineno, scope.full_name(node, aliases)


def _advice_on_constructs(tree: ast.Module) -> Iterator[Advice]:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=attribute) if attribute in _INTERPRETER_ATTRIBUTES:
                yield Advice(node.lineno, f"{attribute} reaches into the interpreter.")
            case ast.ExceptHandler() if _swallows_every_error(node):
                yield Advice(node.lineno, "Every error is caught here, so a failure can look like a result.")
            case ast.While(test=ast.Constant(value=True)) if not _contains(node, _LOOP_EXITS):
                yield Advice(node.lineno, "This loop has no way out.")
            case ast.Constant(value=str(text)) if _LONG_ENCODED_TEXT.search(text):
                yield Advice(node.lineno, "A long encoded text hides what it holds.")
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text))):
                if _looks_like_credential(name, text):
                    yield Advice(node.lineno, f"{name} looks like a credential in the code. Use a secret.")
            case ast.Name(id=name) if _mixes_alphabets(name):
                yield Advice(node.lineno, f"The name {name!a} mixes alphabets, and can pass for another.")


def _swallows_every_error(handler: ast.ExceptHandler) -> bool:
    catches_all = handler.type is None or scope.dotted(handler.type) in ("Exception", "BaseException")
    return catches_all and not _contains(handler, (ast.Raise,))


def _contains(node: ast.AST, node_types: tuple[type[ast.AST], ...]) -> bool:
    return any(isinstance(part, node_types) for part in ast.walk(node))


def _looks_like_credential(name: str, text: str) -> bool:
    return bool(_CREDENTIAL_NAME.search(name)) and len(text) >= _MIN_CREDENTIAL_CHARS and " " not in text


def _mixes_alphabets(name: str) -> bool:
    if name.isascii():
        return False
    # A letter's Unicode name begins with its alphabet, as in CYRILLIC SMALL LETTER A.
    alphabets = {unicodedata.name(letter, "?").split()[0] for letter in name if letter.isalpha()}
    return "LATIN" in alphabets and bool(alphabets & {"CYRILLIC", "GREEK"})


def _advice_on_invisible_characters(source: str) -> Iterator[Advice]:
    for number, line in enumerate(source.split("\n"), 1):
        for character in sorted(set(line)):
            if not character.isascii() and unicodedata.category(character) in _INVISIBLE_CATEGORIES:
                code_point = f"U+{ord(character):04X}"
                yield Advice(
                    number, f"It holds the invisible character {code_point}, so it may not read as it runs."
                )


def _advice_on_parameters(tree: ast.Module, definition: Definition) -> Iterator[Advice]:
    function = top_functions(tree)[definition.entry]
    used_names = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    if "locals" in used_names:
        # It can read every parameter without naming it.
        return
    for parameter in definition.parameters:
        if parameter.name not in used_names and not parameter.name.startswith("_"):
            yield Advice(function.lineno, f"The parameter {parameter.name} is never used.")


def _advice_on_grants(definition: Definition) -> Iterator[Advice]:
    grants = definition.grants
    if definition.webhook:
        yield Advice(None, f"Whoever has the secret {definition.webhook.secret} can run it, without a token.")
    if definition.retries and grants and not definition.idempotent:
        yield Advice(None, "A retry repeats whatever a failed run had already done with its grants.")
    if grants.secrets and grants.network:
        yield Advice(None, f"It can send {', '.join(grants.secrets)} to {', '.join(grants.network)}.")
    for destination in grants.network:
        host, _, _ = destination.partition(":")
        if host == "*":
            yield Advice(None, f"The network grant {brief(destination)} allows any public host.")
    for secret in grants.secrets:
        if secret not in definition.source:
            yield Advice(None, f"It is granted the secret {secret}, which its code never names.")
