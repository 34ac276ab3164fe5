"""Runs the function that serves a request: step 7."""

from functionz.catalog.functions import look_up
from functionz.engine.calls import Call, Context
from functionz.errors import FunctionzError
from functionz.growth.extraction import extract
from functionz.growth.work import Work
from functionz.spec.names import Reference


def answer(work: Work) -> None:
    request = work.request
    reference = Reference(str(request.function), request.version)
    with work.means.database.connect() as connection:
        definition = look_up(connection, work.caller, reference).definition
    arguments = request.arguments = (
        extract(work, definition) if request.arguments is None else request.arguments
    )
    unknown = (
        not definition.input_schema["additionalProperties"]
        and arguments.keys() - definition.input_schema["properties"]
    )
    request.missing = [name for name in definition.required if name not in arguments]
    if request.missing and not unknown:
        return work.say("answer", f"Not run, for want of a value for {', '.join(request.missing)}.")
    if not request.approved and not work.caller.can("preview"):
        return work.say("answer", "Not run: this token may not preview drafts.")
    work.say("answer", f"Running {reference}" + ("." if request.approved else " as a preview."))
    context = Context("call" if request.approved else "preview", request.id)
    try:
        ran = work.means.engine.run(work.caller, reference, Call(arguments), context)
    except FunctionzError as error:
        request.execution_id = error.execution_id
        raise
    request.result, request.execution_id = ran.result, ran.execution_id
    return None
