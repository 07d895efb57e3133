import pytest

from harness import json_lines


@pytest.mark.timeout(400)
def test_the_demo_grades_new_samples_of_both_lines():
    events = json_lines("demo")
    assert [event["seq"] for event in events] == list(range(1, 15))
    assert all(event["type"] == "grade" and event["simulated"] for event in events)
    for line, least in (("powder", 3), ("coating", 8)):  # the samples are new and random
        ours = [event for event in events if event["line"] == line]
        assert sum(e["grade"] == e["sample_id"].rpartition("-")[2] for e in ours) >= least
