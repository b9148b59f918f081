"""The result of one probe of an environment."""

from dataclasses import dataclass
from typing import Literal

from stackmend.model.finding import Finding

Status = Literal["passed", "failed", "skipped"]


@dataclass(frozen=True, slots=True)
class ProbeResult:
    name: str
    status: Status
    detail: str  # what was shown, what went wrong, or why it could not run
    findings: tuple[Finding, ...] = ()  # what the probe itself can tell
    log: str = ""  # the output of a failure, for the diagnoser
