"""Takes a stored request to its end: finds or writes its function, answers it, and saves how it went."""

import datetime as dt
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from functionz import telemetry
from functionz.access.callers import Caller
from functionz.agents.loop import run_agent
from functionz.agents.toolbox import AgentServices
from functionz.definitions.names import Reference
from functionz.errors import (
    BadReply,
    Cancelled,
    FunctionzError,
    MissingSecret,
    NoMatch,
    RequestFailed,
    Unauthenticated,
)
from functionz.growth.changes import change
from functionz.growth.context import RequestContext, Services
from functionz.growth.descriptions import describe
from functionz.growth.follow_ups import follow_up
from functionz.growth.invented_tasks import grow
from functionz.growth.repairs import repair
from functionz.growth.saves import save
from functionz.growth.verdict import find_or_write
from functionz.jobs import request_states
from functionz.jobs.queue import Queue
from functionz.llm.client import ModelClient
from functionz.records.requests import Request, Step
from functionz.records.statuses import RequestStatus, VersionStatus
from functionz.requests import forms
from functionz.requests.answers import answer
from functionz.requests.attachments import NOTHING_ATTACHED, Attachments
from functionz.store import processes, requests, unfinished, versions
from functionz.store.database import Connection
from functionz.values.examples import THE_MODEL, given_by
from functionz.values.ids import now
from functionz.values.json_form import Json

# Lock files are named by this many digits of a fingerprint, which bounds their number at 4,096.
_LOCK_DIGITS = 3
# Beyond its budget a request may download a model and run its function. After this it is given up for lost.
_GRACE = dt.timedelta(hours=3)
_TELEMETRY_FIELDS = (
    *("id", "kind", "status", "outcome", "function", "version"),
    *("caller", "model_calls", "tokens", "error_code"),
)
_ASKED_BY_AN_AGENT = "An agent asked for this, so a model wrote the examples too."


class RequestRunner:
    """Runs requests. A request that fails is saved and returned with its error, which is not raised."""

    def __init__(
        self, services: Services, agent_services: AgentServices, queue: Queue, on_recorded: Callable[[], None]
    ):
        """`on_recorded` is called when there may be new records for the audit chain to seal."""
        self._services = services
        self._database = services.database
        self._agent_services = agent_services
        self._queue = queue
        self._on_recorded = on_recorded

    def run_now(
        self,
        caller: Caller,
        request: Request,
        on_step: Callable[[Step], None],
        attachments: Attachments,
    ) -> Request:
        """Run a synchronous request that has just been stored, and return it."""
        ended = self._run(self._new_context(caller, request, on_step, attachments))
        self._on_recorded()
        return ended

    def run_queued(self, request_id: str) -> None:
        """Claim a queued request and run it, with the rights that its caller had and still has."""
        with processes.Attending(request_id):
            with self._database.write() as connection:
                if not request_states.claim(connection, request_id):
                    return
                request = requests.get(connection, request_id)
                inputs = unfinished.read(connection, "request", request_id, "inputs")
                try:
                    caller, uploads = self._queue.caller_and_inputs(connection, request, inputs)
                except (Unauthenticated, MissingSecret) as error:
                    _mark_stopped(request, error)
                    request_states.release(connection, request)
                    return
            self._run(self._new_context(caller, request, lambda step: None, Attachments.from_call(uploads)))

    def _new_context(
        self, caller: Caller, request: Request, on_step: Callable[[Step], None], attachments: Attachments
    ) -> RequestContext:
        return RequestContext(
            self._services, caller, request, on_step, attachments.files, docs=attachments.docs
        )

    def run_for_agent(self, agent: RequestContext, text: str, examples: Json, arguments: Json) -> Request:
        """Run the request for a capability that an agent has made."""
        request = forms.for_capability(
            agent.caller, text, examples, arguments or {}, NOTHING_ATTACHED, responses=None
        )
        request.examples = given_by(request.examples, THE_MODEL)
        request.note = _ASKED_BY_AN_AGENT
        return self._run_child(agent, request)

    def _run_child(self, parent: RequestContext, request: Request) -> Request:
        """Store and run a request that another has made. It spends from its parent's allowance."""

        def tell_parent(step: Step) -> None:
            parent.add_step(step.step, step.message)

        with processes.Attending(request.id):
            with self._database.write() as connection:
                request_states.store_new(connection, request, forms.fingerprint(request, NOTHING_ATTACHED))
            child = RequestContext(
                self._services, parent.caller, request, tell_parent, None, parent.allowance
            )
            return self._run(child)

    def _run(self, context: RequestContext) -> Request:
        def telemetry_fields() -> dict[str, object]:
            return {name: getattr(context.request, name) for name in _TELEMETRY_FIELDS}

        span_name = None
        attributes = None
        if context.request.agent:
            span_name = "invoke_agent functionz"
            attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "functionz"}
        with telemetry.Observed("request", telemetry_fields, span_name, attributes):
            with self._database.write() as connection:
                longest = dt.timedelta(seconds=self._services.settings.request_seconds) + _GRACE
                request_states.set_deadline(connection, context.request, now() + longest)
            try:
                self._do_the_work(context)
            except FunctionzError as error:
                return self._finish(context.request, error)
            except BaseException as error:
                error_class = FunctionzError if isinstance(error, Exception) else Cancelled
                self._finish(
                    context.request, error_class(f"The request was stopped by {type(error).__name__}.")
                )
                raise
            return self._finish(context.request, None)

    def _do_the_work(self, context: RequestContext) -> None:
        request = context.request
        if request.kind in ("request", "change"):
            # One that is resumed after an approval has its function already.
            if request.function is None:
                self._reach_verdict(context)
            answer(context)
            return
        if request.kind == "save":
            save(context)
            return

        _check_models(request, self._services.model)
        if request.kind == "agent":
            run_agent(context, self._agent_services)
        elif request.kind == "grow":
            grow(context, lambda text: self._run_child(context, forms.new_request(context.caller, text, [])))
        elif request.kind == "repair":
            repair(context)
        else:
            describe(context)

    def _reach_verdict(self, context: RequestContext) -> None:
        request = context.request
        with self._database.connect() as connection:
            fingerprint = requests.fingerprint_of(connection, request.id)
        with _one_at_a_time(context, fingerprint):
            if request.follows:
                follow_up(context, fingerprint)
            elif request.kind == "change":
                change(context, fingerprint)
            else:
                find_or_write(context, fingerprint)

    def _finish(self, request: Request, error: FunctionzError | None) -> Request:
        """Save a request that has stopped running, and return it as it then stands."""
        _mark_stopped(request, error)
        if request.status != RequestStatus.AWAITING_APPROVAL:
            with self._database.write() as connection:
                request_states.release(connection, request)
            return request

        # The decision may have come while the request was still running. Changes take turns with decisions.
        with self._database.change() as connection:
            request_states.release(connection, request)
            is_decided = _resume_if_decided(connection, request)
        if not is_decided:
            return request
        self.run_queued(request.id)
        with self._database.connect() as connection:
            return requests.get(connection, request.id)


def _check_models(request: Request, model: ModelClient) -> None:
    """Raise NoMatch if a model that this kind of request needs is turned off."""
    if request.kind == "describe":
        needed = [model.cheap]
    elif request.kind == "grow":
        needed = [model, model.cheap]
    else:
        needed = [model]
    if all(client.enabled for client in needed):
        return
    setting = "FUNCTIONZ_CHEAP_MODEL" if model.enabled else "FUNCTIONZ_MODEL"
    doing = "run an agent" if request.kind == "agent" else request.kind
    raise NoMatch(f"It takes a model to {doing}, and {setting} is none.")


def _resume_if_decided(connection: Connection, request: Request) -> bool:
    version = versions.find(connection, Reference(str(request.function), request.version))
    if version is None or version.status == VersionStatus.DRAFT:
        return False
    request_states.resume_after_decision(connection, version.reference)
    return True


def _mark_stopped(request: Request, error: FunctionzError | None) -> None:
    request_states.mark_stopped(request, error)
    # One that will be retried has not ended, and keeps no error.
    if error and request.finished_at:
        request.error = _explain(request, error)
        request.error_code = error.code


def _explain(request: Request, error: FunctionzError) -> str:
    """Return the error's message, with what the requester should know or try next."""
    advice = ""
    if not request.has_answer and request.kind != "agent":
        advice = ". Nothing was stored."
    if request.question and not request.has_answer:
        advice += " Reply to the question to go on."
    elif request.kind in ("request", "change") and error.code in (RequestFailed.code, BadReply.code):
        advice += " Check the examples" if request.examples else " Give examples"
        advice += ", say more exactly what is wanted, or set a stronger FUNCTIONZ_MODEL."
    if not advice:
        return str(error)
    return str(error).rstrip(".") + advice


@contextmanager
def _one_at_a_time(context: RequestContext, fingerprint: str) -> Iterator[None]:
    """Make identical requests on one machine take turns, so that only the first pays for a model."""
    lock = FileLock(context.services.settings.home / "locks" / fingerprint[:_LOCK_DIGITS])
    try:
        lock.acquire(blocking=False)
    except Timeout:
        context.add_step("nominate", "Waiting for another request like this one.")
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=min(1, context.seconds_left()))
    try:
        yield
    finally:
        lock.release()
