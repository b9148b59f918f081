"""Say why no plan works, and with which options a build would get further."""

from collections.abc import Sequence
from dataclasses import replace

from stackmend.knowledge.names import providers_of
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt
from stackmend.model.deadline import OutOfTime
from stackmend.model.edit import LeaveOut, MovePin, Override
from stackmend.model.finding import Finding
from stackmend.model.report import Report, Verdict
from stackmend.repair.context import FailureContext
from stackmend.repair.loop import SearchResult
from stackmend.repair.moves import moves_for
from stackmend.repair.strategies.running import could_be_the_environment


def failure_report(result: SearchResult, index: Releases) -> Report:
    cut_short = (_out_of_time(result.cut_short),) if result.cut_short else ()
    if not (best := result.best):
        return Report(verdict="unrepaired", findings=cut_short)
    blamed = [*_overridden_conflicts(best, result.attempts), *_builds_left_out(best, result.attempts), best]
    verdict = _verdict(best, index, exhausted=result.in_time and best.plan.policy.repair)
    cut_short = () if verdict == "test-failed" else cut_short
    findings = tuple(failure.finding for attempt in blamed for failure in attempt.failures)
    if cut_short and _took_most_of_the_time(result):  # it may well have been the repair
        findings = (*cut_short, *map(_perhaps_mended, findings))
    else:
        findings = (*findings, *cut_short)
    return Report(
        verdict=verdict,
        python=best.plan.python,
        findings=findings,
        probes=best.probes,
        log=None if blamed[0].stage == "check" else blamed[0].log,
        retry_flags=_retry_flags(blamed, index),
    )


def _out_of_time(stop: OutOfTime) -> Finding:
    return Finding(
        rule="budget-spent",
        kind="resource",
        summary=f"The budget ran out {f'while {stop.step}' if stop.step else 'before a repair was found'}.",
        advice=("Give more seconds with --budget. What was downloaded and built is kept.",),
    )


def _took_most_of_the_time(result: SearchResult) -> bool:
    return bool(result.cut_short and result.cut_short.seconds > sum(attempt.seconds for attempt in result.attempts))


def _perhaps_mended(finding: Finding) -> Finding:
    return replace(finding, severity="note", summary=f"That attempt was to mend this: {finding.summary}", advice=())


def _overridden_conflicts(best: Attempt, history: Sequence[Attempt]) -> list[Attempt]:
    """List the conflicts that were overridden on the way to the best attempt, since they are part of its story."""
    edits, overrides = {change.edit for change in best.plan.changes}, set(best.plan.edits(Override))
    conflicts = {
        frozenset(attempt.plan.edits(Override)): attempt
        for attempt in history
        if attempt.stage == "resolve" and {change.edit for change in attempt.plan.changes} < edits
        if set(attempt.plan.edits(Override)) < overrides
    }
    return list(conflicts.values())


def _builds_left_out(best: Attempt, history: Sequence[Attempt]) -> list[Attempt]:
    """List the failed build of each package that was left out, since its absence may be what fails now."""
    failed = {
        failure.package: replace(attempt, failures=(failure,))
        for attempt in reversed(history)
        for failure in attempt.failures
        if failure.stage == "build"
    }
    return [failed[edit.package] for edit in best.plan.edits(LeaveOut) if edit.package in failed]


def _verdict(best: Attempt, index: Releases, *, exhausted: bool) -> Verdict:
    """Name the outcome. `exhausted` means that the search ended for want of ideas, not of time or permission."""
    failure = best.failures[0]
    if best.stage == "test" and not best.plan.edits(Override, LeaveOut):
        # Versions are cleared of blame only by the error itself, or by having been tried.
        points_at_versions = any(
            item.kind not in ("user-code", "test") and not item.guess for item in failure.findings[:1]
        )
        in_a_package = any(frame.package for frame in failure.traceback.frames[:1])
        is_cleared = exhausted and not points_at_versions and not in_a_package
        return "test-failed" if is_cleared or not could_be_the_environment(failure, best.plan) else "unrepaired"
    no_solution = best.stage in ("check", "solve") or failure.conflict or best.plan.edits(Override)
    hopeless = any(not next(moves_for(FailureContext(best, item, index)), None) for item in best.failures)
    return "unsatisfiable" if no_solution and (exhausted or hopeless) else "unrepaired"


def _retry_flags(blamed: Sequence[Attempt], index: Releases) -> tuple[tuple[str, ...], ...]:
    last = blamed[-1]
    if last.stage == "test" and len(blamed) == 1 and not could_be_the_environment(last.failures[0], last.plan):
        return ()
    cases = []
    for attempt in blamed:
        unpinned = replace(attempt.plan, policy=replace(attempt.plan.policy, allow_unpin=True))
        cases += [FailureContext(replace(attempt, plan=unpinned), failure, index) for failure in attempt.failures]
    names_every_line = last.stage in ("check", "solve")
    ways = []
    if not last.plan.policy.allow_unpin and (movable := list(filter(_could_move_a_pin, cases))):
        stuck = [case for case in cases if case not in movable] if names_every_line else []
        ways.append(("--allow-unpin", *_without(stuck)))
    ways.append(_without(cases if names_every_line else cases[:1]))
    return tuple(filter(None, ways))


def _could_move_a_pin(case: FailureContext) -> bool:
    return any(isinstance(change.edit, MovePin) for move in moves_for(case) for change in move)


def _without(cases: Sequence[FailureContext]) -> tuple[str, ...]:
    """Return a `--without` option for the user's line that each failure is about, unless the code imports it."""
    words: list[str] = []
    for case in cases:
        failure, lines = case.failure, {line.name for line in (*case.plan.requirements, *case.plan.conda_requirements)}
        code = case.plan.project and case.plan.project.code
        lines -= {name for use in code.uses if use.needed for name in providers_of(use.name)} if code else set()
        named = [failure.package] if failure.package else failure.conflict.packages if failure.conflict else ()
        if name := next((name for name in named if name in lines and name not in words), None):
            words += ["--without", name]
    return tuple(words)
