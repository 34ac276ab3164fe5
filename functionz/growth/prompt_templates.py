"""Renders the prompts, which are Jinja files in a package's prompts/ folder.

In such a file, a line `=== role` or `=== role if condition` begins a message. Each prompt begins with fixed text,
which llama.cpp and providers cache.
"""

import functools
import re
from importlib.resources import files
from typing import Any

import jinja2

from functionz.llm.replies import Message
from functionz.values.display import brief, printable, shorten
from functionz.values.examples import Example

_MESSAGE_HEADING = re.compile(r"^=== (\w+)(?: if (.+))?\n", re.MULTILINE)
_SHORT_CHARS = 200
_LITERAL_CHARS = 400
# For a model with a large context.
_FULL_CHARS = 2000
_QUOTED_REPLY_CHARS = 3000
_PROBLEM_CHARS = 600


def _example_as_sentence(
    example: Example, call_chars: int = _SHORT_CHARS, result_chars: int = _LITERAL_CHARS
) -> str:
    if example.raises is True:
        outcome = "raises ValueError"
    elif example.raises:
        outcome = example.outcome_text()
    else:
        outcome = f"returns {example.outcome_text(result_chars)}"
    return f"Given {example.call_text('', call_chars)} it {outcome}"


_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
_JINJA.filters["short"] = lambda text: shorten(text, _SHORT_CHARS)
_JINJA.filters["sentence"] = _example_as_sentence
_JINJA.filters["full_sentence"] = lambda example: _example_as_sentence(example, _FULL_CHARS, _FULL_CHARS)
_JINJA.filters["literal"] = lambda value: brief(value, _FULL_CHARS)


def render(name: str, **values: Any) -> list[Message]:
    """Return the messages of one of this package's prompts."""
    return render_from(__package__, name, **values)


def render_from(package: str, name: str, /, **values: Any) -> list[Message]:
    """Return the messages of a prompt in the given package. A message that comes out empty is left out."""
    messages = []
    for role, template in _message_templates(package, name):
        content = printable(template.render(values)).strip()
        if content:
            messages.append({"role": role, "content": content})
    return messages


def with_correction(messages: list[Message], *, reply: str, problem: str, instruction: str) -> list[Message]:
    """Return the prompt followed by the model's last reply, what is wrong with it, and what to do.

    Pass the original prompt each time. Older replies would only cost time.
    """
    correction = render(
        "repair",
        reply=shorten(reply.strip(), _QUOTED_REPLY_CHARS) or "(nothing)",
        problem=shorten(problem, _PROBLEM_CHARS),
        instruction=instruction,
    )
    return [*messages, *correction]


@functools.cache
def _message_templates(package: str, name: str) -> list[tuple[str, jinja2.Template]]:
    """Return the role and the template of each message in a prompt's file."""
    text = (files(package) / "prompts" / f"{name}.jinja").read_text("utf-8")
    # Split before rendering, so that no user's text can begin a message of its own.
    _preamble, *parts = _MESSAGE_HEADING.split(text)
    templates = []
    for role, condition, body in zip(parts[0::3], parts[1::3], parts[2::3], strict=True):
        source = "{% if " + (condition or "True") + " %}" + body + "{% endif %}"
        templates.append((role, _JINJA.from_string(source)))
    return templates
