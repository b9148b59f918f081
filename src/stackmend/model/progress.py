"""What a command has to say while it runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Event:
    kind: Literal["attempt", "step", "failure", "warning", "ready"]
    text: str
    update: str = ""  # how far a step has got, such as "3 of 9 MB"


Listener = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The listener of a caller who wants no progress."""
