"""What goes wrong. A fault is counted only once something shows that it has taken effect."""

import contextlib
import signal
import sqlite3
import time
from collections import Counter
from datetime import datetime

import psutil

from harness import is_alive, until

DAY_S = 86400
CLOCK_OFFSETS_S = [365 * DAY_S, -365 * DAY_S, 100 * DAY_S, 3600, -3600, 0]


class Faults:
    """A lasting fault is a block. It calls `feed`, and lasts through the kill within the block."""

    def __init__(self, plant, observer, dice, lock_s):
        self.done = Counter()
        self.slowest_answer_while_locked_s = 0.0
        self._plant = plant
        self._observer = observer
        self._dice = dice
        self._lock_s = lock_s
        self._offset_s = 0

    def kill(self, kind):
        """Kill the station, a worker or a subscriber, and start it again."""
        plant = self._plant
        self.done[f"kills: {kind}"] += 1
        if kind == "worker" and self._dice.random() < 0.5:
            for own in plant.own_workers():
                with contextlib.suppress(psutil.NoSuchProcess):
                    own.kill()
                    return
        name = self._dice.choice([name for name in plant.running if name.startswith(kind)])
        plant.running[name].kill()
        plant.running[name].wait()
        plant.start(name)

    def cut_connections(self):
        until(self._plant.relay.cut)
        self.done["cuts"] += 1

    def cut_power(self):
        plant = self._plant
        station = plant.running["station"]
        station.send_signal(signal.SIGSTOP)
        children = plant.station.children()
        plant.volume.lose_power()
        station.kill()
        station.wait()
        until(lambda: not any(map(is_alive, children)))
        plant.volume.mount_again()
        plant.start("station")
        self.done["power_cuts"] += 1

    def tidy_inbox(self):
        """Move files into a new folder and rename half of them, whether they were taken or not."""
        inbox = self._plant.station.inbox
        folder = inbox / f"tidied {self.done['tidyings']}"
        folder.mkdir()
        taken = {event.source.name for event in self._observer.events}
        # The export of a trigger is left where it is until the trigger has got it.
        paths = [
            path
            for path in sorted(inbox.rglob("*.dat"))
            if not path.name.startswith("surfgrade-") or path.name in taken
        ]
        for path in self._dice.sample(paths, min(len(paths), 100)):
            new_name = self._dice.choice([path.name, f"old {path.name}"])
            path.rename(folder / new_name)
        if paths:
            folder.rename(inbox / f"week {self.done['tidyings']}")
            self.done["tidyings"] += 1

    @contextlib.contextmanager
    def no_fault(self, feed):
        feed()
        yield

    @contextlib.contextmanager
    def clock_steps(self, feed):
        """The clock stays wrong until the next step."""
        offsets_s = [each for each in CLOCK_OFFSETS_S if each != self._offset_s]
        self._offset_s = self._dice.choice(offsets_s)
        self._plant.set_clock(self._offset_s)
        time.sleep(0.2)
        count = len(self._observer.events)
        feed()

        def shows_it(event):
            ahead_s = datetime.fromisoformat(event.time).timestamp() - time.time()
            return abs(ahead_s - self._offset_s) < 600

        until(lambda: any(map(shows_it, self._observer.events[count:])))
        self.done["clock_steps"] += 1
        yield

    @contextlib.contextmanager
    def full_disks(self, feed):
        feed()
        for _ in range(2):  # since the station deletes its spare file
            self._plant.volume.fill()
            self._await_alarm("disk_full")
            time.sleep(0.6)
        self.done["full_disks"] += 1
        yield
        self._plant.volume.make_room()

    @contextlib.contextmanager
    def locks(self, feed):
        """Another program holds the database's write lock."""
        path = self._plant.data / "station.sqlite"
        with contextlib.closing(sqlite3.connect(path, timeout=60)) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            feed()
            slowest_s = self._await_alarm("database_locked", least_s=self._lock_s)
            self.slowest_answer_while_locked_s = max(self.slowest_answer_while_locked_s, slowest_s)
            self.done["locks"] += 1
            yield

    @contextlib.contextmanager
    def damaged_models(self, feed):
        """The model's file is cut short, filled with zeros or deleted, and later put back."""
        model = self._plant.model
        good = model.read_bytes()
        damaged = self._dice.choice([good[: len(good) // 2], bytes(len(good)), None])
        if damaged:
            model.write_bytes(damaged)
        else:
            model.unlink()
        feed()
        self._await_alarm("model_damaged" if damaged else "model_missing")
        self.done["damaged_models"] += 1
        yield
        model.write_bytes(good)

    @contextlib.contextmanager
    def overtakings(self, feed):
        """A job is held up on its way to one worker, while the other finishes later samples."""
        plant = self._plant
        until(lambda: not plant.status().pending)
        own = until(plant.own_workers)[0]
        until(lambda: plant.status().workers >= 2)
        own.suspend()
        with plant.relay.holding_answers():
            feed()
            with contextlib.suppress(AssertionError):  # it may have been connecting just then
                until(lambda: plant.status().jobs, 10)
            held = plant.status()
            own.resume()
            until(lambda: plant.status().last_seq > held.last_seq)
        if held.jobs:
            self.done["overtakings"] += 1
        yield

    def _await_alarm(self, code, least_s=0):
        """Return how long the slowest of the station's answers took meanwhile."""
        durations_s = []
        earliest_end = time.monotonic() + least_s

        def is_active():
            started = time.monotonic()
            alarms = self._plant.status().alarms
            durations_s.append(time.monotonic() - started)
            return started >= earliest_end and code in [alarm.code for alarm in alarms]

        until(is_active, 60)
        return max(durations_s)
