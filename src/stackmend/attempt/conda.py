"""Solve for the conda packages of a plan."""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import NoReturn

from packaging.specifiers import SpecifierSet

from stackmend.attempt.context import Workspace
from stackmend.backends.conda.errors import CondaError
from stackmend.checks.conda_failures import failures_in, too_mixed, unexplained
from stackmend.checks.conda_lines import is_conda_export
from stackmend.checks.conda_survey import as_meant, with_a_gpu
from stackmend.checks.pythons import number
from stackmend.knowledge.conda_names import MPIS, pypi_name
from stackmend.knowledge.releases import Releases
from stackmend.knowledge.stdlib import RELEASED
from stackmend.knowledge.supplies import with_companions
from stackmend.model.attempt import Failure, StageFailed, closure
from stackmend.model.edit import Bound, FromConda, Supply, UsePython
from stackmend.model.errors import Blocked
from stackmend.model.finding import Finding
from stackmend.model.lock import CondaPackage, Lock
from stackmend.model.plan import Plan
from stackmend.model.survey import UnsolvableSpecs
from stackmend.model.target import Target
from stackmend.model.version import as_version, minor_of

SOLVE_SECONDS = 300.0
SURVEY_SECONDS = 50.0
_YEARS_OF_GRACE = 3
SUPPLIER = "conda-forge"

Solution = tuple[CondaPackage, ...]
Solutions = dict[tuple[object, ...], Solution | CondaError]


class CondaSolver:
    def __init__(
        self,
        work: Workspace,
        target: Target,
        preferred: Solution = (),
        answers: Solutions | None = None,
        *,
        for_spec: bool = False,
    ) -> None:
        self._work, self._target, self._preferred = work, target, preferred
        self._for_spec = for_spec  # whether the environment is one that the user asked conda for
        self._answers = {} if answers is None else answers

    def solve(self, specs: Sequence[str]) -> Solution:
        """Solve for what repair asks of conda-forge, apart from any line of the spec."""
        apart = CondaSolver(self._work, self._target, self._preferred, self._answers)
        return apart._solve_added_specs(with_companions(specs), [SUPPLIER], self._target, self._preferred, blamed=specs)

    def for_environment(self, plan: Plan, index: Releases, *, with_python: bool) -> Solution:
        """Solve for the environment. The user's lines come first, so that what repair adds is not blamed on them."""
        own, added = _lines(plan)
        python = [f"python {minor_of(plan.python)}.*"] if with_python else []
        channels, target = _channels(plan, bool(added)), _target_for(plan, own)
        specs, packages = [*own, *python], self._preferred
        if own:
            specs, packages = self._solve_user_specs(specs, _channels(plan), target, plan, index)
        if added or not own:
            specs += added
            packages = self._solve_added_specs(specs, channels, target, packages, blamed=added or python)
        asked = plan.specifiers | {
            edit.package: plan.specifiers.get(edit.package, SpecifierSet()) & edit.specifier
            for edit in plan.edits(Bound)
        }
        while with_python and (unmet := [spec for spec in _unmet(asked, packages) if spec not in specs]):
            specs += unmet
            packages = self._solve_added_specs(specs, channels, target, packages, blamed=unmet)
        if plan.target.mpi:
            _refuse_another_mpi(packages, plan)
        return packages

    def python_for(self, plan: Plan) -> str:
        """Choose the Python where a spec leaves it open: the plan's own, unless its conda packages are for another."""
        own, _ = _lines(plan)

        def answer_for(python: str) -> Solution | CondaError:
            specs = [*own, f"python {minor_of(python)}.*"]
            return self._ask(specs, _channels(plan), _target_for(plan, own), self._preferred)

        if not own or isinstance(answer := answer_for(plan.python), tuple):
            return plan.python
        wish = plan.spec.python or ""
        bounds = f"={wish}" if wish[:1].isdigit() else wish
        others = [] if answer.missing else self._pythons(plan, bounds)
        if not others:
            return plan.python
        # Old code is better off on the first Python that has its packages than on the last.
        between = (python for python in RELEASED if number(plan.python) < number(python) < number(others[0]))
        return next((python for python in between if plan.as_of and isinstance(answer_for(python), tuple)), others[0])

    def _solve_user_specs(
        self, specs: list[str], channels: Sequence[str], target: Target, plan: Plan, index: Releases
    ) -> tuple[list[str], Solution]:
        """Return the specs that the user's lines come to, and their solution."""
        answer = self._ask(specs, channels, target, self._preferred or self._of_the_day(specs, channels, target, plan))
        if not isinstance(answer, tuple):
            self._blame(answer, specs, channels, target, plan, index)
        # pip may not replace what conda brought, so what is asked of those packages is asked of conda.
        while unmet := [spec for spec in _unmet(plan.specifiers, answer) if spec not in specs]:
            specs, solved = [*specs, *unmet], answer
            if not isinstance(answer := self._ask(specs, channels, target, solved), tuple):
                self._blame(answer, specs, channels, target, plan, index, solved)
        if plan.python.count(".") == 2 and _python_in(answer) != plan.python:
            exact = [*specs, f"python =={plan.python}"]
            if isinstance(closer := self._ask(exact, channels, target, answer), tuple):
                return exact, closer
        return specs, answer

    def _of_the_day(self, specs: list[str], channels: Sequence[str], target: Target, plan: Plan) -> Solution:
        """List the Python packages that the specs came to on the plan's day, or as soon after as they solved.

        They are only preferred, and their libraries not at all: channels drop old builds, and certificates expire.
        """
        if not plan.as_of or is_conda_export(plan.spec):
            return ()
        for years in range(_YEARS_OF_GRACE):
            answer = self._ask(specs, channels, target, (), plan.as_of + timedelta(days=365 * years))
            if isinstance(answer, tuple):
                return tuple(package for package in answer if "python" in package.needs)
            if answer.missing:
                break
        return ()

    def _solve_added_specs(
        self, specs: Sequence[str], channels: Sequence[str], target: Target, prefer: Solution, *, blamed: Sequence[str]
    ) -> Solution:
        if isinstance(answer := self._ask(specs, channels, target, prefer), tuple):
            return answer
        those = ", ".join([item.spec for item in answer.missing] or blamed)
        summary = f"conda has no {those}" if answer.missing else f"conda has no {those} that goes with the rest"
        finding = Finding(rule="conda-cannot-supply", kind="resolve", summary=summary)
        unbounded = ["python >=3.6" if spec.startswith("python ") else spec for spec in specs]
        if not answer.missing and isinstance(other := self._ask(unbounded, channels, target, ()), tuple):
            finding = replace(finding, candidate_edits=((UsePython(minor_of(_python_in(other))),),))
        self._work.log.record(answer.log)
        raise StageFailed(Failure.of("solve", finding, summary))

    def _blame(
        self,
        error: CondaError,
        specs: Sequence[str],
        channels: Sequence[str],
        target: Target,
        plan: Plan,
        index: Releases,
        solved: Solution = (),
    ) -> NoReturn:
        """Raise a failure for each line that keeps the specs from solving."""
        work, survey = self._work, UnsolvableSpecs(missing=error.missing, dead_channels=error.dead_channels)
        work.log.record(error.log)
        if (solved or not error.missing) and (failure := too_mixed(plan, index)):
            raise StageFailed(failure)
        # Mending what an export lacks changes most of its lines, so its conflicts can wait.
        if not (error.missing and is_conda_export(plan.spec)):
            work.log.step("looking for every conda line at fault")
            with contextlib.suppress(CondaError):
                found = work.backends.conda.survey(specs, channels, target, timeout=work.deadline.limit(SURVEY_SECONDS))
                survey = replace(survey, conflicts=found.conflicts)
            work.deadline.check()
        only_conflicts = survey.conflicts and not (survey.missing or solved or plan.policy.provided)
        pythons = self._pythons(plan) if only_conflicts else []
        failures = failures_in(survey, plan, index, solved=solved, pythons=pythons)
        raise StageFailed(*failures or [unexplained(error.log, plan, index)])

    def _pythons(self, plan: Plan, bounds: str = "") -> list[str]:
        """List the Python that the solver takes when it may choose; none if that does not help."""
        lines, channels = _lines(plan)[0], _channels(plan)
        specs = [*lines, "python >=3.6", *([f"python{bounds}"] if bounds else [])]
        answer = self._ask(specs, channels, _target_for(plan, lines), self._preferred)
        return [minor_of(_python_in(answer))] if isinstance(answer, tuple) else []

    def _ask(
        self, specs: Sequence[str], channels: Sequence[str], target: Target, prefer: Solution, as_of: date | None = None
    ) -> Solution | CondaError:
        if not specs:
            return ()
        work, key = self._work, (tuple(sorted(specs)), tuple(channels), target, prefer, as_of, self._for_spec)
        if key not in self._answers:
            work.log.step(f"solving {', '.join(specs) if len(specs) < 4 else f'{len(specs)} conda requirements'}")
            try:
                seconds = work.deadline.limit(SOLVE_SECONDS)
                self._answers[key] = work.backends.conda.solve(
                    specs, channels, target, prefer=prefer, as_of=as_of, for_spec=self._for_spec, timeout=seconds
                )
            except CondaError as error:
                work.deadline.check()
                if error.network:
                    raise Blocked(str(error), error.log) from None
                self._answers[key] = error
        return self._answers[key]


def _target_for(plan: Plan, lines: Sequence[str]) -> Target:
    if plan.torch == "cuda":
        return with_a_gpu(plan.target)
    return as_meant(replace(plan.target, gpus=(), driver=None) if plan.torch == "cpu" else plan.target, lines)


def still_preferred(earlier: Lock | None) -> Solution:
    """List the locked packages to keep, but not those that a bound held back: it would seem to be idle."""
    if not earlier:
        return ()
    bounded = {change.edit.package for change in earlier.changes if isinstance(change.edit, Bound)}
    return tuple(package for package in earlier.conda if pypi_name(package.name) not in bounded)


def _lines(plan: Plan) -> tuple[list[str], list[str]]:
    """Return the user's conda specs, and those that repair has added."""
    moved = [edit.requirement for edit in plan.edits(FromConda)]
    own = [line for line in plan.conda_requirements if line.text not in moved]
    supplies = with_companions([f"{edit.package} {edit.constraint}".strip() for edit in plan.edits(Supply)])
    return [line.text for line in own if pypi_name(line.name) not in plan.policy.provided], moved + supplies


def _channels(plan: Plan, supplying: bool = False) -> list[str]:
    """List the channels to ask. Those of .condarc follow, unless "nodefaults" is among them."""
    own = [*plan.channels, *(["nodefaults"] if plan.spec.no_default_channels else [])]
    is_conda_spec = any(line.ecosystem == "conda" for line in plan.spec.requirements)
    return list(dict.fromkeys([*own, *([SUPPLIER] if supplying or not (plan.channels or is_conda_spec) else [])]))


def _unmet(asked: Mapping[str, SpecifierSet], packages: Solution) -> list[str]:
    """List, as conda specs, what is asked of the Python packages among these and is not met."""
    specs = []
    for package in packages:
        specifier = asked.get(pypi_name(package.name)) if "python" in package.needs else None
        # conda's versions have no local part, such as +cpu.
        public = SpecifierSet(re.sub(r"\+[\w.]+", "", str(specifier or "").replace("===", "==")))
        if (version := as_version(package.version)) and not public.contains(version, prereleases=True):
            specs.append(f"{package.name} {public}")
    return specs


def _python_in(packages: Solution) -> str:
    return next(package.version for package in packages if package.name == "python")


def _refuse_another_mpi(packages: Solution, plan: Plan) -> None:
    """Fail if conda brings an MPI that the user did not ask for. It would hide the site's, and its network."""
    own = {line.name for line in plan.conda_requirements} & {line.name for line in plan.spec.requirements}
    own -= {edit.package for edit in plan.edits(FromConda)}
    asked_for = closure(own, {package.name: package.needs for package in packages})
    for package in packages:
        if package.name in MPIS and package.name not in asked_for and "external" not in package.build:
            summary = f"conda's packages would bring {package.name}, in place of this site's own MPI"
            finding = Finding(rule="site-mpi-replaced", kind="distributed", summary=summary)
            raise StageFailed(Failure.of("solve", finding, summary))
