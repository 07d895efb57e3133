"""Answers the requests of clients. A change is recorded in the transaction that carries it out."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

import msgspec
import structlog

from surfgrade.daemon.parts import Parts
from surfgrade.daemon.store import history
from surfgrade.daemon.store.command_log import Outcome, Record, add_record, earlier_answer
from surfgrade.daemon.transport.access import Caller, Right
from surfgrade.protocols import commands
from surfgrade.protocols.commands import LEAST_TRIGGER_ID_BYTES, Accepted, AnyChange, Refused

_GRADING_IS_BUSY_S = 5.0
_RIGHTS: dict[type, Right] = {
    commands.Replay: "events",
    commands.Health: "status",
    commands.ServiceAlarm: "concerns",
}
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Request:
    caller: Caller
    id: bytes
    change: AnyChange


class Commands:
    """The main loop calls `answer`. Regrades and retries are carried out on the grading thread."""

    def __init__(self, parts: Parts, should_report: Callable[[Caller, str], bool]) -> None:
        """`should_report` limits how many of a caller's refusals are recorded."""
        self._parts = parts
        self._should_report = should_report

    def answer(
        self, caller: Caller, request_id: bytes, command: commands.Command
    ) -> commands.Answer | Future[Outcome]:
        """Carry out a command if the caller may give it."""
        if isinstance(command, commands.Change):
            return self._answer_change(_Request(caller, request_id, command))
        if reason := caller.refusal(_RIGHTS[type(command)]):
            return Refused(reason)
        match command:
            case commands.Replay():
                events = self._parts.events
                page = [msgspec.Raw(event.body) for event in events.after(command.since)]
                return commands.Events(events.log_id, events.last_seq, page)
            case commands.ServiceAlarm():
                self._set_service_alarm(command)
                return commands.Noted(0)
            case commands.Health():
                return self._parts.status()

    def _set_service_alarm(self, alarm: commands.ServiceAlarm) -> None:
        alarms = self._parts.alarms
        if alarm.reason:
            alarms.activate(alarm.source, "station_error", alarm.reason, detail=alarm.detail)
        else:
            alarms.clear(alarm.source)

    def _answer_change(self, request: _Request) -> Outcome | Future[Outcome]:
        caller = request.caller
        if reason := caller.refusal("orders"):
            if self._should_report(caller, "orders"):
                log.warning("command refused", key=caller.key, address=caller.address)
                self._record(request, Refused(reason))
            return Refused(reason)
        if not isinstance(request.change, commands.Regrade | commands.Retry):
            return self._carry_out_once(request)
        grading = self._parts.threads.grading
        if grading.busy_for_s > _GRADING_IS_BUSY_S:
            return Refused("the station is busy or stuck in grading: try again later")
        return grading.submit(lambda: self._requeue(request))

    def _requeue(self, request: _Request) -> Outcome:
        """Models are read before the transaction begins, since the main loop waits for that."""
        change = request.change
        assert isinstance(change, commands.Regrade | commands.Retry)
        refusal = self._parts.config.unknown_line(change.line) if change.line else None
        if not refusal and isinstance(change, commands.Regrade):
            refusal = self._parts.grader.regrade_refusal(change)
        return self._carry_out_once(request, refusal)

    def _carry_out_once(self, request: _Request, refusal: str | None = None) -> Outcome:
        database = self._parts.database
        with database.transaction():
            # A short id may well be used again for the same words, and counts as a new request.
            is_unique = len(request.id) >= LEAST_TRIGGER_ID_BYTES
            earlier = earlier_answer(database, request.id, request.change) if is_unique else None
            if earlier:
                return earlier
            answer = Refused(refusal) if refusal else self._carry_out(request)
            self._record(request, answer)
        return answer

    def _carry_out(self, request: _Request) -> Outcome:
        parts = self._parts
        match request.change:
            case commands.Trigger() as trigger:
                return self._trigger(trigger, request.id)
            case commands.EnterLabel() as label:
                return history.enter_label(parts.database, label, parts.clock.timestamp())
            case commands.Regrade() as which:
                return history.queue_for_regrade(parts.database, which)
            case commands.Retry() as which:
                return history.queue_for_retry(parts.database, which)
            case commands.Hold() | commands.Release() | commands.Cancel() as command:
                return parts.holds.carry_out(command)

    def _trigger(self, trigger: commands.Trigger, request_id: bytes) -> Accepted | Refused:
        if len(request_id) < LEAST_TRIGGER_ID_BYTES:
            return Refused("a trigger needs a request id that is never reused: use a UUID")
        sample = self._parts.triggers.from_client(trigger, request_id)
        if isinstance(sample, Refused):
            return sample
        log_id = self._parts.events.log_id
        return Accepted(sample.acquisition, sample.sample_id, log_id, sample.after_seq)

    def _record(self, request: _Request, answer: Outcome) -> None:
        record = Record(
            time=self._parts.clock.timestamp(),
            key=request.caller.key,
            address=request.caller.address,
            command=request.change,
            answer=answer,
        )
        add_record(self._parts.database, request.id, record)
