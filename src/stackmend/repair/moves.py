"""The plans worth trying after a failed attempt, best first."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from stackmend.knowledge.conda_names import MPIS
from stackmend.model.attempt import Attempt, Failure, Stage
from stackmend.model.change import Change
from stackmend.model.edit import Edit
from stackmend.model.plan import Plan, project_in
from stackmend.repair import pythons
from stackmend.repair.case import Case, Move
from stackmend.repair.facts import Facts, as_version
from stackmend.repair.strategies import building, resolving, running

_STRATEGIES: dict[Stage, Callable[[Case], Iterator[Move]]] = {
    "resolve": resolving.moves,
    "build": building.moves,
    "import": running.moves,
    "probe": running.moves,
    "test": running.moves,
}


def next_plans(attempt: Attempt, facts: Facts) -> Iterator[Plan]:
    """Lazily, since later moves need more of the index, and the first often works."""
    plan = attempt.plan
    options = [moves_for(Case(attempt, failure, facts)) for failure in attempt.failures]
    if len(options) == 1:
        if attempt.stage in ("solve", "resolve"):
            yield from resolving.retreats(plan, attempt.failures[0].log)
        yield from map(plan.with_changes, options[0])
        return
    # Several lines at fault are mended together. Where they differ on one thing, the first has its way.
    listed = [moves for moves in map(list, options) if moves]
    for rank in range(max(map(len, listed), default=0)):
        yield plan.with_changes(chain.from_iterable(moves[min(rank, len(moves) - 1)] for moves in reversed(listed)))


def moves_for(case: Case) -> Iterator[Move]:
    failure = case.failure
    rewrites = case.rewrites([failure.package]) if failure.stage not in ("check", "solve") else ()
    known = (_remedy(case, edits) for finding in failure.findings[:3] for edits in finding.remedies)
    if failure.stage == "test" and not running.could_be_the_environment(case):
        known = (move for move in known if not any(change.edit.kind == "add" for change in move))
    strategy = _STRATEGIES.get(failure.stage)
    for move in chain(rewrites, building.apart(case), known, strategy(case) if strategy else ()):
        for_build = any(change.edit.changes_a_build for change in move)
        edits = [_fitted(change.edit if for_build else _for_stage(change.edit, failure), case) for change in move]
        if fitted := tuple(replace(change, edit=edit) for change, edit in zip(move, edits, strict=True) if edit):
            yield fitted


def _remedy(case: Case, edits: tuple[Edit, ...]) -> Move:
    """A rule that names an older Python means that one or any before it."""
    changes: list[Change] = []
    for edit in edits:
        at_most = edit.kind == "python" and case.failure.stage not in ("check", "solve")
        if at_most and pythons.number(edit.value) < pythons.number(case.plan.python):
            changes += next(case.other_python(edit.value), ())
        elif not at_most:
            changes.append(case.change(edit))
    return tuple(changes)


def _for_stage(edit: Edit, failure: Failure) -> Edit:
    """A rule about imports may match in a build, which has an environment of its own."""
    about_a_tool = edit.kind == "add" or (edit.kind == "bound" and edit.package in failure.tools)
    if failure.stage == "build" and about_a_tool:
        return Edit("build-requirement", value=edit.package + edit.value)
    return edit


def _fitted(edit: Edit, case: Case) -> Edit | None:
    """The edit as it applies here; `None` where it is not allowed, or would change nothing."""
    failure, plan = case.failure, case.plan
    if edit.kind in case.facts.forbidden:
        return None
    if edit.changes_a_build:
        return _fitted_to_build(edit, case)
    if edit.kind in ("add", "bound"):
        return _fitted_bound(edit, case)
    if edit.kind == "move-pin" and not case.facts.allow_unpin:
        return None
    if edit.kind == "supply":
        name, _, version = edit.package.replace("=", " =", " " not in edit.package).partition(" ")
        return None if name in MPIS and case.facts.site_mpi else Edit("supply", name, version or edit.value)
    if edit.kind == "rewrite" and failure.stage not in ("check", "solve"):
        named = {line.name for line in (*plan.requirements, *plan.conda_requirements)}
        return edit if edit.package in named else None
    return edit


def _fitted_to_build(edit: Edit, case: Case) -> Edit | None:
    failure = case.failure
    package = edit.package or failure.package
    if not package or (failure.stage not in ("build", "resolve") and package not in case.attempt.build_seconds):
        return None
    if edit.kind == "build-requirement":
        tool = project_in(edit.value)
        if tool == package or _satisfies(failure.tools.get(tool), edit.value[len(tool) :]):
            return None
    return replace(edit, package=package)


def _fitted_bound(edit: Edit, case: Case) -> Edit | None:
    name = edit.package
    installed = case.attempt.versions.get(name) or (case.failure.version if name == case.failure.package else None)
    if not installed:
        return edit if edit.kind == "add" else None
    if _satisfies(installed, edit.value) or name in case.facts.provided:
        return None
    if name in case.plan.pins:
        return Edit("move-pin", name, edit.value) if case.facts.allow_unpin else None
    return replace(edit, kind="bound")


def _satisfies(version: str | None, specifier: str) -> bool:
    try:
        return bool((found := as_version(version)) and SpecifierSet(specifier).contains(found, prereleases=True))
    except InvalidSpecifier:
        return False
