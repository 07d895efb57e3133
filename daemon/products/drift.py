"""Checking a line against a reference artefact.

All of it is read from the log, so a restart forgets neither the schedule nor a drift. From a check
that fails to the next that passes, the line's samples are measured and not graded.
"""

import time
from collections.abc import Iterator
from typing import get_args

from surfgrade.analysis.grading.model import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.eventlog import seconds_at
from surfgrade.daemon.store.samples import Sample
from surfgrade.protocols.events import Event, GradeEvent, Line, decode_event

_RETRY_S = 3600.0
_CHECKS = (
    "SELECT body FROM samples CROSS JOIN events USING (acquisition) "
    "WHERE line = ? AND reference = ? AND type IN ('grade', 'failed') AND {} LIMIT 1"
)
_PASSED = "json_extract(body, '$.passed')"


class Drift:
    def __init__(self, config: Config, database: Database, alarms: Alarms) -> None:
        self._database, self._alarms = database, alarms
        self._references = {
            line: reference for line in get_args(Line) if (reference := config.line(line).reference)
        }

    def artefact(self, line: Line) -> str | None:
        return self._references[line].name if line in self._references else None

    def verdict(self, sample: Sample, line: Line, measured: Measurement) -> Verdict | None:
        """None leaves the sample to its model."""
        if sample.reference:
            return self._judge(line, sample.reference, measured)
        reason = self._objection(line, sample.acquisition)
        return Verdict.on(measured, reason=reason) if reason else None

    def _judge(self, line: Line, artefact: str, measured: Measurement) -> Verdict:
        """Against the nominal values, or else the artefact's first measurement that passed."""

        def verdict(text: str, passed: bool | None = None) -> Verdict:
            return Verdict.on(measured, reason=f"reference {artefact}: {text}", passed=passed)

        if self.artefact(line) != artefact:
            return verdict(f"is not the {line} line's reference")
        if measured.reason:
            return verdict(measured.reason)
        reference = self._references[line]
        first = self._check(line, f"{_PASSED} ORDER BY acquisition")
        baseline = first.features if isinstance(first, GradeEvent) else measured.features
        shares = {}
        for name, limit_pct in reference.tolerance_pct.items():
            now, then = measured.features.get(name), reference.nominal.get(name, baseline.get(name))
            if now is None or not then:
                return verdict(f"{name} is undefined, or zero at first: see tolerance_pct")
            moved_pct = 100 * (now - then) / abs(then)
            text = f"{name} is {now:.4g}, {moved_pct:+.1f}% from {then:.4g} (limit {limit_pct:g}%)"
            shares[text] = abs(moved_pct) / limit_pct
        worst = max(shares, key=shares.__getitem__)
        return verdict(worst, passed=shares[worst] <= 1)

    def _objection(self, line: Line, acquisition: int = 2**62) -> str | None:
        """Why that sample gets no grade: the last check before it showed a drift."""
        where = f"acquisition < {acquisition:d} AND {_PASSED} IS NOT NULL ORDER BY acquisition DESC"
        last = self._check(line, where)
        if isinstance(last, GradeEvent) and not last.passed:
            return f"the {line} line has drifted: {last.reason}"
        return None

    def tend(self) -> Iterator[Line]:
        """Keeps the alarms true. Yields the lines that are due, and can measure by themselves."""
        for line, reference in self._references.items():
            last = self._check(line, "1 ORDER BY acquisition DESC")
            is_usable = isinstance(last, GradeEvent) and last.passed is not None
            is_good = isinstance(last, GradeEvent) and last.passed
            period_s = 3600 * reference.every_h
            waits_s = period_s if is_good else min(period_s, _RETRY_S)
            is_due = not last or not 0 <= time.time() - seconds_at(last.time) < waits_s
            again = (
                f"`surfgrade trigger --line {line} --reference`, or Start capture on the dashboard"
            )
            if reason := self._objection(line):
                advice = f"clean the artefact, check the instrument, then {again}"
                self._alarms.sound(line, "reference", "drift", f"{reason}; no grades: {advice}")
            elif last and not is_usable:
                reason = f"the check for drift failed: {last.reason}; mend that, then {again}"
                self._alarms.sound(line, "reference", "reference_failed", reason)
            elif is_due and not reference.command:
                reason = f"reference {reference.name} is due: put it in place, then {again}"
                self._alarms.sound(line, "reference", "reference_due", reason)
            else:
                self._alarms.clear(line, "reference")
            if is_due and reference.command and not self._is_under_way(line):
                yield line

    def _check(self, line: Line, where: str) -> Event | None:
        if not (artefact := self.artefact(line)):
            return None
        rows = self._database.run(_CHECKS.format(where), line, artefact)
        return decode_event(rows[0][0]) if rows else None

    def _is_under_way(self, line: Line) -> bool:
        sql = "SELECT 1 FROM samples WHERE line = ? AND reference = ? AND state != 'done'"
        return bool(self._database.run(sql, line, self.artefact(line)))
