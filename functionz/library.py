"""`Library`, the public interface. Each method hands its work to a part of the runtime.

The decorator `operation` checks the permission that the method's row in `operations` gives.
"""

import copy
import functools
import inspect
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, TypeVar, cast, overload

from functionz import limits, packs
from functionz.access.callers import Caller
from functionz.access.refusals import log_refusal
from functionz.agents import tool_formats
from functionz.audit.provenance import provenance
from functionz.audit.replays import replay
from functionz.automation.reruns import rerun
from functionz.automation.timetable import list_schedules
from functionz.catalog import figures, graph
from functionz.definitions.names import Reference
from functionz.definitions.reader import define
from functionz.definitions.slicer import define_all
from functionz.engine.batches import BatchRun, checked_rows
from functionz.engine.modes import Mode
from functionz.engine.row_calls import one_for_each_row
from functionz.engine.runs import RunOptions
from functionz.errors import Forbidden
from functionz.health import list_environments
from functionz.operations import OPERATIONS, Permission
from functionz.records.admin import Diagnosis, RevokedToken, Secret, Token
from functionz.records.audit import AuditEvent, Erasure, KeyLoss, Provenance, Pruning, Replay, Verification
from functionz.records.automation import State
from functionz.records.example_runs import ExampleReport
from functionz.records.executions import Execution, MapItem, Result
from functionz.records.functions import Change, Edge, Function, Hit, Proposal, Schedule, Server, Version
from functionz.records.packages import Environment
from functionz.records.pages import Items
from functionz.records.requests import ModelCall, Request, Step
from functionz.records.reviews import Review, Try
from functionz.records.statistics import Stats, Usage
from functionz.records.transfer import Added, Backup, Copy, Export, Move
from functionz.requests import forms, reply_forms, retry_forms
from functionz.requests.attachments import Attachments, Files
from functionz.runtime import Runtime
from functionz.search import phrasing_edits
from functionz.settings import Settings
from functionz.telemetry import report_loading
from functionz.transfer.source_folders import Sources, read_sources
from functionz.values.calls import Call, GivenFiles, read_files
from functionz.values.inputs import When
from functionz.versions.decorator import decorate
from functionz.versions.review import review

Method = TypeVar("Method", bound=Callable[..., Any])
StoredFunction = Callable[..., Any]
Examples = Sequence[Mapping[str, Any] | str]
FilePath = str | os.PathLike[str]

_CALL = RunOptions(Mode.CALL)
_PREVIEW = RunOptions(Mode.PREVIEW)


def operation(method: Method) -> Method:
    """Make a method of `Library` check the permission in its row of the table, and log every refusal."""
    row = OPERATIONS[method.__name__]

    @functools.wraps(method)
    def checked(self: "Library", /, *args: Any, **kwargs: Any) -> Any:
        try:
            if row.permission:
                self._check(row.permission)
            return method(self, *args, **kwargs)
        except Forbidden as error:
            arguments = inspect.signature(method).bind_partial(self, *args, **kwargs).arguments
            log_refusal(self._runtime.database, self._caller, row.name, arguments, error)
            raise

    return cast(Method, checked)


def _print_notices(step: Step) -> None:
    """Print only the steps that explain a long wait: for a model to load, or for a confirmation."""
    if step.step in ("model", "confirm"):
        report_loading(step.message)


class Library:
    """A library of functions.

    It acts as an admin, under the user's login name. `as_token` gives a view of it with a token's rights.
    One library may be shared by threads. It needs no `with`, because its processes end with the program.

    A function's `name` may carry a version, as in `area@2`. A time may be a datetime, ISO 8601 text, or a span
    such as `90m`, `12h` or `30d`. Every method raises a subclass of `FunctionzError`: `InvalidInput` for a bad
    argument, `NotFound` for an unknown name or identifier, `Forbidden` or `Unauthenticated` if the caller may
    not do it, and `Unavailable` if the database cannot be used. Each method names the errors that are its own.
    """

    def __init__(
        self,
        home: FilePath | None = None,
        *,
        database_url: str | None = None,
        model: str | None = None,
        **settings: Any,
    ):
        """Open the library, and create or migrate its database if need be.

        Args:
            home: The folder for its database, key and workspace.
            database_url: A SQLite or PostgreSQL URL. The default is SQLite in `home`.
            model: `local`, `none`, or a LiteLLM model name.
            **settings: Any other setting. Each takes the place of its `FUNCTIONZ_*` variable.
        """
        self._caller = Caller.local()
        self._is_view = False
        loaded = Settings.load(home=home, database_url=database_url, model=model, **settings)
        self._runtime = Runtime(loaded, self._view)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers and the embedded model, and release the database. Further use starts them again.

        On a view from `as_token` this does nothing, because other callers share those.
        """
        if not self._is_view:
            self._runtime.close()

    def as_token(self, token: str) -> Self:
        """Return a view of this library that acts with a token's name and rights.

        With single sign-on, the token may also be an access token from the provider.

        Raises:
            Unauthenticated: The token is unknown, expired or revoked.
            Forbidden: It is an access token of someone whose groups have no role.
            Busy: The token has been used too often in this minute. Each call of this method counts.
        """
        caller = self._runtime.authenticate(token)
        self._runtime.rate_limiter.count(caller.token_id)
        return self._view(caller)

    def _view(self, caller: Caller) -> Self:
        view = copy.copy(self)
        view._caller = caller
        view._is_view = True
        return view

    def _check(self, permission: Permission) -> None:
        self._runtime.tokens.confirm(self._caller)
        permission.check(self._caller)

    # Adding

    @overload
    def function(self, target: Callable[..., Any], /, **options: Any) -> StoredFunction: ...
    @overload
    def function(self, /, **options: Any) -> Callable[[Callable[..., Any]], StoredFunction]: ...
    def function(self, target: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """A decorator that adds a function as `add` does, with the imports and helpers that it uses.

        Returns a stand-in for the function. Calling that runs the stored function, in the sandbox and on record.
        """
        if target is None:
            return functools.partial(self.function, **options)
        return decorate(target, options, self.add, self._call_with_args)

    def _call_with_args(self, name: str, call: Call) -> Any:
        return self._runtime.engine.run(self._caller, name, call, _CALL).result

    @operation
    def add(self, source: str | bytes, *, force: bool = False, **options: Any) -> Change:
        """Add one function from its source, and return its version.

        An admin's version is approved and active at once, unless self-approval is off. Anyone else's is a
        draft. Source that is unchanged makes no new version.

        Args:
            source: Python source with one public function. This process reads it and never runs it.
            force: Make it active even if that breaks an earlier example or a function that depends on it.
            **options: The function's options, such as `examples`, `timeout` or `network`.

        Raises:
            InvalidSource: The text is not a function that can be stored.
            ExampleFailed: It does not give what one of its own examples says.
            Regression: It would break what works now.
        """
        return self._runtime.release.add(self._caller, [define(source, options)], force)[0]

    @operation
    def add_all(self, source: str | bytes, *, force: bool = False, **options: Any) -> list[Change]:
        """Add every public function of a source, or none of them. It takes and raises what `add` does."""
        return self._runtime.release.add(self._caller, define_all(source, options), force)

    @operation
    def add_files(self, files: Sources, *, force: bool = False) -> Added:
        """Add the public functions of ordinary Python files. The result also names those that cannot be added.

        Args:
            files: The path of a file or a folder, or a dictionary of paths and their sources.
            force: As for `add`.
        """
        return self._runtime.python_files().add_files(self._caller, files, force)

    @operation
    def edit(self, name: str, /, source: str | bytes, **options: Any) -> Change:
        """Make a new draft from a version, or from the function's pending draft, and return it.

        The options that are not given stay as they are.
        """
        return self._runtime.release.edit(self._caller, Reference.parse(name), source, options)

    @operation
    def add_pack(self, name: str, *, workspace: FilePath | None = None) -> list[Change]:
        """Add a set of functions that comes with functionz, and return their versions.

        Args:
            name: `starter` or `babyagi`.
            workspace: The folder that the pack's file functions may use. The default is one in the home folder.
        """
        return self.add_all(packs.source_of(name, workspace, self._runtime.settings.home))

    @operation
    def connect(
        self,
        namespace: str,
        url: str,
        *,
        allow: Sequence[str] = (),
        secret: str | None = None,
        approve: bool = False,
        risk: str | None = None,
        timeout: float | None = None,
    ) -> Server:
        """Add tools of an MCP server as drafts, and report what was added and what was left out.

        Args:
            namespace: The prefix of the functions' names.
            url: The server's address, for streamable HTTP.
            allow: The names of the tools to add, or patterns for them.
            secret: The name of the secret that holds the server's bearer token.
            approve: Also approve the tools that nobody has decided on before.
            risk: `high` makes each call wait for a confirmation.
            timeout: The time limit of each call, in seconds.
        """
        options = {"risk": risk, "timeout": timeout}
        return self._runtime.remote_tools.connect(
            self._caller, namespace, url, allow, secret, approve, options
        )

    # Calling

    @operation
    def call(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, on_behalf_of: str | None = None
    ) -> Any:
        """Run a function in the sandbox, and return its result in JSON form.

        Args:
            name: A function, whose active version is run, or an approved version.
            arguments: The arguments, by the names of their parameters.
            on_behalf_of: Whom the caller acts for. It goes on record and is not checked.

        Raises:
            InvalidArguments: The arguments do not fit the function.
            NotApproved: The version is a draft or was rejected, or the function is retired.
            ExecutionError: The function raised, or could not finish. Subclasses give the cause.
            AwaitingConfirmation: The function is high risk. The call is stored, and runs after `confirm`.
        """
        caller = self._caller.acting_for(on_behalf_of)
        return self._runtime.engine.run(caller, name, Call(arguments), _CALL).result

    @operation
    def run(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        files: GivenFiles | None = None,
        preview: bool = False,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
    ) -> Result:
        """Run a function as `call` does, and return its result with the execution's identifier, output and files.

        Args:
            files: For some parameters, a path or a pair of a name and bytes. The function gets the file's path.
            preview: Allow a draft, unless it has grants. A bare name then means the pending draft.
            idempotency_key: A repeat with the same key runs nothing, and gets the first answer.
        """
        caller = self._caller.acting_for(on_behalf_of)
        call = Call(arguments, files=read_files(files))
        return self._runtime.engine.run(caller, name, call, _PREVIEW if preview else _CALL, idempotency_key)

    @operation
    def submit(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        files: GivenFiles | None = None,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
    ) -> Execution:
        """Queue a call for a `serve` or `worker` process, and return its record. The arguments are those of `run`.

        Raises:
            InvalidArguments: The arguments do not fit. Whatever can be checked now is refused now.
            Busy: The queue is full.
        """
        caller = self._caller.acting_for(on_behalf_of)
        call = Call(arguments, files=read_files(files))
        return self._runtime.engine.submit(caller, name, call, idempotency_key)

    @operation
    def map(
        self,
        name: str,
        rows: Iterable[Mapping[str, Any]],
        arguments: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
    ) -> list[MapItem]:
        """Call a function for each row, and return an item for each, in order, with its `result` or its `error`.

        A row that fails does not stop the others. A function that only computes runs on all cores. If something
        stops the whole batch after its first row, each row that is left gets that as its error.

        Args:
            name: A function, whose active version is run, or an approved version.
            rows: A dictionary of arguments for each call, or a DataFrame.
            arguments: Arguments for every call. A row's own take their place.
            idempotency_key: A repeat with the same key runs only the rows that have not been finished.
            on_behalf_of: Whom the caller acts for. It goes on record and is not checked.

        Raises:
            NotApproved: The version is a draft or was rejected, or the function is retired.
            ExecutionError: The function lacks a dependency, a package or a secret.
        """
        all_rows = list(checked_rows(rows))
        items = self.imap(
            name, all_rows, arguments, idempotency_key=idempotency_key, on_behalf_of=on_behalf_of
        )
        return list(one_for_each_row(items, len(all_rows)))

    @operation
    def imap(
        self,
        name: str,
        rows: Iterable[Mapping[str, Any]],
        arguments: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
    ) -> Iterator[MapItem]:
        """Do as `map` does, but read the rows and yield the items bit by bit, so that any number fit in memory.

        An error that stops the whole batch is raised by the iterator. Closing the iterator stops the batch.
        """
        caller = self._caller.acting_for(on_behalf_of)
        runtime = self._runtime
        return BatchRun(runtime.database, runtime.engine, caller, name, arguments, idempotency_key).run(rows)

    @operation
    def wait(self, id: str, timeout: float | None = None) -> Execution:
        """Return an execution once it has ended, or as it stands after `timeout` seconds."""
        return self._runtime.execution_controls.wait(self._caller, id, timeout)

    @operation
    def confirm(self, id: str) -> Execution:
        """Let a high-risk call run, and return its record. Outside a server, it has run by then.

        Raises:
            Conflict: The execution is not waiting for a confirmation.
        """
        return self._runtime.execution_controls.confirm(self._caller, id)

    @operation
    def cancel(self, id: str) -> Execution:
        """Cancel an execution, and return its record. One that is running is killed a moment later.

        Raises:
            Conflict: The execution has already ended in another way.
        """
        return self._runtime.execution_controls.cancel(self._caller, id)

    @operation
    def test(self, name: str | None = None) -> ExampleReport:
        """Run the examples of a function or a version, or of every active function, and report each.

        They run without grants and with an empty state, and fire no trigger. A failure is reported, and not raised.
        """
        return self._runtime.example_runner.test(self._caller, name)

    @staticmethod
    def test_files(files: Sources) -> ExampleReport:
        """Do as `test` does for an export or other Python files, in a library that is thrown away afterwards.

        Args:
            files: The path of a file or a folder, or a dictionary of paths and their sources.
        """
        from functionz.transfer.folder_tests import run_folder

        sources = read_sources(files)
        installed = Settings.load().environments_folder
        with (
            tempfile.TemporaryDirectory() as home,
            Library(home, database_url="", model="none", environments=installed) as throwaway,
        ):
            runtime = throwaway._runtime
            return run_folder(runtime.database, runtime.example_runner, throwaway._caller, sources)

    # Requesting

    @operation
    def search(self, text: str, limit: int = 10) -> list[Hit]:
        """Return up to `limit` functions that are near the text in meaning or share its words, the best first."""
        return self._runtime.index().search(self._caller, text, limit, report_loading)

    @operation
    def request(
        self,
        text: str,
        examples: Examples | None = None,
        arguments: Mapping[str, Any] | None = None,
        *,
        function: str | None = None,
        retry: bool = False,
        files: Files | None = None,
        docs: Files | None = None,
        network: Sequence[str] | None = None,
        secrets: Sequence[str] | None = None,
        responses: Mapping[str, Any] | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
        on_step: Callable[[Step], None] = _print_notices,
    ) -> Request:
        """Ask for a capability. The library reuses a function or has a model write a draft, and then runs it.

        Args:
            text: What is wanted, in words.
            examples: Calls with their results, as in `"100 -> 212"` or `{"args": [100], "result": 212}`.
            arguments: What to run the function with. By default they are read from the text.
            function: The function that the text and the examples describe a change of. It gets a new draft version.
            retry: Have the model try even if the same request has failed before, and nothing has changed.
            files: Paths, or pairs of a name and bytes, that the function is to read.
            docs: Texts for the writer to read, such as the description of an API, given as `files` are.
            network: The hosts that a new function may reach.
            secrets: The names of the secrets that a new function may use.
            responses: `{URL: body}`, which stands in for the network while a new function is tested.
            wait: With False, queue the request for a server and return at once.
            idempotency_key: A repeat with the same key gets the first request.
            on_behalf_of: Whom the caller acts for. It goes on record and is not checked.
            on_step: Is called with each step as it is taken.

        Returns:
            The request. One that fails is returned too, with its `status` and `error` set. If the evidence leaves
            doubt it has a `question`, which `reply` answers.
        """
        caller = self._caller.acting_for(on_behalf_of)
        attachments = Attachments.read(files, docs)
        request = forms.for_capability(
            caller,
            text,
            examples,
            arguments,
            attachments,
            network=network,
            secrets=secrets,
            responses=responses,
        )
        request.retry = bool(retry)
        if function is not None:
            request = forms.as_change(request, caller, self._runtime.functions, function)
        return self._runtime.intake.submit(
            caller,
            request,
            wait=wait,
            on_step=on_step,
            idempotency_key=idempotency_key,
            attachments=attachments,
        )

    @operation
    def reply(
        self,
        id: str,
        text: str | None = None,
        examples: Examples | None = None,
        arguments: Mapping[str, Any] | None = None,
        *,
        yes: bool = False,
        files: Files | None = None,
        docs: Files | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
        on_step: Callable[[Step], None] = _print_notices,
    ) -> Request:
        """Answer a request's question, or say that its answer is wrong. A draft that it wrote gets a new version.

        Args:
            id: The request to reply to. It need not have a question.
            text: A correction, in words.
            examples: Calls with their true results. They stay with the function, under the caller's name.
            arguments: Values for the parameters that were `missing`, or other values than before.
            yes: The results that the request showed are right, apart from those that `examples` corrects.
            files: The request's files once more, since they were not kept.
            docs: Documents for the writer, in place of what it has read of the earlier ones.

        Returns:
            A new request, whose `follows` is `id`. The other arguments are those of `request`.

        Raises:
            Conflict: The request is still queued or running.
        """
        caller = self._caller.acting_for(on_behalf_of)
        attachments = Attachments.read(files, docs)
        request = reply_forms.for_reply(
            caller,
            self._runtime.history,
            id,
            attachments,
            text=text,
            examples=examples,
            arguments=arguments,
            yes=yes,
        )
        return self._runtime.intake.submit(
            caller,
            request,
            wait=wait,
            on_step=on_step,
            idempotency_key=idempotency_key,
            attachments=attachments,
        )

    @operation
    def retry(
        self,
        id: str,
        *,
        files: Files | None = None,
        docs: Files | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
        on_step: Callable[[Step], None] = _print_notices,
    ) -> Request:
        """Ask again for all that a request asked for, even if its failure is remembered.

        Args:
            id: A request that has failed, was cancelled or has had its draft rejected.
            files: The request's files once more, since they were not kept.
            docs: Documents for the writer, in place of what it has read of the earlier ones.

        Returns:
            A new request. The other arguments are those of `request`.

        Raises:
            Conflict: The request has not ended in one of those ways, or did not ask for code.
        """
        caller = self._caller.acting_for(on_behalf_of)
        attachments = Attachments.read(files, docs)
        request = retry_forms.for_retry(caller, self._runtime.history, id, attachments)
        return self._runtime.intake.submit(
            caller,
            request,
            wait=wait,
            on_step=on_step,
            idempotency_key=idempotency_key,
            attachments=attachments,
        )

    @operation
    def repair(
        self,
        name: str,
        examples: Examples | None = None,
        *,
        execution: str | None = None,
        expect: Any = forms.NOT_GIVEN,
        note: str | None = None,
        wait: bool = True,
        on_step: Callable[[Step], None] = _print_notices,
    ) -> Request:
        """Ask for a draft that gets a call right, and still passes the older examples. Returns as `request` does.

        Args:
            name: The function to repair.
            examples: Calls that it must get right from now on.
            execution: The identifier of the call that went wrong. With nothing else given, the last failed call.
            expect: What that call should have given.
            note: What is wrong, in words.
        """
        runtime = self._runtime
        request = forms.for_repair(
            self._caller, runtime.functions, runtime.history, name, execution, expect, examples, note
        )
        return runtime.intake.submit(self._caller, request, wait=wait, on_step=on_step)

    @operation
    def describe(
        self, name: str | None = None, *, wait: bool = True, on_step: Callable[[Step], None] = _print_notices
    ) -> list[Request]:
        """Ask for a draft with a description, and return the requests.

        With no name, ask for each active function that has neither a description nor a pending draft.
        With `wait` false, queue the requests for a server and return at once.

        Raises:
            Busy: There is no room for another request. Those that were queued before it stay queued.
        """
        requests = forms.for_descriptions(self._caller, self._runtime.functions, name)
        return [
            self._runtime.intake.submit(self._caller, one, wait=wait, on_step=on_step) for one in requests
        ]

    @operation
    def grow(
        self,
        person: str,
        count: int = 5,
        *,
        wait: bool = True,
        on_step: Callable[[Step], None] = _print_notices,
    ) -> Request:
        """Invent `count` tasks of the kind of person who is described, and request a function for each.

        All of them share the budget of one request, which is returned with its `tasks`.
        """
        request = forms.for_tasks(self._caller, person, count)
        return self._runtime.intake.submit(self._caller, request, wait=wait, on_step=on_step)

    @operation
    def follow_request(self, id: str) -> Iterator[Step]:
        """Yield a request's steps from the first, as they are taken, until it ends."""
        return self._runtime.intake.follow(self._caller, id)

    @operation
    def cancel_request(self, id: str) -> Request:
        """Cancel a request, and return it. One that is running ends at its next step.

        Raises:
            Conflict: The request has already ended in another way.
        """
        return self._runtime.intake.cancel(self._caller, id)

    # Agents

    @operation
    def tools(
        self,
        format: str = "openai",
        *,
        names: Sequence[str] | None = None,
        search: str | None = None,
        limit: int = 10,
    ) -> list[Any]:
        """Return the active functions that the caller may use, as a model's tools, in order of name.

        Args:
            format: `openai`, `anthropic` or `mcp` for schemas, or `python` for callables.
            names: Only the functions that match one of these patterns, such as `crm.*`.
            search: Only the functions that are nearest to this text.
            limit: How many a search gives.
        """
        as_tool = tool_formats.tool_builder(format, self.call)
        return [
            as_tool(found) for found in self._runtime.tool_catalog.chosen(self._caller, names, search, limit)
        ]

    @operation
    def call_tool(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        """Run the tool call that a model has made, as `run` does. The arguments may be JSON text."""
        catalog = self._runtime.tool_catalog
        function = catalog.function_for(self._caller, name)
        parsed: Any = catalog.real_arguments(
            self._caller, function, tool_formats.parse_tool_arguments(arguments)
        )
        return self.run(function, parsed)

    @operation
    def agent(
        self,
        task: str,
        *,
        mode: str = "tools",
        rounds: int = limits.AGENT_ROUNDS,
        tokens: int | None = None,
        seconds: float | None = None,
        follows: str | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
        on_step: Callable[[Step], None] = _print_notices,
    ) -> Request:
        """Have a model do a task with the library's functions, with no more than a caller's rights.

        Args:
            task: What to do, in words.
            mode: With `tools` the model names calls. With `code` it writes Python, which runs in the sandbox.
            rounds: How many times the model may be asked.
            tokens: A lower limit on tokens than the setting gives.
            seconds: A lower limit on time than the setting gives.
            follows: The identifier of an earlier run, to go on from as in a chat.

        Returns:
            The run, as a request whose `result` is the answer. The other arguments are those of `request`.
        """
        caller = self._caller.acting_for(on_behalf_of)
        request = forms.for_agent(caller, self._runtime.history, task, mode, rounds, tokens, seconds, follows)
        return self._runtime.intake.submit(
            caller, request, wait=wait, on_step=on_step, idempotency_key=idempotency_key
        )

    # Reviewing

    @operation
    def review(self, name: str, version: int | None = None) -> Review:
        """Return what bears on a draft's approval: its diff, tests, grants, warnings and dependents. Nothing is run."""
        runtime = self._runtime
        reference = Reference.parse(name, version)
        return review(
            runtime.database, runtime.history, self._caller, reference, runtime.settings.self_approval
        )

    @operation
    def try_draft(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        keep: bool = False,
        repair: bool = True,
        on_step: Callable[[Step], None] = _print_notices,
    ) -> Try:
        """Run a draft once with its grants, so that it really acts on the outside. Read its code first.

        Args:
            name: The function. A bare name means its only pending draft.
            arguments: By default, those of the draft's request or else of its first example.
            keep: After a success, store a new draft that has the responses and this call as its test.
            repair: After a failure, have the model that wrote the draft write the next one.

        Returns:
            The result or the error, and each HTTP response, with secrets masked.

        Raises:
            Conflict: The version is not a draft.
        """
        reference = Reference.parse(name)
        return self._runtime.tries.try_draft(
            self._caller, reference, arguments, keep=keep, repair=repair, on_step=on_step
        )

    @operation
    def approve(
        self, name: str, version: int | None = None, *, note: str | None = None, force: bool = False
    ) -> Change:
        """Approve a draft, with the drafts that it was tested with, make it active, and return it.

        Args:
            name: The function. A bare name means its only pending draft.
            version: The number of the draft, if the name does not carry it.
            note: Why, for the audit log.
            force: Approve it even if it breaks something, or undoes a newer version.

        Raises:
            Regression: It would break an earlier example or a function that depends on it.
            Conflict: It was rejected or has been replaced, or the version that it was made from has been.
        """
        return self._runtime.release.approve(self._caller, Reference.parse(name, version), note, force)

    @operation
    def reject(self, name: str, version: int | None = None, *, note: str | None = None) -> Change:
        """Reject a draft, and return it. A later request in the same words is told the `note`.

        Raises:
            Conflict: The version has been approved.
        """
        return self._runtime.release.reject(self._caller, Reference.parse(name, version), note)

    @operation
    def activate(
        self, name: str, version: int | None = None, *, note: str | None = None, force: bool = False
    ) -> Change:
        """Make an approved version the active one, as in a rollback, and return it.

        Raises:
            NotApproved: The version is a draft or was rejected.
            Regression: It would break what works now, and `force` was not given.
        """
        return self._runtime.release.activate(self._caller, Reference.parse(name, version), note, force)

    @operation
    def retire(self, name: str, *, note: str | None = None) -> Function:
        """Withdraw a function and reject its drafts, and return it. Its history is kept.

        Raises:
            Conflict: An active function depends on it.
        """
        return self._runtime.release.retire(self._caller, Reference.parse(name), note)

    @operation
    def teach(self, name: str, text: str | None = None, *, forget: bool = False) -> list[str]:
        """Tell search that a function serves a request in these words or, with `forget`, that it does not.

        Returns every phrasing that the function then has. With no text, nothing is changed.
        """
        return phrasing_edits.teach(self._runtime.database, self._caller, name, text, forget)

    @operation
    def tidy(self, *, unused_since: When = "90d") -> list[Proposal]:
        """Propose merging functions that behave alike, and retiring those that are unused. Nothing is changed."""
        from functionz.growth.tidy import tidy

        self._runtime.audit_log.catch_up()
        return tidy(self._runtime.growth_services(), self._caller, unused_since, report_loading)

    # Reading

    @operation
    def get(self, name: str, version: int | None = None) -> Function:
        """Return a function, with the version that is named, or else its active or its newest version."""
        return self._runtime.functions.get(self._caller, Reference.parse(name, version))

    @operation
    def functions(self, *, all: bool = False) -> Items[Function]:
        """List, by name, the functions that are active or have a draft. `all` adds the retired and the rejected."""
        return self._runtime.functions.all(self._caller, all)

    @operation
    def versions(self, name: str) -> Items[Version]:
        """List every version of a function."""
        return self._runtime.functions.versions(self._caller, name)

    @operation
    def drafts(self) -> Items[Version]:
        """List the drafts that are waiting for a review."""
        return self._runtime.functions.drafts(self._caller)

    @operation
    def executions(
        self,
        function: str | None = None,
        *,
        status: str | None = None,
        kind: str | None = None,
        parent_id: str | None = None,
        since: When | None = None,
        until: When | None = None,
        limit: int | None = None,
        version: int | None = None,
        caller: str | None = None,
        on_behalf_of: str | None = None,
        request_id: str | None = None,
        label: str | None = None,
        text: str | None = None,
        excerpt: int | None = None,
    ) -> Items[Execution]:
        """List the executions that match every filter, newest first.

        Auditors and admins see everyone's. Any other token sees its own, and a reviewer also those that await
        a confirmation.

        Most filters are compared with the field of their name. The others are these.

        Args:
            since: Only those that started at or after this time.
            until: Only those that started before this time.
            limit: The most to list.
            label: Only those of versions that have this label.
            text: Only those whose payloads hold these whole words, in any case.
            excerpt: Cut long arguments, results and output after at least this many characters. The rest is
                never read, which suits a view that shows only their start.
        """
        return self._runtime.history.executions(
            self._caller,
            function=function,
            status=status,
            kind=kind,
            parent_id=parent_id,
            since=since,
            until=until,
            limit=limit,
            version=version,
            caller=caller,
            on_behalf_of=on_behalf_of,
            request_id=request_id,
            label=label,
            text=text,
            excerpt=excerpt,
        )

    @operation
    def get_execution(self, id: str) -> Execution:
        """Return the record of one execution."""
        return self._runtime.history.execution(self._caller, id)

    @operation
    def get_file(self, execution_id: str, name: str) -> bytes:
        """Return the content of a file that an execution handed back."""
        return self._runtime.history.file(self._caller, execution_id, name)

    @operation
    def requests(self, *, kind: str | None = None) -> Items[Request]:
        """List requests, newest first.

        `kind` is `request`, `change`, `repair`, `describe`, `grow`, `agent` or `save`.
        """
        return self._runtime.history.requests(self._caller, kind)

    @operation
    def get_request(self, id: str) -> Request:
        """Return one request, with its steps so far."""
        return self._runtime.history.request(self._caller, id)

    @operation
    def prompts(self, request_id: str) -> list[ModelCall]:
        """Return what was said to the model for a request, and what it replied, in order."""
        return self._runtime.history.model_calls(self._caller, request_id)

    @operation
    def stats(self, *, since: When | None = None, by: str = "day") -> Stats:
        """Return the reuse rate, and the model calls and cost of a request, by `day`, `week` or `month`."""
        return figures.request_stats(self._runtime.database, self._caller, since, by)

    @operation
    def usage(self, name: str | None = None, *, days: int = 30) -> Usage:
        """Return calls, failures and latency for each of the last `days`, for one function or for all."""
        self._runtime.audit_log.catch_up()
        return figures.usage_of(self._runtime.database, self._caller, name, days)

    @operation
    def graph(self) -> list[Edge]:
        """Return which function calls or triggers which."""
        return graph.graph(self._runtime.database, self._caller)

    # Automation

    @operation
    def schedules(self) -> list[Schedule]:
        """Return the schedules of the active functions, each with its next time and its own last run."""
        return list_schedules(self._runtime.database, self._caller)

    @operation
    def pause(self, name: str, *, note: str | None = None) -> Function:
        """Stop a function's schedule, triggers and webhook, and return it. It can still be called.

        Triggered runs that are queued already, and their retries, wait for `resume`.
        """
        return self._runtime.automation_controls.pause(self._caller, name, note)

    @operation
    def resume(self, name: str, *, note: str | None = None) -> Function:
        """Undo a pause, and return the function. Scheduled times that have passed meanwhile are not run."""
        return self._runtime.automation_controls.resume(self._caller, name, note)

    @operation
    def adopt(self, name: str | None = None, *, runs_as: str | None = None) -> list[Function]:
        """Have functions' triggers run as the caller, in place of their approver, and return the functions.

        Args:
            name: One function.
            runs_as: In place of `name`, the name of a token. Every function that runs as it is adopted.

        Raises:
            Conflict: The function has no active version with a trigger.
        """
        return self._runtime.automation_controls.adopt(self._caller, name, runs_as)

    @operation
    def state(self, name: str) -> State:
        """Return what a function keeps in `functionz.state`. That takes a reviewer, an auditor or an admin."""
        return self._runtime.automation_controls.state(self._caller, name)

    @operation
    def reset_state(self, name: str, *, key: str | None = None, note: str | None = None) -> State:
        """Empty a function's state, or remove one `key` from it, and return what is left. It cannot be undone.

        Raises:
            Conflict: The state has no such key.
        """
        return self._runtime.automation_controls.reset_state(self._caller, name, key, note)

    @operation
    def rerun(self, id: str, *, wait: bool = True) -> Execution:
        """Make a call again that has not succeeded, with the version that is active now, and return its record.

        Unlike a replay, it is a real call: it keeps state and fires triggers. If it fails, the record says so.

        Args:
            id: The execution that failed, or was refused, skipped or cancelled.
            wait: With False, queue it for a server and return at once.

        Raises:
            Conflict: It or a retry of it has succeeded or has not ended, or its arguments were not kept.
        """
        runtime = self._runtime
        return rerun(runtime.database, runtime.engine, runtime.history, self._caller, id, wait)

    # Auditing

    @operation
    def audit(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        subject: str | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> Items[AuditEvent]:
        """List the audit events that match every filter, newest first. An event says who changed what."""
        return self._runtime.history.audit(since, until, actor=actor, action=action, subject=subject)

    @operation
    def verify(self, head: str | None = None) -> Verification:
        """Check every record against the audit chain. What is wrong is reported in the result, and not raised.

        Args:
            head: The `head` of an earlier check. With it, the removal of the newest records is noticed too.
        """
        return self._runtime.audit_log.verify(head)

    @operation
    def provenance(self, id: str, *, excerpt: int | None = None) -> Provenance:
        """Return the code behind an execution, with its approver, its request and prompts, and the calls around it.

        `excerpt` cuts the execution's payloads, as it does for `executions`.
        """
        return provenance(self._runtime.database, self._runtime.history, self._caller, id, excerpt)

    @operation
    def replay(self, id: str, *, today: bool = False, yes: bool = False) -> Replay:
        """Run a recorded call again, and report what differs. It fires no trigger.

        Args:
            id: The execution.
            today: Use the versions that are active now, in place of those that it had.
            yes: Run it even if it has grants or is high risk, and so acts on the outside again.

        Raises:
            NeedsGrants: It needs a `yes`.
            Conflict: The record lacks what a replay needs, such as its arguments.
        """
        runtime = self._runtime
        return replay(runtime.database, runtime.engine, runtime.history, self._caller, id, today, yes)

    @operation
    def erase(self, match: str, *, dry_run: bool = False) -> Erasure:
        """Erase the payloads of every record that holds the text, and report them. It cannot be undone.

        With `dry_run`, they are only reported.
        """
        return self._runtime.audit_log.erase(self._caller, match, dry_run)

    @operation
    def prune(self, before: When, *, dry_run: bool = False) -> Pruning:
        """Remove the ended executions that began before a time, and count them. `dry_run` only counts them."""
        return self._runtime.audit_log.prune(self._caller, before, dry_run)

    # Moving functions and libraries

    @operation
    def export(self, folder: FilePath | None = None, *, skills: bool = False) -> Export:
        """Return a `.py` file for each function, as a package that runs without functionz.

        Args:
            folder: Where the files are also written, in place of an earlier export's.
            skills: Give an Agent Skill for each active function instead: a folder with a `SKILL.md`.
        """
        from functionz.transfer.exports import export, export_skills

        write = export_skills if skills else export
        return write(self._runtime.database, self._runtime.keys, self._caller, folder)

    @operation
    def openapi(self) -> dict[str, Any]:
        """Return an OpenAPI 3.1 document with a typed operation for each function that the caller may call."""
        from functionz.transfer.openapi import openapi_document

        return openapi_document(self._runtime.tool_catalog.all(self._caller))

    @operation
    def import_files(
        self, files: Sources, *, force: bool = False, dry_run: bool = False, prune: bool = False
    ) -> Added:
        """Add the functions of an export, and return their versions and the plan. A draft stays a draft.

        Args:
            files: The export's folder, or the `files` that `export` returned. Files with the decorator
                `@functionz.function` may stand beside those, or in their place.
            force: Run no example, and go ahead even if something breaks.
            dry_run: Only return the plan. Nothing is changed or run.
            prune: Retire the active functions that the files lack.
        """
        return self._runtime.importer().import_files(self._caller, files, force, dry_run, prune)

    @operation
    def import_babyagi(
        self, database: FilePath | bytes, *, key: str | None = None, dry_run: bool = False
    ) -> Move:
        """Carry over a BabyAGI database, and report what came and what did not. A repeat takes only what is new.

        Args:
            database: The path of its `funztionz.db` or of its folder, or the file's content. It is only read.
            key: The key to its secrets. The default is the one in the file beside the database.
            dry_run: Only report what would be done.
        """
        from functionz.babyagi.database_import import import_database

        return import_database(self._runtime.babyagi_backend(self._caller), database, key, dry_run)

    @operation
    def backup(self, file: FilePath | None = None, *, with_key: bool = True) -> Backup:
        """Write the whole library into one new file, and describe that. Calls go on meanwhile.

        Args:
            file: The file, or the folder to make one in. The default is the current folder.
            with_key: Include the key file, without which the secrets cannot be restored.

        Raises:
            Conflict: The file exists, or the backup could not be restored with the keys at hand.
        """
        return self._runtime.backups().backup(self._caller, file, with_key)

    @operation
    def restore(self, file: FilePath, *, replace: bool = False) -> Backup:
        """Put a backup in place of this library, and describe it.

        Raises:
            Conflict: The library is not empty and `replace` was not given. With it, the library is backed up first.
        """
        return self._runtime.backups().restore(self._caller, file, replace)

    @operation
    def copy_to(self, database_url: str) -> Copy:
        """Copy the library to another database, and count the rows.

        Raises:
            Conflict: The other database is not empty, or a server is using this one.
        """
        from functionz.transfer.database_copy import copy_to

        return copy_to(self._runtime.database, self._runtime.keys, self._runtime.audit_log, database_url)

    # Administering

    @operation
    def create_token(
        self,
        name: str,
        role: str,
        *,
        allow: Sequence[str] = (),
        deny: Sequence[str] = (),
        expires: When | None = None,
    ) -> str:
        """Make a token, and return it. It cannot be read again.

        Args:
            name: The name under which its acts are recorded.
            role: `caller`, `author`, `reviewer`, `auditor` or `admin`.
            allow: Patterns, such as `crm.*`, for the only functions that it may see.
            deny: What it may not do despite its role: `requests` or `previews`.
            expires: When it stops working. A span is counted from now.

        Raises:
            Conflict: A token of that name is in use.
        """
        return self._runtime.tokens.create(self._caller, name, role, allow, deny, expires)

    @operation
    def revoke_token(self, name: str, *, token_id: int | None = None) -> RevokedToken:
        """Revoke a token from its next call on, and return it. `stopped` names the triggers that ran as it.

        Raises:
            Conflict: `token_id` is given, and the name now belongs to another token.
        """
        return self._runtime.tokens.revoke(self._caller, name, token_id)

    @operation
    def tokens(self) -> Items[Token]:
        """List the tokens, revoked ones too, without their values."""
        return self._runtime.tokens.all()

    @operation
    def set_secret(
        self,
        name: str,
        value: str,
        *,
        allow: Sequence[str] | None = None,
        unchanged_since: When | None = None,
    ) -> Secret:
        """Store a secret, encrypted, in place of any of that name. The result does not hold the value.

        Args:
            allow: Patterns, such as `crm.*`, for the only functions that may be granted it. If this is left out,
                a secret that is replaced keeps its patterns. `["*"]` allows every function again.
            unchanged_since: Raise Conflict if the secret has been set after this time.
        """
        return self._runtime.secrets.set(self._caller, name, value, allow, unchanged_since)

    @operation
    def delete_secret(self, name: str, *, unchanged_since: When | None = None) -> None:
        """Delete a secret. Calls of the functions that need it are refused from then on.

        Raises:
            Conflict: `unchanged_since` is given, and the secret has been set after that time.
        """
        self._runtime.secrets.delete(self._caller, name, unchanged_since)

    @operation
    def secrets(self) -> Items[Secret]:
        """List the secrets by name, without their values."""
        return self._runtime.secrets.all()

    @operation
    def rotate_key(self) -> int:
        """Encrypt the secrets and the inputs of queued work again under a new key, and return their number."""
        return self._runtime.secrets.rotate(self._caller)

    @operation
    def forget_key(self, *, dry_run: bool = False) -> KeyLoss:
        """Go on without a key that is lost for good, and report what was given up. It cannot be undone.

        The secrets and queued inputs under that key are given up, and so is the proof of what it signed.
        With `dry_run`, they are only reported.

        Raises:
            Conflict: No key is lost, or a server is running.
        """
        return self._runtime.audit_log.forget_key(self._caller, dry_run)

    @operation
    def working(self, *, port: int | None = None) -> AbstractContextManager[None]:
        """Return a context within which this process runs queued work and schedules, as `functionz worker` does.

        Args:
            port: The port on which the process serves the REST API, if it does. Functions are kept from it.

        Raises:
            Conflict: This process already does that for a library, or lacks the library's key.
        """
        return self._runtime.background_work(port)

    @operation
    def doctor(self) -> Diagnosis:
        """Report what the sandbox enforces here, which database and models are in use, and what needs attention."""
        return self._runtime.health.diagnose()

    @operation
    def environments(self) -> list[Environment]:
        """List the package environments, with whether each is built here and which versions run in it."""
        return list_environments(self._runtime.database, self._runtime.environments)


# For the surfaces of this package, which need more than a program does. These are not public.


def runtime_of(library: Library) -> Runtime:
    """Return the parts behind a library."""
    return library._runtime


def caller_of(library: Library) -> Caller:
    """Return whom a library acts as. Its token may have been revoked since the view was made."""
    return library._caller


def view_as(library: Library, caller: Caller) -> Library:
    """Return a view of a library that acts as a caller who has been authenticated in another way."""
    return library._view(caller)
