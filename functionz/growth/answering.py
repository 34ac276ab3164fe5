"""Runs the function that serves a request: step 7."""

from functionz.catalog.closure import Resolver
from functionz.catalog.functions import look_up
from functionz.engine.calls import Context
from functionz.errors import FunctionzError, NotApproved
from functionz.growth.arguments.extraction import extract
from functionz.growth.bench import with_files
from functionz.growth.serving import code_of
from functionz.growth.work import Work
from functionz.spec.definition import Definition
from functionz.spec.names import Reference
from functionz.spec.restore import json_types
from functionz.spec.values import Json


def answer(work: Work) -> None:
    request = work.request
    reference = Reference(str(request.function), request.version)
    with work.means.database.snapshot() as connection:
        version = look_up(connection, work.caller, reference)
        if version.status == "rejected":
            raise NotApproved(
                f"{version.decided_by} rejected {reference}" + (f": {version.note}" if version.note else ".")
            )
        closure = Resolver(connection).stored(version).closure()
    definition, request.approved = version.definition, version.status == "approved"
    request.functions = code_of(work, closure[-1])
    if not definition.keep_payloads:
        request.arguments = None
        return work.say(
            "answer", f"Not run: {reference} keeps no payloads, and a request keeps its result. Call it."
        )
    arguments, unclear = _arguments(work, definition)
    request.arguments = arguments
    unknown = (
        not definition.input_schema["additionalProperties"]
        and arguments.keys() - definition.input_schema["properties"]
    )
    request.missing = [name for name in definition.required if name not in arguments]
    if not request.missing:
        # A default must not stand in for a value that the words may state.
        request.missing = [name for name in unclear if name not in arguments]
    if request.missing and not unknown:
        return work.say("answer", f"Not run, for want of a value for {', '.join(request.missing)}.")
    if request.evidence == "model_judgement":
        return work.say(
            "answer", "Not run: it can act on the outside, and only a model's word says that it fits."
        )
    if not request.approved and not all(node.definition.harmless for node in closure):
        request.status = "awaiting_approval"
        return work.say("answer", f"{reference} needs grants, so it runs once a reviewer has approved it.")
    if not request.approved and not work.caller.can("preview"):
        return work.say("answer", "Not run: this token may not preview drafts.")
    work.say("answer", f"Running {reference}" + ("." if request.approved else " as a preview."))
    context = Context("call" if request.approved else "preview", request.id)
    try:
        ran = work.means.engine.run(work.caller, reference, with_files(arguments, work.bench.files), context)
    except FunctionzError as error:
        request.execution_id = error.execution_id
        raise
    request.result, request.execution_id = ran.result, ran.execution_id
    return None


def _arguments(work: Work, definition: Definition) -> tuple[dict[str, Json], list[str]]:
    """The arguments, and the parameters whose value the words leave unclear.

    Files go to the first parameters that take text, unless the requester has said where.
    """
    given, schemas = work.request.arguments, definition.input_schema["properties"]
    files = [name for name in work.bench.files if name not in (given or {}).values()]
    free = (
        n
        for n, schema in schemas.items()
        if n not in (given or {}) and "string" in (json_types(schema) or ["string"])
    )
    placed = dict(zip(free, files, strict=False))
    unclear: list[str] = []
    if given is None and len(placed) < len(schemas):
        given, unclear = extract(work, definition)
    return (given or {}) | placed, unclear
