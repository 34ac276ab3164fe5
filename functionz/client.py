"""The library's operations over HTTP, which the commands use when FUNCTIONZ_URL is set. Answers stay JSON.

An operation needs no code here unless its method and its route take or give different things: `Client` builds
every other from its row in `operations`.
"""

import json
import re
import string
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, get_origin
from urllib.parse import quote

import httpx

from functionz import limits
from functionz.definitions import source_text
from functionz.definitions.names import Reference, sole_draft
from functionz.errors import AwaitingConfirmation, FunctionzError, InvalidInput, Unavailable
from functionz.operation_inputs import Paging
from functionz.operations import OPERATIONS, Operation
from functionz.records.executions import MapItem
from functionz.records.pages import Page
from functionz.transfer.skill_folders import write_skills
from functionz.transfer.source_folders import Sources, read_sources, write_export
from functionz.values.calls import GivenFiles, read_files
from functionz.values.json_form import dumps, record_to_json

OnStep = Callable[[Any], None]

_PATH_PARAMETER = re.compile(r"\{(\w+)(:path)?\}")
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25
# Each request of a batch has at most this many times the rows of the one before.
_ROWS_GROWTH = 4


class Client:
    """A library behind a server. Its methods take what those of `Library` take, and raise the same errors."""

    def __init__(self, url: str, token: str):
        if not url.startswith(("http://", "https://")):
            raise InvalidInput("FUNCTIONZ_URL must begin with http:// or https://.")
        if not token or not token.isascii() or not token.isprintable():
            raise InvalidInput("FUNCTIONZ_URL is set, so FUNCTIONZ_TOKEN must hold a token of that server.")
        self._url = url.rstrip("/").removesuffix("/api/v1")
        self.mcp_address = (f"{self._url}/mcp", token)
        timeout = httpx.Timeout(limits.MAX_TIMEOUT_SECONDS, connect=_CONNECT_SECONDS)
        self._http = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=timeout)

    def close(self) -> None:
        """Close the connections to the server."""
        self._http.close()

    # Any operation, from its row

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in OPERATIONS or OPERATIONS[name].route is None:
            raise AttributeError(f"A server offers no operation {name!r}.")
        return partial(self._perform, name)

    def _perform(self, operation_name: str, /, *args: Any, **kwargs: Any) -> Any:
        """Return what the method of `Library` would, as JSON: a record, a list, or a list to read by pages.

        Positional arguments fill the parameters of the path, and then the fields of the input, in order.
        """
        operation = OPERATIONS[operation_name]
        names = [name for name, _ in _PATH_PARAMETER.findall(operation.path)]
        if operation.input:
            names += operation.input.model_fields
        arguments = dict(zip(names, args, strict=False)) | kwargs
        if operation.input and issubclass(operation.input, Paging):
            return RemoteItems(self, operation_name, arguments)
        answer = self.send(operation_name, arguments)
        if get_origin(operation.output) is Page:
            return answer["items"]
        return answer

    def send(self, operation_name: str, arguments: Mapping[str, Any]) -> Any:
        """Send an operation's request, and return its JSON answer."""
        with self.stream(operation_name, arguments) as response:
            return json.loads(response.read())

    @contextmanager
    def stream(self, operation_name: str, arguments: Mapping[str, Any]) -> Iterator[httpx.Response]:
        """Send an operation's request, and give the response while it is being read. A problem is raised."""
        operation = OPERATIONS[operation_name]
        path, fields = _fill_path(operation, arguments)
        contents = _request_contents(operation, fields)
        try:
            with self._http.stream(operation.method, f"{self._url}/api/v1{path}", **contents) as response:
                if not response.is_success:
                    raise _error_of(json.loads(response.read()))
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The server at {self._url} (FUNCTIONZ_URL) gave no answer: {error}.") from None
        except (ValueError, KeyError, TypeError):
            raise Unavailable(f"{self._url} (FUNCTIONZ_URL) does not answer as functionz does.") from None

    # Operations that send or receive files

    def add_all(self, source: str | bytes, **options: Any) -> Any:
        """Add every public function of a source."""
        return self._perform("add_all", code=source_text.clean(source), **options)

    def edit(self, name: str, source: bytes, **options: Any) -> Any:
        """Make a new draft from a version."""
        return self._perform("edit", name, code=source_text.clean(source), **options)

    def add_files(self, files: Sources, *, force: bool) -> Any:
        """Read a file or a folder of Python here, and add its functions."""
        return self._perform("add_files", files=_source_texts(files), force=force)

    def import_files(self, files: Sources, *, force: bool, dry_run: bool = False, prune: bool = False) -> Any:
        """Read an export here, and import it."""
        # An older server would refuse the newer fields, even as false.
        flags = {name: True for name, is_set in (("dry_run", dry_run), ("prune", prune)) if is_set}
        return self._perform("import_files", files=_source_texts(files), force=force, **flags)

    def export(self, folder: Path, *, skills: bool) -> Any:
        """Write the server's functions into a folder here."""
        # An older server would refuse the parameter, even as false.
        exported = self._perform("export", skills=skills or None)
        write = write_skills if skills else write_export
        return exported | {"removed": write(folder, exported["files"])}

    def import_babyagi(self, database: Path, **fields: Any) -> Any:
        """Read a BabyAGI database here, and import it."""
        from functionz.babyagi.database_reader import database_bytes

        return self._perform("import_babyagi", database=database_bytes(database), **fields)

    def get_file(self, execution_id: str, name: str) -> bytes:
        """Download a file that an execution handed back."""
        with self.stream("get_file", {"id": execution_id, "name": name}) as response:
            return response.read()

    # Calls

    def run(
        self, name: str, arguments: Mapping[str, Any], *, files: GivenFiles, preview: bool, **fields: Any
    ) -> Any:
        """Call or preview a function."""
        operation_name = "preview" if preview else "run"
        answer = self._perform(operation_name, name, arguments=arguments, files=_uploads(files), **fields)
        if answer.get("status") == "awaiting_confirmation":
            raise AwaitingConfirmation.of(answer["function"], answer["id"])
        return answer

    def submit(self, name: str, arguments: Mapping[str, Any], *, files: GivenFiles, **fields: Any) -> Any:
        """Queue a call."""
        return self._perform("run", name, arguments=arguments, files=_uploads(files), wait=False, **fields)

    def imap(
        self, name: str, rows: Iterable[Any], arguments: Mapping[str, Any], **fields: Any
    ) -> Iterator[MapItem]:
        """Call a function for each row, with as many rows in a request as the server runs in about a second."""
        remaining = iter(rows)
        size = 1
        while chunk := list(islice(remaining, size)):
            began = time.monotonic()
            items = self._perform("map", name, rows=chunk, arguments=arguments, **fields)
            rows_a_second = len(chunk) / (time.monotonic() - began)
            size = max(1, min(int(rows_a_second), _ROWS_GROWTH * size, limits.UPLOADED_ROWS))
            for item in items:
                yield MapItem(**item)

    def wait(self, id: str) -> Any:
        """Poll an execution until it has ended."""
        while True:
            record = self.get_execution(id)
            if record["finished_at"] is not None:
                return record
            time.sleep(_POLL_SECONDS)

    # Requests, which are queued and then followed, so that their steps show as they are taken

    def request(
        self,
        text: str,
        examples: Sequence[Any],
        arguments: Any,
        **fields: Any,
    ) -> Any:
        """Ask for a capability."""
        return self._start(
            "request", text=text, examples=examples, arguments=arguments, **_with_uploads(fields)
        )

    def reply(self, id: str, **fields: Any) -> Any:
        """Reply to a request."""
        return self._start("reply", id=id, **_with_uploads(fields))

    def retry(self, id: str, **fields: Any) -> Any:
        """Make a request again."""
        return self._start("retry", id=id, **_with_uploads(fields))

    def repair(self, name: str, examples: Sequence[Any] | None, **fields: Any) -> Any:
        """Ask for a repair."""
        return self._start("repair", name=name, examples=examples, **fields)

    def grow(self, person: str, count: int, **fields: Any) -> Any:
        """Ask for the functions that a kind of person needs."""
        return self._start("grow", person=person, count=count, **fields)

    def agent(self, task: str, **fields: Any) -> Any:
        """Have the agent do a task."""
        return self._start("agent", task=task, **fields)

    def describe(self, name: str | None, *, on_step: OnStep, **fields: Any) -> Any:
        """Ask for descriptions. The route answers when all are done, so no step is shown."""
        return self._perform("describe", name=name, **fields)

    def try_draft(
        self, name: str, arguments: Mapping[str, Any] | None, *, on_step: OnStep, **fields: Any
    ) -> Any:
        """Try a draft. The route answers when any repair is done too, so no step is shown."""
        return self._perform("try_draft", name, arguments=arguments, **fields)

    def _start(self, operation_name: str, /, *, wait: bool, on_step: OnStep, **fields: Any) -> Any:
        request = self._perform(operation_name, **fields)
        if not wait:
            return request
        with self.stream("follow_request", {"id": request["id"]}) as response:
            for line in response.iter_lines():
                if line.startswith("data:"):
                    event = json.loads(line.removeprefix("data:"))
                    # The last event is the whole request, and not a step.
                    if "seconds" in event:
                        on_step(event)
        return self.get_request(request["id"])

    # Decisions, whose routes need the number of a version

    def approve(self, name: str, **fields: Any) -> Any:
        """Approve a draft."""
        return self._decide("approve", Reference.parse(name), fields)

    def reject(self, name: str, **fields: Any) -> Any:
        """Reject a draft."""
        return self._decide("reject", Reference.parse(name), fields)

    def activate(self, name: str, **fields: Any) -> Any:
        """Make an approved version the active one."""
        return self._decide("activate", Reference.parse(name).numbered(), fields)

    def _decide(self, operation_name: str, reference: Reference, fields: Mapping[str, Any]) -> Any:
        version = reference.version
        if version is None:
            function = self.get(reference.name)
            version = sole_draft(reference.name, function["drafts"]).version or function["version"]
        return self._perform(operation_name, reference.name, version, **fields)

    # Operations whose method returns one field of the route's answer

    def create_token(self, name: str, role: str, **fields: Any) -> str:
        """Make a token, and return it."""
        return str(self._perform("create_token", name=name, role=role, **fields)["token"])

    def rotate_key(self) -> int:
        """Rotate the key, and return the number of values that were encrypted again."""
        return int(self._perform("rotate_key")["reencrypted"])


class RemoteItems:
    """A list on a server, which is read as `Items` is."""

    def __init__(self, client: Client, operation_name: str, filters: Mapping[str, Any]):
        self._client = client
        self._operation_name = operation_name
        self._filters = filters

    def page(self, limit: int = 50, cursor: str | None = None) -> Any:
        """Return one page, as JSON."""
        return self._client.send(self._operation_name, {**self._filters, "limit": limit, "cursor": cursor})

    def export(self, format: str) -> Iterator[str]:
        """Yield the text of the whole list, as `jsonl` or `csv`."""
        arguments = {**self._filters, "format": format}
        with self._client.stream(f"export_{self._operation_name}", arguments) as response:
            yield from response.iter_text()


def _fill_path(operation: Operation, arguments: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the operation's path with its parameters filled in, and the arguments that are left."""
    fields = dict(arguments)

    def fill(parameter: re.Match[str]) -> str:
        name, is_path = parameter.groups()
        value = str(fields.pop(name))
        if is_path:
            return quote(value)
        if name == "name" and operation.path.startswith("/functions/"):
            return quote(str(Reference.parse(value)))
        # Dots are escaped too, because a client would resolve `..` into another route.
        return quote(value, safe="", errors="replace").replace(".", "%2E") or "%20"

    return _PATH_PARAMETER.sub(fill, operation.path), fields


def _with_uploads(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a request or a reply, with the contents of its files and documents in place of paths."""
    return {
        **fields,
        "files": _attachments(fields.get("files")),
        "docs": _attachments(fields.get("docs")) or None,
    }


def _attachments(paths: Sequence[str] | None) -> list[Any]:
    by_position = {str(position): path for position, path in enumerate(paths or ())}
    return list(_uploads(by_position).values())


def _request_contents(operation: Operation, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the query, or the body and the headers, as arguments for httpx."""
    if operation.method in ("GET", "DELETE"):
        return {"params": {name: _query_value(value) for name, value in fields.items() if value is not None}}
    headers = {}
    key = fields.pop("idempotency_key", None)
    if key is not None:
        headers["Idempotency-Key"] = quote(key, safe=string.punctuation + " ", errors="replace")
    body = {name: value for name, value in fields.items() if not _is_unset(operation, name, value)}
    return {"content": dumps(record_to_json(body)), "headers": headers}


def _is_unset(operation: Operation, name: str, value: object) -> bool:
    """Whether a field says nothing. It is then left out, because an older server would refuse a newer field."""
    field = operation.input.model_fields.get(name) if operation.input else None
    if field is None or value is not None:
        return False
    # In a field that takes any JSON, null is a value.
    return field.default is None and field.annotation is not Any


def _query_value(value: object) -> str | list[str]:
    """Return a value as text that a URL can hold, which a lone surrogate is not."""
    if isinstance(value, list):
        return [str(item).encode(errors="replace").decode() for item in value]
    return str(value).encode(errors="replace").decode()


def _error_of(problem: dict[str, Any]) -> FunctionzError:
    error_class = FunctionzError.for_code(problem["code"])
    return error_class(
        problem["detail"], execution_id=problem.get("execution_id"), traceback=problem.get("traceback")
    )


def _uploads(files: GivenFiles) -> dict[str, dict[str, str | bytes]]:
    uploads = read_files(files)
    return {parameter: {"name": name, "content": data} for parameter, (name, data) in uploads.items()}


def _source_texts(files: Sources) -> dict[str, str]:
    texts = {}
    for path, data in read_sources(files).items():
        try:
            texts[path] = source_text.decoded(data) if isinstance(data, bytes) else data
        except InvalidInput as error:
            raise type(error)(f"{path}: {error}") from None
    return texts
