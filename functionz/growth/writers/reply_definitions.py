"""Turns the code in a model's reply into a definition that can be tested."""

from collections.abc import Collection

from functionz.definitions import scope, source_text
from functionz.definitions.definition import Definition
from functionz.definitions.names import local_name
from functionz.definitions.options import function_decorator
from functionz.definitions.reader import define, top_functions
from functionz.definitions.renamer import rename
from functionz.growth.checks.evidence import is_page_long
from functionz.growth.context import RequestContext
from functionz.growth.model_replies import read_code, without_nodes
from functionz.growth.requirements import Requirements
from functionz.growth.writers import new_names
from functionz.values.display import shorten

_DESCRIPTION_CHARS = 300


def definition_from_reply(
    context: RequestContext, requirements: Requirements, reply: str, taken_names: Collection[str]
) -> Definition:
    """Return the reply's function, with its final name and with the options that the requirements give it.

    Raises ValueError or InvalidInput, worded for the model.
    """
    if requirements.base:
        name = requirements.base.name
        source = _read_repaired_source(reply, requirements.base)
    else:
        name, source = _read_new_function(context, requirements, reply, taken_names)

    # A decorator's options go no further than this, so a model cannot give its code a grant or a trigger.
    source = without_functionz_decorators(source)
    options = {**requirements.options, "name": name}
    options["description"] = define(source, options).description or first_sentence(requirements.text)
    return define(source, options)


def with_source(definition: Definition, requirements: Requirements, source: str) -> Definition:
    """Return a reply's function with a source that the library has completed."""
    options = {**requirements.options, "name": definition.name, "description": definition.description}
    return define(source, options)


def first_sentence(text: str) -> str:
    """Return the text itself if it is short, or else the first sentence that is not a heading."""
    if not is_page_long(text):
        return text
    prose = " ".join(line for line in text.splitlines() if not line.startswith("#"))
    sentence, _, _ = " ".join(prose.split()).partition(". ")
    return shorten(sentence, _DESCRIPTION_CHARS)


def _read_repaired_source(reply: str, base: Definition) -> str:
    dependency_names = {dependency.name for dependency in base.dependencies}
    entry, source = read_code(reply, base.entry, dependency_names, base.source)
    return rename(source, {entry: base.entry})


def _read_new_function(
    context: RequestContext, requirements: Requirements, reply: str, taken_names: Collection[str]
) -> tuple[str, str]:
    """Return a free name for the reply's function, and its source with real names in place of planned ones."""
    real_names = {planned_name: used.name for planned_name, used in requirements.uses.items()}
    existing = {*real_names, *real_names.values()}
    entry, source = read_code(reply, requirements.name, existing)

    name = requirements.replaces
    if name is None:
        wanted_name = requirements.name or entry
        if not requirements.keeps_its_name:
            wanted_name = new_names.descriptive_name(wanted_name, first_sentence(requirements.text))
        with context.services.database.connect() as connection:
            name = new_names.free_name(connection, context.caller, wanted_name, {*taken_names, *existing})
    return name, rename(source, {**real_names, entry: local_name(name)})


def without_functionz_decorators(source: str) -> str:
    """Return the source without any `@functionz.function(…)`, and so without the options in that."""
    tree = source_text.parse(source)
    aliases = {"functionz": "functionz", **scope.import_aliases(tree)}
    decorators = [function_decorator(function, aliases) for function in top_functions(tree).values()]
    return without_nodes(source, [decorator for decorator in decorators if decorator])
