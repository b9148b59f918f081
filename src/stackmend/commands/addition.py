"""Install, check and lock packages that were resolved alone, where all that was verified before still holds."""

import os
import time
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from packaging import pylock
from packaging.requirements import Requirement

from stackmend.attempt.context import Workspace
from stackmend.attempt.extension import ExtendedEnv
from stackmend.attempt.imports import goes_unnoticed
from stackmend.attempt.packages import locked_package
from stackmend.attempt.published import Published
from stackmend.backends.index_options import spec_options
from stackmend.commands.edit_spec import additions, edited, project_to_edit
from stackmend.commands.lock_inputs import with_inputs
from stackmend.commands.patch import with_patch
from stackmend.commands.unchanged import last_report, remember
from stackmend.export.pins import exports_of
from stackmend.knowledge.clashes import clashes_in
from stackmend.knowledge.torch import concerns_gpus
from stackmend.model.attempt import Attempt, StageFailed
from stackmend.model.edit import project_in
from stackmend.model.errors import CannotExtend
from stackmend.model.lock import Lock, Package
from stackmend.model.plan import Plan, parsed
from stackmend.model.probe import ProbeResult
from stackmend.model.report import Report
from stackmend.model.request import BuildRequest
from stackmend.specs import read_spec
from stackmend.store.entries import remembered_entry
from stackmend.store.environments import LOCK_NAME, EnvironmentHome
from stackmend.store.lockfile import render_lock, with_entry
from stackmend.store.manifest import records_any
from stackmend.system.files import write_atomically
from stackmend.system.process import meanwhile
from stackmend.verify.dependencies import check_dependencies, needs
from stackmend.verify.environment import Environment
from stackmend.verify.imports import check_imports, imports_passed


class Addition:
    """Raises `CannotExtend` where a build is called for. Closing `undo` takes back all that is not yet locked."""

    def __init__(
        self, texts: Sequence[str], request: BuildRequest, entry: Lock, work: Workspace, undo: ExitStack
    ) -> None:
        """Write the new lines to the spec. `request` and `entry` are those of the last build."""
        self._texts, self._names = texts, tuple(map(project_in, texts))
        self._request, self._entry, self._work = request, entry, work
        self._home = EnvironmentHome(request.env)
        undo.enter_context(self._home.building(work.log.listener))
        generation = self._home.path.resolve()
        last, published = last_report(request), Published.load(generation, work.backends)
        if not (last and published and remembered_entry(generation) == entry):  # another build may have just ended
            raise CannotExtend
        self._last, self._published, self._project = last, published, project_to_edit(request)
        spec = self._project.specs[0]
        if str(spec.path.absolute()) != entry.spec:
            raise CannotExtend
        self._written = undo.enter_context(edited(spec, additions(texts, spec), request.lock))
        self._since, self._plan = time.time(), Plan(read_spec(spec.path), entry.python, entry.changes)
        self._staged = ExtendedEnv(work, generation, published.contents)
        self._environment = self._staged.environment(published.description)

    def complete(self, found: Sequence[pylock.Package]) -> Report:
        work, staged, new = self._work, self._staged, {package.name for package in found}
        if any(map(concerns_gpus, new)) or not self._is_as_resolved(new):
            raise CannotExtend
        added = [locked_package(package, work.backends, self._plan) for package in found]
        clashes = clashes_in({package.name: package.version for package in (*self._entry.packages, *added)})
        if any(new & {clash.package, clash.dependency} for clash in clashes) or not all(item.wheels for item in added):
            raise CannotExtend
        try:
            install = partial(staged.install, work, [*staged.installed.values(), *added], {})
            lock, locks = meanwhile(install, partial(self._locks_with, added))[1]
            files = _files_of(new, self._environment)
            exports, has_overwritten = meanwhile(
                partial(self._check, new),
                lambda: (exports_of(lock, self._request.lock), records_any(staged.prefix, files)),
            )[1]
            if has_overwritten:
                raise CannotExtend
        except BaseException as error:
            staged.restore(work)
            if isinstance(error, StageFailed):  # a build will say why, or repair it
                raise CannotExtend from error
            raise
        for path, text in (exports | locks).items():
            write_atomically(path, text)
        self._published._replace(contents=staged.contents).save(work.backends)
        # The manifest is last: until then the environment counts as changed, and the next build would replace it.
        self._home.extend(staged.prefix, lock, added, files)
        return self._report()

    def _report(self) -> Report:
        log, seconds = self._work.log.save("attempt-1.log"), time.time() - self._since
        report = replace(
            with_patch(self._last, self._project.specs[0], write=False),
            attempts=(Attempt(plan=self._plan, number=1, log=log, seconds=seconds),),
            probes=(ProbeResult("dependencies", "passed", "dependencies"), imports_passed(len(self._names))),
            pins=self._last.pins + len(self._plan.pins.keys() & self._names),
            unchanged=False,
        )
        remember(report, self._request, self._since)
        return replace(report, written=tuple(self._written))

    def _is_as_resolved(self, new: Collection[str]) -> bool:
        """Return whether the edited spec and its repairs ask nothing of the new packages but what uv was told."""
        spec = self._plan.spec
        lines = [line for line in (*spec.requirements, *spec.constraints, *spec.overrides) if line.name in new]
        named = {*spec.excludes, *self._project.own_names, *(item.edit.record.package for item in self._entry.changes)}
        has_those_lines = {parsed(line) for line in lines} == set(map(Requirement, self._texts))
        has_those_indexes = spec_options(spec) == self._entry.index and not spec.exclude_newer
        return has_those_lines and has_those_indexes and named.isdisjoint(new)

    def _locks_with(self, added: Sequence[Package]) -> tuple[Lock, dict[Path, str]]:
        """Return the new entry, and the texts of the generation's lock and then the user's."""
        packages = sorted((*self._entry.packages, *added), key=lambda package: package.name)
        lock = replace(self._entry, packages=tuple(packages), requested=(*self._entry.requested, *self._names))
        lock = with_inputs(lock, self._project.specs[0], self._request)
        path, own = self._request.lock, self._staged.prefix / LOCK_NAME
        return lock, {own: render_lock(lock, own), path: with_entry(path, lock)}

    def _check(self, new: Collection[str]) -> None:
        """Check the new packages, and that no earlier check could now end otherwise."""
        environment, sought = self._environment, self._published.imports.sought
        if (
            check_dependencies(environment, new)
            or any(item.extras for name in new for item in needs(environment, name))  # uv may not have followed them
            or not all(goes_unnoticed(environment.distributions[name], sought) for name in new)
        ):
            raise CannotExtend
        self._work.log.step(f"importing {', '.join(self._names)}")
        imported = list(check_imports(environment, self._names))
        if {result.package for result in imported} != set(self._names) or any(result.log for result in imported):
            raise CannotExtend
        sought.update(*(result.sought for result in imported))


def _files_of(names: Collection[str], environment: Environment) -> list[Path]:
    found = (environment.distributions[name] for name in names)
    return [Path(os.path.relpath(item.root / path, environment.prefix)) for item in found for path in item.files]
