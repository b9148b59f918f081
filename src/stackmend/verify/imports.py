"""Import the modules of installed packages."""

import json
import signal
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stackmend.model.finding import Evidence, Finding
from stackmend.model.probe import ProbeResult
from stackmend.system.process import ProcessResult
from stackmend.system.sandbox import unchecked
from stackmend.verify.environment import PAYLOADS, Environment
from stackmend.verify.modules import Import, imports_of

SECONDS_A_MODULE = 120.0


@dataclass(frozen=True, kw_only=True, slots=True)
class Imported:
    package: str
    module: str
    log: str = ""  # empty where it imported
    error: str = ""  # the exception's line in the log
    excuse: str | None = None  # why a failure does not count; "" where it is not even worth a warning
    denied: str | None = None  # what the sandbox kept from it
    command: str | None = None  # the console script that needs it
    sought: frozenset[str] = frozenset()  # the modules that it was the first to look for

    @property
    def failed(self) -> bool:
        return bool(self.log) and self.excuse is None and not self.denied

    @property
    def warning(self) -> Finding | None:
        if self.denied:
            return replace(unchecked(f"The import of {self.module}", self.denied), package=self.package)
        if not self.excuse:
            return None
        summary = f"{self.module} does not import, which need not matter: {self.excuse}"
        return Finding(
            rule="broken-command" if self.command else "import-excused",
            kind="import",
            severity="warning",
            package=self.package,
            summary=f"The command {self.command} does not start: {self.excuse}" if self.command else summary,
            evidence=(Evidence(0, self.error),),
        )


def check_imports(
    environment: Environment,
    packages: Iterable[str],
    *,
    modules: Iterable[str] = (),
    timeout: float = 1800,
    seconds_a_module: float = SECONDS_A_MODULE,
) -> Iterator[Imported]:
    """Import the modules of `packages`, and `modules` besides. One process serves until something fails."""
    installed = environment.distributions
    pending = [item for name in packages if name in installed for item in imports_of(installed[name])]
    pending += [Import(environment.owner_of_module(module) or module, module) for module in modules]
    deadline = time.monotonic() + timeout
    while pending:
        ran, results = _run(environment, pending, seconds_a_module, deadline - time.monotonic())
        for wanted, result in zip(pending, results, strict=False):
            log = f"{ran.output[-20_000:]}{result['error']}" if result["error"] else ""
            yield _judge(environment, wanted, log, frozenset(result["sought"]))
        pending = pending[len(results) :]
        if pending and not (results and results[-1]["error"]):
            wanted = pending.pop(0)
            yield _judge(environment, wanted, f"{ran.output}\n{describe_ending(wanted.module, ran)}\n", frozenset())
            if ran.timed_out:
                return


def imports_passed(count: int, warnings: Iterable[Finding] = ()) -> ProbeResult:
    return ProbeResult("imports", "passed", "1 import" if count == 1 else f"{count} imports", tuple(warnings))


def _run(
    environment: Environment, pending: list[Import], seconds: float, timeout: float
) -> tuple[ProcessResult, list[dict[str, str]]]:
    with tempfile.TemporaryDirectory(prefix="stackmend-") as folder:
        results = Path(folder, "results")
        results.touch()
        modules = [f"{item.module}:{item.attribute}" for item in pending]
        argv: list[str | Path] = [environment.python, PAYLOADS / "imports.py", results, str(seconds), *modules]
        # Hub clients that would fetch on import are told not to.
        ran = environment.run(
            argv, timeout=timeout, cwd=Path(folder), variables={"HF_HUB_OFFLINE": "1"}, writable=[Path(folder)]
        )
        return ran, [json.loads(line) for line in results.read_bytes().splitlines()]


def describe_ending(module: str, ran: ProcessResult) -> str:
    """Return an exception's line for an import that ended its process."""
    if ran.timed_out or "Timeout (" in ran.output:
        return f"TimeoutError: importing {module} hung, and was stopped"
    if ran.code < 0:
        return f"SystemError: importing {module} crashed Python: {signal.strsignal(-ran.code)}"
    return f"SystemError: importing {module} ended Python with status {ran.code}"


def _judge(environment: Environment, wanted: Import, log: str, sought: frozenset[str]) -> Imported:
    result = Imported(package=wanted.package, module=wanted.module, command=wanted.command, sought=sought)
    if not log:
        return result
    # What reads a traceback is slow to load, and most imports leave none.
    from stackmend.diagnose.tracebacks import parse_traceback  # noqa: PLC0415
    from stackmend.verify.excuses import excuse  # noqa: PLC0415

    installed, traceback, reason = environment.distributions, parse_traceback(log), None
    if wanted.package in installed:
        owners = environment.owners_in(traceback)
        reason = excuse(wanted, log, installed[wanted.package], installed[owners[0]] if owners else None)
    denied = environment.denial(log) if reason != "" else None
    return replace(result, log=log, error=traceback.error, excuse=reason, denied=denied)
