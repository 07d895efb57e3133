"""A seeded run of samples through all that goes wrong in a plant. Prints what came of it.

    python tests/chaos.py --samples 2000 --kills 200 [--spare-station] [--power-cuts 20]

It exits with 1 if a sample is lost or doubled, a verdict differs from that of an undisturbed
station, samples wait without an alarm, retention removes a file early, `verify` finds a fault, or
a kind of fault that was asked for did not happen. chaos_run/faults.py describes the faults.

The data lies on a small tmpfs, mounted where only this run sees it. That takes `unshare`; without,
give --full-disks 0. With --power-cuts, which takes root, it lies on ext4 in an image file instead.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import psutil

from chaos_run import samples
from chaos_run.faults import Faults
from chaos_run.observer import Observer
from chaos_run.outcome import final_events, outcome_of, problems_in
from chaos_run.plant import Plant
from chaos_run.volume import Volume

LASTING = {"full_disks": 5, "locks": 8, "damaged_models": 8, "clock_steps": 20, "overtakings": 8}
SUDDEN = {"cuts": 50, "tidyings": 20, "power_cuts": 0}
_UNSEEN_JUMP_S = 3  # the station does not correct for smaller differences of its clock


class Run:
    """Each step feeds some samples, may bring other faults, and ends with a kill."""

    def __init__(self, plant, options):
        self._plant = plant
        self._options = options
        self._dice = random.Random(options.seed)
        self._observer = Observer(plant)
        self._faults = Faults(plant, self._observer, self._dice, options.lock_s)
        self._usage = []
        self._removed_at_age_s = {}  # by acquisition
        self.asked = {kind: getattr(options, kind) for kind in LASTING | SUDDEN}
        victims = ["worker", "subscriber"]
        if not options.spare_station:
            victims.append("station")
        self._victims = [victims[step % len(victims)] for step in range(options.kills)]
        self._dice.shuffle(self._victims)
        self.asked |= {f"kills: {kind}": self._victims.count(kind) for kind in victims}

    def go(self):
        steps = range(self._options.kills)
        lasting = [kind for kind in LASTING for _ in range(self.asked[kind])]
        lasting += ["no_fault"] * (len(steps) - len(lasting))
        self._dice.shuffle(lasting)
        cuts = self._dice.sample(steps, self.asked["cuts"])
        tidyings = self._dice.sample(steps, self.asked["tidyings"])
        unlocked = [step for step in steps if lasting[step] != "locks"]
        power_cuts = self._dice.sample(unlocked, self.asked["power_cuts"])
        self._plant.status()
        for step in steps:
            print(f"step {step}: {lasting[step]}, {self._victims[step]}", file=sys.stderr)
            first = step * self._options.samples // len(steps)
            end = (step + 1) * self._options.samples // len(steps)
            feed = partial(self._plant.feed, range(first, end), self._dice)
            with getattr(self._faults, lasting[step])(feed):
                if step in tidyings:
                    self._faults.tidy_inbox()
                if lasting[step] == "no_fault":
                    self._let_work_until(self._dice.randrange(first - 5, end))
                time.sleep(self._dice.random() * 0.3)
                self._take_notes()
                if step in cuts:
                    self._faults.cut_connections()
                if step in power_cuts:
                    self._faults.cut_power()
                self._faults.kill(self._victims[step])
                self._plant.status()
            for name, process in self._plant.running.items():
                assert process.poll() is None, f"{name} ended by itself"

    def outcome(self, undisturbed):
        events = final_events(self._plant, self._observer)
        self._note_removals()
        self._observer.close()
        least_age_s = self._options.keep_s - _UNSEEN_JUMP_S
        fifth = max(1, len(self._usage) // 5)
        early_and_late = (self._usage[fifth : 2 * fifth], self._usage[-fifth:])
        return outcome_of(self._plant, events, undisturbed) | {
            "removed": len(self._removed_at_age_s),
            "removed_early": sum(age_s < least_age_s for age_s in self._removed_at_age_s.values()),
            "longest_silence_s": round(self._observer.longest_silence_s, 1),
            "slowest_answer_while_locked_s": round(self._faults.slowest_answer_while_locked_s, 2),
            "alarms": sorted(self._observer.alarm_codes),
            "faults": dict(sorted(self._faults.done.items())),
            **{
                name: [statistics.median(row[name] for row in rows) for rows in early_and_late]
                for name in self._usage[0]
            },
        }

    def _let_work_until(self, seq):
        """So that a kill falls while samples are at every stage."""
        deadline = time.monotonic() + 6
        while self._plant.status().last_seq < seq and time.monotonic() < deadline:
            time.sleep(0.02)

    def _take_notes(self):
        process = psutil.Process(self._plant.running["station"].pid)
        usage = {
            "memory_mib": process.memory_info().rss >> 20,
            "descriptors": process.num_fds(),
            "threads": process.num_threads(),
        }
        self._usage.append(usage)
        self._note_removals()

    def _note_removals(self):
        """Note the true age of each sample whose files retention has removed."""
        for event in self._observer.events.copy():
            fed_at = self._plant.fed_at.get(event.source.sha256)
            if fed_at and not (self._plant.data / "archive" / event.archive).exists():
                self._removed_at_age_s.setdefault(event.acquisition, time.monotonic() - fed_at)


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in {"samples": 2000, "kills": 200, **LASTING, **SUDDEN, "seed": 1}.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, default=default)
    parser.add_argument("--keep-s", type=int, default=120, help="keep_days, in seconds")
    parser.add_argument("--lock-s", type=int, default=12, help="the least time that a lock lasts")
    parser.add_argument("--logs", type=Path, help="a folder in which to keep the logs")
    parser.add_argument("--spare-station", action="store_true", help="so that a leak would show")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def show_logs(folder, kept_in):
    for log in folder.glob("*.log"):
        if kept_in:
            shutil.copy(log, kept_in)
        lines = [line for line in log.read_text().splitlines() if '"level": "info"' not in line]
        print(*lines[-40:], sep="\n", file=sys.stderr)


def main():
    options = parse_options()
    kind = "tmpfs" if options.full_disks else None
    if options.power_cuts:
        kind = "ext4"
    if kind and not options.unshared:
        how = "-m" if kind == "ext4" else "-rm"
        os.execvp("unshare", ["unshare", how, sys.executable, *sys.argv, "--unshared"])
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        model = samples.train_model(folder / "training")
        undisturbed = samples.undisturbed_verdicts(folder / "undisturbed", model, options.samples)
        volume = stack.enter_context(contextlib.closing(Volume(folder, kind)))
        plant = Plant(folder, volume, model, options.keep_s)
        stack.callback(show_logs, plant.station.folder, options.logs)
        stack.callback(plant.close)
        run = Run(plant, options)
        run.go()
        outcome = run.outcome(undisturbed)
    problems = problems_in(outcome, run.asked)
    print(json.dumps(outcome | {"problems": problems}))
    sys.exit(1 if problems else 0)


if __name__ == "__main__":
    main()
