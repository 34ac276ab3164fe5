"""Prompts are files in prompts/. Each begins with fixed text, which llama.cpp and providers cache."""

import functools
import re
from importlib.resources import files
from typing import Any

import jinja2

from functionz.llm.client import Message
from functionz.values.display import brief, printable, shorten

_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
_JINJA.filters.update(short=lambda text: shorten(text, 200), literal=lambda value: brief(value, 400))


@functools.cache
def _templates(package: str, name: str) -> list[tuple[str, jinja2.Template]]:
    text = (files(package) / "prompts" / f"{name}.jinja").read_text("utf-8")
    # Split before rendering, so that no user's text can begin a message of its own.
    parts = re.split(r"^=== (\w+)(?: if (.+))?\n", text, flags=re.MULTILINE)[1:]
    return [
        (role, _JINJA.from_string(f"{{% if {condition or True} %}}{body}{{% endif %}}"))
        for role, condition, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def render(name: str, **values: Any) -> list[Message]:
    return render_from(__package__, name, **values)


def render_from(package: str, name: str, /, **values: Any) -> list[Message]:
    contents = ((role, printable(body.render(values)).strip()) for role, body in _templates(package, name))
    return [{"role": role, "content": content} for role, content in contents if content]


def with_repair(messages: list[Message], reply: str, problem: str, instruction: str) -> list[Message]:
    """The prompt again, with the last reply and its fault. Older attempts are left out: they cost time."""
    shown = shorten(reply.strip(), 3000) or "(nothing)"
    return [*messages, *render("repair", reply=shown, problem=shorten(problem, 600), instruction=instruction)]
