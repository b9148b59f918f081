"""Choosing the conda packages of a plan."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from stackmend.knowledge.conda_names import conda_name
from stackmend.model.attempt import Failure, Stage, StageFailed
from stackmend.model.errors import Blocked
from stackmend.model.lock import CondaPackage
from stackmend.model.plan import Plan, minor_of
from stackmend.workflows.assembly.workshop import Workshop

if TYPE_CHECKING:
    from stackmend.backends.conda import CondaError

SOLVE_SECONDS = 300.0
SUPPLIER = "conda-forge"


class Solver:
    def __init__(self, shop: Workshop, preferred: Sequence[CondaPackage] = ()) -> None:
        self._shop = shop
        self._preferred = tuple(preferred)
        self._solved: dict[tuple[tuple[str, ...], tuple[str, ...]], tuple[CondaPackage, ...]] = {}

    def for_environment(self, plan: Plan, *, with_python: bool) -> tuple[CondaPackage, ...]:
        specs = [requirement.text for requirement in plan.conda_requirements]
        supplies = [f"{edit.package} {edit.value}".strip() for edit in plan.edits("supply")]
        channels = tuple(dict.fromkeys([*plan.channels, *([SUPPLIER] if supplies or not plan.channels else [])]))
        if not with_python:
            return self.solve(supplies, channels)
        specs += [*supplies, f"python {minor_of(plan.python)}.*"]
        packages = self.solve(specs, channels)
        # pip may not replace what conda brought, so what is asked of those packages is asked of conda.
        asked = {name: str(specifier) for name, specifier in plan.specifiers.items()}
        asked |= {edit.package: edit.value for edit in plan.edits("bound", "add")}
        brought = {package.name for package in packages}
        bounds = [f"{conda_name(name)} {text}" for name, text in asked.items() if text and conda_name(name) in brought]
        return self.solve([*specs, *bounds], channels)

    def solve(self, specs: Sequence[str], channels: Sequence[str] = (SUPPLIER,)) -> tuple[CondaPackage, ...]:
        key = tuple(sorted(specs)), tuple(channels)
        if specs and key not in self._solved:
            shop = self._shop
            shop.step(f"solving {', '.join(specs) if len(specs) < 4 else f'{len(specs)} conda requirements'}")
            with conda_failures(shop, "solve"):
                seconds = shop.seconds(SOLVE_SECONDS)
                self._solved[key] = shop.conda.solve(
                    specs, channels, shop.target, prefer=self._preferred, timeout=seconds
                )
        return self._solved.get(key, ())


@contextlib.contextmanager
def conda_failures(shop: Workshop, stage: Stage) -> Iterator[None]:
    from stackmend.backends.conda import CondaError

    try:
        yield
    except CondaError as error:
        shop.check_clock()
        if error.network or (stage == "install" and not error.missing):
            raise Blocked(str(error), error.log) from None
        raise StageFailed(*_failures(error, stage)) from None


def _failures(error: "CondaError", stage: Stage) -> list[Failure]:
    return [Failure(stage=stage, headline="the conda packages do not solve", log=error.log)]
