"""Diagnose a failure, once, and report those that no search follows."""

import re
from dataclasses import replace

from stackmend.attempt.context import AttemptLog
from stackmend.attempt.involved import involved_in
from stackmend.diagnose.tracebacks import parse_traceback
from stackmend.knowledge.supplies import missing_files
from stackmend.model.attempt import Failure, StageFailed
from stackmend.model.errors import Blocked
from stackmend.model.finding import Evidence, Finding
from stackmend.model.report import Report
from stackmend.model.version import minor_of
from stackmend.verify.environment import Environment

_MISSING_HEADER = re.compile(r"fatal error: '?([\w./+-]+\.(?:h|hpp|cuh))(?:: No such file|' file not found)")


def diagnosed(
    failure: Failure, log: AttemptLog, environment: Environment | None = None, *, package_rules: bool = True
) -> Failure:
    """Log a failure, and add all that its output shows. Its evidence then counts lines in the attempt's log."""
    lines_before = log.record(failure.log or failure.summary)
    traceback = parse_traceback(failure.log)
    if failure.stage == "build" and (header := _MISSING_HEADER.search(failure.log)):
        failure = replace(failure, missing_header=header[1])
    if environment and failure.stage != "build":  # a build has an environment of its own
        frames = (
            replace(frame, package=environment.owner_of_file(frame.file) or frame.package) for frame in traceback.frames
        )
        traceback = replace(traceback, frames=tuple(frames))
        missing = traceback.missing_name or traceback.missing_module or ""
        provider = environment.owner_of_module(missing)
        failure = replace(failure, involved=involved_in(traceback, environment, failure.command), provider=provider)
    failure = replace(
        failure, traceback=traceback, missing_files=tuple(missing_files(failure.log)) if package_rules else ()
    )
    if failure.findings and not package_rules and failure.stage == "probe":  # a probe knows its package by name
        return replace(failure, findings=tuple(replace(item, candidate_edits=()) for item in failure.findings))
    if failure.findings or failure.too_slow:
        return failure
    # The rules are most of what there is to load, and a healthy build needs none of them.
    from stackmend.diagnose.case import SEARCH  # noqa: PLC0415
    from stackmend.diagnose.engine import diagnose_text  # noqa: PLC0415
    from stackmend.diagnose.packages import Packages  # noqa: PLC0415

    packages = Packages(package_rules=package_rules)
    if environment and failure.stage != "build":
        packages = replace(packages, installed=environment.distributions, python=minor_of(environment.python_version))
    found = diagnose_text(failure.log, package_rules=package_rules, known_failure=True, packages=packages).findings
    errors = [_placed(finding, lines_before, failure.package) for finding in found if finding.severity == "error"]
    if failure.stage == "test":  # this build is that search
        errors = [replace(item, advice=tuple(fix for fix in item.advice if SEARCH not in fix)) for item in errors]
    says_it_all = failure.stage == "resolve" and any(item.kind == "resolve" and not item.guess for item in errors[:1])
    says_it_all |= failure.stage == "code" and any(failure.needed_for in item.summary for item in errors[:1])
    return replace(failure, findings=tuple(errors), headline="" if says_it_all else failure.headline)


def disk_trouble(error: OSError) -> Report:
    advice = ("Free some space or correct the permissions, or move the cache with STACKMEND_CACHE_DIR.",)
    cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    return Report(verdict="blocked", findings=(Finding(rule="blocked", kind="resource", summary=cause, advice=advice),))


def blocked(error: Blocked, log: AttemptLog) -> Report:
    failure = diagnosed(Failure(stage="install", log=f"{error.log}\nerror: {error}".lstrip()), log)
    known = next((item for item in failure.findings if item.kind in ("download", "resource") and not item.guess), None)
    base = known or Finding(rule="blocked", kind="download", summary="", advice=("Try again once that is fixed.",))
    return Report(verdict="blocked", findings=(replace(base, summary=str(error)),), log=log.save("blocked.log"))


def failed(error: StageFailed, log: AttemptLog, log_name: str) -> Report:
    findings = tuple(diagnosed(failure, log).finding for failure in error.failures)
    return Report(verdict="unrepaired", findings=findings, log=log.save(log_name))


def _placed(finding: Finding, lines_before: int, package: str | None) -> Finding:
    evidence = tuple(Evidence(item.line and item.line + lines_before, item.text) for item in finding.evidence)
    return replace(finding, evidence=evidence, package=package or finding.package)
