"""Moves that follow from the user's code: when its names existed, and what to give up if it cannot all be met."""

from collections.abc import Iterator
from dataclasses import replace

from stackmend.checks.foresight import names_outside_core
from stackmend.knowledge import history
from stackmend.model.attempt import Attempt, closure
from stackmend.model.edit import AddPackage, AsOf, Bound, Change
from stackmend.model.history import Lifetime
from stackmend.model.plan import Plan
from stackmend.model.version import as_version
from stackmend.repair.context import FailureContext, Move


def by_history(case: FailureContext) -> Iterator[Move]:
    """Bound a package to the releases that have the missing module, name, attribute or keyword."""
    for lifetime in _lifetimes(case):
        version = as_version(case.attempt.versions.get(lifetime.package))
        if version and not lifetime.has(version):
            yield case.move(Bound(lifetime.package, lifetime.nearest(version).specifier))


def _lifetimes(case: FailureContext) -> Iterator[Lifetime]:
    traceback, source = case.failure.traceback, case.index.history
    if not source:
        return
    name = traceback.missing_name or traceback.missing_module
    if name and case.failure.provider and (found := source.lifetime(case.failure.provider, name)):
        yield found
    for package in case.failure.involved[:4]:
        if traceback.missing_attribute:
            yield from history.attribute_lifetimes(*traceback.missing_attribute, within=package)[:1]
        if traceback.missing_keyword:
            yield from history.keyword_lifetimes(*traceback.missing_keyword, within=package)[:1]


def without_side_bounds(attempt: Attempt) -> Iterator[Plan]:
    """Free a package that a test fails in, if it was bounded for a file that neither the test nor a script imports."""
    plan = attempt.plan
    involved = {name for failure in attempt.failures for name in failure.involved}
    for change in plan.changes if attempt.stage == "test" else ():
        if isinstance(change.edit, Bound) and change.edit.package in involved:
            names = {item.name for item in names_outside_core(plan) if item.package == change.edit.package}
            if change.needed_for in names:
                yield replace(plan.without([change]), waived=plan.waived | names)


def give_up_part(best: Attempt) -> Plan | None:
    """Drop what the code or its notes asked for and is in the way, so that the rest of the code can run."""
    plan, failures = best.plan, best.failures
    is_strict = bool(plan.project and plan.project.code and plan.project.code.strict)
    own = frozenset(failure.needed_for for failure in failures if failure.needed_for)
    extensions = {package.extensions for package in plan.own_packages}
    if own and (best.stage == "gaps" or not is_strict or own <= extensions):
        return replace(plan, waived=plan.waived | own)
    optional = [change for change in plan.changes if change.preferred or (change.needed_for and not is_strict)]
    if best.stage == "test":
        return None
    suspects = {name for failure in failures for name in (failure.package, *failure.involved)}
    suspects |= {name for failure in failures if failure.conflict for name in failure.conflict.packages}

    def is_suspect(change: Change) -> bool:
        return not suspects.isdisjoint(closure([change.edit.record.package], best.dependencies))

    added = [change for change in optional if isinstance(change.edit, AddPackage) and change.edit.specifier]
    if bounded := [change for change in added if change.edit.record.package in suspects and _is_noted(change, plan)]:
        return plan.without(bounded)  # the package stays, in another version than the notes name
    for group in (
        [change for change in optional if is_suspect(change) and type(change.edit) is Bound],
        [change for change in optional if is_suspect(change)][-1:],
        [change for change in optional if isinstance(change.edit, AsOf) or type(change.edit) is Bound],
        [change for change in optional if isinstance(change.edit, AddPackage)],
    ):
        if group:
            kept = tuple(change for change in plan.changes if change not in group)
            return replace(plan, changes=kept, waived=plan.waived | {change.needed_for for change in group})
    return None


def _is_noted(change: Change, plan: Plan) -> bool:
    notes = plan.project.preferences if plan.project else ()
    return any(AddPackage(item.name, item.specifier) == change.edit for item in notes)
