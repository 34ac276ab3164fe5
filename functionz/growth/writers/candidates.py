"""Turns a model's reply into a definition that can be tested."""

import ast
from collections.abc import Collection

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition, define, top_functions
from functionz.definitions.names import local_name
from functionz.definitions.options import marker
from functionz.definitions.slicer import rename
from functionz.growth.checks.candidate_tests import Requirements
from functionz.growth.context import RequestContext
from functionz.growth.replies import read_code
from functionz.growth.reuse import matches
from functionz.growth.writers import new_names


def read_candidate(
    context: RequestContext, need: Requirements, reply: str, taken: Collection[str]
) -> Definition:
    """Raises ValueError or InvalidInput, worded for the model."""
    if base := need.base:
        existing = {needed.name for needed in base.dependencies}
        entry, source = read_code(reply, base.entry, existing, base.source)
        name, source = base.name, rename(source, {entry: base.entry})
    else:
        renamed = {planned: used.name for planned, used in need.uses.items()}
        existing = {*renamed, *renamed.values()}
        entry, source = read_code(reply, need.name, existing)
        wanted = new_names.telling_name(need.name or entry, need.text)
        with context.services.database.connect() as connection:
            name = new_names.free_name(connection, context.caller, wanted, {*taken, *existing})
        source = rename(source, {**renamed, entry: local_name(name)})
    # A decorator's options go no further than this, so a model cannot give its code a grant or a trigger.
    source = _without_options(source)
    options = {**need.options, "name": name}
    options["description"] = define(source, options).description or need.text
    definition = define(source, options)
    if not matches.takes(definition, need.examples) and not base:
        loosened = define(_without_annotations(definition), options)
        return loosened if matches.takes(loosened, need.examples) else definition
    return definition


def _without_options(source: str) -> str:
    tree = source_text.parse(source)
    aliases = {"functionz": "functionz", **scope.import_aliases(tree)}
    markers = filter(None, (marker(function, aliases) for function in top_functions(tree).values()))
    return source_text.without_lines(
        source, {number for found in markers for number in source_text.line_range(found)}
    )


def _without_annotations(definition: Definition) -> str:
    """Right code often has a wrong hint, such as `int` where the examples hold 2.5."""
    lines = [line.encode() for line in definition.source.split("\n")]
    function = top_functions(ast.parse(definition.source))[definition.entry]
    for parameter in reversed(function.args.args):
        if parameter.lineno == parameter.end_lineno:
            line, end = lines[parameter.lineno - 1], parameter.col_offset + len(parameter.arg.encode())
            lines[parameter.lineno - 1] = line[:end] + line[parameter.end_col_offset :]
    return b"\n".join(lines).decode()
