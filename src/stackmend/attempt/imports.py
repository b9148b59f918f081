"""Import the requested packages, but not those that an attempt left as they were."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

from packaging.utils import canonicalize_name

from stackmend.attempt.context import Workspace
from stackmend.attempt.staged_env import StagedEnv
from stackmend.model.attempt import Failure, StageFailed, closure
from stackmend.model.finding import Finding
from stackmend.model.probe import ProbeResult
from stackmend.system.distributions import Distribution
from stackmend.system.host import parallel_jobs
from stackmend.system.process import side_by_side
from stackmend.verify.dependencies import needs
from stackmend.verify.environment import Environment
from stackmend.verify.imports import check_imports
from stackmend.verify.lanes import import_lanes
from stackmend.verify.modules import imports_of

IMPORT_SECONDS = 3600.0
_BYTES_A_LANE = 2 * 2**30  # room for a large framework
_EVERY_START = ".pth"  # stands for the code that Python runs before any import
_CERTAIN = re.compile(r"No module named|cannot import name|module \S+ has no attribute|size changed|TimeoutError")


@dataclass(frozen=True, slots=True)
class _Pass:
    """A package imported. That holds for as long as what it rested on stays the same."""

    state: Mapping[str, object]  # of the whole environment at the time
    sought: frozenset[str]  # modules that it was the first to look for
    loaded: frozenset[str]  # and all that its process had looked for by then, which it may have used unseen
    warnings: tuple[Finding, ...]


class ImportCache:
    def __init__(self) -> None:
        self.sought: set[str] = set()  # the modules that any check has looked for, found or not
        self._passes: dict[str, list[_Pass]] = {}
        self._failed: list[str] = []
        self._owners: dict[str, set[str]] = {}  # of each module, in any attempt so far
        self._probed: list[tuple[Mapping[str, object], frozenset[str], tuple[ProbeResult, ...]]] = []

    def standing_for(self, staged: StagedEnv) -> "ImportCache":
        """Return just the passes that hold for this environment."""
        state, kept = _state_of(staged), ImportCache()
        dependencies = dependencies_in(staged.environment())
        for name in self._passes:
            if passed := self._standing(name, state, dependencies, reimport_all=True):
                kept._passes[name] = [replace(passed, state=state)]
        kept.sought, kept._owners = self.sought, self._owners
        kept._probed = self._probed[-1:]
        return kept

    def probe_results(self, staged: StagedEnv) -> tuple[ProbeResult, ...] | None:
        """Return the quick probes' earlier results, where only packages that they cannot have used were added since."""
        state, installed = _state_of(staged), staged.environment().distributions
        for earlier, loaded, results in reversed(self._probed):
            if all(state.get(key) == value for key, value in earlier.items()):
                added = [installed[name] for name in state.keys() - earlier.keys() if name in installed]
                if all(goes_unnoticed(found, loaded) for found in added):
                    return results
        return None

    def note_probes(self, staged: StagedEnv, results: Sequence[ProbeResult], probed: Set[str]) -> None:
        loaded = {module for passes in self._passes.values() for passed in passes for module in passed.loaded}
        self.sought |= probed
        self._probed.append((_state_of(staged), frozenset(loaded | probed), tuple(results)))

    def check(
        self,
        work: Workspace,
        staged: StagedEnv,
        names: Sequence[str],
        dependencies: Mapping[str, Sequence[str]],
        *,
        reimport_all: bool = False,
    ) -> list[Finding]:
        """Import the packages, raise at the first failure, and return the warnings.

        Unless `reimport_all`, a package is trusted to declare what it imports, and so is passed over more often.
        """
        environment = staged.environment()
        for name, found in environment.distributions.items():
            if _runs_at_start(found):
                self._owners.setdefault(_EVERY_START, set()).add(name)
            for module in found.modules:
                self._owners.setdefault(module, set()).add(name)
                self._owners.setdefault(module.partition(".")[0], set()).add(name)
        state = _state_of(staged)
        standing = {name: self._standing(name, state, dependencies, reimport_all) for name in names}
        pending = [name for name in names if not standing[name] and imports_of(environment.distributions[name])]
        pending.sort(key=lambda name: name not in self._failed)
        if pending:
            work.log.step(f"importing {', '.join(pending) if len(pending) < 4 else f'{len(pending)} packages'}")
            standing |= self._import_in_lanes(work, environment, pending, dependencies, state)
        return [warning for passed in standing.values() if passed for warning in passed.warnings]

    def _import_in_lanes(
        self,
        work: Workspace,
        environment: Environment,
        names: Sequence[str],
        dependencies: Mapping[str, Sequence[str]],
        state: Mapping[str, object],
    ) -> dict[str, _Pass]:
        """Import unrelated packages side by side, and raise the failure that one process would have met first."""
        lanes = import_lanes(names, environment.distributions, dependencies, parallel_jobs(_BYTES_A_LANE))
        done = side_by_side([partial(self._import, work, environment, lane, state) for lane in lanes])
        errors = (future.exception() for future in done)
        failures = {error.failures[0].package: error for error in errors if isinstance(error, StageFailed)}
        if first := next((name for name in names if name in failures), None):
            raise failures[first]
        return {name: passed for future in done for name, passed in future.result().items()}

    def _import(
        self, work: Workspace, environment: Environment, names: Sequence[str], state: Mapping[str, object]
    ) -> dict[str, _Pass]:
        remaining = {name: len(imports_of(environment.distributions[name])) for name in names}
        passes: dict[str, _Pass] = {}
        loaded: frozenset[str] = frozenset()
        for result in check_imports(environment, names, timeout=work.deadline.limit(IMPORT_SECONDS)):
            name = result.package
            if result.failed and passes.keys() - {name} and not _CERTAIN.search(result.error):
                # No program imports everything, and some packages object to what came before: setuptools to pip.
                done = {other: passed for other, passed in passes.items() if other != name}
                return done | self._import(work, environment, [other for other in names if other not in done], state)
            if result.failed:
                work.deadline.check()
                self._failed.append(name)
                version = environment.distributions[name].version
                headline = f"{name} {version} does not import"
                raise StageFailed(
                    Failure(stage="import", headline=headline, package=name, version=version, log=result.log)
                )
            loaded |= result.sought
            self.sought.update(result.sought)
            so_far = passes.get(name) or _Pass(state, frozenset(), loaded, ())
            warnings = (*so_far.warnings, *filter(None, [result.warning]))
            passes[name] = _Pass(state, so_far.sought | result.sought, loaded, warnings)
            remaining[name] -= 1
            if not remaining[name]:
                self._passes.setdefault(name, []).append(passes[name])
        work.deadline.check()
        return passes

    def _standing(
        self,
        name: str,
        state: Mapping[str, object],
        dependencies: Mapping[str, Sequence[str]],
        reimport_all: bool = False,
    ) -> _Pass | None:
        for passed in reversed(self._passes.get(name, [])):
            changed = {key for key in {*state, *passed.state} if state.get(key) != passed.state.get(key)}
            modules = passed.loaded if reimport_all else passed.sought
            used = {"", name, *(owner for module in modules for owner in self._owners.get(module, ()))}
            if changed.isdisjoint(closure(used | self._owners.get(_EVERY_START, set()), dependencies)):
                return passed
        return None


def dependencies_in(environment: Environment) -> dict[str, tuple[str, ...]]:
    return {
        name: tuple(canonicalize_name(item.name) for item in needs(environment, name))
        for name in environment.distributions
    }


def goes_unnoticed(distribution: Distribution, sought: Set[str]) -> bool:
    """Return whether a package's arrival changes nothing: it is no plug-in, hook or bare library, nor `sought`."""
    is_plug_in = any(entry.group != "console_scripts" for entry in distribution.entry_points)
    top_levels = {module.partition(".")[0] for module in distribution.modules}
    return bool(top_levels) and sought.isdisjoint(top_levels) and not is_plug_in and not _runs_at_start(distribution)


def _state_of(staged: StagedEnv) -> dict[str, object]:
    base = staged.python.resolve() if not staged.is_conda else None, staged.conda, staged.variables
    return {"": base, **staged.installed}


def _runs_at_start(distribution: Distribution) -> bool:
    return any(path.endswith(".pth") or path == "sitecustomize.py" for path in distribution.files if "/" not in path)
