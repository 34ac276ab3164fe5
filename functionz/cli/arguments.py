"""Reads a function's arguments and examples, as they are typed or from the files that are named."""

from collections.abc import Callable, Collection
from typing import Any

from functionz.cli.backend import Backend
from functionz.definitions.names import Reference
from functionz.errors import InvalidArguments
from functionz.values.display import brief
from functionz.values.json_form import Document, Json, Schema, record_to_json
from functionz.values.literals import parse_literal
from functionz.values.sizes import check_json_text

_QUOTED_CHARS = 60
_BYTE_ORDER_MARK = "\ufeff"


def read_arguments(text: str | None) -> Document | None:
    """Return the arguments in the value of `--args`, which is a JSON object or `@FILE`."""
    if text is None:
        return None
    source = "--args"
    if text.startswith("@"):
        from functionz.values.rows import read_text

        source = text.removeprefix("@")
        text = read_text(source)
        check_json_text(text, source)
    try:
        arguments = parse_literal(text.lstrip(_BYTE_ORDER_MARK))
    except ValueError as error:
        raise InvalidArguments(f"""{source} is not JSON ({error}). Write it as '{{"width": 2}}'.""") from None
    if not isinstance(arguments, dict):
        quoted = brief(arguments, _QUOTED_CHARS)
        raise InvalidArguments(f"""--args takes arguments by name, as in '{{"width": 2}}', not {quoted}.""")
    return arguments


def read_pairs(pairs: list[str], form: str, taken: Collection[str] = ()) -> dict[str, str]:
    """Return the texts of `name=text` pairs by name. No name may come twice, or be among those `taken`.

    `form` is how an error says that a pair is written.
    """
    texts: dict[str, str] = {}
    for pair in pairs:
        name, equals_sign, text = pair.partition("=")
        if not equals_sign or name in texts or name in taken:
            fault = "is given twice" if equals_sign else "has no name"
            quoted = brief(pair, _QUOTED_CHARS)
            raise InvalidArguments(f"The argument {quoted} {fault}. Write each once, as {form}.")
        texts[name] = text
    return texts


def read_examples(
    typed: list[str] | None,
    files: list[str] | None,
    get_function: Callable[[], object] | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
) -> list[Any]:
    """Return the examples that were typed, followed by those in the files.

    `get_function` gives the function that they are for, whose schemas say what a table's cells are. It is
    called only if there are files.
    """
    examples: list[Any] = list(typed or ())
    if not files:
        return examples
    from functionz.values.rows import read_example_file

    input_schema = None
    output_schema = {}
    if get_function:
        function = record_to_json(get_function())
        input_schema = function["input_schema"]
        output_schema = function["output_schema"]
    for path in files:
        examples += read_example_file(path, input_schema, output_schema, encoding=encoding, sheet=sheet)
    return examples


def input_schema_of(library: Backend, name: str, preview: bool) -> Schema:
    """Return the schema of the version that will run. A preview of a bare name runs the newest draft."""
    function = record_to_json(library.get(name))
    if preview and function["drafts"] and not Reference.parse(name).version:
        newest_draft = function["drafts"][-1]
        function = record_to_json(library.get(f"{name}@{newest_draft}"))
    schema: Schema = function["input_schema"]
    return schema


def with_pairs(arguments: dict[str, Json], pairs: list[str], schema: Schema) -> dict[str, Json]:
    """Return the arguments with the `key=value` pairs added, each read as its parameter's type."""
    from functionz.definitions.arguments import from_text, parameter_schema

    combined = dict(arguments)
    for parameter, text in read_pairs(pairs, "key=value", taken=arguments).items():
        combined[parameter] = from_text(text, parameter_schema(schema, parameter))
    return combined
