"""Prometheus metrics. Counts are this process's own, and no label holds a name that a user chose."""

import functools
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from functionz import telemetry
from functionz.library import Library, runtime_of

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 120, 600)
_LABELS = {
    "execution": ("kind", "status"),
    "request": ("kind", "status", "outcome"),
    "model_call": ("model", "error_code"),
    "http_request": ("status",),
}


@functools.cache
def counting() -> CollectorRegistry:
    """From the first call of this on."""
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    seconds = {
        what: Histogram(
            f"functionz_{what}_seconds", f"Each {what}.", labels, registry=registry, buckets=_BUCKETS
        )
        for what, labels in _LABELS.items()
    }
    spent = {
        field: Counter(f"functionz_model_{name}", f"Model {name}.", ["model"], registry=registry)
        for field, name in (("tokens", "tokens"), ("cost", "dollars"))
    }
    series = functools.cache(lambda what, *labels: seconds[what].labels(*labels))

    def count(what: str, took: float, fields: telemetry.Fields) -> None:
        series(what, *[fields.get(label, "") for label in _LABELS[what]]).observe(took)
        for field, counter in spent.items() if what == "model_call" else ():
            counter.labels(fields["model"]).inc(fields.get(field, 0))

    telemetry.listeners.append(count)
    return registry


class _Present(Collector):
    def __init__(self, library: Library, backlog: dict[str, int] | None):
        self._sandbox = runtime_of(library).sandbox
        self._backlog = backlog

    def collect(self) -> Iterator[GaugeMetricFamily]:
        workers = GaugeMetricFamily("functionz_workers", "This process's sandbox workers.", labels=["state"])
        for state, number in self._sandbox.census().items():
            workers.add_metric([state], number)
        yield workers
        is_up = self._backlog is not None
        yield GaugeMetricFamily("functionz_database_up", "Whether the database answers.", value=int(is_up))
        if self._backlog is not None:
            waiting = GaugeMetricFamily("functionz_waiting", "In the whole library.", labels=["what"])
            for what, number in self._backlog.items():
                waiting.add_metric([what], number)
            yield waiting


def exposition(library: Library, backlog: dict[str, int] | None) -> bytes:
    """Render the metrics. `backlog` is None while the database is away."""
    return generate_latest(counting()) + generate_latest(_Present(library, backlog))
