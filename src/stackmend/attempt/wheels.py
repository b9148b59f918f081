"""Build wheels for the packages that come as source, or take them from the cache."""

import re
import tempfile
import threading
from dataclasses import replace
from pathlib import Path

from stackmend.attempt.build_env import build_variables, extensions_at_once, machine_digest
from stackmend.attempt.build_request import BUILT_AGAINST
from stackmend.attempt.context import Backends, Workspace
from stackmend.attempt.staged_env import StagedEnv
from stackmend.attempt.torch_build import pytorch_index_build
from stackmend.backends.builder import BuildEnv, Builder, BuildFailed, WheelBuildRequest
from stackmend.diagnose.tracebacks import parse_traceback
from stackmend.model.attempt import Failure, StageFailed
from stackmend.model.edit import project_in
from stackmend.model.errors import Blocked
from stackmend.model.finding import Evidence, Finding
from stackmend.model.lock import Built, Package
from stackmend.store.builds import BuildCache
from stackmend.system.distributions import site_packages
from stackmend.system.files import digest_of
from stackmend.system.process import holding
from stackmend.system.sandbox import LIFT

BUILD_SECONDS = 6 * 3600.0
SHORT_BUILD_SECONDS = 150.0


class Wheels:
    def __init__(self, backends: Backends) -> None:
        self._cache = BuildCache(backends.cache)
        self._outcomes: dict[tuple[str, WheelBuildRequest], Built | Failure] = {}
        self._building: dict[str, threading.Lock] = {}  # whoever wants a build that is under way waits for it

    def make(
        self, work: Workspace, request: WheelBuildRequest, staged: StagedEnv, *, short_timeout: bool = False
    ) -> Built:
        """Return the wheel, or raise `StageFailed`. `short_timeout` is for a build that another plan could avoid."""
        source = _source_key(request, staged)
        with holding(self._building.setdefault(source, threading.Lock())):
            outcome = self._outcomes.get((source, request))
            if not outcome or (isinstance(outcome, Failure) and outcome.too_slow and not short_timeout):
                limit = SHORT_BUILD_SECONDS if short_timeout else BUILD_SECONDS
                try:
                    outcome = self._cached(source, request) or self._build(work, source, request, staged, limit)
                except BuildFailed as error:
                    work.deadline.check()
                    outcome = _failure(request.package, error, staged, limit)
                self._outcomes[source, request] = outcome
        if isinstance(outcome, Failure):
            raise StageFailed(outcome)
        return outcome

    def _cached(self, source: str, request: WheelBuildRequest) -> Built | None:
        if request.locked:
            return next((built for built in self._cache.results(source) if built.recipe == request.recipe), None)
        wanted = {project_in(pin): pin for pin in request.constraints}
        results = self._cache.results(source, _request_key(request))
        fits = (
            built for built in results if all(wanted.get(project_in(pin), pin) == pin for pin in built.recipe.requires)
        )
        return next(fits, None)

    def _build(
        self, work: Workspace, source: str, request: WheelBuildRequest, staged: StagedEnv, limit: float
    ) -> Built:
        backends, package = work.backends, request.package
        work.log.step(f"building {package.name} {package.version}".strip())
        variables = build_variables(work, staged, request)
        build_env = BuildEnv(
            python=staged.python,
            variables=variables,
            extensions_at_once=extensions_at_once(package.name, variables),
            shared={name: found for name, found in staged.external.items() if name in BUILT_AGAINST},
            torch_build=pytorch_index_build((*request.constraints, *request.recipe.requires), backends),
            timeout=work.deadline.limit(limit),
            sandbox=backends.sandbox,
        )
        builder = Builder(backends.uv, backends.http, backends.cache, work.scratch)
        built = builder.wheel(request, build_env, Path(tempfile.mkdtemp(dir=work.scratch, prefix="wheel-")))
        work.log.record(built.log)
        built = replace(built, recipe=replace(built.recipe, uses_environment=bool(staged.conda or staged.external)))
        is_folder = package.source and not package.source.startswith("git+")  # which may change at any time
        return built if is_folder else self._cache.keep(source, _request_key(request), built)


def _failure(package: Package, error: BuildFailed, staged: StagedEnv, limit: float) -> Failure:
    if "No space left on device" in error.log or "Disk quota exceeded" in error.log:
        raise Blocked(f"the disk filled up while {package.name} was being built", error.log) from None
    ending = f"did not build within {limit:.0f} s" if error.timed_out else "did not build"
    conda_header = rf"{re.escape(str(staged.conda_prefix))}/include/(?!python)\S+ error"
    return Failure(
        stage="build",
        headline=" ".join(filter(None, (package.name, package.version, ending))),
        package=package.name,
        version=package.version,
        log=error.log,
        tools=error.tools,
        tool_headers=error.headers,
        in_conda_headers=bool(re.search(conda_header, error.log)),
        too_slow=error.timed_out,
        findings=(_confined(package.name, error),) if error.denied else (),
    )


def _confined(package: str, error: BuildFailed) -> Finding:
    summary = f"The build of {package} failed in the sandbox, which denied it {error.denied}."
    evidence = (Evidence(0, parse_traceback(error.log).error),)
    return Finding(
        rule="sandbox-denied", kind="build-tooling", package=package, summary=summary, evidence=evidence, advice=(LIFT,)
    )


def _source_key(request: WheelBuildRequest, staged: StagedEnv) -> str:
    package = request.package
    python = site_packages(staged.prefix)[0].parent.name
    # Of the environment's Python packages, a build sees only those that its recipe names.
    surroundings = [item.sha256 for item in staged.conda if "python" not in item.needs]
    surroundings += [found.info.name for name, found in sorted(staged.external.items()) if name == "torch"]
    origin = package.sdist.sha256 or package.sdist.url if package.sdist else package.source
    return digest_of(origin, package.subdirectory, package.editable, python, surroundings, machine_digest(package.name))


def _request_key(request: WheelBuildRequest) -> str:
    return digest_of(request.recipe, request.mend, request.locked)
