"""Probe an environment that already exists, and explain each failure."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from stackmend.model.finding import Evidence, Finding
from stackmend.model.probe import ProbeResult
from stackmend.model.tracebacks import frame_files, last_error
from stackmend.verify import run_probes
from stackmend.verify.crashes import sudden_end
from stackmend.verify.environment import Environment
from stackmend.verify.probe import LOG_BREAK
from stackmend.verify.run import TIMEOUT as TIMEOUT
from stackmend.verify.user_test import run_test


def verify(
    prefix: Path,
    *,
    test: str | None = None,
    names: Collection[str] | None = None,
    quick_only: bool = False,
    skip: Collection[str] = (),
    ranks: int = 2,
    timeout: float = TIMEOUT,
) -> Iterator[ProbeResult]:
    """Yield each result as it comes. A failed one has a finding with a fix."""
    environment = Environment.at(prefix)
    for result in run_probes(environment, names=names, quick_only=quick_only, skip=skip, ranks=ranks, timeout=timeout):
        yield explained(result, environment)
    if test is not None:
        yield explained(run_test(environment, test, timeout=timeout), environment)


def findings_of(results: Iterable[ProbeResult]) -> list[Finding]:
    """Errors first. One fault often fails several probes, and is told once."""
    distinct: dict[tuple[str, str], Finding] = {}
    for result in results:
        for finding in result.findings:
            distinct.setdefault((finding.rule, finding.summary), finding)
    return sorted(distinct.values(), key=lambda finding: ("error", "warning", "note").index(finding.severity))


def explained(result: ProbeResult, environment: Environment) -> ProbeResult:
    if result.status != "failed" or any(finding.severity == "error" for finding in result.findings):
        return result
    causes = [_cause(log, result, environment) for log in result.log.split(LOG_BREAK)]
    return replace(result, findings=(*causes, *result.findings))


def _cause(log: str, result: ProbeResult, environment: Environment) -> Finding:
    from stackmend.diagnose import diagnose_text

    is_users = result.name == "test"  # what calls a package in any other log is a probe, not the user's code
    errors = [finding for finding in diagnose_text(log).findings if finding.severity == "error"]
    package = next(filter(None, map(environment.owner_of_file, frame_files(log))), None)
    undiagnosed = Finding(
        rule="probe-failed",
        kind="user-code" if is_users else "import",
        summary=f"{result.name}: {result.detail}",
        evidence=(Evidence(0, line),) if (line := last_error(log)) else (),
    )
    cause = next((finding for finding in errors if is_users or finding.kind != "user-code"), undiagnosed)
    if ending := sudden_end(log, environment):
        known = "" if cause is undiagnosed or cause.guess else f" {cause.summary}"
        cause = replace(cause, summary=f"Python {ending}.{known}", package=package, guess=False)
    return replace(
        cause,
        package=cause.package or package,
        evidence=tuple(Evidence(0, item.text) for item in cause.evidence),  # there is no file to count lines in
        fixes=cause.fixes or (_general_fix(result, package),),
    )


def _general_fix(result: ProbeResult, package: str | None) -> str:
    if result.name == "test" and not package:
        return "Read the test's output, which `--verbose` shows."
    return f"Reinstall {package or 'the package'}, or let `stackmend build` look for versions that work together."
