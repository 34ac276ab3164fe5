"""Sets up a server's logs and traces."""

import datetime as dt
import json
import logging
import os
from typing import Any

from fastapi import FastAPI

from functionz import telemetry
from functionz.settings import Settings


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = (f"{name}={json.dumps(value)}" for name, value in getattr(record, "fields", {}).items())
        return " ".join([record.message, *fields])


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        """Our own messages begin with an event's name."""
        said = record.getMessage()
        event, _, message = (
            said.partition(": ") if record.name.startswith("functionz") else ("message", "", said)
        )
        line = {
            "time": dt.datetime.fromtimestamp(record.created, dt.UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "event": event,
            **({"message": message} if message else {}),
            **getattr(record, "fields", {}),
            **({"exception": self.formatException(record.exc_info)} if record.exc_info else {}),
        }
        return json.dumps(line)


def set_up(settings: Settings) -> None:
    """A program that has set up logging or tracing itself keeps what it has."""
    as_json = settings.log_format == "json"
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if as_json else _Text())
    logging.basicConfig(handlers=[handler])
    logging.getLogger("functionz").setLevel(
        (settings.log_level or ("info" if as_json else "warning")).upper()
    )
    if as_json:
        logging.captureWarnings(True)
        # DBOS adds a handler of its own to a logger that has none.
        logging.getLogger("dbos").addHandler(handler)
        logging.getLogger("dbos").propagate = False
    if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        _export_traces()


def untraced_app(**options: Any) -> FastAPI:
    """FastAPI's own spans and logs would hold query strings, with what was searched for and the code of a sign-in."""
    off: Any = dict.fromkeys(("tracing", "metrics", "logs", "operation_spans", "auto_configure"), False)
    return FastAPI(telemetry=off, **options)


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
    if not telemetry.tracing():
        service = {"service.name": os.environ.get("OTEL_SERVICE_NAME", "functionz")}
        provider = TracerProvider(resource=Resource.create(service))
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        telemetry.own_provider = provider
