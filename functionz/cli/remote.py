"""A library behind a server: the methods that the commands use, over REST. Answers stay JSON."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

import httpx

from functionz import limits
from functionz.errors import FunctionzError, InvalidInput, Unavailable
from functionz.spec.names import Reference, sole_draft
from functionz.spec.text import clean
from functionz.spec.values import Json, dumps, record_to_json

_CONNECT_SECONDS = 10


class RemoteItems:
    def __init__(self, get: Callable[..., Json], path: str, **filters: Any):
        self._get = get
        self._path = path
        self._filters = filters

    def page(self, limit: int = 50, cursor: str | None = None) -> Json:
        return self._get(self._path, limit=limit, cursor=cursor, **self._filters)


def _function(name: str) -> str:
    return f"/functions/{quote(str(Reference.parse(name)))}"


def _segment(text: str) -> str:
    # Dots too: a client would resolve `..` into another route.
    return quote(text, safe="", errors="replace").replace(".", "%2E") or "%20"


class Remote:
    def __init__(self, url: str, token: str):
        if not url.startswith(("http://", "https://")):
            raise InvalidInput("FUNCTIONZ_URL must begin with http:// or https://.")
        if not token or not token.isascii() or not token.isprintable():
            raise InvalidInput("FUNCTIONZ_URL is set, so FUNCTIONZ_TOKEN must hold a token of that server.")
        self._url = url.rstrip("/").removesuffix("/api/v1")
        timeout = httpx.Timeout(limits.MAX_TIMEOUT_SECONDS, connect=_CONNECT_SECONDS)
        self._client = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=timeout)

    def close(self) -> None:
        self._client.close()

    def _send(self, method: str, path: str, **options: Any) -> Json:
        try:
            response = self._client.request(method, f"{self._url}/api/v1{path}", **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise Unavailable(f"The server at {self._url} (FUNCTIONZ_URL) gave no answer: {error}.") from None
        try:
            data = response.json()
            if response.is_success:
                return data
            kind = FunctionzError.for_code(data["code"])
            raise kind(data["detail"], execution_id=data.get("execution_id"), traceback=data.get("traceback"))
        except (ValueError, KeyError, TypeError):
            raise Unavailable(
                f"{self._url} (FUNCTIONZ_URL) answered {response.status_code}, and not as functionz does."
            ) from None

    def _get(self, path: str, **query: Any) -> Json:
        given = {
            key: str(value).encode(errors="replace").decode()
            for key, value in query.items()
            if value is not None
        }
        return self._send("GET", path, params=given)

    def _post(self, path: str, /, **body: Any) -> Json:
        return self._send("POST", path, content=dumps(record_to_json(body)))

    def add_all(self, source: str | bytes, **options: Any) -> Json:
        return self._post("/functions/batch", code=clean(source), **options)["items"]

    def run(self, name: str, arguments: Mapping[str, Any], *, preview: bool) -> Json:
        return self._post(f"{_function(name)}/{'preview' if preview else 'call'}", arguments=arguments)

    def search(self, text: str, limit: int) -> Json:
        return self._get("/search", q=text, limit=limit)["items"]

    def request(
        self, text: str, examples: Sequence[str], arguments: Json, *, on_step: Callable[[Any], None]
    ) -> Json:
        record = self._post("/requests", text=text, examples=examples, arguments=arguments, wait=True)
        for step in record["steps"]:
            on_step(step)
        return record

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
        return RemoteItems(self._get, "/functions", all=all)

    def versions(self, name: str) -> RemoteItems:
        return RemoteItems(self._get, f"{_function(name)}/versions")

    def drafts(self) -> RemoteItems:
        return RemoteItems(self._get, "/drafts")

    def executions(self, function: str | None, **filters: str | None) -> RemoteItems:
        return RemoteItems(self._get, "/executions", function=function, **filters)

    def get_execution(self, id: str) -> Json:
        return self._get(f"/executions/{_segment(id)}")

    def get_request(self, id: str) -> Json:
        return self._get(f"/requests/{_segment(id)}")

    def prompts(self, request_id: str) -> Json:
        return self._get(f"/requests/{_segment(request_id)}/prompts")["items"]

    def audit(self) -> RemoteItems:
        return RemoteItems(self._get, "/audit")

    def create_token(self, name: str, role: str, **rights: Any) -> str:
        return str(self._post("/tokens", name=name, role=role, **rights)["token"])

    def revoke_token(self, name: str) -> Json:
        return self._send("DELETE", f"/tokens/{_segment(name)}")

    def tokens(self) -> RemoteItems:
        return RemoteItems(self._get, "/tokens")

    def doctor(self) -> Json:
        return self._get("/doctor")
