"""Checking a line against a reference artefact.

All of it is read from the log, so a restart forgets neither the schedule nor a drift. From a check
that fails to the next that passes, the line's samples are measured and not graded. "From" and "to"
are meant in the order of sampling, whichever worker finishes first.
"""

from collections.abc import Iterator

from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.daemon.config.lines import ReferenceConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock, seconds_at
from surfgrade.daemon.store.checks import ReferenceChecks
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.protocols.events import Event, GradeEvent

_RETRY_S = 3600.0
_DRIFTED_BEFORE_NEW_VERSION = (
    "the line had drifted when the recipe's version changed, so this check cannot be the new "
    "baseline: repair the line, and then give the reference a new name"
)


class Drift:
    """Judges checks, and withholds grades after one that failed. Any thread may call it."""

    def __init__(self, config: Config, database: Database, alarms: Alarms, clock: Clock) -> None:
        self._alarms = alarms
        self._clock = clock
        self._references = {
            name: line.reference for name, line in config.lines.items() if line.reference
        }
        self._checks = {
            name: ReferenceChecks(database, name, reference.name)
            for name, reference in self._references.items()
        }

    def is_undecided(self, sample: Sample) -> bool:
        """Whether a check that was taken before the sample has no result yet."""
        checks = self._checks.get(sample.line)
        return checks is not None and checks.is_one_undecided(before=sample.sampling_order)

    def verdict(self, sample: Sample, measured: Measurement) -> Verdict | None:
        """The verdict on a check, or on a sample of a line that has drifted. Otherwise None."""
        if sample.repeat:
            return None
        if sample.reference:
            text, passed = self._judge_check(sample, measured)
            reason = f"reference {sample.reference}: {text}"
            return Verdict.on(measured, reason=reason, passed=passed)
        failed = self._failed_check(sample.line, before=sample.sampling_order)
        if failed:
            reason = f"the {sample.line} line has drifted: {failed.reason}"
            return Verdict.on(measured, reason=reason)
        return None

    def poll(self) -> Iterator[str]:
        """Update the alarms. Yields the lines whose check is due, if they can do it unattended."""
        for line, reference in self._references.items():
            last = self._checks[line].latest()
            is_due = self._is_due(reference, last)
            self._update_alarm(line, last, needs_operator=is_due and not reference.command)
            if is_due and reference.command and not self._checks[line].is_one_under_way():
                yield line

    def _judge_check(self, sample: Sample, measured: Measurement) -> tuple[str, bool | None]:
        """Against the nominal values, or else the artefact's first measurement that passed.

        Each recipe version has its own first measurement, since it gives other values for photos.
        """
        reference = self._references.get(sample.line)
        if not reference or reference.name != sample.reference:
            return f"is not the {sample.line} line's reference", None
        if measured.reason:
            return measured.reason, None
        checks = self._checks[sample.line]
        has_resolution = measured.resolution_um is not None
        first = checks.first_passed(with_resolution=has_resolution)
        failed = self._failed_check(sample.line, before=sample.sampling_order)
        needs_first = not reference.nominal.keys() >= reference.tolerance_pct.keys()
        if needs_first and not first and failed and bool(failed.resolution_um) != has_resolution:
            return _DRIFTED_BEFORE_NEW_VERSION, None
        baseline = (first.features if first else measured.features) | reference.nominal
        shares_of_limit = {}
        for name, limit_pct in reference.tolerance_pct.items():
            now = measured.features.get(name)
            if now is None:  # A baseline from release 0.2.0 has a volume even on an unmeasured mat.
                now = measured.nominal.get(name)
            then = baseline.get(name)
            if now is None or not then:
                return f"{name} is undefined, or zero at first: see tolerance_pct", None
            moved_pct = 100 * (now - then) / abs(then)
            text = f"{name} is {now:.4g}, {moved_pct:+.1f}% from {then:.4g} (limit {limit_pct:g}%)"
            shares_of_limit[text] = abs(moved_pct) / limit_pct
        worst = max(shares_of_limit, key=shares_of_limit.__getitem__)
        return worst, shares_of_limit[worst] <= 1

    def _failed_check(self, line: str, before: int | None = None) -> GradeEvent | None:
        last = self._checks[line].latest_decided(before) if line in self._checks else None
        return last if last and not last.passed else None

    def _is_due(self, reference: ReferenceConfig, last: Event | None) -> bool:
        if last is None:
            return True
        period_s = 3600 * reference.every_h
        if not (isinstance(last, GradeEvent) and last.passed):
            period_s = min(period_s, _RETRY_S)
        age_s = self._clock.time() - seconds_at(last.time)
        return not 0 <= age_s < period_s  # it is negative if the clock was set back

    def _update_alarm(self, line: str, last: Event | None, *, needs_operator: bool) -> None:
        activate = self._alarms.activate
        was_decided = isinstance(last, GradeEvent) and last.passed is not None
        if failed := self._failed_check(line):
            activate("reference", "drift", failed.reason or "", line=line, sample=failed)
        elif last and not was_decided:
            activate("reference", "reference_failed", last.reason or "", line=line, sample=last)
        elif needs_operator:
            cause = f"The artefact is {self._references[line].name}."
            activate("reference", "reference_due", cause, line=line)
        else:
            self._alarms.clear("reference", line=line)
