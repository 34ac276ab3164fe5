"""Answers a request, once it has a function, by running that function on the request's arguments."""

from functionz.catalog.dependencies import Node, Resolver
from functionz.catalog.lookup import look_up
from functionz.definitions.definition import Definition
from functionz.definitions.names import Reference
from functionz.engine.modes import Mode
from functionz.engine.runs import RunOptions
from functionz.errors import FunctionzError, NotApproved
from functionz.growth.arguments.extraction import extract_arguments
from functionz.growth.arguments.file_parameters import place_files
from functionz.growth.bench import call_with_files
from functionz.growth.checks.evidence import is_page_long
from functionz.growth.context import RequestContext
from functionz.growth.outcomes import code_to_show
from functionz.jobs import request_states
from functionz.records.statuses import VersionStatus
from functionz.store.versions import StoredVersion
from functionz.values.json_form import Json


def answer(context: RequestContext) -> None:
    """Run the request's function and put the result in the request, or say in its trace why it is not run.

    A draft runs as a preview. If it needs grants, the request awaits its approval instead, and then comes here
    again. Raises NotApproved if the draft has been rejected.
    """
    request = context.request
    reference = Reference(str(request.function), request.version)
    with context.services.database.snapshot() as connection:
        version = look_up(connection, context.caller, reference)
        _check_not_rejected(version, reference)
        closure = Resolver(connection).stored(version).closure()
    definition = version.definition
    request.approved = version.status == VersionStatus.APPROVED
    request.functions = code_to_show(context, root=closure[-1])

    if not definition.keep_payloads:
        request.arguments = None
        request.offered_arguments = None
        context.add_step(
            "answer", f"Not run: {reference} keeps no payloads, and a request keeps its result. Call it."
        )
        return

    if request.kind == "change" and request.arguments is None and not context.bench.files:
        return
    if context.lacks_files:
        request.arguments = None
        context.add_step(
            "answer", "Not run: the request's files were not kept, and were not handed in again."
        )
        return

    if request.answers and request.approved and not all(node.definition.harmless for node in closure):
        context.add_step(
            "answer", "Not run again: it can act on the outside, and a reply is no order to do that."
        )
        return

    arguments, unclear = _gather_arguments(context, definition)
    request.arguments = arguments
    request.missing = _missing_parameters(definition, arguments, unclear)
    # An unknown argument is left for the call to refuse, since that error says more than a list of what is missing.
    if request.missing and not _has_unknown_argument(definition, arguments):
        context.add_step("answer", f"Not run, for want of a value for {', '.join(request.missing)}.")
    elif request.evidence == "model_judgement":
        context.add_step(
            "answer", "Not run: it can act on the outside, and only a model's word says that it fits."
        )
    elif request.approved:
        context.add_step("answer", f"Running {reference}.")
        _run(context, reference, arguments, Mode.CALL)
    else:
        _preview_or_await_approval(context, reference, closure, arguments)


def _check_not_rejected(version: StoredVersion, reference: Reference) -> None:
    if version.status != VersionStatus.REJECTED:
        return
    if version.note:
        raise NotApproved(f"{version.decided_by} rejected {reference}: {version.note}")
    raise NotApproved(f"{version.decided_by} rejected {reference}.")


def _preview_or_await_approval(
    context: RequestContext, draft: Reference, closure: list[Node], arguments: dict[str, Json]
) -> None:
    if any(node.definition.needs_grants for node in closure):
        request_states.mark_awaiting_approval(context.request)
        context.add_step("answer", f"{draft} needs grants, so it runs once a reviewer has approved it.")
    elif not context.caller.can("preview"):
        context.add_step("answer", "Not run: this token may not preview drafts.")
    else:
        context.add_step("answer", f"Running {draft} as a preview.")
        _run(context, draft, arguments, Mode.PREVIEW)


def _run(context: RequestContext, reference: Reference, arguments: dict[str, Json], mode: Mode) -> None:
    request = context.request
    call = call_with_files(arguments, context.bench.files)
    try:
        outcome = context.services.engine.run(context.caller, reference, call, RunOptions(mode, request.id))
    except FunctionzError as error:
        request.execution_id = error.execution_id
        raise
    request.result = outcome.result
    request.execution_id = outcome.execution_id


def _gather_arguments(context: RequestContext, definition: Definition) -> tuple[dict[str, Json], list[str]]:
    """Return the arguments, and the parameters whose value the words leave unclear.

    The words are read only if the requester gave no arguments, and the files do not fill every parameter.
    """
    request = context.request
    given = request.arguments or {}
    unplaced_files = [name for name in context.bench.files if name not in given.values()]
    file_arguments = place_files(definition, unplaced_files, taken=given)
    # The values in a change or in a specification are illustrations, and not the arguments of a call.
    words_hold_no_call = request.kind == "change" or is_page_long(request.text)
    if request.arguments is not None or words_hold_no_call:
        return given | file_arguments, []
    if len(file_arguments) == len(definition.input_schema["properties"]):
        return file_arguments, []
    extracted, unclear = extract_arguments(context, definition)
    return extracted | file_arguments, unclear


def _missing_parameters(definition: Definition, arguments: dict[str, Json], unclear: list[str]) -> list[str]:
    missing = [name for name in definition.required if name not in arguments]
    if missing:
        return missing
    # A default must not stand in for a value that the words may state.
    return [name for name in unclear if name not in arguments]


def _has_unknown_argument(definition: Definition, arguments: dict[str, Json]) -> bool:
    schema = definition.input_schema
    if schema["additionalProperties"]:
        return False
    return any(name not in schema["properties"] for name in arguments)
