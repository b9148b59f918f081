"""The end of a command's time budget."""

import math
import time
from dataclasses import dataclass


@dataclass(eq=False)
class OutOfTime(Exception):
    """The budget ended in the middle of an attempt, which therefore shows nothing but where it had got to."""

    step: str = ""
    seconds: float = 0  # that the attempt had taken


@dataclass(frozen=True, slots=True)
class Deadline:
    end: float = math.inf  # on the monotonic clock

    @classmethod
    def after(cls, seconds: float) -> "Deadline":
        return cls(time.monotonic() + seconds)

    def check(self) -> None:
        """Raise `OutOfTime` once it has passed. A step that it cut short says nothing about the plan."""
        if time.monotonic() >= self.end:
            raise OutOfTime

    def limit(self, seconds: float) -> float:
        """Return the time that a step may take, at most `seconds`."""
        self.check()
        return min(seconds, self.end - time.monotonic())
