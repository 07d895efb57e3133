"""Watches the station throughout the run, as a plant's monitoring would."""

import threading
import time

from chaos_run.network import in_background
from surfgrade import Client, StationError

# The alarms that tell why there are no verdicts. No other alarm excuses a silence.
EXPLAINING = {
    "disk_full",
    "database_locked",
    "model_damaged",
    "model_missing",
    "no_workers",
    "workers_crashing",
}


class Observer:
    """A silence is a time in which a sample waits, no event comes, and no alarm says why."""

    def __init__(self, plant):
        self.events = []
        self.seen_files = set()  # by checksum
        self.alarm_codes = set()
        self.longest_silence_s = 0.0
        self._plant = plant
        self._stop = threading.Event()
        self._thread = in_background(self._watch)

    def close(self):
        assert self._thread.is_alive(), "the observer has met an error"
        self._stop.set()
        self._thread.join()

    def _watch(self):
        process = None
        with Client(self._plant.station.config, timeout_s=2) as client:
            while not self._stop.wait(0.2):
                if self._is_accounted_for(client) or process is not self._plant.running["station"]:
                    process = self._plant.running["station"]
                    silent_since = time.monotonic()
                silence_s = time.monotonic() - silent_since
                self.longest_silence_s = max(self.longest_silence_s, silence_s)

    def _is_accounted_for(self, client):
        try:
            status = client.status()
            new = []
            if status.last_seq > len(self.events):
                new = list(client.events(since=len(self.events), follow=False))
        except StationError:
            return False
        self.events += new
        self.seen_files |= {event.source.sha256 for event in new}
        codes = {alarm.code for alarm in status.alarms}
        self.alarm_codes |= codes
        is_waiting = status.pending or not self._plant.files.copy() <= self.seen_files
        return bool(new or codes & EXPLAINING or not is_waiting)
