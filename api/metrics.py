"""Collects Prometheus metrics. Counts are this process's own, and no label holds a name that a user chose."""

import functools
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from functionz import telemetry
from functionz.runtime import Runtime

_BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)
_LABELS_BY_EVENT = {
    "execution": ("kind", "status"),
    "request": ("kind", "status", "outcome"),
    "model_call": ("model", "error_code"),
    "tool_call": ("tool", "error_code"),
    "http_request": ("status",),
}


@functools.cache
def process_registry() -> CollectorRegistry:
    """Return this process's registry. The first call creates it, and starts counting events into it."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    telemetry.listeners.append(_EventMetrics(registry).record)
    return registry


def exposition(runtime: Runtime, backlog: dict[str, int] | None) -> bytes:
    """Render the metrics in Prometheus's text format. `backlog` is None while the database is away."""
    return generate_latest(process_registry()) + generate_latest(_Gauges(runtime, backlog))


class _EventMetrics:
    """How long each kind of event takes, and what model calls spend."""

    def __init__(self, registry: CollectorRegistry):
        self._histograms = {}
        for event, labels in _LABELS_BY_EVENT.items():
            self._histograms[event] = Histogram(
                f"functionz_{event}_seconds",
                f"Each {event}.",
                labels,
                registry=registry,
                buckets=_BUCKET_SECONDS,
            )
        self._tokens = Counter("functionz_model_tokens", "Model tokens.", ["model"], registry=registry)
        self._dollars = Counter("functionz_model_dollars", "Model dollars.", ["model"], registry=registry)
        # Every call is recorded, and `Histogram.labels` checks its arguments and takes a lock.
        self._series = functools.cache(self._find_series)

    def record(self, event: str, seconds: float, fields: telemetry.Fields) -> None:
        """Count an event that has ended."""
        label_values = [fields.get(label, "") for label in _LABELS_BY_EVENT[event]]
        self._series(event, *label_values).observe(seconds)
        if event == "model_call":
            self._tokens.labels(fields["model"]).inc(fields.get("tokens", 0))
            self._dollars.labels(fields["model"]).inc(fields.get("cost", 0))

    def _find_series(self, event: str, *label_values: object) -> Histogram:
        return self._histograms[event].labels(*label_values)


class _Gauges(Collector):
    """The state of the workers, the database and the queues at the moment of a scrape."""

    def __init__(self, runtime: Runtime, backlog: dict[str, int] | None):
        self._sandbox = runtime.sandbox
        self._backlog = backlog

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield each gauge. The backlog is left out while the database is away."""
        workers = GaugeMetricFamily("functionz_workers", "This process's sandbox workers.", labels=["state"])
        for state, count in self._sandbox.worker_counts().items():
            workers.add_metric([state], count)
        yield workers

        is_up = self._backlog is not None
        yield GaugeMetricFamily("functionz_database_up", "Whether the database answers.", value=int(is_up))

        if self._backlog is not None:
            waiting = GaugeMetricFamily("functionz_waiting", "In the whole library.", labels=["what"])
            for kind, count in self._backlog.items():
                waiting.add_metric([kind], count)
            yield waiting
