"""Prometheus metrics. A value that is not known is left out: it is never zero or an old value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from litestar import MediaType, Response, get
from prometheus_client import exposition
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from surfgrade.daemon.store.index import SampleIndex
from surfgrade.daemon.store.index_queries import first_outcome_counts
from surfgrade.daemon.store.results import Outcome
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.live import Live
from surfgrade.protocols.commands import Status

_PASSED = {"pass": 1, "fail": 0}


@get("/metrics", media_type=MediaType.TEXT, sync_to_thread=True)
def get_metrics(request: DashboardRequest) -> Response[bytes]:
    """The station's metrics, for Prometheus."""
    dashboard = request.dashboard
    text = exposition.generate_latest(_Collector(dashboard.monitor.now(), dashboard.index))
    return Response(text, headers={"Content-Type": exposition.CONTENT_TYPE_PLAIN_0_0_4})


@dataclass(frozen=True, slots=True)
class _Collector:
    live: Live
    index: SampleIndex

    def collect(self) -> Iterator[Metric]:
        status = self.live.status
        yield _gauge("up", "Whether the station answers", 1 if status else 0)
        if not status:
            return
        yield from self._of_station(status)
        yield from self._of_last_samples()
        if self.index.share == 1:
            yield self._sample_counts(status)

    def _of_station(self, status: Status) -> Iterator[Metric]:
        days_left = status.disk_days_left
        seconds_left = None if days_left is None else days_left * 86400
        yield _gauge("uptime_seconds", "Since the station started", status.uptime_s)
        yield _gauge("workers", "Workers that are connected", status.workers)
        yield _gauge("pending_samples", "Samples that have no result yet", status.pending)
        yield _gauge("disk_free_bytes", "On the disk that holds the data", status.disk_free_bytes)
        yield _gauge("disk_left_seconds", "Forecast until capture pauses", seconds_left)
        yield _gauge("alarms", "Alarms that are active", len(self.live.alarms))
        yield _gauges(
            "station_info",
            "The station's name and release",
            labels=("station", "version"),
            values={(status.station, status.version): 1},
        )
        yield _gauges(
            "alarm",
            "1 for each alarm that is active",
            labels=("line", "source", "code"),
            values={(alarm.line, alarm.source, alarm.code): 1 for alarm in status.alarms},
        )
        yield _gauges(
            "model_loaded",
            "Whether the line's default model is usable",
            labels=("line",),
            values={(name,): 1 if line.model else 0 for name, line in status.lines.items()},
        )

    def _of_last_samples(self) -> Iterator[Metric]:
        """Of the sample that each line took last, among those that have a result."""
        times = {}
        scores = {}
        passes = {}
        for view in self.live.lines:
            if view.recent:
                last = view.recent[0]
                key = (view.line, last.product or "", str(last.simulated).lower())
                times[view.line,] = datetime.fromisoformat(last.time).timestamp()
                scores[key] = last.score
                passes[key] = _PASSED.get(last.outcome)
        labels = ("line", "product", "simulated")
        yield _gauges("last_sample_timestamp_seconds", "When its result came", ("line",), times)
        yield _gauges("last_score", "Of the last sample, if it has one", labels, scores)
        yield _gauges("last_passed", "Of the last sample, if it passed or failed", labels, passes)

    def _sample_counts(self, status: Status) -> Metric:
        about = "Samples in the log, by their outcome before any regrade"
        family = CounterMetricFamily("surfgrade_samples", about, labels=["line", "outcome"])
        counts = {(line, outcome): 0 for line in status.lines for outcome in get_args(Outcome)}
        counts.update(first_outcome_counts(self.index))
        for key, count in counts.items():
            family.add_metric(key, count)
        return family


def _gauge(name: str, about: str, value: float | None) -> Metric:
    return _gauges(name, about, labels=(), values={(): value})


def _gauges(
    name: str, about: str, labels: Sequence[str], values: Mapping[Any, float | None]
) -> Metric:
    """`values` has one entry for each combination of the labels' values."""
    family = GaugeMetricFamily(f"surfgrade_{name}", about, labels=labels)
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, value)
    return family
