"""Lets a client from before 2026 cancel a call over HTTP.

A newer client cancels by closing its connection, which the SDK handles. An older one sends a notification in another
HTTP request, which a server without sessions cannot match to the call. For such a client, a lost connection is no
cancellation. So its call is told that the connection has closed when the notification comes, and only then.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
from starlette.requests import Request
from starlette.types import Message, Receive

from functionz.library import caller_of
from functionz.values.json_form import Document, dumps

_FIRST_VERSION_WITHOUT_SESSIONS = "2026-07-28"

# The calls that are running in this process, by token, session and identifier.
_RUNNING_CALLS: dict[str, anyio.Event] = {}


@contextmanager
def watching_for_cancellation(request: Request, message: Document, receive: Receive) -> Iterator[Receive]:
    """Give the `receive` with which to serve a POST. If the POST is a cancellation, pass it on to its call."""
    is_older_client = request.headers.get("mcp-protocol-version", "") < _FIRST_VERSION_WITHOUT_SESSIONS
    match message if is_older_client else {}:
        case {"method": "notifications/cancelled", "params": {"requestId": int() | str() as call_id}}:
            with suppress(KeyError):
                _RUNNING_CALLS[_key_of(request, call_id)].set()
            yield receive
        case {"method": "tools/call", "id": int() | str() as call_id}:
            key = _key_of(request, call_id)
            cancelled = anyio.Event()
            _RUNNING_CALLS[key] = cancelled
            try:
                yield _closing_when_set(request.state.body, cancelled)
            finally:
                _RUNNING_CALLS.pop(key, None)
        case _:
            yield receive


def _key_of(request: Request, call_id: int | str) -> str:
    token_id = caller_of(request.state.library).token_id
    return dumps([token_id, request.headers.get("mcp-session-id"), call_id])


def _closing_when_set(body: bytes, cancelled: anyio.Event) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive() -> Message:
        if unread:
            return unread.pop()
        await cancelled.wait()
        return {"type": "http.disconnect"}

    return receive
