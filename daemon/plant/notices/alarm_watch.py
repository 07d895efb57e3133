"""Turns the station's active alarms, which are a state, into notices of what has changed."""

from surfgrade.daemon.plant.notices.outbox import Notice
from surfgrade.daemon.plant.notices.wording import alarm_notice, cleared_notice, place_of
from surfgrade.daemon.process.clock import Clock
from surfgrade.protocols.events import Alarm

SETTLE_S = 5.0  # for which an alarm must be active, or gone, before people are told
AFTER_START_S = 60.0  # in which a station that has restarted may raise an alarm again


class AlarmWatch:
    """For one destination. `told` has the alarms that it was told of, and is kept current."""

    def __init__(self, told: dict[str, Alarm], clock: Clock) -> None:
        self._told = told
        self._clock = clock
        self._from_before_start = set(told)
        self._changed_at: dict[str, float] = {}

    def notices(self, alarms: list[Alarm]) -> list[Notice]:
        """Compare with the alarms that are active now."""
        active = {place_of(alarm): alarm for alarm in alarms}
        self._from_before_start -= active.keys()
        now = self._clock.monotonic()
        self._changed_at = {
            place: self._changed_at.get(place, now)
            for place in self._told | active
            if _code(self._told.get(place)) != _code(active.get(place))
        }
        notices = []
        for place, changed_at in list(self._changed_at.items()):
            wait_s = AFTER_START_S if place in self._from_before_start else SETTLE_S
            if now - changed_at < wait_s:
                continue
            del self._changed_at[place]
            if place in active:
                self._told[place] = active[place]
                notices.append(alarm_notice(active[place]))
            else:
                notices.append(cleared_notice(self._told.pop(place), self._clock.time()))
        return notices


def _code(alarm: Alarm | None) -> str | None:
    return alarm.code if alarm else None
