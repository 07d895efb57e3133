"""The commands with which people stop a line: hold, release and cancel."""

from collections.abc import Mapping

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.lines.line import LineThread
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.holds import hold_of, remove_hold, store_hold
from surfgrade.daemon.store.samples import Samples
from surfgrade.protocols.commands import Cancel, Hold, LineHold, Noted, Refused, Release


class Holds:
    """Carries out the commands, each within its caller's transaction, and raises their alarm."""

    def __init__(
        self,
        config: Config,
        lines: Mapping[str, LineThread],
        *,
        database: Database,
        samples: Samples,
        alarms: Alarms,
        clock: Clock,
    ) -> None:
        self._config = config
        self._lines = lines
        self._database = database
        self._samples = samples
        self._alarms = alarms
        self._clock = clock
        for line in lines:
            self._update_alarm(line)

    def carry_out(self, command: Hold | Release | Cancel) -> Noted | Refused:
        """The answer counts the samples that the command has ended."""
        if problem := self._config.unknown_line(command.line):
            return Refused(problem)
        if isinstance(command, Cancel):
            return self._cancel(command)
        self._database.after_commit(lambda: self._update_alarm(command.line))
        if isinstance(command, Hold):
            return self._hold(command)
        remove_hold(self._database, command.line)
        return Noted(0)

    def _hold(self, command: Hold) -> Noted | Refused:
        """Triggers that wait are ended, since they would start while somebody works at the line."""
        line = command.line
        if not self._config.lines[line].can_trigger:
            return Refused(f"line {line} takes no triggers, so there is nothing to hold")
        hold = LineHold(since=self._clock.timestamp(), by=command.by, reason=command.reason)
        store_hold(self._database, line, hold)
        waiting = [each for each in self._samples.in_state("triggered", line) if not each.reference]
        for sample in waiting:
            self._lines[line].end_capture(sample, "refused", hold_refusal(line, hold))
        return Noted(len(waiting))

    def _cancel(self, command: Cancel) -> Noted | Refused:
        samples = self._samples.uncaptured(command.line)
        if command.sample_id:
            samples = [each for each in samples if each.sample_id == command.sample_id]
            if not samples:
                return Refused(
                    f"sample {command.sample_id} is not waiting or being captured on line "
                    f"{command.line}, so it cannot be cancelled"
                )
        reason = f"cancelled by {command.by}" if command.by else "cancelled"
        for sample in samples:
            self._lines[command.line].end_capture(sample, "cancelled", reason)
        return Noted(len(samples))

    def _update_alarm(self, line: str) -> None:
        hold = hold_of(self._database, line)
        if hold:
            self._alarms.activate("hold", "line_held", f"It was held{_details(hold)}.", line=line)
        else:
            self._alarms.clear("hold", line=line)


def hold_refusal(line: str, hold: LineHold) -> str:
    """Say why a product trigger is not taken."""
    return f"the line was put on hold{_details(hold)}: `surfgrade release --line {line}` ends that"


def _details(hold: LineHold) -> str:
    who = f" by {hold.by}" if hold.by else ""
    why = f" ({hold.reason})" if hold.reason else ""
    return f"{who} at {hold.since[:19]}Z{why}"
