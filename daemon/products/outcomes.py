"""The alarms that come from how samples end: one that failed, and a run without verdicts."""

from surfgrade.analysis.errors import UnfinishedFile, UnknownFormat
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.outcomes import latest_outcomes
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.protocols.events import Event, FailedEvent

RUN_WITHOUT_VERDICT = 3
_TECHNICAL_REASONS = (UnfinishedFile.code, "worker_lost")  # these quote a parser or a crash
_EXPLAINED_BY = ("no_model", "drift")  # alarms that already say why there are no verdicts


class OutcomeAlarms:
    """Follows the samples in the order in which they were taken, however they finish."""

    def __init__(self, config: Config, database: Database, alarms: Alarms) -> None:
        self._config = config
        self._database = database
        self._alarms = alarms
        self._latest_order: dict[tuple[str, str], int] = {}  # by line and source
        self._changed = set(config.lines)  # the lines whose run must be counted again

    def note(self, sample: Sample, event: Event) -> None:
        """Called by whichever thread has committed the event, one at a time."""
        if sample.line not in self._config.lines:
            return
        self._changed.add(sample.line)
        if not isinstance(event, FailedEvent):
            if event.recipe:  # or else it is a regrade that could not measure
                self._note_success(sample, event)
            return
        # A capture that broke off has the alarm of its device.
        has_data = sample.source.sha256 if sample.is_photos else sample.source.name
        is_stray_document = not sample.is_triggered and event.code == UnknownFormat.code
        source = _source_of(sample)
        if has_data and not is_stray_document and self._is_latest(sample.line, source, event):
            self._raise_for(sample, event)

    def poll(self) -> None:
        """Count the runs of the lines on which a sample has ended since the last call."""
        for line in list(self._changed):
            self._changed.discard(line)
            self._count_run(line)

    def _raise_for(self, sample: Sample, event: FailedEvent) -> None:
        cause = event.reason
        detail = event.detail
        if event.code in _TECHNICAL_REASONS:
            cause = "" if sample.is_photos else f"The file is {sample.source.name}."
            detail = event.reason
        self._alarms.activate(
            _source_of(sample), event.code, cause, line=sample.line, sample=event, detail=detail
        )

    def _note_success(self, sample: Sample, event: Event) -> None:
        source = _source_of(sample)
        for name, line in self._config.lines.items():
            took_it = sample.line in (name, line.mesh_line)
            if took_it and self._is_latest(name, source, event):
                self._alarms.clear(source, line=name)

    def _is_latest(self, line: str, source: str, event: Event) -> bool:
        if event.order < self._latest_order.get((line, source), 0):
            return False
        self._latest_order[line, source] = event.order
        return True

    def _count_run(self, line: str) -> None:
        latest = latest_outcomes(self._database, line, RUN_WITHOUT_VERDICT)
        without = [each for each in latest if isinstance(each, FailedEvent) or not each.has_verdict]
        is_explained = any(alarm.code in _EXPLAINED_BY for alarm in self._alarms.active(line))
        if len(without) < RUN_WITHOUT_VERDICT or is_explained:
            self._alarms.clear("verdicts", line=line)
            return
        last = latest[0]
        cause = f"The last one's reason is: {last.reason}"
        self._alarms.activate("verdicts", "no_verdicts", cause, line=line, sample=last)


def _source_of(sample: Sample) -> str:
    return "reconstruction" if sample.is_photos else "export"
