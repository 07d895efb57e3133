"""Answers the requests of clients. A change is recorded in the transaction that carries it out."""

import hashlib
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec
import structlog

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.destinations import DestinationFile
from surfgrade.daemon.lines import trial_photos
from surfgrade.daemon.parts import Parts
from surfgrade.daemon.store import entries, history, products
from surfgrade.daemon.store.command_log import (
    Outcome,
    Record,
    add_record,
    earlier_answer,
    first_accepted,
)
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.transport.access import Caller, Right
from surfgrade.daemon.transport.uploads import Uploads
from surfgrade.protocols import commands
from surfgrade.protocols.commands import LEAST_TRIGGER_ID_BYTES, Accepted, AnyChange, Refused

_GRADING_IS_BUSY_S = 5.0
_RIGHTS: dict[type, Right] = {
    commands.Replay: "events",
    commands.Health: "status",
    commands.ListProducts: "events",
    commands.Upload: "orders",
    commands.TakeTrialPhoto: "products",
    commands.Readings: "orders",
    commands.ServiceAlarm: "concerns",
}
# These read models or large documents, so they are carried out on the grading thread.
_Slow = commands.Regrade | commands.Retry | commands.Enter | commands.ProductChange
_ForEngineers = commands.ProductChange | commands.LineSetting | commands.NoteDestination
_entries = msgspec.json.Decoder(list[commands.Entry])
log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class _Request:
    caller: Caller
    id: bytes
    change: AnyChange


class Commands:
    """The main loop calls `answer`. Slow changes are carried out on the grading thread."""

    def __init__(self, parts: Parts, should_report: Callable[[Caller, str], bool]) -> None:
        """`should_report` limits how many of a caller's refusals are recorded."""
        self._parts = parts
        self._should_report = should_report
        self._uploads = Uploads()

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
            case commands.ListProducts():
                return self._list_products(command)
            case commands.TakeTrialPhoto():
                return self._ask_for_trial_photo(command)
            case commands.Upload():
                return self._uploads.add(command)
            case commands.Readings():
                if problem := self._parts.config.unknown_line(command.line):
                    return Refused(problem)
                self._parts.samples.live_values.note(command.line, command.values)
                return commands.Noted(0)

    def _list_products(self, which: commands.ListProducts) -> commands.Products | Refused:
        database = self._parts.database
        if which.line and (problem := self._parts.config.unknown_line(which.line)):
            return Refused(problem)
        if which.name:
            return commands.Products(products.versions(database, which.line, which.name))
        return commands.Products(products.all_in_force(database, which.line))

    def _ask_for_trial_photo(self, wish: commands.TakeTrialPhoto) -> commands.Noted | Refused:
        parts = self._parts
        if problem := parts.config.unknown_line(wish.line):
            return Refused(problem)
        if "camera" not in parts.config.lines[wish.line].parts():
            return Refused(f"the line {wish.line} has no camera")
        if parts.samples.uncaptured(wish.line):
            return Refused(f"the line {wish.line} is taking a sample: wait until it is idle")
        folder = trial_photos.folder_of(Path(parts.config.data), wish.line, wish.name)
        parts.lines[wish.line].control.trial_photo_wanted = folder
        return commands.Noted(0)

    def _set_service_alarm(self, alarm: commands.ServiceAlarm) -> None:
        alarms = self._parts.alarms
        if alarm.reason:
            alarms.activate(alarm.source, "station_error", alarm.reason, detail=alarm.detail)
        else:
            alarms.clear(alarm.source)

    def _answer_change(self, request: _Request) -> Outcome | Future[Outcome]:
        caller = request.caller
        is_for_engineers = isinstance(request.change, _ForEngineers)
        if reason := caller.refusal("products" if is_for_engineers else "orders"):
            if self._should_report(caller, "orders"):
                log.warning("command refused", key=caller.key, address=caller.address)
                self._record(request, Refused(reason))
            return Refused(reason)
        if not isinstance(request.change, _Slow):
            request = _with_id_from_key(request)
            return self._carry_out_once(request, partial(self._carry_out, request))
        grading = self._parts.threads.grading
        if grading.busy_for_s > _GRADING_IS_BUSY_S:
            return Refused("the station is busy or stuck in grading: try again later")
        return grading.submit(lambda: self._carry_out_once(request, self._prepared(request)))

    def _prepared(self, request: _Request) -> Callable[[], Outcome]:
        """Do a slow change's reading and checking, and return the rest of its work.

        This comes before the transaction begins, since the main loop waits for that.
        """
        try:
            return self._prepare(request)
        except InputError as error:
            return partial(Refused, str(error))

    def _prepare(self, request: _Request) -> Callable[[], Outcome]:
        parts = self._parts
        change = request.change
        assert isinstance(change, _Slow)
        if isinstance(change, commands.Enter):
            return partial(
                entries.enter_all,
                parts.database,
                self._all_entries(change),
                skip_unknown=change.skip_unknown,
                time=parts.clock.timestamp(),
                by=change.by,
            )
        if change.line and (problem := parts.config.unknown_line(change.line)):
            raise InputError(problem)
        if isinstance(change, commands.Retry):
            return partial(history.queue_for_retry, parts.database, change)
        if isinstance(change, commands.Regrade):
            if problem := parts.grader.regrade_refusal(change):
                raise InputError(problem)
            return partial(history.queue_for_regrade, parts.database, change)
        upload = change.model_upload if isinstance(change, commands.SetProduct) else None
        product = parts.product_changes.next_version(
            change,
            key=request.caller.key,
            model_file=self._uploads.take(upload) if upload else None,
        )
        return partial(parts.product_changes.store, product)

    def _all_entries(self, change: commands.Enter) -> list[commands.Entry]:
        try:
            uploaded = _entries.decode(self._uploads.take(change.upload)) if change.upload else []
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"nothing was stored: an entry is not valid ({error})") from error
        if len(change.entries) + len(uploaded) > commands.MOST_ENTRIES:
            raise InputError(f"nothing was stored: give at most {commands.MOST_ENTRIES} at a time")
        return change.entries + uploaded

    def _carry_out_once(self, request: _Request, action: Callable[[], Outcome]) -> Outcome:
        database = self._parts.database
        with database.transaction():
            # A short id may well be used again for the same words, and counts as a new request.
            is_unique = len(request.id) >= LEAST_TRIGGER_ID_BYTES
            earlier = earlier_answer(database, request.id, request.change) if is_unique else None
            if earlier:
                return earlier
            answer = action()
            self._record(request, answer)
        return answer

    def _carry_out(self, request: _Request) -> Outcome:
        parts = self._parts
        match request.change:
            case commands.Trigger() as trigger:
                return self._trigger(trigger, request.id)
            case commands.EnterLabel() as label:
                return history.enter_label(parts.database, label, parts.clock.timestamp())
            case commands.RepeatabilityStudy() as study:
                return self._accepted(
                    request.id,
                    partial(parts.triggers.for_study, study, now=parts.clock.timestamp()),
                )
            case commands.Changeover() as changeover:
                return parts.product_changes.change_over(changeover)
            case commands.Correct() as correction:
                return self._correct(correction)
            case commands.Hold() | commands.Release() | commands.Cancel() as command:
                return parts.holds.carry_out(command)
            case commands.SetSchedule() | commands.SetMatBars() as setting:
                return parts.line_settings.change(setting)
            case commands.NoteDestination():
                return commands.Noted(0)
            case commands.SendTestNotice() as test:
                return self._accept_test_notice(test)
        raise TypeError(f"{request.change} belongs to the grading thread")

    def _accept_test_notice(self, test: commands.SendTestNotice) -> commands.Noted | Refused:
        """The service for notices finds the request in the record of commands."""
        destinations = DestinationFile(Path(self._parts.config.data))
        try:
            return commands.Noted(len(destinations.named(test.destination)))
        except InputError as error:
            return Refused(str(error))

    def _correct(self, change: commands.Correct) -> Outcome:
        parts = self._parts
        sample = parts.corrections.find(change)
        if isinstance(sample, Refused):
            return sample
        if change.product:
            problem = parts.config.unknown_line(sample.line)
            if problem := problem or parts.catalogue.refusal(sample.line, change.product):
                return Refused(problem)
        return parts.corrections.apply(sample, change)

    def _trigger(self, trigger: commands.Trigger, request_id: bytes) -> Accepted | Refused:
        first = first_accepted(self._parts.database, request_id) if trigger.key else None
        if isinstance(first, commands.Trigger) and _names(first) != _names(trigger):
            return Refused(
                f"the key {trigger.key} was used for another sample: give each sample its own key"
            )
        return self._accepted(request_id, partial(self._parts.triggers.from_client, trigger))

    def _accepted(
        self, request_id: bytes, start: Callable[[bytes], Sample | Refused]
    ) -> Accepted | Refused:
        if len(request_id) < LEAST_TRIGGER_ID_BYTES:
            return Refused("a trigger needs a request id that is never reused: use a UUID")
        sample = start(request_id)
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


def _with_id_from_key(request: _Request) -> _Request:
    """A trigger's key stands for its request id. Each line and each holder of a key has its own."""
    change = request.change
    if not isinstance(change, commands.Trigger) or not change.key:
        return request
    scope = msgspec.json.encode([request.caller.key, change.line, change.key])
    return replace(request, id=hashlib.sha256(scope).digest())


def _names(trigger: commands.Trigger) -> tuple[object, ...]:
    return trigger.sample_id, trigger.lot, trigger.product, trigger.reference
