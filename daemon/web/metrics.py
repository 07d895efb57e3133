"""Prometheus metrics. What is not known is left out, and never given as zero or as it last was."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from prometheus_client import exposition
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.responses import Response

from surfgrade.daemon.web.index import Index
from surfgrade.daemon.web.live import Live
from surfgrade.daemon.web.results import Outcome
from surfgrade.daemon.web.routing import Routes, Visit

Values = Mapping[Any, float | None]  # by the values of the labels
routes = Routes()


@routes.add("GET", "/metrics", media_type="text/plain")
def get_metrics(visit: Visit) -> Response:
    """For Prometheus."""
    text = exposition.generate_latest(_Collector(visit.at.watcher.now(), visit.at.index))
    return Response(text, media_type=exposition.CONTENT_TYPE_PLAIN_0_0_4)


@dataclass(frozen=True, slots=True)
class _Collector:
    live: Live
    index: Index

    def collect(self) -> Iterator[Metric]:
        status = self.live.status
        yield _gauge("up", "Whether the station answers", {(): bool(status)})
        if not status:
            return
        days_left = status.disk_days_left
        for name, about, value in (
            ("uptime_seconds", "Since the station started", status.uptime_s),
            ("workers", "Workers that are connected", status.workers),
            ("pending_samples", "Samples that have no result yet", status.pending),
            ("disk_free_bytes", "Where the data lies", status.disk_free_bytes),
            ("disk_left_seconds", "Forecast until capture pauses", days_left and days_left * 86400),
            ("alarms", "Alarms that stand", len(self.live.alarms)),
        ):
            yield _gauge(name, about, {(): value})
        named = {(status.station, status.version): 1}
        yield _gauge("station_info", "Its name and release", named, "station", "version")
        alarms = {(a.line, a.source, a.code): 1 for a in status.alarms}
        yield _gauge("alarm", "1 for each alarm that stands", alarms, "line", "source", "code")
        models = {(line,): bool(its.model) for line, its in status.lines.items()}
        yield _gauge("model_loaded", "Whether the line's own model is usable", models, "line")
        yield from self._latest()
        if self.index.share == 1:
            yield self._counts()

    def _latest(self) -> Iterator[Metric]:
        last = {
            (view.line, its.product or "", str(its.simulated).lower()): its
            for view in self.live.lines
            for its in view.recent[:1]
        }
        times = {k[:1]: datetime.fromisoformat(r.time).timestamp() for k, r in last.items()}
        yield _gauge("last_sample_timestamp_seconds", "When the last sample ended", times, "line")
        labels = "line", "product", "simulated"
        scores = {key: its.score for key, its in last.items()}
        yield _gauge("last_score", "Of the last sample, if it has one", scores, *labels)
        passes = {key: {"pass": 1, "fail": 0}.get(its.outcome) for key, its in last.items()}
        yield _gauge("last_passed", "Of the last sample, if it was held to limits", passes, *labels)

    def _counts(self) -> Metric:
        about = "Samples in the log, by their outcome before any regrade"
        family = CounterMetricFamily("surfgrade_samples", about, labels=["line", "outcome"])
        sql = "SELECT line, first_outcome, count(*) FROM results GROUP BY line, first_outcome"
        counts = {
            (line, outcome): 0 for line in ("powder", "coating") for outcome in get_args(Outcome)
        }
        counts |= {(line, outcome): count for line, outcome, count in self.index.ask(sql)}
        for key, count in counts.items():
            family.add_metric(key, count)
        return family


def _gauge(name: str, about: str, values: Values, *labels: str) -> Metric:
    family = GaugeMetricFamily(f"surfgrade_{name}", about, labels=labels)
    for key, value in values.items():
        if value is not None:
            family.add_metric(key, value)
    return family
