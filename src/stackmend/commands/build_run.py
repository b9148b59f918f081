"""Run a build that has work to do, from the user's files to the published environment."""

import time
from dataclasses import replace
from pathlib import Path

from stackmend.attempt.context import Workspace, open_workspace
from stackmend.attempt.failures import blocked, disk_trouble, failed
from stackmend.attempt.provided import local_pythons
from stackmend.attempt.runner import AttemptRunner
from stackmend.attempt.verify import VerifyOptions
from stackmend.backends.remote_history import RemoteHistory
from stackmend.commands.addresses import holds_only_other_builds, out_of_reach, passed_over
from stackmend.commands.build_inputs import earlier_lock, read_inputs
from stackmend.commands.in_place import in_place_commands
from stackmend.commands.initial_plan import carried_over, initial_plan
from stackmend.commands.patch import refuse_read_only, with_patch
from stackmend.commands.publish import Publisher
from stackmend.commands.tidy import exclude_products, untracked_in
from stackmend.commands.warnings import conda_lines_changed, faults_left, warnings_after, warnings_before
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import StageFailed
from stackmend.model.errors import Blocked
from stackmend.model.finding import Finding
from stackmend.model.lock import Lock
from stackmend.model.progress import Event, Listener
from stackmend.model.project import Project
from stackmend.model.report import Report
from stackmend.model.request import BuildRequest
from stackmend.model.spec import Spec
from stackmend.repair.loop import Budget, SearchResult, repair
from stackmend.repair.verdict import failure_report
from stackmend.store.environments import LOCK_NAME, EnvironmentHome
from stackmend.store.hand_changes import HandChanges
from stackmend.store.lockfile import read_lock
from stackmend.system.host import detect_target


def run_build(source: Path | str, request: BuildRequest, listener: Listener) -> Report:
    home = EnvironmentHome(request.env)
    request = replace(request, target=request.target or detect_target(quick=True))
    earlier = earlier_lock(request)
    project = read_inputs(source, request)
    home.refuse_foreign()
    if request.write:
        refuse_read_only(project.specs[0])
    untracked = untracked_in(project.root) if project.packages else None
    by_hand = HandChanges(home, listener)
    report, spec = build_project(project, request, home, earlier, listener)
    skipped: list[Finding] = []
    while addresses := out_of_reach(report, spec):
        may_go_on = project.code and request.repair
        if not (may_go_on and all(holds_only_other_builds(url, earlier) for url in addresses)):
            report = replace(report, retry_flags=(tuple(word for url in addresses for word in ("--without", url)),))
            break
        skipped += map(passed_over, addresses)  # pip too goes on without a page that it cannot fetch
        request = replace(request, without=(*request.without, *addresses))
        report, spec = build_project(read_inputs(source, request), request, home, earlier, listener)
    report = replace(report, findings=(*report.findings, *skipped, *by_hand.dropped()))
    if report.env:
        exclude_products(project.root, untracked, report.env)
    if spec.format == "environment" and report.lock and report.changes:
        return replace(report, in_place=in_place_commands(spec, read_lock(home.path / LOCK_NAME)))
    return with_patch(report, spec, write=request.write)


def build_project(
    project: Project, request: BuildRequest, home: EnvironmentHome, earlier: Lock | None, listener: Listener
) -> tuple[Report, Spec]:
    """Build the project's best spec, or the next while one is hopeless. Returns the report, and its spec."""
    started = time.monotonic()
    hopeless: list[tuple[Report, Spec]] = []
    for spec in project.specs:
        budget = request.budget and request.budget - (time.monotonic() - started)
        try:
            with (
                open_workspace(spec, listener, sandbox=request.sandbox, channel_map=request.channel_map) as work,
                home.building(listener),
            ):
                report = _build(spec, project, replace(request, budget=budget), home, earlier, work)
        except OSError as error:
            return disk_trouble(error), spec
        if report.verdict not in ("unsatisfiable", "unrepaired") and not (hopeless and report.verdict == "blocked"):
            break
        hopeless.append((report, spec))
        if any(finding.rule == "budget-spent" for finding in report.findings):
            break
        if spec is not project.specs[-1]:
            listener(Event("warning", f"{spec.path.name} does not lead to a working environment; trying the next spec"))
    if hopeless and hopeless[-1][0] is report:
        (report, spec), hopeless = hopeless[0], []
    findings = (*report.findings, *(_passed_over(*item, spec) for item in hopeless), *spec.findings, *project.findings)
    return replace(report, findings=findings), spec


def _build(
    spec: Spec, project: Project, request: BuildRequest, home: EnvironmentHome, earlier: Lock | None, work: Workspace
) -> Report:
    assert request.target
    listener = work.log.listener
    local = local_pythons(spec, request.python or request.target.python, request.provided)
    history = RemoteHistory(work.backends.index, work.backends.cache) if request.package_rules else None
    index = Releases(work.backends.index, request.target, request.package_rules, history)
    options = VerifyOptions(
        commands=(*spec.sanity_commands, *filter(None, [request.test])),
        modules=spec.sanity_imports,
        all_probes=request.all_probes,
        ranks=request.ranks,
        cwd=project.root if project.code and not request.source else None,  # a Git address was cloned there
    )
    runner = AttemptRunner(work, home, index, local, options, earlier, in_place=bool(request.adds))
    publisher = Publisher(request, runner, home, listener)
    try:
        plan = initial_plan(spec, project, request, local, index, runner, earlier)
        foreseen = warnings_before(plan, listener) if request.package_rules else []
        starts = [carried_over(plan, earlier, request), plan] if earlier and request.repair else [plan]
        budget = Budget(request.budget, request.minimise)
        settled = {change.edit for change in earlier.changes} if earlier and request.adds else ()
        result = repair(starts, runner.run, index, budget, publisher.listen, publisher.publish, settled)
        if result.best and result.best.is_usable:
            report = publisher.publish(result.best)
            warnings = (*faults_left(result.best, result.attempts), *warnings_after(result.best, foreseen))
            report = replace(report, minimal=result.in_time, findings=warnings)
        else:
            report = _give_up(result, index, publisher, home, request)
            report = replace(report, findings=(*report.findings, *foreseen))
    except Blocked as error:
        report = blocked(error, work.log)
    except StageFailed as error:  # what had been installed did not install again
        report = failed(error, work.log, "unsteady.log")
    finally:
        runner.restore()
    return replace(report, attempts=tuple(runner.history), code=project.code, tested=bool(options.commands))


def _give_up(
    result: SearchResult, index: Releases, publisher: Publisher, home: EnvironmentHome, request: BuildRequest
) -> Report:
    report, best = failure_report(result, index), result.best
    if not best:
        return report
    # An environment in which only the test fails helps to debug it. It replaces another only if the test gets further.
    got_further = any(attempt.stage == "test" and attempt.number < best.number for attempt in result.attempts)
    if report.verdict == "test-failed" and not request.edits_spec and (got_further or not home.current()):
        kept = publisher.publish(best, with_lock=bool(best.plan.changes))
        report = replace(report, env=kept.env, lock=kept.lock, changes=kept.changes)
    return replace(report, findings=(*report.findings, *conda_lines_changed(best)), unmet=best.unmet)


def _passed_over(report: Report, spec: Spec, used: Spec) -> Finding:
    cause = report.findings[0].summary if report.findings else "no repair was found"
    summary = f"{used.path.name} was built, as {spec.path.name} led to no working environment: {cause}"
    return Finding(rule="spec-passed-over", kind="resolve", severity="warning", summary=summary)
