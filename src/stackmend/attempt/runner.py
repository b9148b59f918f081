"""Try one plan: check the index, solve, resolve, build, install and verify."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from stackmend.attempt.build_request import request_for
from stackmend.attempt.code import build_own_packages, failures_of, unmet_in
from stackmend.attempt.conda import CondaSolver, Solutions, still_preferred
from stackmend.attempt.context import Workspace
from stackmend.attempt.extension import ExtendedEnv
from stackmend.attempt.failures import diagnosed
from stackmend.attempt.imports import ImportCache, dependencies_in
from stackmend.attempt.lock import lock_of
from stackmend.attempt.overlap import build_all, building_ahead, installing_meanwhile
from stackmend.attempt.packages import package_for
from stackmend.attempt.provided import LocalPythons
from stackmend.attempt.published import last_published, remember_published
from stackmend.attempt.resolve import PypiResolver, ResolverCache
from stackmend.attempt.room import make_room
from stackmend.attempt.staged_env import StagedEnv
from stackmend.attempt.staging import Staging
from stackmend.attempt.verify import Verifier, VerifyOptions
from stackmend.attempt.wheels import Wheels
from stackmend.checks.availability import is_avoidable, long_builds, obstacles
from stackmend.checks.foresight import foreseen
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt, Failure, StageFailed
from stackmend.model.deadline import Deadline, OutOfTime
from stackmend.model.edit import Supply
from stackmend.model.errors import Blocked, CannotExtend
from stackmend.model.lock import Built, Lock, Package
from stackmend.model.plan import Plan
from stackmend.model.probe import ProbeResult
from stackmend.model.project import Unmet
from stackmend.model.wheelhouse import LIGHT_BYTES
from stackmend.store.environments import EnvironmentHome
from stackmend.system.process import in_background
from stackmend.verify.environment import Environment


@dataclass(kw_only=True)
class _Progress:
    """What an attempt had learned when it ended."""

    versions: dict[str, str] = field(default_factory=dict)
    dependencies: dict[str, tuple[str, ...]] = field(default_factory=dict)
    built: dict[str, Built] = field(default_factory=dict)
    chose_cpu_torch: bool = False
    environment: Environment | None = None
    lock: Lock | None = None
    unmet: tuple[Unmet, ...] = ()
    probes: list[ProbeResult] = field(default_factory=list)


class _Resolved(NamedTuple):
    staged: StagedEnv
    packages: list[Package]
    build: Callable[..., Built]  # takes a package, and perhaps what its setup.py imports


class AttemptRunner:
    """Runs attempts. What it keeps between them saves time, and never changes an outcome."""

    def __init__(
        self,
        work: Workspace,
        home: EnvironmentHome,
        index: Releases,
        local: LocalPythons,
        options: VerifyOptions,
        earlier: Lock | None = None,
        *,
        in_place: bool = False,
    ) -> None:
        """With `in_place`, a plan that only adds packages is first tried in the published environment."""
        self.history: list[Attempt] = []
        self._work, self._home, self._index = work, home, index
        self._local, self._options, self._earlier = local, options, earlier
        self._solutions: Solutions = {}
        self._resolutions = ResolverCache()
        self._wheels = Wheels(work.backends)
        published = last_published(home, work.backends)
        self._imports = published.imports if published else ImportCache()
        extended = ExtendedEnv(work, published.generation, published.contents) if published and in_place else None
        self._staging = Staging(home, local, extended)

    def restore(self) -> None:
        """Take out of the user's environment what was added to it and has not been published."""
        self._staging.stop_extending(self._work)

    def run(self, plan: Plan, deadline: Deadline) -> Attempt:
        number, started, progress = len(self.history) + 1, time.monotonic(), _Progress()
        work = self._work.for_attempt(deadline)
        failures: Sequence[Failure] = ()
        try:
            try:
                self._run_stages(plan, work, progress)
            except CannotExtend:
                self.restore()
                self._run_stages(plan, work, progress)
        except StageFailed as stop:
            rules = plan.policy.package_rules
            failures = [diagnosed(item, work.log, progress.environment, package_rules=rules) for item in stop.failures]
        except OutOfTime:
            work.log.save("cut-short.log")
            raise OutOfTime(work.log.last_step, time.monotonic() - started) from None
        except Blocked:
            self._work.log.record(work.log.text)
            raise
        attempt = Attempt(
            plan=plan,
            number=number,
            failures=tuple(failures),
            versions=progress.versions,
            dependencies=progress.dependencies,
            built=progress.built,
            chose_cpu_torch=progress.chose_cpu_torch,
            lock=progress.lock,
            probes=tuple(progress.probes),
            unmet=progress.unmet,
            log=work.log.save(f"attempt-{number}.log"),
            seconds=time.monotonic() - started,
        )
        self.history.append(attempt)
        if progress.environment and not attempt.is_usable:
            self.restore()
        return attempt

    def publish(self, attempt: Attempt, lock: Lock) -> None:
        """Make the user's environment what that attempt installed."""
        staged = self._staging.for_plan(attempt.plan, self._work)
        staged.install_base(self._work, lock.conda, self._local.provided, lock.variables)
        staged.install(self._work, lock.packages, {name: built.wheel for name, built in attempt.built.items()})
        self._home.publish(staged.prefix, lock)
        self._staging.release(staged)
        remember_published(staged, self._imports, self._work.backends)

    def conda_solver(self, plan: Plan, work: Workspace | None = None) -> CondaSolver:
        for_spec = any(line.ecosystem == "conda" for line in plan.spec.requirements)
        return CondaSolver(
            work or self._work, plan.target, still_preferred(self._earlier), self._solutions, for_spec=for_spec
        )

    def _run_stages(self, plan: Plan, work: Workspace, progress: _Progress) -> None:
        with ExitStack() as ahead:
            staged, packages, build = self._check_and_resolve(plan, work, progress, ahead)
            if failures := foreseen(plan, progress.versions, self._index):
                raise StageFailed(*failures)
            packages, left_out = self._without_heavy_dependencies(packages, plan)

            from_source = {package.name: package.version for package in packages if not package.wheels}
            if not plan.allow_slow_builds and (failures := long_builds(plan, from_source, self._index)):
                raise StageFailed(*failures)
            make_room(work, packages, self._index.download_size)
            others = [item for item in packages if not (plan.project and item.name in plan.project.own_names)]
            with installing_meanwhile(work, staged, others):
                progress.built = build_all([package for package in packages if not package.wheels], build)
                own = dict(build_own_packages(plan, progress.versions, build))
        own_names = tuple(package.name for package in own)
        packages = [*(package for package in packages if package.name not in own_names), *own]
        progress.built |= {package.name: built for package, built in own.items()}

        staged.install(work, packages, {name: built.wheel for name, built in progress.built.items()})
        progress.environment = staged.environment()
        progress.dependencies = dependencies_in(progress.environment)
        progress.lock = lock_of(plan, staged, packages, progress.built, self._local.provided)
        progress.lock = replace(
            progress.lock,
            no_deps=(*progress.lock.no_deps, *own_names),
            requested=tuple(name for name in progress.lock.requested if name not in (*own_names, *plan.unverified)),
        )

        verifier = Verifier(work, staged, progress.lock, self._imports, package_rules=plan.policy.package_rules)
        for result in verifier.results(self._options, left_out):
            progress.probes.append(result)

        progress.unmet = unmet_in(plan, progress.environment, work, self._imports.sought)
        if failures := failures_of(progress.unmet, plan):
            raise StageFailed(*failures)

    def _check_and_resolve(self, plan: Plan, work: Workspace, progress: _Progress, ahead: ExitStack) -> _Resolved:
        """Look for obstacles, and resolve. The first look waits for the index, so uv (not conda) starts beside it."""
        resolve = partial(self._resolve, plan, work, progress, ahead)
        if self.history or plan.edits(Supply) or not self._staging.interpreter(plan):
            self._check(plan)
            return resolve()
        try:
            with in_background([resolve]) as [resolving]:
                self._check(plan)
                return resolving.result()
        except StageFailed as stop:
            if stop.failures[0].stage == "check":  # how far uv had got is a matter of chance
                progress.versions, progress.built, progress.chose_cpu_torch = {}, {}, False
            raise

    def _check(self, plan: Plan) -> None:
        if failures := obstacles(plan, self._index):
            raise StageFailed(*failures)

    def _resolve(self, plan: Plan, work: Workspace, progress: _Progress, ahead: ExitStack) -> _Resolved:
        """Resolve, and meanwhile begin the source builds that are certain. They go on until `ahead` is closed."""
        solver = self.conda_solver(plan, work)
        conda = solver.for_environment(plan, self._index, with_python=not self._staging.interpreter(plan))
        staged = self._staging.for_plan(plan, work)
        staged.install_base(work, conda, self._local.provided, plan.variables)
        progress.versions = {name: found.version for name, found in staged.external.items()}

        def make(package: Package, imported: Sequence[str] = ()) -> Built:
            request = request_for(package, plan, plan.pins | progress.versions, solver, staged, imported)
            may_be_cut_short = bool(package.sdist) and not plan.allow_slow_builds
            short_timeout = may_be_cut_short and is_avoidable(package.name, package.version, plan, self._index)
            return self._wheels.make(work, request, staged, short_timeout=short_timeout)

        def build(package: Package, imported: Sequence[str] = ()) -> Built:
            progress.built[package.name] = make(package, imported)
            return progress.built[package.name]

        resolver = PypiResolver(work, plan, staged, self._index, self._earlier, self._resolutions)
        ahead.enter_context(building_ahead(resolver.foreseen_sources(), make))
        packages, progress.chose_cpu_torch = resolver.resolve(build)
        if any(package.name == "torch" for package in packages):  # a build that has begun may have taken another
            ahead.close()
        progress.versions |= {package.name: package.version for package in packages}
        return _Resolved(staged, packages, build)

    def _without_heavy_dependencies(self, packages: list[Package], plan: Plan) -> tuple[list[Package], str]:
        """Return the packages to install, and why any were left out: a 60 kB wheel can bring 3 GB of torch."""
        if plan.dependencies != "light":
            return packages, "--no-deps left them out" if plan.dependencies == "none" else ""
        own = package_for(plan.requirements[0], packages)
        size = self._index.download_size({item.name: item.version for item in packages if item != own})
        if size <= LIGHT_BYTES:
            return packages, ""
        return [own], f"they resolve but are about {size / 10**9:.1f} GB to download (--deps installs them)"
