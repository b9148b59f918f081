"""The loop, in made-up worlds where it is known how each plan fares."""

from pathlib import Path

import pytest

from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt, Failure
from stackmend.model.deadline import OutOfTime
from stackmend.model.edit import AddPackage, Change
from stackmend.model.plan import Plan
from stackmend.model.project import Unmet, Use
from stackmend.model.spec import Spec
from stackmend.model.target import Gpu, Target
from stackmend.repair.loop import MOST_WITHOUT_PROGRESS, AttemptCache, Budget, repair, search
from stackmend.repair.progress import is_progress

SPEC = Spec(path=Path(), format="")
START = Plan(SPEC, "3.11")
GUESSES = [Change(AddPackage(f"guess{number}")) for number in range(12)]


class EmptyIndex:
    def releases(self, name):
        return ()

    def prefetch(self, names):
        pass


def repaired(failure_of, start=START):
    def run(plan, _):
        failures = tuple(filter(None, [failure_of(plan)]))
        return Attempt(plan=plan, failures=failures, chose_cpu_torch=plan.allow_cpu_torch)

    return repair([start], run, Releases(EmptyIndex(), Target()), Budget())


def searched(works):
    attempts = AttemptCache(
        lambda plan, _: Attempt(plan=plan, failures=() if works(plan) else (Failure(stage="import"),)), Budget()
    )
    found = search(START, attempts, lambda attempt: (attempt.plan.with_changes([guess]) for guess in GUESSES))
    return found, len(attempts.history)


def test_the_last_guess_gets_its_turn():
    found, _ = searched(lambda plan: GUESSES[-1] in plan.changes)
    assert found.plan.changes == (GUESSES[-1],)


def test_a_hopeless_search_ends_with_the_plan_as_written():
    found, attempts = searched(lambda plan: False)
    assert (found.works, found.plan.changes) == (False, ())
    assert attempts <= 1 + MOST_WITHOUT_PROGRESS


@pytest.mark.parametrize(
    "other",
    [
        Plan(SPEC, "3.9"),
        Plan(Spec(path=Path("other"), format=""), "3.11"),
        Plan(SPEC, "3.11", target=Target(gpus=(Gpu(model="V100"),))),
        Plan(SPEC, "3.11", torch="cpu"),
        Plan(SPEC, "3.11", allow_cpu_torch=False),
        Plan(SPEC, "3.11", allow_slow_builds=True),
    ],
)
def test_an_attempt_never_answers_for_another_plan(other):
    attempts = AttemptCache(lambda plan, _: Attempt(plan=plan), Budget())
    assert [attempts.searching(plan).plan for plan in (START, other, START)] == [START, other, START]
    assert len(attempts.history) == 2


def test_a_slow_build_is_sat_through_once_there_is_no_quicker_way():
    result = repaired(lambda plan: not plan.allow_slow_builds and Failure(stage="build", too_slow=True))
    assert result.best.works
    assert [attempt.plan.allow_slow_builds for attempt in result.attempts] == [False, True]


@pytest.mark.parametrize(
    "failure",
    [
        Failure(stage="import", log="ImportError: libc10_cuda.so: cannot open shared object file"),
        Failure(stage="import", involved=("torch",)),
    ],
    ids=["at once", "as a last resort"],
)
def test_a_cpu_torch_that_we_chose_is_given_up(failure):
    result = repaired(lambda plan: plan.allow_cpu_torch and failure)
    assert (result.best.works, result.best.plan.changes, len(result.attempts)) == (True, (), 2)


def test_the_cause_is_not_our_own_choice_of_torch():
    result = repaired(lambda plan: Failure(stage="import", log="libc10_cuda" if plan.allow_cpu_torch else "other"))
    assert result.best.failures[0].log == "other"


@pytest.mark.parametrize("ending", [OutOfTime, KeyboardInterrupt])
def test_whatever_ends_minimising_keeps_what_works(ending):
    def failure_of(plan):
        if len(plan.changes) < 2:
            raise ending

    result = repaired(failure_of, START.with_changes(GUESSES[:2]))
    assert (result.best.works, len(result.best.plan.changes), result.in_time) == (True, 2, False)


def test_what_works_is_published_before_minimising_begins():
    events = []

    def run(plan, _):
        events.append(len(plan.changes))
        return Attempt(plan=plan)

    index = Releases(EmptyIndex(), Target())
    repair([START.with_changes(GUESSES[:1])], run, index, Budget(), publish=lambda _: events.append("published"))
    assert events == [1, "published", 0]


def lacking(plan, *names):
    unmet = tuple(Unmet(use=Use(name, name, "a.py", 1), name=name, kind="name", reason="") for name in names)
    return Attempt(plan=plan, failures=(Failure(stage="code"),), unmet=unmet)


@pytest.mark.parametrize(
    ("after", "expected"), [(["lib.Model", "other"], True), (["other"], True), (["library", "other"], False)]
)
def test_a_module_that_imports_at_last_is_progress_even_if_it_lacks_a_name(after, expected):
    assert is_progress(lacking(START, *after), lacking(START, "lib", "other"), ()) == expected


def test_no_other_way_is_sought_to_an_environment_that_is_usable():
    attempts = AttemptCache(
        lambda plan, _: (
            lacking(plan, "lib") if plan.changes else Attempt(plan=plan, failures=(Failure(stage="solve"),))
        ),
        Budget(),
    )
    search(START, attempts, lambda at: (START.with_changes([guess]) for guess in GUESSES if not at.plan.changes))
    assert len(attempts.history) == 2


@pytest.mark.parametrize(("version", "expected"), [("2.0", True), ("1.0", False)])
def test_a_name_that_our_own_move_took_away_is_no_progress(version, expected):
    best = Attempt(plan=START, failures=(Failure(stage="test", log="first"),), versions={"lib": "2.0"})
    failure = Failure(stage="test", log="second", provider="lib")
    assert is_progress(Attempt(plan=START, failures=(failure,), versions={"lib": version}), best, ()) == expected
