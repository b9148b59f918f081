"""List the plans that are worth trying after a failed attempt, best first."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, zip_longest

from stackmend.checks import pythons
from stackmend.knowledge.conda_names import MPIS
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt, Failure, Stage
from stackmend.model.edit import (
    AddPackage,
    Bound,
    BuildEdit,
    BuildRequirement,
    Change,
    Edit,
    MovePin,
    RewriteLine,
    Supply,
    UsePython,
    project_in,
)
from stackmend.model.plan import Plan
from stackmend.model.version import satisfies
from stackmend.repair.adjust import completed, is_costly_guess
from stackmend.repair.context import FailureContext, Move
from stackmend.repair.progress import needs_a_real_key
from stackmend.repair.strategies import building, code, idle, resolving, running

_STRATEGIES: dict[Stage, Callable[[FailureContext], Iterator[Move]]] = {
    "resolve": resolving.moves,
    "build": building.moves,
    "import": running.moves,
    "probe": running.moves,
    "test": running.moves,
    "code": running.moves,
}
_MISSES_CUDA = re.compile(r"lib(?:torch_cuda|c10_cuda|cudart|cublas|cudnn)|not compiled with CUDA|named 'triton'")


def next_plans(attempt: Attempt, index: Releases) -> Iterator[Plan]:
    """Yield the next plans lazily, since later moves need more of the index and the first often works."""
    plan = attempt.plan
    if attempt.chose_cpu_torch and any(_MISSES_CUDA.search(failure.log) for failure in attempt.failures):
        yield replace(plan, allow_cpu_torch=False)
        return
    if not plan.policy.repair or needs_a_real_key(attempt):
        return
    deferred = []
    for candidate in _plans(attempt, index):
        candidate = completed(candidate, attempt, index)
        if is_costly_guess(candidate, attempt, index):
            deferred.append(candidate)
        else:
            yield candidate
    yield from deferred


def _plans(attempt: Attempt, index: Releases) -> Iterator[Plan]:
    plan = attempt.plan
    yield from code.without_side_bounds(attempt)
    options = [moves_for(FailureContext(attempt, failure, index)) for failure in attempt.failures]
    if len(options) == 1:
        if attempt.stage in ("solve", "resolve"):
            yield from resolving.retreats(plan, attempt.failures[0], index)
        yield from map(plan.with_changes, options[0])
        return
    # Several faults are repaired together. Where their moves differ on one thing, the first has its way.
    latest: dict[int, Move] = {}
    for moves in zip_longest(*options):
        latest |= {number: move for number, move in enumerate(moves) if move}
        yield plan.with_changes(chain.from_iterable(latest[number] for number in sorted(latest, reverse=True)))


def is_final(best: Attempt) -> bool:
    """Tell whether the test has got as far as a failure of its own, which no other plan can get past."""
    if best.stage != "test" or best.failures[0].finding.candidate_edits or best.chose_cpu_torch:
        return False
    return not running.could_be_the_environment(best.failures[0], best.plan)


def last_resort(best: Attempt) -> Plan | None:
    """Return the plan to search from once the moves have run out: one with a short cut less, or that asks for less."""
    plan = best.plan
    if not plan.allow_slow_builds and any(failure.too_slow for failure in best.failures):
        return replace(plan, allow_slow_builds=True)
    if best.chose_cpu_torch and any("torch" in (*failure.involved, *failure.tools) for failure in best.failures):
        return replace(plan, allow_cpu_torch=False)
    if not plan.policy.repair:
        return None
    return idle.without_idle_imports(best) or code.give_up_part(best) or idle.without_idle_lines(best)


def moves_for(case: FailureContext) -> Iterator[Move]:
    """Yield the moves for one failure: corrections of its line, the edits of the rules, then the stage's strategies."""
    failure = case.failure
    rewrites = case.rewrites([failure.package]) if failure.stage not in ("check", "solve") else ()
    known = (_remedy(case, edits) for finding in failure.findings[:3] for edits in finding.candidate_edits)
    strategy = _STRATEGIES.get(failure.stage)
    for move in chain(
        rewrites, building.isolate(case), known, code.by_history(case), strategy(case) if strategy else ()
    ):
        for_build = any(isinstance(change.edit, BuildEdit) for change in move)
        edits = [_fitted(change.edit if for_build else _for_stage(change.edit, failure), case) for change in move]
        if fitted := tuple(replace(change, edit=edit) for change, edit in zip(move, edits, strict=True) if edit):
            yield fitted


def _remedy(case: FailureContext, edits: tuple[Edit, ...]) -> Move:
    """Turn a finding's edits into a move. An older Python there means that one or any before it."""
    changes: list[Change] = []
    for edit in edits:
        if not isinstance(edit, UsePython) or case.failure.stage in ("check", "solve"):
            changes.append(case.change(edit))
        elif pythons.number(edit.version) < pythons.number(case.plan.python):
            changes += next(case.other_python(edit.version), ())
    return tuple(changes)


def _for_stage(edit: Edit, failure: Failure) -> Edit:
    """Turn an edit of the environment into one of the build, where a rule about imports matched in a build."""
    if failure.stage != "build" or not isinstance(edit, Bound):
        return edit
    is_tool = isinstance(edit, AddPackage) or edit.package in failure.tools
    return BuildRequirement("", edit.package + edit.specifier) if is_tool else edit


def _fitted(edit: Edit, case: FailureContext) -> Edit | None:
    """Fit an edit to the plan. Returns `None` where it is not allowed, or would change nothing."""
    failure, plan = case.failure, case.plan
    if type(edit) in case.plan.policy.forbidden:
        return None
    if isinstance(edit, BuildEdit):
        return _fitted_to_build(edit, case)
    if isinstance(edit, Bound):
        return _fitted_bound(edit, case)
    if isinstance(edit, MovePin) and not case.plan.policy.allow_unpin:
        return None
    if isinstance(edit, Supply):
        name, _, version = edit.package.replace("=", " =", " " not in edit.package).partition(" ")
        return None if name in MPIS and case.plan.target.mpi else Supply(name, version or edit.constraint)
    if isinstance(edit, RewriteLine) and failure.stage not in ("check", "solve"):
        named = {line.name for line in (*plan.requirements, *plan.conda_requirements)}
        return edit if edit.package in named else None
    return edit


def _fitted_to_build(edit: BuildEdit, case: FailureContext) -> Edit | None:
    failure = case.failure
    package = edit.package or failure.package
    if not package or (failure.stage not in ("build", "resolve") and package not in case.attempt.built):
        return None
    if isinstance(edit, BuildRequirement):
        tool = project_in(edit.requirement)
        if tool == package or satisfies(failure.tools.get(tool), edit.requirement[len(tool) :]):
            return None
    return replace(edit, package=package)


def _fitted_bound(edit: Bound, case: FailureContext) -> Edit | None:
    name = edit.package
    installed = case.attempt.versions.get(name) or (case.failure.version if name == case.failure.package else None)
    if not installed or case.failure.stage == "gaps":
        return edit if (installed or isinstance(edit, AddPackage)) and not _is_the_users(name, case) else None
    if satisfies(installed, edit.specifier) or name in case.plan.policy.provided:
        return None
    if name in case.plan.pins:
        return MovePin(name, edit.specifier) if case.plan.policy.allow_unpin else None
    return Bound(name, edit.specifier)


def _is_the_users(name: str, case: FailureContext) -> bool:
    """Tell whether a package is the project's own, or is named like the user's own module that a traceback misses."""
    project, module = case.plan.project, (case.failure.traceback.missing_module or "").partition(".")[0]
    return bool(project and (name in project.own_names or (project.code and module in project.code.local_modules)))
