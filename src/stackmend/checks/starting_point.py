"""Start a project's plan from the day on which its code last changed, and from the versions in its notes."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import Literal

from packaging.specifiers import SpecifierSet

from stackmend.checks.foresight import follows_notes, names_outside_core
from stackmend.knowledge import torch
from stackmend.knowledge.releases import Releases
from stackmend.knowledge.stdlib import RELEASED
from stackmend.model.edit import AsOf, Bound, Change
from stackmend.model.plan import Plan
from stackmend.model.project import Project
from stackmend.model.version import minor_of

_STILL_FOR = timedelta(days=365)  # code that changed since is taken to work with today's packages
_WHEELS_FOLLOW_IN = timedelta(days=180)  # of a new Python


def with_day_and_notes(
    plan: Plan, project: Project, as_of: date | Literal["now"] | None, python: str | None, index: Releases
) -> Plan:
    """Add the date and the preferred versions. `python` is the one that is asked for, if any is."""
    if isinstance(as_of, date):
        plan = plan.with_changes([Change(AsOf(as_of), "as --as-of asks", preferred=True)])
    elif not as_of and project.day and project.day < date.today() - _STILL_FOR and not _is_locked(plan):
        python_day = RELEASED.get(minor_of(python or "3.6"), date.today() - _STILL_FOR) + _WHEELS_FOLLOW_IN
        floors = {
            python_day: f"when Python {minor_of(python or '3.6')} had wheels, which is after the code last changed",
            _first_torch_for_the_gpu(plan, index): "when torch first had a build for the target's GPU",
            project.day: "when the code last changed",
        }
        plan = plan.with_changes([Change(AsOf(max(floors)), floors[max(floors)], preferred=True)])
    if plan.as_of and not any(item.uploaded for item in index.of("setuptools") + index.of(_any_name(plan))):
        plan = plan.without(plan.changes)  # the mirror gives no dates
    if as_of == "now" or not follows_notes(plan):
        return plan
    plan = replace(plan, waived=plan.waived.union(_leftovers(plan, project, index)))
    return plan.with_changes(
        Change(
            Bound(item.name, item.specifier),
            f"as {item.origin.path.name}:{item.origin.line} says",
            item.origin.text,
            preferred=True,
        )
        for item in project.preferences
        if item.specifier and item.name in plan.specifiers and item.name not in plan.pins
        if index.is_installable(item.name, str(plan.specifiers[item.name] & item.specifier))
    )


def _leftovers(plan: Plan, project: Project, index: Releases) -> Iterator[str]:
    """Yield the names that had gone before the version in the notes, and that only some forgotten file still uses."""
    preferred = {item.name: item.specifier for item in project.preferences if item.specifier}
    for lifetime in names_outside_core(plan) if preferred else ():
        if specifier := preferred.get(lifetime.package):
            noted, until = index.matching(lifetime.package, SpecifierSet(specifier)), lifetime.spans[-1].until
            if until and noted and until <= noted[0].version:
                yield lifetime.name


def _is_locked(plan: Plan) -> bool:
    return plan.spec.format.endswith("lock")


def _any_name(plan: Plan) -> str:
    return min(plan.specifiers, default="setuptools")


def _first_torch_for_the_gpu(plan: Plan, index: Releases) -> date:
    code = plan.project.code if plan.project else None
    uses_torch = "torch" in plan.specifiers or (code and any(use.needed and use.module == "torch" for use in code.uses))
    if not plan.target.gpus or not uses_torch or "torch" in plan.pins:
        return date.min
    target = plan.target
    suited = (item for item in torch.releases() if not torch.objection(item, item.cuda_on_pypi(target), target))
    return min(filter(None, (index.date_of("torch", item.version) for item in suited)), default=date.min) + timedelta(
        days=7
    )
