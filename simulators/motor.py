"""A stepper motor that ramps up and down, counts its steps, and may lose some."""

import math
import time


class Motor:
    def __init__(self, steps_per_turn: float) -> None:
        self.steps_per_turn = steps_per_turn
        self.busy_s = 0.0  # the durations of all its moves
        self._from = self._to = 0
        self._offset = 0.0  # where it truly is, less what it has counted
        self._grip = 1.0  # the share of this move's steps that turn the table
        self._started = self._duration_s = self._ramp_s = 0.0

    @property
    def target(self) -> int:
        return self._to

    @property
    def left_s(self) -> float:
        return max(0.0, self._started + self._duration_s - time.monotonic())

    @property
    def progress(self) -> float:
        """The share of the move's distance that lies behind it."""
        if not (left_s := self.left_s):
            return 1.0
        gone_s, ramp_s = self._duration_s - left_s, self._ramp_s
        whole = self._duration_s - ramp_s
        if gone_s < ramp_s:
            return gone_s**2 / (2 * ramp_s * whole)
        if left_s < ramp_s:
            return 1 - left_s**2 / (2 * ramp_s * whole)
        return (gone_s - ramp_s / 2) / whole

    @property
    def count(self) -> int:
        return round(self._from + self.progress * (self._to - self._from))

    @property
    def true_angle_deg(self) -> float:
        return self._truly(self.count) * 360 / self.steps_per_turn

    def move(self, target: int, speed: float, acceleration: float, grip: float = 1.0) -> None:
        """In steps, and steps per second."""
        self.halt()
        self._to, self._grip, self._started = target, grip, time.monotonic()
        if distance := abs(target - self._from):
            speed = min(speed, math.sqrt(distance * acceleration))
            self._ramp_s = speed / acceleration
            self._duration_s = distance / speed + self._ramp_s
            self.busy_s += self._duration_s

    def halt(self, share: float | None = None) -> None:
        """Stop dead: here, or at that share of the move."""
        count = self.count if share is None else round(self._from + share * (self._to - self._from))
        self._offset = self._truly(count) - count
        self._from = self._to = count
        self._duration_s = 0.0

    def recount(self, count: int) -> None:
        """Call the present place by another number."""
        self.halt()
        self._offset += self._to - count
        self._from = self._to = count

    def _truly(self, count: int) -> float:
        return self._offset + self._from + self._grip * (count - self._from)
