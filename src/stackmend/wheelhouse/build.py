"""Build one wheel for one Python: the repair loop of `build`, in an environment that is then thrown away."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stackmend.attempt.context import Workspace
from stackmend.attempt.failures import blocked
from stackmend.attempt.packages import package_for
from stackmend.attempt.provided import LocalPythons
from stackmend.attempt.runner import AttemptRunner
from stackmend.attempt.verify import VerifyOptions
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt
from stackmend.model.edit import BuildEdit, FromConda, LeaveOut, RewriteLine, UsePython
from stackmend.model.errors import Blocked
from stackmend.model.lock import Package
from stackmend.model.plan import Plan, RepairPolicy
from stackmend.model.probe import ProbeResult
from stackmend.model.progress import Event
from stackmend.model.report import Report
from stackmend.model.spec import Requirement, Spec
from stackmend.model.target import Target
from stackmend.model.wheelhouse import BuildKey, InstallTestRecord, StoredWheel, WheelRequest, WheelResult
from stackmend.repair.loop import Budget, repair
from stackmend.repair.verdict import failure_report
from stackmend.store.environments import EnvironmentHome
from stackmend.store.wheelhouse import Wheelhouse
from stackmend.wheelhouse.collect import fetch_wheel


@dataclass(frozen=True, kw_only=True, slots=True)
class WheelJob:
    text: str  # as the user wrote it
    spec: Spec
    python: str
    local: LocalPythons
    target: Target
    request: WheelRequest

    @property
    def line(self) -> Requirement:
        return self.spec.requirements[0]

    def result(self, report: Report, wheels: Sequence[StoredWheel] = ()) -> WheelResult:
        return WheelResult(requirement=self.text, python=self.python, report=report, wheels=tuple(wheels))


def make_wheel(job: WheelJob, house: Wheelhouse, work: Workspace, ready: InstallTestRecord | None) -> WheelResult:
    """Build and test the wheel. With a `ready` record, its wheel is tested instead of built."""

    def listener(event: Event) -> None:
        label = f"{job.text} for Python {job.python}, {event.text}"
        work.log.listener(replace(event, text=label) if event.kind == "attempt" else event)

    started, index = time.monotonic(), Releases(work.backends.index, job.target)
    options = VerifyOptions(commands=[job.request.test] if job.request.test else [])
    runner = AttemptRunner(work, EnvironmentHome(work.scratch / "env"), index, job.local, options)
    wheels: Sequence[StoredWheel] = ()
    try:
        result = repair([_plan(job, house, ready)], runner.run, index, Budget(job.request.budget), listener)
        if result.best and result.best.works:
            wheels = _store(result.best, house, work, ready)
            report = replace(_success(result.best, ready), minimal=result.in_time)
        else:
            report = replace(
                failure_report(result, index), retry_flags=(), log=result.best.log if result.best else None
            )
    except Blocked as error:
        report = blocked(error, work.log)
    if report.log:
        log = house.keep_log(job.line.name or "unnamed", report.log.read_text(encoding="utf-8"))
        report = replace(report, log=house.root / log)
    return job.result(replace(report, attempts=tuple(runner.history), seconds=time.monotonic() - started), wheels)


def _plan(job: WheelJob, house: Wheelhouse, ready: InstallTestRecord | None) -> Plan:
    spec, request = job.spec, job.request
    if ready:
        name = job.line.name or ready.wheels[0].path.split("/")[1]
        extras = "".join(re.findall(r"\[[\w ,.-]*\]", job.line.text)[:1])
        text = f"{name}{extras} @ {house.checked(ready.wheels[0]).as_uri()}"
        spec = replace(spec, requirements=(replace(job.line, name=name, text=text, version=None),))
    # These would end in a working environment, but not in the wheel that was asked for.
    forbidden = frozenset((UsePython, RewriteLine, FromConda, LeaveOut))
    policy = RepairPolicy(pythons=(job.python,), provided=frozenset(job.local.provided), forbidden=forbidden)
    plan = Plan(spec, job.python, target=job.target, policy=policy, allow_slow_builds=True)
    if request.deps is False:
        return replace(plan, dependencies="none")
    return plan if request.deps or request.test else replace(plan, dependencies="light")


def _store(best: Attempt, house: Wheelhouse, work: Workspace, ready: InstallTestRecord | None) -> list[StoredWheel]:
    """Keep the wheel, and those of any dependency that was built: it may have needed a repair too."""
    lock = best.lock
    assert lock
    own = package_for(best.plan.requirements[0], lock.packages)

    def store(package: Package) -> StoredWheel:
        if package.name in best.built:
            return house.add_built(best.built[package.name], BuildKey.of(package, lock))
        return ready.wheels[0] if ready else fetch_wheel(package.wheels[0], house, work)

    return [store(own), *(store(item) for item in lock.packages if item.name in best.built and item != own)]


def _success(best: Attempt, ready: InstallTestRecord | None) -> Report:
    inherited = [change for change in ready.changes if isinstance(change.edit, BuildEdit)] if ready else []
    changes = tuple({change.edit: change for change in (*inherited, *best.plan.changes)}.values())
    return Report(
        verdict="repaired" if changes else "verified",
        changes=changes,
        findings=tuple(finding for probe in best.probes for finding in probe.findings),
        probes=(ProbeResult("install", "passed", "install"), *best.probes),
    )
