"""Sets up a server's logs and traces."""

import datetime as dt
import io
import json
import logging
import os
import re
import sys
import threading
from typing import Any, TextIO

from fastapi import FastAPI

from functionz import telemetry
from functionz.settings import Settings

_OUTPUT_LOG = logging.getLogger("functionz.output")
_FASTAPI_TELEMETRY_OPTIONS = ("tracing", "metrics", "logs", "operation_spans", "auto_configure")


def set_up(settings: Settings) -> None:
    """Set up logging and, if an OTLP endpoint is named in the environment, tracing.

    A program that has set up either of them itself keeps what it has.
    """
    _set_up_logging(settings)
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        _export_traces()


def untraced_app(**options: Any) -> FastAPI:
    """Return a FastAPI application whose own telemetry is off.

    Its spans and logs would hold query strings, with what was searched for and the code of a sign-in.
    """
    all_off: Any = dict.fromkeys(_FASTAPI_TELEMETRY_OPTIONS, False)
    return FastAPI(telemetry=all_off, **options)


class _TextFormatter(logging.Formatter):
    """Writes the message, and then the record's fields as `name=value`."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        parts = [record.message]
        for name, value in getattr(record, "fields", {}).items():
            parts.append(f"{name}={json.dumps(value)}")
        return " ".join(parts)


class _JsonFormatter(logging.Formatter):
    """Writes a record as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        event = "message"
        message = record.getMessage()
        if record.name.startswith("functionz"):
            # Our own messages begin with an event's name.
            event, _, message = message.partition(": ")

        line = {
            "time": dt.datetime.fromtimestamp(record.created, dt.UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": event,
        }
        if message:
            line["message"] = message
        line.update(getattr(record, "fields", {}))
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


class _LinesToLog(io.TextIOBase):
    """Stands in for standard output or error, and logs each line that is written to it."""

    def __init__(self, stream: TextIO):
        self._stream = stream
        self._unfinished = ""
        self._lock = threading.RLock()

    def write(self, text: str) -> int:
        with self._lock:
            # A progress bar ends each of its states with a carriage return.
            *lines, self._unfinished = re.split(r"[\r\n]", self._unfinished + text)
        for line in filter(str.strip, lines):
            _OUTPUT_LOG.warning("output: %s", line)
        return len(text)

    def fileno(self) -> int:
        return self._stream.fileno()


def _set_up_logging(settings: Settings) -> None:
    is_json = settings.log_format == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if is_json else _TextFormatter())
    logging.basicConfig(handlers=[handler])

    default_level = "info" if is_json else "warning"
    level = settings.log_level or default_level
    logging.getLogger("functionz").setLevel(level.upper())

    if is_json:
        logging.captureWarnings(True)
        # DBOS adds a handler of its own to a logger that has none.
        dbos_logger = logging.getLogger("dbos")
        dbos_logger.addHandler(handler)
        dbos_logger.propagate = False
        if handler in logging.root.handlers:
            _log_other_output()


def _log_other_output() -> None:
    """Turn into log records what would bypass the log: other packages' handlers, progress bars and tracebacks."""
    original_streams = (sys.stdout, sys.stderr)
    sys.stdout = _LinesToLog(sys.stdout)
    sys.stderr = _LinesToLog(sys.stderr)
    for logger in logging.root.manager.loggerDict.values():
        for handler in getattr(logger, "handlers", ()):
            is_ours = handler in logging.root.handlers
            if (
                isinstance(handler, logging.StreamHandler)
                and handler.stream in original_streams
                and not is_ours
            ):
                handler.setStream(sys.stderr)


def _export_traces() -> None:
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        logging.getLogger("functionz").warning(
            "traces_not_exported: install functionz with its extra `otel`."
        )
        return
    if telemetry.tracing():
        return

    service_name = os.environ.get("OTEL_SERVICE_NAME", "functionz")
    provider = TracerProvider(resource=Resource.create({"service.name": service_name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    telemetry.own_provider = provider
