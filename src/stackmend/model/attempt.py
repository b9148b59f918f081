"""What came of trying a plan."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, get_args

from stackmend.model.finding import Evidence, Finding
from stackmend.model.index import Conflict
from stackmend.model.lock import Built, Lock
from stackmend.model.plan import Plan
from stackmend.model.probe import ProbeResult
from stackmend.model.project import Unmet
from stackmend.model.traceback import Traceback

# "gaps" are what the user's code is known to lack before an install; "code" is what it is seen to lack after one.
Stage = Literal["check", "solve", "resolve", "gaps", "build", "install", "import", "probe", "test", "code", "done"]
STAGES: tuple[Stage, ...] = get_args(Stage)


@dataclass(frozen=True, kw_only=True, slots=True)
class Failure:
    """One thing that went wrong. An attempt that gets as far as building or importing may have several."""

    stage: Stage
    headline: str = ""  # "pyyaml 5.4.1 did not build", where the findings do not say what failed
    package: str | None = None
    version: str | None = None
    log: str = ""
    command: str = ""  # the user's test, where that is what failed
    findings: tuple[Finding, ...] = ()  # root cause first
    traceback: Traceback = field(default_factory=Traceback)
    conflict: Conflict | None = None  # where the resolver found no solution
    missing_files: tuple[str, ...] = ()  # headers, libraries and programs, likeliest first
    involved: tuple[str, ...] = ()  # installed packages that the error names or passes through, innermost first
    provider: str | None = None  # the installed package that lacks the module or name
    needed_for: str = ""  # the name in the user's code, or the folder of their package, that it is about
    tools: Mapping[str, str] = field(default_factory=dict)  # the versions in a failed build's environment
    tool_headers: tuple[str, ...] = ()  # the header files in that environment, under its site-packages
    missing_header: str | None = None  # as the source includes it
    in_conda_headers: bool = False  # the compiler rejected a header of the environment's conda packages
    too_slow: bool = False  # a source build that was stopped, or not begun, in the hope of a quicker way

    @classmethod
    def of(cls, stage: Stage, finding: Finding, log: str = "") -> "Failure":
        """Make a failure whose cause is known already."""
        return cls(stage=stage, package=finding.package, findings=(finding,), log=log)

    @property
    def evidence(self) -> str:
        quoted = (item.text for finding in self.findings for item in finding.evidence)
        return next(quoted, self.log.strip().rpartition("\n")[2]).strip()[:1000]

    @property
    def cause(self) -> str:
        return self.findings[0].summary if self.findings else self.evidence

    @property
    def summary(self) -> str:
        return ": ".join(filter(None, (self.headline, self.cause)))

    @property
    def finding(self) -> Finding:
        undiagnosed = Finding(
            rule=f"{self.stage}-failed",
            kind="build-tooling" if self.stage == "build" else "import",
            package=self.package,
            summary="",
            evidence=(Evidence(0, self.evidence),) if self.evidence else (),
        )
        return replace(next(iter(self.findings), undiagnosed), summary=self.summary)


@dataclass(frozen=True, kw_only=True, slots=True)
class Attempt:
    plan: Plan
    number: int = 0
    failures: tuple[Failure, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)  # of the packages that it resolved
    dependencies: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    built: Mapping[str, Built] = field(default_factory=dict)  # from source
    chose_cpu_torch: bool = False  # unasked
    lock: Lock | None = None
    probes: tuple[ProbeResult, ...] = ()
    unmet: tuple[Unmet, ...] = ()
    log: Path | None = None
    seconds: float = 0.0

    @property
    def works(self) -> bool:
        return not self.failures

    @property
    def is_usable(self) -> bool:
        """All passed, but perhaps for something that the code uses. That counts only where the user named the code."""
        code = self.plan.project and self.plan.project.code
        return self.works or (self.stage == "code" and not (code and code.strict))

    @property
    def lacking(self) -> set[str]:
        """The names that an entry point needs and does not get."""
        return {item.name for item in self.unmet if item.use.needed}

    @property
    def stage(self) -> Stage:
        return self.failures[0].stage if self.failures else "done"

    def seconds_to_build(self, package: str) -> float:
        return self.built[package].seconds if package in self.built else 0.0


def closure(names: Iterable[str], dependencies: Mapping[str, Sequence[str]]) -> set[str]:
    reached, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += dependencies.get(name, ())
    return reached


class StageFailed(Exception):
    """Ends an attempt early."""

    def __init__(self, *failures: Failure) -> None:
        self.failures = failures
