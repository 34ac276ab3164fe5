"""Runs the function that serves a request: step 7."""

from functionz.catalog.dependencies import Resolver
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import FunctionzError, NotApproved
from functionz.growth.arguments.extraction import extract
from functionz.growth.bench import with_files
from functionz.growth.context import RequestContext
from functionz.growth.drafts import code_of
from functionz.jobs import request_states
from functionz.records.statuses import VersionStatus
from functionz.values.json_form import Json
from functionz.values.python_form import json_types


def answer(context: RequestContext) -> None:
    request = context.request
    reference = Reference(str(request.function), request.version)
    with context.services.database.snapshot() as connection:
        version = look_up(connection, context.caller, reference)
        if version.status == VersionStatus.REJECTED:
            raise NotApproved(
                f"{version.decided_by} rejected {reference}" + (f": {version.note}" if version.note else ".")
            )
        closure = Resolver(connection).stored(version).closure()
    definition, request.approved = version.definition, version.status == VersionStatus.APPROVED
    request.functions = code_of(context, closure[-1])
    if not definition.keep_payloads:
        request.arguments = None
        return context.add_step(
            "answer", f"Not run: {reference} keeps no payloads, and a request keeps its result. Call it."
        )
    arguments, unclear = _arguments(context, definition)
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
        return context.add_step("answer", f"Not run, for want of a value for {', '.join(request.missing)}.")
    if request.evidence == "model_judgement":
        return context.add_step(
            "answer", "Not run: it can act on the outside, and only a model's word says that it fits."
        )
    if not request.approved and not all(node.definition.harmless for node in closure):
        request_states.mark_awaiting_approval(request)
        return context.add_step(
            "answer", f"{reference} needs grants, so it runs once a reviewer has approved it."
        )
    if not request.approved and not context.caller.can("preview"):
        return context.add_step("answer", "Not run: this token may not preview drafts.")
    context.add_step("answer", f"Running {reference}" + ("." if request.approved else " as a preview."))
    options = RunOptions(Mode.CALL if request.approved else Mode.PREVIEW, request.id)
    try:
        ran = context.services.engine.run(
            context.caller, reference, with_files(arguments, context.bench.files), options
        )
    except FunctionzError as error:
        request.execution_id = error.execution_id
        raise
    request.result, request.execution_id = ran.result, ran.execution_id
    return None


def _arguments(context: RequestContext, definition: Definition) -> tuple[dict[str, Json], list[str]]:
    """The arguments, and the parameters whose value the words leave unclear.

    Files go to the first parameters that take text, unless the requester has said where.
    """
    given, schemas = context.request.arguments, definition.input_schema["properties"]
    files = [name for name in context.bench.files if name not in (given or {}).values()]
    free = (
        n
        for n, schema in schemas.items()
        if n not in (given or {}) and "string" in (json_types(schema) or ["string"])
    )
    placed = dict(zip(free, files, strict=False))
    unclear: list[str] = []
    if given is None and len(placed) < len(schemas):
        given, unclear = extract(context, definition)
    return (given or {}) | placed, unclear
