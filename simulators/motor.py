"""A stepper motor that ramps up and down, counts its steps, and may lose some."""

import math
import time


class Motor:
    """A motor whose position follows from the clock. Its controller guards it with a lock.

    `count` is where the controller believes it to be, and `true_angle_deg` where the table is.
    """

    def __init__(self, steps_per_turn: float) -> None:
        self.steps_per_turn = steps_per_turn
        self.busy_s = 0.0  # the sum of the durations of its moves
        self._origin = 0
        self._target = 0
        self._offset = 0.0  # the true position less the count, at the start of this move
        self._grip = 1.0  # the share of this move's steps that turn the table
        self._started = 0.0
        self._duration_s = 0.0
        self._ramp_s = 0.0

    @property
    def target(self) -> int:
        """The count at which the present move ends."""
        return self._target

    @property
    def left_s(self) -> float:
        """The time until the motor is at rest."""
        return max(0.0, self._started + self._duration_s - time.monotonic())

    @property
    def progress(self) -> float:
        """The share of the move's distance that has been covered."""
        left_s = self.left_s
        if not left_s:
            return 1.0
        elapsed_s = self._duration_s - left_s
        ramp_s = self._ramp_s
        at_top_speed_s = self._duration_s - ramp_s  # how long the move would take without ramps
        if elapsed_s < ramp_s:
            return elapsed_s**2 / (2 * ramp_s * at_top_speed_s)
        if left_s < ramp_s:
            return 1 - left_s**2 / (2 * ramp_s * at_top_speed_s)
        return (elapsed_s - ramp_s / 2) / at_top_speed_s

    @property
    def count(self) -> int:
        """The position in steps, as the controller has counted it."""
        return self._count_at(self.progress)

    @property
    def true_angle_deg(self) -> float:
        """The angle of the table, which lost steps do not turn."""
        return self._true_position(self.count) * 360 / self.steps_per_turn

    def move(self, target: int, speed: float, acceleration: float, grip: float = 1.0) -> None:
        """Start a move, in steps and seconds. Only the share `grip` of them turns the table."""
        self.halt()
        self._target = target
        self._grip = grip
        self._started = time.monotonic()
        distance = abs(target - self._origin)
        if distance:
            top_speed = min(speed, math.sqrt(distance * acceleration))
            self._ramp_s = top_speed / acceleration
            self._duration_s = distance / top_speed + self._ramp_s
            self.busy_s += self._duration_s

    def halt(self, share: float | None = None) -> None:
        """Stop at once, either here or at a given share of the move."""
        count = self._count_at(self.progress if share is None else share)
        self._offset = self._true_position(count) - count
        self._origin = count
        self._target = count
        self._duration_s = 0.0

    def recount(self, count: int) -> None:
        """Stop, and give the present position another count."""
        self.halt()
        self._offset += self._target - count
        self._origin = count
        self._target = count

    def _count_at(self, share: float) -> int:
        return round(self._origin + share * (self._target - self._origin))

    def _true_position(self, count: int) -> float:
        return self._offset + self._origin + self._grip * (count - self._origin)
