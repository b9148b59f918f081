"""Resolve the PyPI packages of a plan with uv, building for it the source packages that it cannot read."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from stackmend.attempt import torch_build
from stackmend.attempt.context import Workspace
from stackmend.attempt.dating import Dating
from stackmend.attempt.packages import address_of, hashed, held_to_hashes, locked_package, package_at, same_place
from stackmend.attempt.resolve_request import address_in, lines_without_dependencies, pinned_sources, request_for
from stackmend.attempt.staged_env import StagedEnv
from stackmend.backends.uv import ResolveFailed, ResolveRequest
from stackmend.backends.wheel_files import remote_metadata, write_stand_in
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Failure, StageFailed
from stackmend.model.edit import AddPackage, Repack
from stackmend.model.errors import Blocked
from stackmend.model.finding import Finding
from stackmend.model.lock import Archive, Built, Lock, Package
from stackmend.model.plan import Plan
from stackmend.model.spec import expand
from stackmend.model.version import as_version, minor_of
from stackmend.store.activation import with_settings

RESOLVE_SECONDS = 900.0


@dataclass
class ResolverCache:
    unreadable: dict[Package, str] = field(default_factory=dict)  # source packages that uv failed on, and the Python
    mended: dict[tuple[str, str], dict[str, Any] | None] = field(default_factory=dict)  # in place of invalid metadata
    pytorch_index_is_down: bool = False


@dataclass(frozen=True)
class PypiResolver:
    work: Workspace
    plan: Plan
    staged: StagedEnv
    index: Releases
    earlier: Lock | None
    cache: ResolverCache

    def resolve(self, build: Callable[[Package], Built]) -> tuple[list[Package], bool]:
        """Return the packages that conda and the site do not supply, and whether we chose a CPU build of torch."""
        plan, external = self.plan, self.staged.external
        if not (plan.requirements or plan.edits(AddPackage)):
            return [], False
        unreadable = [item for item, python in self.cache.unreadable.items() if python == plan.python]
        repacked = {edit.package: self._source_package(edit.package, edit.version) for edit in plan.edits(Repack)}
        wheels = {item: build(item) for item in (*filter(self._is_surely_needed, unreadable), *repacked.values())}
        wheels |= {item: build(item) for item in self._sources_to_build_first()}
        stand_ins = {name: write_stand_in(found, self.work.scratch) for name, found in external.items()}
        stand_ins |= {name: wheels[package].wheel for name, package in repacked.items()}
        request, found = self._resolve(wheels, stand_ins, build)
        found, chose_cpu = (found, False) if "torch" in external else self._with_suitable_torch(request, found)
        backends = self.work.backends
        chosen = (
            repacked.get(item.name) or locked_package(item, backends, plan)
            for item in found
            if item.name not in external
        )
        return [held_to_hashes(package, backends, plan) for package in chosen], chose_cpu

    def foreseen_sources(self) -> Iterator[Package]:
        """Yield the pinned packages that will surely come as source, and should not take long to build."""
        plan, backends = self.plan, self.work.backends
        if backends.options.only_binary or plan.spec.exclude_newer:
            return
        elsewhere = {*self.staged.external, *pinned_sources(plan), *plan.excludes}
        elsewhere |= {line.name for line in plan.spec.overrides} | {edit.package for edit in plan.edits(Repack)}
        for name in sorted(plan.pins.keys() - elsewhere):
            match self.index.matching(name, plan.specifiers[name]):
                case [release] if not (self.index.has_wheel(release, plan.python) or plan.build_edits(name)):
                    if release.has_sdist and not self.index.is_long_build(name, release):
                        yield held_to_hashes(self._source_package(name, str(release.version)), backends, plan)

    def _resolve(
        self, wheels: dict[Package, Built], stand_ins: Mapping[str, Path], build: Callable[[Package], Built]
    ) -> tuple[ResolveRequest, torch_build.Resolution]:
        """Ask uv until it has the metadata of every source package, and the index of every package with its own."""
        pinned, needed = pinned_sources(self.plan).keys() - stand_ins.keys(), set[str]()
        dating = Dating(self.plan, self.index)
        while True:
            self.work.log.step("resolving")
            request = request_for(self.plan, self.index, self.earlier, built=wheels, stand_ins=stand_ins, needed=needed)
            request = dating.applied_to(request)
            unpinned = pinned - request.sources.keys()
            try:
                request, found = self._lock_or_use_mirror(request)
            except ResolveFailed as error:
                if error.conflict and (more := unpinned.intersection(error.conflict.packages)):
                    needed |= more
                    continue
                package = self._unbuildable_package(error)
                if not package or package in wheels:
                    raise StageFailed(self._failure(error)) from None
                if dating.admit_late_wheels({package.name: package.version}, request):
                    continue
                self.cache.unreadable[package] = self.plan.python
                wheels[package] = build(held_to_hashes(package, self.work.backends, self.plan))
                continue
            chosen = {str(package.name): str(package.version or "") for package in found}
            from_source = {str(item.name): chosen[item.name] for item in found if item.sdist and not item.wheels}
            if more := unpinned.intersection(chosen):
                needed |= more
            elif not (dating.prefer_next_series(chosen, request) or dating.admit_late_wheels(from_source, request)):
                return request, found

    def _lock_or_use_mirror(self, request: ResolveRequest) -> tuple[ResolveRequest, torch_build.Resolution]:
        """Resolve. If the files that another tool's lock lists are out of reach, their hashes find them in a mirror."""
        try:
            return request, self._lock(request)
        except Blocked as error:
            listed = {line.name for line in self.plan.requirements if line.files and line.hashes}
            if not (listed and self.work.backends.options.index_url):
                raise
            request = replace(request, sources={name: to for name, to in request.sources.items() if name not in listed})
            try:
                return request, self._lock(request)
            except ResolveFailed:
                raise error from None

    def _lock(
        self, request: ResolveRequest, seconds: float = RESOLVE_SECONDS, **settings: str
    ) -> torch_build.Resolution:
        """Ask uv, again each time that it stops at a wheel whose metadata we can mend."""
        variables, mended = with_settings(os.environ, self.plan.variables) | settings, self.cache.mended
        told = {facts["name"] for facts in request.metadata if "version" not in facts}
        told |= {(facts["name"], facts.get("version")) for facts in request.metadata}
        while True:
            more = {release: facts for release, facts in mended.items() if facts and not {release, release[0]} & told}
            asked = replace(request, metadata=[*request.metadata, *more.values()], beyond_mending=set(mended))
            try:
                return self.work.backends.uv.lock(
                    asked, self.staged.python, variables, self.work.deadline.limit(seconds)
                )
            except Blocked:
                self.work.deadline.check()
                raise
            except ResolveFailed as error:
                self.work.deadline.check()
                if error.refused_settings and more:  # uv does not take the latest even as mended
                    mended[list(more)[-1]] = None
                elif not error.invalid:
                    raise
                for name, version in dict(reversed(error.invalid)).items():  # the first of each that uv wanted
                    mended[name, version] = self._mended_metadata(name, version)

    def _mended_metadata(self, name: str, version: str) -> dict[str, Any] | None:
        """Read a release's metadata as pip did before 24.1. `None` where it has no wheel, or none that can be read."""
        backends, wanted = self.work.backends, as_version(version)
        wheels = [file for file in backends.index.files(name) if file.filename.endswith(".whl")]
        wheels = [file for file in wheels if as_version(file.filename.split("-")[1]) == wanted]
        # The wheels of one release may differ in what they require.
        signs = (f"cp{minor_of(self.plan.python).replace('.', '')}-", "py3", "linux", self.plan.target.machine)
        wheels.sort(key=lambda file: [sign in file.filename for sign in signs])
        try:
            return remote_metadata(wheels[-1], backends.http, backends.cache) | {"version": version} if wheels else None
        except (ValueError, zipfile.BadZipFile):
            return None

    def _with_suitable_torch(
        self, request: ResolveRequest, plain: torch_build.Resolution
    ) -> tuple[torch_build.Resolution, bool]:
        """Replace uv's own choice of torch with the first offer that resolves with all else as it was."""
        plan, backends = self.plan, self.work.backends
        for offer in torch_build.offers(plan, plain, self.index):
            if offer.pytorch_index and (
                self.cache.pytorch_index_is_down or not torch_build.may_use_index(plan, backends)
            ):
                continue
            self.work.log.step(f"looking for {f'a +{offer.build}' if offer.build else 'another'} build of torch")
            offered = replace(request, constraints=[*request.constraints, *offer.constraints])
            offered = replace(offered, torch_build=offer.build) if offer.pytorch_index else offered
            try:
                if offer.pytorch_index and plan.torch == "auto":  # nobody asked for that index, so nobody waits for it
                    found = self._lock(offered, 20, UV_HTTP_RETRIES="0", UV_HTTP_CONNECT_TIMEOUT="3")
                else:
                    found = self._lock(offered)
            except (Blocked, ResolveFailed) as error:
                self.work.log.record(error.log)
                answered = isinstance(error, ResolveFailed) and error.conflict
                self.cache.pytorch_index_is_down |= offer.pytorch_index and not answered
                continue
            if torch_build.accepts(offer, found, plain, plan):
                return found, offer.build == "cpu" and plan.torch == "auto"
        torch_build.require_cpu_build(plan, plain)
        return plain, False

    def _sources_to_build_first(self) -> Iterator[Package]:
        """Yield the sources that uv must be told about: those with --no-deps, and paths with a # and no name."""
        unnamed = [line for line in self.plan.requirements if line.text.startswith("/") and "#" in line.text]
        for line in (*lines_without_dependencies(self.plan), *unnamed):
            if (address := address_in(line)) and not re.search(r"\.whl($|[#?])", address):
                yield package_at(address, line.name, self.work.backends, editable=line.editable)

    def _is_surely_needed(self, package: Package) -> bool:
        if package.source or package.direct:
            return any(same_place(item.text, address_of(package)) for item in self.plan.requirements)
        return self.plan.pins.get(package.name) == package.version

    def _unbuildable_package(self, error: ResolveFailed) -> Package | None:
        if not error.unbuilt:
            return None
        name, version, address = error.unbuilt
        if address := expand(address):
            editable = any(item.editable and same_place(item.text, address) for item in self.plan.requirements)
            return package_at(address, canonicalize_name(name), self.work.backends, editable=editable)
        package = self._source_package(name, version)
        return package if package.sdist else None

    def _failure(self, error: ResolveFailed) -> Failure:
        self._raise_if_not_served(error)
        for name, version in error.old_archives:
            releases = self.index.of(name)
            version = version or self.plan.pins.get(name) or (str(releases[-1].version) if releases else "")
            if self._source_package(name, version).sdist:
                finding = Finding(
                    rule="old-archive-format",
                    kind="build-tooling",
                    package=name,
                    summary=f"{name} {version} comes only in a kind of archive that uv no longer reads",
                    advice=(f"Build its wheel first: pip wheel --no-deps {name}=={version}",),
                    candidate_edits=((Repack(name, version),),),
                )
                return replace(Failure.of("resolve", finding, error.log), conflict=error.conflict)
        headline = "resolving did not end" if error.timed_out else "the requirements do not resolve"
        return Failure(stage="resolve", headline=headline, log=error.log, conflict=error.conflict)

    def _raise_if_not_served(self, error: ResolveFailed) -> None:
        """Raise `Blocked` where uv took a sign-in page for an empty index page or a damaged wheel."""
        backends = self.work.backends
        for name in error.unfound:
            backends.index.releases(name)
        for name in error.damaged:
            if wheels := [file for file in backends.index.files(name) if file.filename.endswith(".whl")]:
                backends.http.download(wheels[-1].url, self.work.scratch / "damaged.whl")

    def _source_package(self, name: str, version: str) -> Package:
        index = self.work.backends.index
        if not index.sdist(name, version):
            index.refresh(name)
        archive: Archive | None = index.sdist(name, version)
        return Package(name=name, version=version, sdist=archive and hashed(archive, self.work.backends))
