import json
import subprocess
import sys

import pytest

from chaos_run.outcome import problems_in
from harness import ROOT


@pytest.fixture(scope="module")
def run():
    can_mount = subprocess.run(["sh", "-c", "unshare -rm mount -t tmpfs - /tmp"]).returncode == 0
    size = (
        f"--samples 90 --kills 6 --full-disks {int(can_mount)} --locks 1 --damaged-models 1 "
        "--clock-steps 1 --overtakings 1 --cuts 2 --tidyings 2 --keep-s 10 --lock-s 0"
    )
    words = [sys.executable, ROOT / "tests" / "chaos.py", *size.split()]
    return json.loads(subprocess.run(words, stdout=subprocess.PIPE).stdout)


def test_no_fault_loses_doubles_or_changes_a_verdict(run):
    assert run["problems"] == []
    assert (run["samples"], run["lost"], run["doubled"], run["other_verdicts"]) == (90, 0, 0, 0)
    assert (run["is_log_whole"], run["whole_subscribers"]) == (True, 3)
    assert run["stored_faults"] == []
    assert sum(run["failed"].values()) <= 12
    assert min(run["faults"][f"kills: {kind}"] for kind in ("station", "worker", "subscriber")) > 0


def test_a_run_fails_if_a_fault_that_was_asked_for_did_not_happen(run):
    problems = problems_in(run, {"overtakings": 1, "power_cuts": 2})
    assert problems == ["power_cuts: 2 were asked for, and none happened"]
