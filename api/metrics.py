"""Collects Prometheus metrics. Each process keeps its own counts, and no label holds a name that a user chose."""

import functools
from collections.abc import Iterable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from functionz import limits, telemetry
from functionz.api.siblings import Siblings
from functionz.runtime import Runtime
from functionz.values.json_form import Document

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


def exposition(runtime: Runtime, backlog: dict[str, int] | None, siblings: Siblings | None) -> bytes:
    """Render the metrics in Prometheus's text format. `backlog` is None while the database is away.

    With `siblings`, their metrics are included, and each process's have its number as the label `process`.
    """
    if siblings:
        reports = {siblings.number: process_report(runtime), **siblings.reports()}
        of_processes = _merged(reports)
    else:
        of_processes = _process_metrics(runtime)
    return generate_latest(_Fixed([*of_processes, *_library_gauges(backlog)]))


def process_report(runtime: Runtime) -> Document:
    """Return this process's metrics as JSON, for another process to report."""
    report: Document = {}
    for metric in _process_metrics(runtime):
        samples = [(sample.name, sample.labels, sample.value) for sample in metric.samples]
        report[metric.name] = {"help": metric.documentation, "type": metric.type, "samples": samples}
    return report


def _merged(reports: dict[int, Document]) -> list[Metric]:
    metrics: dict[str, Metric] = {}
    for number, report in sorted(reports.items()):
        for name, reported in report.items():
            metric = metrics.setdefault(name, Metric(name, reported["help"], reported["type"]))
            for sample_name, labels, value in reported["samples"]:
                metric.add_sample(sample_name, {**labels, "process": str(number)}, value)
    return list(metrics.values())


def _process_metrics(runtime: Runtime) -> list[Metric]:
    """Return this process's counts, and the state of its sandbox at this moment."""
    sandbox = runtime.sandbox
    return [
        *process_registry().collect(),
        _gauge("functionz_workers", "This process's sandbox workers.", "state", sandbox.worker_counts()),
        _gauge("functionz_calls_waiting", "In this process.", "what", sandbox.waiting_counts()),
        GaugeMetricFamily(
            "functionz_memory_budget_bytes",
            "For this process's workers.",
            sandbox.memory_budget_mb * limits.MIB,
        ),
        GaugeMetricFamily("functionz_memory_used_bytes", "By this process's workers.", sandbox.memory_used()),
    ]


def _library_gauges(backlog: dict[str, int] | None) -> Iterator[Metric]:
    """Yield the state of the database and the queues. The backlog is left out while the database is away."""
    is_up = backlog is not None
    yield GaugeMetricFamily("functionz_database_up", "Whether the database answers.", value=int(is_up))
    if backlog is not None:
        yield _gauge("functionz_waiting", "In the whole library.", "what", backlog)


def _gauge(name: str, documentation: str, label: str, counts: dict[str, int]) -> Metric:
    gauge = GaugeMetricFamily(name, documentation, labels=[label])
    for label_value, count in counts.items():
        gauge.add_metric([label_value], count)
    return gauge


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


class _Fixed(Collector):
    """Metrics that have been collected already."""

    def __init__(self, metrics: Iterable[Metric]):
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        """Return the metrics."""
        return self._metrics
