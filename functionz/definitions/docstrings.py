"""Descriptions from Google, NumPy and Sphinx docstrings."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Documentation:
    description: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    returns: str = ""


def read_docstring(docstring: str | None) -> Documentation:
    if not docstring:
        return Documentation()
    import docstring_parser  # Only adding needs it; a call does not wait for the import.

    try:
        parsed = docstring_parser.parse(docstring)
    except (docstring_parser.ParseError, IndexError):
        return Documentation(docstring.strip())
    parameters = {
        # NumPy style lets `x, y : int` describe two parameters at once.
        name.strip(" *\\"): _one_line(parameter.description)
        for parameter in parsed.params
        for name in parameter.arg_name.split(",")
    }
    returns = _one_line(parsed.returns.description) if parsed.returns else ""
    return Documentation((parsed.description or "").strip(), parameters, returns)


def _one_line(text: str | None) -> str:
    return " ".join((text or "").split())
