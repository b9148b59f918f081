"""Attempts that test one wheel, and may leave its dependencies out: a 60 kB wheel can bring 3 GB of torch."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from stackmend.backends.uv import Problem
from stackmend.model.attempt import Attempt, StageFailed
from stackmend.model.lock import Built, Lock, Package
from stackmend.model.plan import Plan
from stackmend.model.probe import ProbeResult
from stackmend.model.tracebacks import last_error
from stackmend.model.wheelhouse import LIGHT_BYTES, WheelRequest
from stackmend.repair.facts import Facts
from stackmend.store.environments import EnvironmentHome
from stackmend.verify.dependencies import check_dependencies
from stackmend.verify.user_test import run_test
from stackmend.workflows.assembly.attempts import Attempts
from stackmend.workflows.assembly.draft import Draft
from stackmend.workflows.assembly.packages import address_of
from stackmend.workflows.assembly.resolving import Resolver
from stackmend.workflows.assembly.verifying import TEST_SECONDS, Proof, Verifier
from stackmend.workflows.assembly.workshop import Workshop
from stackmend.workflows.build.starting import Site


class InstallTests(Attempts):
    def __init__(self, shop: Workshop, home: EnvironmentHome, facts: Facts, site: Site, request: WheelRequest) -> None:
        proof = Proof(commands=[request.test] if request.test else [])
        super().__init__(shop, home, facts, proof, site.pythons, site.provided, None)
        # The user's own test is taken to need the dependencies.
        deps = True if request.test and request.deps is None else request.deps
        self._resolver = resolver = _SparingResolver(shop, facts, deps)
        self._verifier = _LoneVerifier(shop, proof, resolver)

    def built_by(self, attempt: Attempt) -> Mapping[str, Built]:
        return self._built[attempt.number]


def asked_for(plan: Plan, packages: Sequence[Package]) -> Package:
    """A bare path or URL does not say its name."""
    line = plan.requirements[0]
    if line.name:
        return next(package for package in packages if package.name == line.name)
    located = {address_of(package): package for package in packages if package.source or package.direct}
    return located[get_close_matches(line.text, located, n=1, cutoff=0)[0]]  # uv respells it, and adds a commit


class _SparingResolver(Resolver):
    def __init__(self, shop: Workshop, facts: Facts, deps: bool | None) -> None:
        super().__init__(shop, None)
        self._facts, self._deps = facts, deps
        self.excuse = ""  # for the dependencies that the last resolution left out

    def resolve(self, plan: Plan, draft: Draft, build: Callable[[Package], Built]) -> list[Package]:
        packages = super().resolve(plan, draft, build)
        self.excuse = "--no-deps left them out" if self._deps is False else ""
        if self._deps is not None:
            return packages
        own = asked_for(plan, packages)
        if (total := self._size([package for package in packages if package != own])) <= LIGHT_BYTES:
            return packages
        self.excuse = f"they resolve but are about {total / 10**9:.1f} GB to download (--deps installs them)"
        return [own]

    def _problem(
        self, plan: Plan, draft: Draft, wheels: Mapping[Package, Built], repacked: Sequence[Package]
    ) -> Problem:
        return replace(super()._problem(plan, draft, wheels, repacked), no_deps=self._deps is False)

    def _size(self, packages: Sequence[Package]) -> int:
        """As far as the index tells it."""
        self._facts.index.prefetch(package.name for package in packages)
        releases = (self._facts.release(item.name, item.version) for item in packages)
        return sum(release.wheel_size for release in releases if release)


class _LoneVerifier(Verifier):
    """With its dependencies missing, a wheel that does not import may still be sound: unless its syntax is at fault."""

    def __init__(self, shop: Workshop, proof: Proof, resolver: _SparingResolver) -> None:
        super().__init__(shop, proof)
        self._resolver = resolver

    def results(self, draft: Draft, lock: Lock, *, thorough: bool) -> Iterator[ProbeResult]:
        yield ProbeResult("install", "passed", "install")
        if not self._is_alone(draft):
            yield from super().results(draft, lock, thorough=thorough)
            return
        imports = self.imports(draft, lock, thorough=thorough)
        yield ProbeResult("dependencies", "skipped", self._resolver.excuse)
        yield imports
        for command in self._proof.commands:
            yield (result := run_test(draft.environment(), command, timeout=self._shop.seconds(TEST_SECONDS)))
            self._check(result, "test", result.detail, draft.environment())

    def imports(self, draft: Draft, lock: Lock, *, thorough: bool) -> ProbeResult:
        try:
            return super().imports(draft, lock, thorough=thorough)
        except StageFailed as stop:
            error = last_error(stop.failures[0].log)
            if not self._is_alone(draft) or error.startswith("SyntaxError"):
                raise
            return ProbeResult("imports", "skipped", f"without its dependencies they end in {error}")

    def _is_alone(self, draft: Draft) -> bool:
        return bool(self._resolver.excuse and check_dependencies(draft.environment(), draft.installed))
