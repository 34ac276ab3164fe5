"""Reads descriptions from Google, NumPy and Sphinx docstrings."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Documentation:
    """What a docstring says about a function, about each of its parameters, and about its result."""

    description: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    returns: str = ""


def read_docstring(docstring: str | None) -> Documentation:
    """Split a docstring into its parts. One that cannot be parsed is all description."""
    if not docstring:
        return Documentation()
    import docstring_parser  # Only adding needs it; a call does not wait for the import.

    try:
        parsed = docstring_parser.parse(docstring)
    except (docstring_parser.ParseError, IndexError):
        return Documentation(docstring.strip())

    parameters = {}
    for parameter in parsed.params:
        # NumPy style lets `x, y : int` describe two parameters at once.
        for written_name in parameter.arg_name.split(","):
            # As in `*args`, which Sphinx writes with a backslash.
            name = written_name.strip(" *\\")
            parameters[name] = _on_one_line(parameter.description)
    description = (parsed.description or "").strip()
    returns = _on_one_line(parsed.returns.description) if parsed.returns else ""
    return Documentation(description=description, parameters=parameters, returns=returns)


def _on_one_line(text: str | None) -> str:
    return " ".join((text or "").split())
