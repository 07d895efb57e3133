"""What came of a run, and what is wrong with it."""

import contextlib
import json
import time
from collections import Counter
from itertools import pairwise

from chaos_run.samples import verdict_of
from harness import until

LONGEST_SILENCE_S = 45  # the lease of a killed worker has to run out, and a new one to start
# A trigger fails in these ways if its capture meets a kill, a full disk or a lock.
_ENDS_OF_TRIGGERS = {"interrupted", "refused", "station_error"}


def final_events(plant, observer):
    """Wait until all samples have ended, or clearly never will."""
    with contextlib.suppress(AssertionError):
        until(lambda: plant.files <= observer.seen_files and not plant.status().pending, 150)
    time.sleep(1)  # for the exports of triggers that were cut short, and for any doubles
    with contextlib.suppress(AssertionError):
        until(lambda: not plant.status().pending)
    return plant.station.ask("watch", "--no-follow")


def outcome_of(plant, events, undisturbed):
    graded = [event for event in events if event["type"] != "failed"]
    failed = [event for event in events if event["type"] == "failed"]
    by_file = Counter(event["source"]["sha256"] for event in graded)
    by_sample = Counter(event["acquisition"] for event in events)
    triggered = {ticket.acquisition: sha256 for sha256, ticket in plant.tickets.items()}
    counts = [by_file[sha256] for sha256 in plant.files] + [by_sample[each] for each in triggered]
    orders = [event["sampling_order"] for event in graded]
    return {
        "samples": len(counts),
        "lost": counts.count(0),
        "doubled": sum(count > 1 for count in [*by_file.values(), *by_sample.values()]),
        "other_verdicts": sum(
            verdict_of(event) != undisturbed.get(event["source"]["sha256"]) for event in graded
        ),
        "under_wrong_id": sum(
            event["source"]["sha256"] != triggered[event["acquisition"]]
            for event in graded
            if event["acquisition"] in triggered
        ),
        "failed_without_cause": sum(
            event["acquisition"] not in triggered or event["code"] not in _ENDS_OF_TRIGGERS
            for event in failed
        ),
        "events": len(events),
        "passed": Counter(str(event["passed"]) for event in graded),
        "failed": Counter(event["code"] for event in failed),
        "refused_triggers": plant.refused_triggers,
        "out_of_order": sum(later < earlier for earlier, later in pairwise(orders)),
        "is_log_whole": [event["seq"] for event in events] == list(range(1, len(events) + 1)),
        "whole_subscribers": _whole_copies(plant.copies, events),
        "stored_faults": plant.station.ask("verify")[0]["faults"],
        "last_alarms": sorted({alarm.code for alarm in plant.status().alarms}),
    }


def problems_in(outcome, asked):
    """`asked` says how many faults of each kind the run was to have."""
    must_be_none = [
        "lost",
        "doubled",
        "other_verdicts",
        "under_wrong_id",
        "failed_without_cause",
        "removed_early",
        "stored_faults",
    ]
    problems = [f"{name}: {outcome[name]}" for name in must_be_none if outcome[name]]
    for kind, count in asked.items():
        if count and not outcome["faults"].get(kind):
            problems.append(f"{kind}: {count} were asked for, and none happened")
    if asked["overtakings"] and not outcome["out_of_order"]:
        problems.append("all samples ended in the order of sampling")
    if not {"True", "False"} <= outcome["passed"].keys():
        problems.append("the samples should both pass and fail")
    if not outcome["is_log_whole"] or outcome["whole_subscribers"] < 3:
        problems.append("the log, or a subscriber's copy of it, has a gap")
    if outcome["longest_silence_s"] > LONGEST_SILENCE_S:
        problems.append("samples waited with neither a verdict nor an alarm")
    return problems


def _whole_copies(paths, events):
    with contextlib.suppress(AssertionError):
        until(lambda: all(path.read_text().count("\n") >= len(events) for path in paths), 60)
    return sum(list(map(json.loads, path.read_text().splitlines())) == events for path in paths)
