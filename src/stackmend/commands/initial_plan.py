"""Make the plan that a build tries first."""

import re
from dataclasses import replace

from stackmend.attempt.provided import LocalPythons
from stackmend.attempt.runner import AttemptRunner
from stackmend.checks.foresight import foreseen
from stackmend.checks.pythons import first_python, is_wanted
from stackmend.checks.starting_point import with_day_and_notes
from stackmend.knowledge.conda_names import pypi_name
from stackmend.knowledge.releases import Releases
from stackmend.knowledge.stdlib import RELEASED
from stackmend.model.edit import (
    AsOf,
    Bound,
    Change,
    FromConda,
    FromPypi,
    LeaveOut,
    MovePin,
    Placeholder,
    ReplaceChannel,
    RewriteLine,
    UsePython,
)
from stackmend.model.lock import Lock
from stackmend.model.plan import Plan, RepairPolicy
from stackmend.model.project import Project
from stackmend.model.request import BuildRequest
from stackmend.model.spec import Spec
from stackmend.model.version import minor_of


def initial_plan(
    spec: Spec,
    project: Project,
    request: BuildRequest,
    local: LocalPythons,
    index: Releases,
    runner: AttemptRunner,
    earlier: Lock | None,
) -> Plan:
    """Return the spec as written, on the Python that was asked for, or else the one that suits it."""
    policy = RepairPolicy(
        pythons=tuple(dict.fromkeys(minor_of(python.version) for python in local.pythons)),
        provided=frozenset(local.provided),
        repair=request.repair,
        package_rules=request.package_rules,
        allow_unpin=request.allow_unpin or spec.format == "environment",  # nobody chose those pins
        insisted=frozenset(request.adds),
        forbidden=frozenset(() if request.test else (LeaveOut, Placeholder)),  # only a test shows what is not missed
    )
    plan = Plan(
        spec,
        policy.pythons[0],
        target=index.target,
        policy=policy,
        project=project if project.code else None,
        torch=request.torch,
        allow_slow_builds=not request.repair,
    )
    wishes = (spec.python, project.python if project.python and is_wanted(project.python, plan) else None)
    stated = [wish for wish in wishes if wish and re.fullmatch(r"3\.\d+(\.\d+)?", wish)]
    stated = [wish for wish in stated if minor_of(wish) in {*RELEASED, *policy.pythons}]
    if request.repair:
        plan = with_day_and_notes(plan, project, request.as_of, local.asked or (stated[0] if stated else None), index)
    if local.asked or stated[:1] == [spec.python]:
        return replace(plan, first_python=local.asked or stated[0])
    index.prefetch(plan.specifiers)
    moved = earlier and any(isinstance(change.edit, UsePython) for change in earlier.changes)
    if earlier and not moved and is_wanted(minor_of(earlier.python), plan):
        plan = replace(plan, first_python=earlier.python)
    else:
        plan = replace(plan, first_python=first_python(_as_the_code_needs(plan, index), index, *stated[:1]))
    return replace(plan, first_python=runner.conda_solver(plan).python_for(plan))


def _as_the_code_needs(plan: Plan, index: Releases) -> Plan:
    """Estimate, without resolving, what will be added and bounded for the code: the Python must suit that too."""
    for _ in range(2) if plan.project else ():  # packages, then names
        index.prefetch(plan.wanted)
        versions = {pypi_name(line.name): "" for line in plan.conda_requirements}
        versions |= {name: str(item.version) for name in plan.wanted for item in index.candidates(name, plan)[-1:]}
        failures = foreseen(plan, versions, index)
        plan = plan.with_changes(Change(edit) for item in failures for edit in item.findings[0].candidate_edits[0])
    return plan


def carried_over(plan: Plan, earlier: Lock, request: BuildRequest) -> Plan:
    """Add the last build's repairs. Those to the user's own lines are found anew, since the lines may differ."""
    used = {use.name for use in plan.project.code.uses} if plan.project and plan.project.code else set()

    def still_applies(change: Change) -> bool:
        edit = change.edit
        if change.needed_for and not any(name.startswith(change.needed_for) for name in used):
            return False
        if type(edit) in plan.policy.forbidden:
            return False
        if isinstance(edit, LeaveOut):
            return edit.package not in {line.name for line in plan.requirements}
        if isinstance(edit, AsOf):
            return request.as_of is None
        if isinstance(edit, UsePython):
            return not plan.policy.provided
        if type(edit) is Bound:
            return edit.package not in plan.pins
        return not isinstance(edit, RewriteLine | MovePin | FromConda | FromPypi | ReplaceChannel)

    plan = plan if request.as_of else replace(plan, changes=())
    return plan.with_changes(replace(change, failing="") for change in earlier.changes if still_applies(change))
