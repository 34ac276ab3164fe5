"""The text of a lock: a requirements file with hashes, under a line that says what it was resolved from."""

import hashlib
import json
import re
from collections.abc import Sequence

from functionz.definitions.requirements import read_requirements
from functionz.errors import InvalidInput

_HEADING = "# A functionz lock of "
_DIGEST_CHARS = 16
# A pin, perhaps with a marker, or one of its hashes. So no line can name an index, an address or a folder.
_LINE = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.!+-]+( ; [\w .'\"<>=!~()*-]+)?( \\)?|--hash=\w+:[0-9a-f]+( \\)?")


def compose(requirements: Sequence[str], pins: str) -> str:
    """Return the text of the lock that `pins` are for these requirements."""
    return normalized(f"{_HEADING}{json.dumps(list(requirements))}\n{pins}")


def normalized(text: str) -> str:
    """Return a lock's text without what depends on how it was saved. Raises InvalidInput if it is no lock."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines or not lines[0].startswith(_HEADING):
        raise InvalidInput("That is no lock of functionz. `functionz packages lock DIGEST` prints one.")
    kept = [lines[0]]
    for line in lines[1:]:
        if line.startswith("#"):
            continue
        if not _LINE.fullmatch(line):
            raise InvalidInput(f"A lock holds only pinned packages with their hashes, and not: {line[:100]}")
        kept.append(f"    {line}" if line.startswith("--") else line)
    return "\n".join(kept) + "\n"


def requirements_of(text: str) -> tuple[str, ...]:
    """Return the requirements that a lock was resolved from."""
    heading = text.partition("\n")[0]
    try:
        return read_requirements(json.loads(heading.removeprefix(_HEADING)))
    except (ValueError, TypeError):
        raise InvalidInput("The first line of the lock is damaged.") from None


def digest_of(text: str) -> str:
    """Return the identifier of a lock."""
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_CHARS]
