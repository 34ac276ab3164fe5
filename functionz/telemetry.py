"""Reports each execution, request, model call and tool call: as a log line, in metrics, and as an OpenTelemetry span.

None of the three costs anything until it is set up. No payload is ever reported.
"""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Self

_LOG = logging.getLogger("functionz.events")

Fields = dict[str, Any]
listeners: list[Callable[[str, float, Fields], None]] = []
"""Each is given what has ended, its seconds and its fields."""


own_provider: Any = None
"""A server's tracer provider. It is not made the global one, because other packages' spans hold payloads."""


def tracing() -> Any:
    """Return the tracer provider, or None if nobody has set one up. OpenTelemetry is not imported for this."""
    if own_provider:
        return own_provider
    # The module may be there while another thread is still importing it.
    get_provider = getattr(sys.modules.get("opentelemetry.trace"), "get_tracer_provider", None)
    if get_provider is None:
        return None
    provider = get_provider()
    is_placeholder = type(provider).__name__ == "ProxyTracerProvider"
    return None if is_placeholder else provider


def is_observed() -> bool:
    """Return whether `ended` has anyone to tell."""
    return bool(listeners) or _LOG.isEnabledFor(logging.INFO)


def counted(what: str, seconds: float, fields: Fields) -> None:
    """Tell the listeners, which keep the metrics, that something has ended."""
    for listener in listeners:
        listener(what, seconds, fields)


def ended(what: str, seconds: float, fields: Fields) -> None:
    """Tell the listeners and the log that something has ended."""
    counted(what, seconds, fields)
    if _LOG.isEnabledFor(logging.INFO):
        given = {name: value for name, value in fields.items() if value is not None}
        _LOG.info("%s_ended", what, extra={"fields": {**given, "duration_ms": round(seconds * 1000, 3)}})


class Observed:
    """A context that times its block, and reports it in a span, the metrics and the log.

    `fields` is called when the block has ended. It gives an `error_code` if the work failed. Work for which
    OpenTelemetry has standard names gives a `span_name`, and `attributes` that the block may add to.
    """

    def __init__(
        self,
        what: str,
        fields: Callable[[], Fields],
        span_name: str | None = None,
        attributes: Fields | None = None,
    ):
        self._what = what
        self._span_name = span_name
        self._attributes = attributes
        self._fields = fields
        self._current: AbstractContextManager[Any] | None = None

    def __enter__(self) -> Self:
        self._began = time.perf_counter()
        provider = tracing()
        if provider:
            # An exception's text may hold a payload.
            quiet = {"record_exception": False, "set_status_on_exception": False}
            self._current = provider.get_tracer("functionz").start_as_current_span(
                self._span_name or f"functionz.{self._what}", **quiet
            )
            self._span = self._current.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not (self._current or is_observed()):
            return
        fields = {name: value for name, value in self._fields().items() if value is not None}
        if error:
            fields.setdefault("error_code", getattr(error, "code", "internal"))
        if self._current:
            self._span.set_attributes({f"functionz.{name}": value for name, value in fields.items()})
            self._span.set_attributes(self._attributes or {})
            if "error_code" in fields:
                from opentelemetry.trace import StatusCode

                self._span.set_status(StatusCode.ERROR, fields["error_code"])
                self._span.set_attribute("error.type", fields["error_code"])
            fields["trace_id"] = f"{self._span.get_span_context().trace_id:032x}"
            self._current.__exit__(None, None, None)
        ended(self._what, time.perf_counter() - self._began, fields)


def tool_call(name: str) -> Observed:
    """Return the context for one use of a built-in tool, by the `tools` writer or by an MCP client."""
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return Observed("tool_call", lambda: {"tool": name}, f"execute_tool {name}", attributes)


def report_loading(message: str) -> None:
    """Tell the user that a model is being loaded, which takes seconds, or fetched, which takes minutes."""
    print(message, file=sys.stderr)
