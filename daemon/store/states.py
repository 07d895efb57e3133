"""The states of a sample, and the only moves between them.

    triggered   A trigger was accepted. The line has not started on it.
    capturing   The line is taking its photos, or waits for its export.
    queued      Its files are in the archive, and it waits for a worker or is with one.
    held        Its file looks unfinished, and the writer may only have paused.
    measured    It has its features, and waits for its model or for an earlier check for drift.
    done        It has its event, which was committed together with this state.

A file from an inbox is accepted and queued in one transaction. Which worker has a sample is not
stored, so after a restart every queued sample is free again. To be regraded or retried, a sample
that is done is queued again behind the new ones. It then ends in a `regrade` event.
"""

from enum import Enum
from typing import Literal

State = Literal["triggered", "capturing", "queued", "held", "measured", "done"]


class Move(Enum):
    """Each move has the states that it may start from, and the state that it leads to."""

    START_CAPTURE = ("triggered",), "capturing"
    QUEUE = ("triggered", "capturing", "queued", "held", "measured"), "queued"
    HOLD = ("queued",), "held"
    AWAIT_VERDICT = ("queued",), "measured"
    MEASURE_AGAIN = ("measured",), "queued"
    GRADE = ("queued", "measured"), "done"
    FAIL = ("triggered", "capturing", "queued", "held", "measured"), "done"
    REOPEN = ("done",), "queued"
    REPLACE_FILE = ("queued", "measured", "done"), "queued"

    def __init__(self, sources: tuple[State, ...], target: State) -> None:
        self.sources = sources
        self.target = target

    @property
    def sql_assignment(self) -> str:
        """The part of an UPDATE's SET that makes the move."""
        return f"state = '{self.target}'"

    @property
    def sql_condition(self) -> str:
        """The part of an UPDATE's WHERE that allows the move."""
        names = ", ".join(f"'{state}'" for state in self.sources)
        return f"state IN ({names})"
