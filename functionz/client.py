"""A library behind a server: the methods that the commands use, over REST. Answers stay JSON."""

import json
import string
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import quote

import httpx

from functionz import limits
from functionz.definitions.names import Reference, sole_draft
from functionz.definitions.source_text import clean, decoded
from functionz.errors import AwaitingConfirmation, FunctionzError, InvalidInput, Unavailable
from functionz.transfer.source_folders import Sources, read_sources, write_export
from functionz.values.calls import Given, read_files
from functionz.values.json_form import Json, dumps, record_to_json

OnStep = Callable[[Any], None]

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.25


class RemoteItems:
    def __init__(self, remote: "Client", path: str, **filters: Any):
        self._remote = remote
        self._path = path
        self._filters = filters

    def page(self, limit: int = 50, cursor: str | None = None) -> Json:
        return self._remote._get(self._path, limit=limit, cursor=cursor, **self._filters)

    def _unparsed(self) -> "RemoteItems":
        """The server has bounded the page already."""
        return self

    def export(self, format: str) -> Iterator[str]:
        query = _query({**self._filters, "format": format})
        with self._remote._response("GET", f"{self._path}/export", params=query) as response:
            yield from response.iter_text()


def _query(given: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: str(value).encode(errors="replace").decode() for key, value in given.items() if value is not None
    }


def _function(name: str) -> str:
    return f"/functions/{quote(str(Reference.parse(name)))}"


def _segment(text: str) -> str:
    # Dots too: a client would resolve `..` into another route.
    return quote(text, safe="", errors="replace").replace(".", "%2E") or "%20"


def _uploads(files: Given) -> Json:
    return {
        parameter: {"name": name, "content": data} for parameter, (name, data) in read_files(files).items()
    }


def _texts(files: Sources) -> dict[str, str]:
    texts = {}
    for path, data in read_sources(files).items():
        try:
            texts[path] = decoded(data) if isinstance(data, bytes) else data
        except InvalidInput as error:
            raise type(error)(f"{path}: {error}") from None
    return texts


def _raise(problem: Json) -> NoReturn:
    details = {key: problem.get(key) for key in ("execution_id", "traceback")}
    raise FunctionzError.for_code(problem["code"])(problem["detail"], **details)


class Client:
    def __init__(self, url: str, token: str):
        if not url.startswith(("http://", "https://")):
            raise InvalidInput("FUNCTIONZ_URL must begin with http:// or https://.")
        if not token or not token.isascii() or not token.isprintable():
            raise InvalidInput("FUNCTIONZ_URL is set, so FUNCTIONZ_TOKEN must hold a token of that server.")
        self._url = url.rstrip("/").removesuffix("/api/v1")
        self.mcp_address = f"{self._url}/mcp", token
        timeout = httpx.Timeout(limits.MAX_TIMEOUT_SECONDS, connect=_CONNECT_SECONDS)
        self._client = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=timeout)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _response(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._client.stream(method, f"{self._url}/api/v1{path}", **options) as response:
                if not response.is_success:
                    _raise(json.loads(response.read()))
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The server at {self._url} (FUNCTIONZ_URL) gave no answer: {error}.") from None
        except (ValueError, KeyError, TypeError):
            raise Unavailable(f"{self._url} (FUNCTIONZ_URL) does not answer as functionz does.") from None

    def _send(self, method: str, path: str, **options: Any) -> Json:
        with self._response(method, path, **options) as response:
            return json.loads(response.read())

    def _get(self, path: str, **query: Any) -> Json:
        return self._send("GET", path, params=_query(query))

    def _post(self, path: str, key: str | None = None, /, **body: Any) -> Json:
        headers = (
            {}
            if key is None
            else {"Idempotency-Key": quote(key, safe=string.punctuation + " ", errors="replace")}
        )
        # An older server would refuse the field, even as null.
        body = {name: value for name, value in body.items() if name != "on_behalf_of" or value is not None}
        return self._send("POST", path, content=dumps(record_to_json(body)), headers=headers)

    def add_all(self, source: str | bytes, **options: Any) -> Json:
        return self._post("/functions/batch", code=clean(source), **options)["items"]

    def add_files(self, files: Sources, *, force: bool) -> Json:
        return self._post("/files", files=_texts(files), force=force)

    def import_files(self, files: Sources, *, force: bool) -> Json:
        return self._post("/import", files=_texts(files), force=force)

    def export(self, folder: Path) -> Json:
        exported = self._get("/export")
        return exported | {"removed": write_export(folder, exported["files"])}

    def import_babyagi(self, database: Path, *, key: str | None, dry_run: bool) -> Json:
        from functionz.babyagi.database_reader import contents

        return self._post("/import-babyagi", database=contents(database), key=key, dry_run=dry_run)

    def run(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        files: Given,
        preview: bool,
        idempotency_key: str | None,
        **body: Json,
    ) -> Json:
        path = f"{_function(name)}/{'preview' if preview else 'call'}"
        answer = self._post(path, idempotency_key, arguments=arguments, files=_uploads(files), **body)
        if answer.get("status") == "awaiting_confirmation":
            raise AwaitingConfirmation.of(answer["function"], answer["id"])
        return answer

    def submit(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        files: Given,
        idempotency_key: str | None,
        **body: Json,
    ) -> Json:
        return self._post(
            f"{_function(name)}/call",
            idempotency_key,
            arguments=arguments,
            files=_uploads(files),
            wait=False,
            **body,
        )

    def wait(self, id: str) -> Json:
        while (record := self.get_execution(id))["finished_at"] is None:
            time.sleep(_POLL_SECONDS)
        return record

    def confirm(self, id: str) -> Json:
        return self._post(f"/executions/{_segment(id)}/confirm")

    def cancel(self, id: str) -> Json:
        return self._post(f"/executions/{_segment(id)}/cancel")

    def cancel_request(self, id: str) -> Json:
        return self._post(f"/requests/{_segment(id)}/cancel")

    def get_file(self, execution_id: str, name: str) -> bytes:
        with self._response("GET", f"/executions/{_segment(execution_id)}/files/{quote(name)}") as response:
            return response.read()

    def set_secret(self, name: str, value: str) -> Json:
        return self._send("PUT", f"/secrets/{_segment(name)}", content=dumps({"value": value}))

    def delete_secret(self, name: str) -> None:
        self._send("DELETE", f"/secrets/{_segment(name)}")

    def secrets(self) -> RemoteItems:
        return RemoteItems(self, "/secrets")

    def rotate_key(self) -> int:
        return int(self._post("/secrets/rotate")["reencrypted"])

    def search(self, text: str, limit: int) -> Json:
        return self._get("/search", q=text, limit=limit)["items"]

    def request(
        self,
        text: str,
        examples: Sequence[str],
        arguments: Json,
        *,
        files: Sequence[str] | None,
        wait: bool,
        idempotency_key: str | None,
        on_step: OnStep,
        **more: Json,
    ) -> Json:
        uploads = list(_uploads({str(place): path for place, path in enumerate(files or ())}).values())
        body = {"text": text, "examples": examples, "arguments": arguments, "files": uploads, **more}
        return self._follow(self._post("/requests", idempotency_key, **body), wait, on_step)

    def repair(
        self, name: str, examples: Sequence[str] | None, *, wait: bool, on_step: OnStep, **body: Json
    ) -> Json:
        return self._follow(self._post(f"{_function(name)}/repair", examples=examples, **body), wait, on_step)

    def grow(self, person: str, count: int, *, wait: bool, on_step: OnStep) -> Json:
        return self._follow(self._post("/grow", person=person, count=count), wait, on_step)

    def agent(
        self, task: str, *, wait: bool, idempotency_key: str | None, on_step: OnStep, **body: Json
    ) -> Json:
        return self._follow(self._post("/agent", idempotency_key, task=task, **body), wait, on_step)

    def tools(self, format: str, *, names: list[str] | None, **filters: Any) -> Json:
        return self._send(
            "GET", "/tools", params={**_query({"format": format, **filters}), "names": names or []}
        )["items"]

    def connect(self, namespace: str, url: str, **body: Json) -> Json:
        return self._post("/connect", namespace=namespace, url=url, **body)

    def add_pack(self, name: str, *, workspace: str | None) -> Json:
        return self._post(f"/packs/{_segment(name)}", workspace=workspace)["items"]

    def describe(self, name: str | None, *, on_step: OnStep) -> Json:
        return self._post("/describe", name=name)["items"]

    def teach(self, name: str, text: str | None, *, forget: bool) -> Json:
        return self._post(f"{_function(name)}/teach", text=text, forget=forget)["items"]

    def tidy(self, *, unused_since: str) -> Json:
        return self._post("/tidy", unused_since=unused_since)["items"]

    def stats(self, *, since: str | None, by: str) -> Json:
        return self._get("/stats", since=since, by=by)

    def _follow(self, record: Json, wait: bool, on_step: OnStep) -> Json:
        if not wait:
            return record
        with self._response("GET", f"/requests/{record['id']}/events") as response:
            for line in response.iter_lines():
                if line.startswith("data:") and "seconds" in (
                    event := json.loads(line.removeprefix("data:"))
                ):
                    on_step(event)
        return self.get_request(record["id"])

    def _decide(self, action: str, name: str, **body: Any) -> Json:
        reference = Reference.parse(name)
        version = reference.version
        if version is None:
            function = self.get(name)
            version = sole_draft(reference.name, function["drafts"]).version or function["version"]
        return self._post(f"{_function(reference.name)}/versions/{version}/{action}", **body)

    def approve(self, name: str, *, note: str | None, force: bool) -> Json:
        return self._decide("approve", name, note=note, force=force)

    def reject(self, name: str, *, note: str | None) -> Json:
        return self._decide("reject", name, note=note)

    def activate(self, name: str, *, note: str | None, force: bool) -> Json:
        return self._decide("activate", str(Reference.parse(name).numbered()), note=note, force=force)

    def retire(self, name: str, *, note: str | None) -> Json:
        return self._post(f"{_function(name)}/retire", note=note)

    def get(self, name: str) -> Json:
        return self._get(_function(name))

    def functions(self, *, all: bool) -> RemoteItems:
        return RemoteItems(self, "/functions", all=all)

    def versions(self, name: str) -> RemoteItems:
        return RemoteItems(self, f"{_function(name)}/versions")

    def drafts(self) -> RemoteItems:
        return RemoteItems(self, "/drafts")

    def executions(self, function: str | None, **filters: str | int | None) -> RemoteItems:
        return RemoteItems(self, "/executions", function=function, **filters)

    def get_execution(self, id: str) -> Json:
        return self._get(f"/executions/{_segment(id)}")

    def get_request(self, id: str) -> Json:
        return self._get(f"/requests/{_segment(id)}")

    def prompts(self, request_id: str) -> Json:
        return self._get(f"/requests/{_segment(request_id)}/prompts")["items"]

    def requests(self, *, kind: str | None) -> RemoteItems:
        return RemoteItems(self, "/requests", kind=kind)

    def review(self, name: str) -> Json:
        return self._get(f"{_function(name)}/review")

    def edit(self, name: str, source: bytes, **options: Any) -> Json:
        return self._post(f"{_function(name)}/edit", code=clean(source), **options)

    def usage(self, name: str | None, *, days: int) -> Json:
        return self._get("/usage", name=name, days=days)

    def graph(self) -> Json:
        return self._get("/graph")["items"]

    def schedules(self) -> Json:
        return self._get("/schedules")["items"]

    def audit(self, **filters: str | None) -> RemoteItems:
        return RemoteItems(self, "/audit", **filters)

    def verify(self, head: str | None) -> Json:
        return self._post("/audit/verify", head=head)

    def provenance(self, id: str) -> Json:
        return self._get(f"/executions/{_segment(id)}/provenance")

    def replay(self, id: str, *, today: bool, yes: bool) -> Json:
        return self._post(f"/executions/{_segment(id)}/replay", today=today, yes=yes)

    def erase(self, match: str, *, dry_run: bool) -> Json:
        return self._post("/erase", match=match, dry_run=dry_run)

    def prune(self, before: str, *, dry_run: bool) -> Json:
        return self._post("/prune", before=before, dry_run=dry_run)

    def create_token(self, name: str, role: str, **rights: Any) -> str:
        return str(self._post("/tokens", name=name, role=role, **rights)["token"])

    def revoke_token(self, name: str) -> Json:
        return self._send("DELETE", f"/tokens/{_segment(name)}")

    def tokens(self) -> RemoteItems:
        return RemoteItems(self, "/tokens")

    def doctor(self) -> Json:
        return self._get("/doctor")
