"""Last resorts for a spec that asks for more than its code uses."""

from collections.abc import Iterable
from dataclasses import replace

from packaging.utils import canonicalize_name

from stackmend.checks.conda_lines import INSTALLERS, is_conda_export
from stackmend.knowledge.conda_names import pypi_name
from stackmend.knowledge.names import companions_of, meant_project, providers_of
from stackmend.model.attempt import STAGES, Attempt, closure
from stackmend.model.edit import Change, FromConda, FromPypi, MovePin, RewriteLine
from stackmend.model.plan import Plan
from stackmend.model.project import Use
from stackmend.model.spec import Requirement, Spec

_LINES_OF_A_FREEZE = 30


def without_idle_imports(best: Attempt) -> Plan | None:
    """Go on although packages of the spec do not import, if the entry points use others and not those."""
    plan, broken = best.plan, {failure.package or "" for failure in best.failures}
    used = _providers(_uses(plan))
    # Where the code uses no package at all, the spec is the only evidence of what is wanted.
    if best.stage != "import" or used.isdisjoint(best.versions):
        return None
    if broken & {"", *used, *plan.unverified, *plan.policy.insisted}:
        return None
    return replace(plan, unverified=plan.unverified | broken)


def without_idle_lines(best: Attempt) -> Plan | None:
    """Drop the lines that are in the way, if the code starts without them. What imports them is then unmet.

    A freeze lists whatever was on a machine, and its faults would show one by one, so all its idle lines go at once.
    """
    plan, uses = best.plan, _uses(best.plan)
    vital = _providers(use for use in uses if use.needed and use.file in plan.core)
    lines = [line for line in plan.spec.requirements if line.name and not line.editable]
    if STAGES.index(best.stage) > STAGES.index("import") or not any(_projects(line) & vital for line in lines):
        return None
    kept = {"python", *INSTALLERS, *vital, *plan.policy.insisted, *plan.policy.provided}
    spared = _providers(uses) if is_freeze(plan.spec) else None
    idle = {
        line.name: line
        for line in lines
        if kept.isdisjoint(_projects(line)) and RewriteLine(line.name) not in plan.edits(RewriteLine)
        if _is_in_the_way(line, best) or (spared and spared.isdisjoint(_projects(line)))
    }
    if not idle:
        return None
    gone = {name for line in idle.values() for name in _projects(line)}
    unmet = {use.module.partition(".")[0] for use in uses if gone & _providers([use])}
    mends = [Change(edit) for edit in plan.edits(FromConda, FromPypi, MovePin) if edit.package in idle]
    reason = "the spec does not install whole, and the code starts without this line"
    drops = [Change(RewriteLine(name), reason, line.origin.text) for name, line in idle.items()]
    return replace(plan.without(mends).with_changes(drops), waived=plan.waived | unmet)


def is_freeze(spec: Spec) -> bool:
    pins = sum(bool(line.version) for line in spec.requirements)
    return is_conda_export(spec) or pins >= max(_LINES_OF_A_FREEZE, 0.9 * len(spec.requirements))


def _uses(plan: Plan) -> list[Use]:
    """List what the entry points import, at once or later."""
    code = plan.project and plan.project.code
    return [use for use in code.uses if use.need in ("needed", "lazy")] if code and code.entries else []


def _providers(uses: Iterable[Use]) -> set[str]:
    return {
        name
        for use in uses
        for name in (canonicalize_name(use.module.partition(".")[0]), *providers_of(use.name), *companions_of(use.name))
    }


def _projects(line: Requirement) -> set[str]:
    return {line.name, pypi_name(line.name), meant_project(line.name) or line.name}


def _is_in_the_way(line: Requirement, best: Attempt) -> bool:
    """Tell whether a line is what failed, or brings the package in which an import ended."""
    named = {name for failure in best.failures for name in (failure.package, *failure.involved[:1])}
    named |= {name for failure in best.failures if failure.conflict for name in failure.conflict.packages}
    return not named.isdisjoint(closure([line.name, pypi_name(line.name)], best.dependencies))
