"""What `build` and `sync` have to say at the end."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stackmend.model.attempt import Attempt
from stackmend.model.edit import Change
from stackmend.model.finding import Finding
from stackmend.model.probe import ProbeResult
from stackmend.model.project import Code, Unmet

Verdict = Literal["verified", "repaired", "unsatisfiable", "unrepaired", "test-failed", "blocked"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Report:
    verdict: Verdict
    env: Path | None = None
    lock: Path | None = None
    python: str | None = None
    changes: tuple[Change, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    findings: tuple[Finding, ...] = ()
    probes: tuple[ProbeResult, ...] = ()
    code: Code | None = None  # where it was read
    unmet: tuple[Unmet, ...] = ()
    tested: bool = False
    log: Path | None = None  # the file that the findings' evidence is from
    unwritten: tuple[Change, ...] = ()  # what the spec's format cannot say, so that only the lock has it
    pins: int = 0  # how many of the user's pins stand
    minimal: bool = True  # false where the budget ended before each change was shown to be needed
    unchanged: bool = False  # there was nothing to do
    inputs: tuple[Path, ...] = ()  # the files and folders that it rests on; none where that is not known
    variables: tuple[str, ...] = ()  # and the variables that the spec names
    diff: str = ""
    written: tuple[Path, ...] = ()
    commands: tuple[str, ...] = ()  # the same result without stackmend
    in_place: tuple[str, ...] = ()  # what would repair the environment of which this is a copy
    retry_flags: tuple[tuple[str, ...], ...] = ()  # each is a set of options with which the build would go on
    seconds: float = 0.0

    @property
    def works(self) -> bool:
        return self.verdict in ("verified", "repaired")
