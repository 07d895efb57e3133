import json
import subprocess

import pytest

from harness import COMMAND


@pytest.mark.timeout(400)
def test_the_demo_grades_new_samples_of_both_lines(monkeypatch):
    monkeypatch.setenv("SURFGRADE_SIMULATOR_SEED", "1")
    # It runs beside the other long tests, and may take longer than the harness allows a command.
    done = subprocess.run([COMMAND, "demo", "--json"], capture_output=True, text=True, timeout=390)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    events = [json.loads(line) for line in done.stdout.splitlines()]
    assert [event["seq"] for event in events] == list(range(1, 16))
    assert all(event["type"] == "grade" and event["simulated"] for event in events)
    first, *events = events
    assert (first["grade"], first["passed"]) == (None, False)  # the roughest tile, before any model
    assert all(event["model"] for event in events)
    for line, least in (("powder", 3), ("coating", 8)):
        ours = [event for event in events if event["line"] == line]
        assert sum(e["grade"] == e["sample_id"].rpartition("-")[2] for e in ours) >= least
