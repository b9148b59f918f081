"""What one log comes to."""

from dataclasses import dataclass
from typing import Literal

from stackmend.model.finding import Finding

Outcome = Literal["failed", "succeeded", "incomplete", "unknown"]


@dataclass(frozen=True, slots=True)
class Explanation:
    path: str
    outcome: Outcome
    summary: str = ""  # about the log as a whole: what was achieved, or where it stops
    findings: tuple[Finding, ...] = ()  # the root cause first
    unread: bool = False  # a file in a folder that is empty, or not text
