"""The repair loop: try a plan, move on from its failure until a plan works, then minimise that one."""

import heapq
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt, Failure
from stackmend.model.deadline import Deadline, OutOfTime
from stackmend.model.edit import Edit
from stackmend.model.plan import Plan
from stackmend.model.progress import Event, Listener, ignore
from stackmend.repair import progress
from stackmend.repair.minimise import improvements
from stackmend.repair.moves import is_final, last_resort, next_plans
from stackmend.repair.strategies.idle import without_idle_imports

# Unless the user gives a budget, a step that has begun may finish: a first download of torch can take longer than this.
DEFAULT_BUDGET = 1200.0
MOST_ATTEMPTS = 80
MOST_WITHOUT_PROGRESS = 24
MOST_ASTRAY = 14  # after so many without progress, the search goes on from the best attempt alone
MOST_WHEN_USABLE = 5  # for what the code lacks or does not need, in an environment that passes all else
LEAST_MINIMISING_SECONDS = 30.0

RunAttempt = Callable[[Plan, Deadline], Attempt]


@dataclass(frozen=True, slots=True)
class Budget:
    seconds: float | None = None
    minimising_seconds: float | None = None  # by default, as long as the search took


@dataclass(frozen=True, slots=True)
class SearchResult:
    best: Attempt | None  # it is usable, or else got furthest. `None` if the budget ended during the first attempt.
    attempts: tuple[Attempt, ...]
    in_time: bool = True
    cut_short: OutOfTime | None = None  # where the budget ended before a plan worked


def repair(
    starts: Sequence[Plan],
    run: RunAttempt,
    index: Releases,
    budget: Budget,
    listener: Listener = ignore,
    publish: Callable[[Attempt], object] = lambda _: None,
    settled: Collection[Edit] = (),
) -> SearchResult:
    """Search from each of `starts` in turn until a plan works, publish that plan, and minimise it.

    A plan that has only `settled` edits is taken to need them all.
    """
    attempts, starts, in_time = AttemptCache(run, budget, listener), list(starts), True
    try:
        while starts:
            best = search(starts.pop(0), attempts, lambda attempt: next_plans(attempt, index))
            if best.is_usable:
                break
            if not starts and (plan := last_resort(best)):
                starts.append(plan)
    except OutOfTime as stop:
        if not (attempts.best and attempts.best.is_usable):
            return SearchResult(attempts.best, attempts.history, in_time=False, cut_short=stop)
        best, in_time = attempts.best, False
    if not best.is_usable:
        return SearchResult(best, attempts.history, in_time)
    publish(best)
    if all(change.edit in settled for change in best.plan.changes):
        return SearchResult(best, attempts.history, in_time)
    attempts.start_minimising(best)
    try:
        for smaller in improvements(best, attempts.minimising, attempts.history, index):
            best = smaller
    except (OutOfTime, KeyboardInterrupt):
        in_time = False
    return SearchResult(best, attempts.history, in_time)


@dataclass(order=True)
class _Lead:
    """A failed attempt, with the plans that have yet to be tried from it."""

    age: int  # lower for leads found since the last real progress
    doubt: int
    recency: int
    attempt: Attempt = field(compare=False)
    plans: Iterator[Plan] = field(compare=False)


def search(first: Plan, attempts: "AttemptCache", plans_after: Callable[[Attempt], Iterator[Plan]]) -> Attempt:
    """Search best first, and return the attempt that works; failing that, the first to get furthest."""
    best = attempts.best = attempts.searching(first)
    order = itertools.count(0, -1)
    leads = [] if best.works else [_Lead(0, 0, next(order), best, plans_after(best))]
    seen = {progress.place(best)}
    age = fruitless = 0
    limit = len(attempts.history) + MOST_ATTEMPTS
    while leads and len(attempts.history) < limit and not is_final(best):
        lead = heapq.heappop(leads)
        # Variations on the early guesses must not crowd out the late ones, such as another Python.
        patience = MOST_WITHOUT_PROGRESS if lead.attempt is best else MOST_ASTRAY
        if fruitless >= (MOST_WHEN_USABLE if best.is_usable or without_idle_imports(best) else patience):
            continue
        if best.is_usable and lead.age > age and not lead.attempt.is_usable:  # another way to what works already
            continue
        plan = next((plan for plan in lead.plans if plan not in attempts), None)
        if not plan:
            continue
        attempt = attempts.searching(plan)
        if attempt.works:
            return attempt
        doubt = lead.doubt + progress.doubt(lead.attempt, attempt)
        fruitless += 1
        if progress.is_progress(attempt, best, seen):
            best = attempts.best = attempt
            age, doubt, fruitless = age - 1, 0, 0
        seen.add(progress.place(attempt))
        lead.doubt += progress.NEXT_GUESS
        heapq.heappush(leads, lead)
        heapq.heappush(
            leads, _Lead(age if attempt is best else lead.age, doubt, next(order), attempt, plans_after(attempt))
        )
    return best


class AttemptCache:
    """Runs each plan at most once, within the budget, and tells the listener of each new failure."""

    def __init__(self, run: RunAttempt, budget: Budget, listener: Listener = ignore) -> None:
        self.best: Attempt | None = None  # of the search so far
        self._run, self._budget, self._listener = run, budget, listener
        self._end = Deadline.after(DEFAULT_BUDGET if budget.seconds is None else budget.seconds)
        self._step_end = Deadline(math.inf) if budget.seconds is None else self._end
        self._done: dict[object, Attempt] = {}
        self._tolerated: set[str] = set()

    def __contains__(self, plan: Plan) -> bool:
        return plan.identity in self._done

    @property
    def history(self) -> tuple[Attempt, ...]:
        return tuple(self._done.values())

    def searching(self, plan: Plan) -> Attempt:
        told = {failure.summary for attempt in self.history for failure in attempt.failures}
        attempt = self._attempt(plan, self._step_end, "")
        for text in progress.in_brief(item for item in attempt.failures if item.summary not in told):
            self._listener(Event("failure", text))
        return attempt

    def start_minimising(self, working: Attempt) -> None:
        seconds = self._budget.minimising_seconds
        if seconds is None:
            seconds = max(LEAST_MINIMISING_SECONDS, sum(attempt.seconds for attempt in self.history))
        self._end = Deadline(min(self._step_end.end, Deadline.after(seconds).end))
        self._tolerated = working.lacking

    def minimising(self, plan: Plan) -> Attempt:
        """Try a smaller plan. It counts as working if the code lacks no more than it did."""
        attempt = self._attempt(plan, self._end, ", minimising")
        if not attempt.is_usable:
            return attempt
        worse = attempt.lacking - self._tolerated
        return replace(attempt, failures=(Failure(stage="code", headline=f"it lacks {min(worse)}"),) if worse else ())

    def _attempt(self, plan: Plan, deadline: Deadline, purpose: str) -> Attempt:
        if plan not in self:
            if self._done:
                self._end.check()
            self._listener(Event("attempt", f"attempt {len(self._done) + 1}{purpose}"))
            self._done[plan.identity] = self._run(plan, deadline)
        return self._done[plan.identity]
