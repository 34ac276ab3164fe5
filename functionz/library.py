"""`Library` builds the parts, and hands each call to one of them."""

import copy
import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Self, overload

from functionz import limits, packs
from functionz.access import refusals
from functionz.access.callers import Caller
from functionz.agents import tool_formats
from functionz.audit.provenance import provenance
from functionz.audit.replays import replay
from functionz.catalog import graph
from functionz.catalog.figures import usage_of
from functionz.definitions.definition import define
from functionz.definitions.names import Reference
from functionz.definitions.slicer import define_all
from functionz.engine.run_options import RunningFunction, RunOptions
from functionz.records.admin import Diagnosis, RevokedToken, Secret, Token
from functionz.records.audit import AuditEvent, KeyLoss, Provenance, Pruning, Replay, Verification
from functionz.records.executions import Execution, Result
from functionz.records.functions import Change, Edge, Function, Schedule, Server, Version
from functionz.records.pages import Items
from functionz.records.requests import ModelCall, Request, Step
from functionz.records.reviews import Review
from functionz.records.statistics import Stats, Usage
from functionz.requests import forms
from functionz.requests.forms import for_agent
from functionz.runtime import Runtime, report_loading
from functionz.settings import Settings
from functionz.transfer.source_folders import Sources
from functionz.values.calls import Call, Given, read_files
from functionz.values.inputs import When
from functionz.values.json_form import Json
from functionz.versions import remote_tools
from functionz.versions.decorator import decorate
from functionz.versions.review import review

if TYPE_CHECKING:
    from functionz.records.audit import Erasure
    from functionz.records.functions import Hit, Proposal
    from functionz.records.transfer import Added, Backup, Copy, Export, Move

Stored = Callable[..., Json]
_CALL, _PREVIEW = RunOptions("call"), RunOptions("preview")


def _default_listener(step: Step) -> None:
    if step.step in ("model", "confirm"):
        report_loading(step.message)


@refusals.recording_refusals
class Library:
    """A library of functions. It acts as admin under the user's login name; see `as_token`.

    Any setting can be given by name, and takes the place of its `FUNCTIONZ_*` variable. One library
    may be shared by threads, and needs no `with`: its processes end with the program.
    """

    def __init__(
        self,
        home: str | os.PathLike[str] | None = None,
        *,
        database_url: str | None = None,
        model: str | None = None,
        **settings: Any,
    ):
        self._parts = Runtime(Settings.load(home=home, database_url=database_url, model=model, **settings))
        self._identity = Caller.local()
        self._is_view = False
        self._parts.engine.serve_func = self._serve_func

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers and the embedded model, and release the database. Further use starts them again.

        On what `as_token` returns this does nothing, since other callers share those.
        """
        if not self._is_view:
            self._parts.close()

    def as_token(self, token: str) -> Self:
        """The same library, acting with a token's name and rights. Each use counts towards its rate."""
        return self._as(self._parts.tokens.authenticate(token))

    def _view(self, caller: Caller) -> Self:
        view = copy.copy(self)
        view._identity = caller
        view._is_view = True
        return view

    def _as(self, caller: Caller) -> Self:
        self._parts.rates.count(caller)
        return self._view(caller)

    def _as_caller(self) -> Self:
        return self._view(self._identity.as_caller())

    def _serve_func(
        self, body: RunningFunction, method: str, args: list[Json], kwargs: dict[str, Json]
    ) -> Json:
        from functionz.babyagi.stored_func import serve

        return serve(self._view(body.caller), body, method, args, kwargs)

    def _refused(self, operation: str, subject: str, reason: str) -> None:
        refusals.record(self._parts.database, self._identity, operation, subject, reason)

    @property
    def _caller(self) -> Caller:
        """The identity, if it still holds. The engine checks that itself, and records a refusal."""
        return self._parts.tokens.confirm(self._identity)

    # Adding

    @overload
    def function(self, target: Callable[..., Any], /, **options: Any) -> Stored: ...
    @overload
    def function(self, /, **options: Any) -> Callable[[Callable[..., Any]], Stored]: ...
    def function(self, target: Callable[..., Any] | None = None, /, **options: Any) -> Any:
        """A decorator that adds the function. Calling the result goes through the sandbox and the log."""
        if target is None:
            return functools.partial(self.function, **options)
        return decorate(target, options, self.add, self._result)

    def _result(self, name: str, call: Call, on_behalf_of: str | None = None) -> Json:
        return self._parts.engine.run(self._identity.acting_for(on_behalf_of), name, call, _CALL).result

    def add(self, source: str | bytes, *, force: bool = False, **options: Any) -> Change:
        """Add one function from its source, which is read and never run here."""
        self._caller.require("add")
        return self._parts.release.add(self._caller, [define(source, options)], force)[0]

    def add_all(self, source: str | bytes, *, force: bool = False, **options: Any) -> list[Change]:
        """Add every public function of a source, or none of them."""
        self._caller.require("add")
        return self._parts.release.add(self._caller, define_all(source, options), force)

    def add_files(self, files: Sources, *, force: bool = False) -> "Added":
        """Add the public functions of a file or a folder of ordinary Python, and name those that cannot be added.

        In place of a path, `files` may be a dictionary of paths and their sources.
        """
        from functionz.transfer.python_files import add_files

        return add_files(self._parts, self._caller, files, force)

    def edit(self, name: str, /, source: str | bytes, **options: Any) -> Change:
        """A new draft from a version, or from the function's pending draft. It keeps the options that are not given."""
        return self._parts.release.edit(self._caller, Reference.parse(name), source, options)

    # Using

    def call(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, on_behalf_of: str | None = None
    ) -> Json:
        """The result of the active version, or of `name@2`, in its JSON form."""
        return self._result(name, Call(arguments), on_behalf_of)

    def run(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        files: Given | None = None,
        preview: bool = False,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
    ) -> Result:
        """As `call`, with the execution's identifier, version, output and files. A preview may run a draft."""
        call, context = Call(arguments, files=read_files(files)), _PREVIEW if preview else _CALL
        return self._parts.engine.run(
            self._identity.acting_for(on_behalf_of), name, call, context, idempotency_key
        )

    def submit(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        files: Given | None = None,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
    ) -> Execution:
        """Queue a call, for a `serve` or `worker` process to run."""
        return self._parts.engine.submit(
            self._identity.acting_for(on_behalf_of),
            name,
            Call(arguments, files=read_files(files)),
            idempotency_key,
        )

    def wait(self, id: str, timeout: float | None = None) -> Execution:
        """The execution once it has ended, or as it stands after `timeout` seconds."""
        return self._parts.wait(self._caller, id, timeout)

    def confirm(self, id: str) -> Execution:
        """Say yes to a high-risk call. Outside a server, it has run by the time this returns."""
        return self._parts.confirm(self._caller, id)

    def cancel(self, id: str) -> Execution:
        return self._parts.cancel(self._caller, id)

    def search(self, text: str, limit: int = 10) -> "list[Hit]":
        return self._parts.index.search(self._caller, text, limit, report_loading)

    def request(
        self,
        text: str,
        examples: Sequence[Mapping[str, Any] | str] | None = None,
        arguments: Mapping[str, Any] | None = None,
        *,
        files: forms.Files | None = None,
        network: Sequence[str] | None = None,
        secrets: Sequence[str] | None = None,
        responses: Mapping[str, Any] | None = None,
        wait: bool = True,
        idempotency_key: str | None = None,
        on_behalf_of: str | None = None,
        on_step: Callable[[Step], None] = _default_listener,
    ) -> Request:
        """Ask for a capability. A request that fails is returned, with `status` and `error` set.

        `network` and `secrets` are the grants that a new function may have. `responses`, as {URL: body},
        stand in for the network while it is tested.
        """
        caller, handed = self._caller.acting_for(on_behalf_of), forms.attached(files)
        asked = forms.for_capability(
            caller, text, examples, arguments, handed, network=network, secrets=secrets, responses=responses
        )
        return self._parts.request(caller, asked, wait, on_step, idempotency_key, handed)

    def repair(
        self,
        name: str,
        examples: Sequence[Mapping[str, Any] | str] | None = None,
        *,
        execution: str | None = None,
        expect: Any = forms.UNSTATED,
        note: str | None = None,
        wait: bool = True,
        on_step: Callable[[Step], None] = _default_listener,
    ) -> Request:
        """Ask for a draft that gets a call right, and all the older examples. By default, the last failed call."""
        caller, parts = self._caller, self._parts
        asked = forms.for_repair(
            caller, parts.functions, parts.history, name, execution, expect, examples, note
        )
        return parts.request(caller, asked, wait, on_step)

    def describe(
        self, name: str | None = None, *, on_step: Callable[[Step], None] = _default_listener
    ) -> list[Request]:
        """Ask for a draft with a description: of one function, or of each that has none."""
        caller = self._caller
        wanted = forms.for_descriptions(caller, self._parts.functions, name)
        return [self._parts.request(caller, asked, True, on_step) for asked in wanted]

    def grow(
        self,
        person: str,
        count: int = 5,
        *,
        wait: bool = True,
        on_step: Callable[[Step], None] = _default_listener,
    ) -> Request:
        """Invent such a person's tasks and request each, all within the budget of one request."""
        caller = self._caller
        return self._parts.request(caller, forms.for_tasks(caller, person, count), wait, on_step)

    def follow_request(self, id: str) -> Iterator[Step]:
        """A request's steps, as they are taken, until it ends."""
        return self._parts.intake.follow(self._caller, id)

    def cancel_request(self, id: str) -> Request:
        self._parts.intake.cancel(self._caller, id)
        return self.get_request(id)

    # Agents

    def tools(
        self,
        format: str = "openai",
        *,
        names: Sequence[str] | None = None,
        search: str | None = None,
        limit: int = 10,
    ) -> list[Any]:
        """The active functions that the caller may use, by name: as `openai`, `anthropic` or `mcp` schemas,
        or as `python` callables. `names` are patterns. With `search`, only the nearest `limit`."""
        shape = tool_formats.shaper(format, self.call)
        return list(map(shape, self._parts.tool_catalog.chosen(self._caller, names, search, limit)))

    def call_tool(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Result:
        """Run what a model has asked for, by the tool's name and with its arguments, which may be JSON text."""
        return self.run(
            self._parts.tool_catalog.function_for(self._identity, name), tool_formats.arguments_in(arguments)
        )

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
        on_step: Callable[[Step], None] = _default_listener,
    ) -> Request:
        """Have a model do a task with the library's functions, as a caller. Its answer is the `result`.

        The mode is `tools` or `code`. `follows` is the identifier of an earlier run, to go on from as in a chat.
        """
        caller, parts = self._caller.acting_for(on_behalf_of), self._parts
        asked = for_agent(caller, parts.history, task, mode, rounds, tokens, seconds, follows)
        return parts.request(caller, asked, wait, on_step, idempotency_key)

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
        """Add the allowed tools of an MCP server, as drafts. `approve` approves those that nobody has decided on.

        `secret` names the secret that holds the server's bearer token.
        """
        parts, options = self._parts, {"risk": risk, "timeout": timeout}
        return remote_tools.connect(
            parts.database,
            parts.keys,
            parts.release,
            self._caller,
            namespace,
            url,
            allow,
            secret,
            approve,
            options,
        )

    def add_pack(self, name: str, *, workspace: str | os.PathLike[str] | None = None) -> list[Change]:
        """Add a set of functions that comes with functionz. The workspace is by default a folder in the home."""
        self._caller.require_whole("administer")
        return self.add_all(packs.source_of(name, workspace, self._parts.settings.home))

    # Reviewing

    def review(self, name: str, version: int | None = None) -> Review:
        """What bears on a draft's approval: diff, tests, grants, warnings and dependents. Nothing is run."""
        parts, reference = self._parts, Reference.parse(name, version)
        return review(parts.database, parts.history, self._caller, reference, parts.settings.self_approval)

    def approve(
        self, name: str, version: int | None = None, *, note: str | None = None, force: bool = False
    ) -> Change:
        return self._parts.release.approve(self._caller, Reference.parse(name, version), note, force)

    def reject(self, name: str, version: int | None = None, *, note: str | None = None) -> Change:
        return self._parts.release.reject(self._caller, Reference.parse(name, version), note)

    def activate(
        self, name: str, version: int | None = None, *, note: str | None = None, force: bool = False
    ) -> Change:
        return self._parts.release.activate(self._caller, Reference.parse(name, version), note, force)

    def retire(self, name: str, *, note: str | None = None) -> Function:
        return self._parts.release.retire(self._caller, Reference.parse(name), note)

    def teach(self, name: str, text: str | None = None, *, forget: bool = False) -> list[str]:
        """Tell search that the function serves a request in these words. Gives all that it has learnt."""
        return self._parts.teach(self._caller, name, text, forget)

    def tidy(self, *, unused_since: When = "90d") -> "list[Proposal]":
        """Propose merging functions that behave alike, and retiring unused ones. Nothing is changed."""
        return self._parts.tidy(self._caller, unused_since, report_loading)

    # Reading

    def get(self, name: str, version: int | None = None) -> Function:
        return self._parts.functions.get(self._caller, Reference.parse(name, version))

    def functions(self, *, all: bool = False) -> Items[Function]:
        """The functions that are active or have a draft; with `all`, the retired and rejected too."""
        return self._parts.functions.all(self._caller, all)

    def versions(self, name: str) -> Items[Version]:
        return self._parts.functions.versions(self._caller, name)

    def drafts(self) -> Items[Version]:
        return self._parts.functions.drafts(self._caller)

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
        """Newest first. `text` is looked for in the payloads, as whole words and in any case.

        With `excerpt`, long arguments, results and output are cut after at least that many characters, and the
        rest is never read. That is for a view that shows only their start.
        """
        return self._parts.history.executions(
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

    def get_execution(self, id: str) -> Execution:
        return self._parts.history.execution(self._caller, id)

    def get_file(self, execution_id: str, name: str) -> bytes:
        """A file that an execution handed back."""
        return self._parts.history.file(self._caller, execution_id, name)

    def requests(self, *, kind: str | None = None) -> Items[Request]:
        """Newest first."""
        return self._parts.history.requests(self._caller, kind)

    def get_request(self, id: str) -> Request:
        return self._parts.history.request(self._caller, id)

    def prompts(self, request_id: str) -> list[ModelCall]:
        """What was said to the model for a request, and what it replied."""
        return self._parts.history.model_calls(self._caller, request_id)

    def stats(self, *, since: When | None = None, by: str = "day") -> Stats:
        """The reuse rate, and model calls and cost per request, by day, week or month."""
        return self._parts.stats(self._caller, since, by)

    def usage(self, name: str | None = None, *, days: int = 30) -> Usage:
        """Calls, failures and latency by day: of one function, or of all."""
        self._parts.log.catch_up()
        return usage_of(self._parts.database, self._caller, name, days)

    def graph(self) -> list[Edge]:
        """Which function calls or triggers which."""
        return graph.graph(self._parts.database, self._caller)

    def schedules(self) -> list[Schedule]:
        return graph.schedules(self._parts.database, self._caller)

    # Auditing

    def audit(
        self,
        *,
        actor: str | None = None,
        action: str | None = None,
        subject: str | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> Items[AuditEvent]:
        """Newest first."""
        return self._parts.history.audit(
            self._caller, since, until, actor=actor, action=action, subject=subject
        )

    def verify(self, head: str | None = None) -> Verification:
        """Check every record against the audit chain. `head` is an earlier check's, and catches a cut tail."""
        return self._parts.log.verify(self._caller, head)

    def provenance(self, id: str, *, excerpt: int | None = None) -> Provenance:
        """The code behind an execution, with its approver, its request and prompts, and the calls around it.

        `excerpt` cuts the execution's payloads, as it does for `executions`.
        """
        return provenance(self._parts.database, self._parts.history, self._caller, id, excerpt)

    def replay(self, id: str, *, today: bool = False, yes: bool = False) -> Replay:
        """Run a call again, on the versions that it had or on today's. With grants, that needs a `yes`."""
        parts = self._parts
        return replay(parts.database, parts.engine, parts.history, self._caller, id, today, yes)

    def erase(self, match: str, *, dry_run: bool = False) -> "Erasure":
        """Erase the payloads of every record that holds the text. It cannot be undone."""
        return self._parts.log.erase(self._caller, self._parts.engine.queue, match, dry_run)

    def prune(self, before: When, *, dry_run: bool = False) -> Pruning:
        """Remove the executions that began before a time, and have ended."""
        return self._parts.log.prune(self._caller, before, dry_run)

    # Moving

    def export(self, folder: str | os.PathLike[str] | None = None) -> "Export":
        """A `.py` file for each function, as a package that runs without functionz. With a folder, it is written."""
        from functionz.transfer.exports import export

        return export(self._parts, self._caller, folder)

    def import_files(self, files: Sources, *, force: bool = False) -> "Added":
        """Take in an export, from its folder or as its `files`. With `force`, no example is run."""
        from functionz.transfer.imports import import_files

        return import_files(self._parts, self._caller, files, force)

    def import_babyagi(
        self, database: str | os.PathLike[str] | bytes, *, key: str | None = None, dry_run: bool = False
    ) -> "Move":
        """Carry over a BabyAGI database. The key is by default the one in the file beside it."""
        from functionz.babyagi.database_import import move_in

        return move_in(self._parts, self._caller, database, key, dry_run)

    def backup(self, file: str | os.PathLike[str] | None = None, *, with_key: bool = True) -> "Backup":
        """Write the whole library to a new file, or to one in the folder that is named."""
        from functionz.transfer.backups import backup

        return backup(self._parts, self._caller, file, with_key)

    def restore(self, file: str | os.PathLike[str], *, replace: bool = False) -> "Backup":
        """Put a backup in place. A library that is not empty needs `replace`, and is backed up first."""
        from functionz.transfer.backups import restore

        return restore(self._parts, self._caller, file, replace)

    def copy_to(self, database_url: str) -> "Copy":
        """Copy the library to an empty database. No server may be using this one."""
        from functionz.transfer.database_copy import copy_to

        return copy_to(self._parts, self._caller, database_url)

    # Administering

    def create_token(
        self,
        name: str,
        role: str,
        *,
        allow: Sequence[str] = (),
        deny: Sequence[str] = (),
        expires: When | None = None,
    ) -> str:
        """A new token. It cannot be read again."""
        return self._parts.tokens.create(self._caller, name, role, allow, deny, expires)

    def revoke_token(self, name: str) -> RevokedToken:
        """Revoke a token from its next call on. `stopped` names the triggers and schedules that ran as it."""
        return self._parts.tokens.revoke(self._caller, name)

    def tokens(self) -> Items[Token]:
        return self._parts.tokens.all(self._caller)

    def set_secret(self, name: str, value: str) -> Secret:
        return self._parts.secrets.set(self._caller, name, value)

    def delete_secret(self, name: str) -> None:
        self._parts.secrets.delete(self._caller, name)

    def secrets(self) -> Items[Secret]:
        return self._parts.secrets.all(self._caller)

    def rotate_key(self) -> int:
        """Encrypt secrets and queued inputs anew, under a new key. Gives their number."""
        return self._parts.secrets.rotate(self._caller)

    def forget_key(self, *, dry_run: bool = False) -> KeyLoss:
        """Go on without a key that is lost for good. It cannot be undone, and no server may be running.

        The secrets and queued inputs under that key are given up, and so is the proof of what it signed.
        Returns what was given up or, with `dry_run`, would be. Raises Conflict if no key is lost.
        """
        return self._parts.log.forget_key(self._caller, dry_run)

    def working(self, *, port: int | None = None) -> AbstractContextManager[None]:
        """Within this block, the process runs background work and schedules, as `worker` does.

        `port` is where it serves the REST API, if it does. Functions are kept from that port.
        """
        return self._parts.working(self._caller, port)

    def doctor(self) -> Diagnosis:
        """What is enforced here, and which database and models are in use."""
        return self._parts.diagnose(self._caller)
