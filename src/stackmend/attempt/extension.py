"""Add packages to the published environment itself, where nothing that is in it has to change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from stackmend.attempt.context import Workspace
from stackmend.attempt.staged_env import Contents, StagedEnv
from stackmend.model.deadline import Deadline
from stackmend.model.errors import CannotExtend
from stackmend.model.lock import CondaPackage, Package
from stackmend.system.distributions import Distribution, distributions_in, site_packages


class ExtendedEnv(StagedEnv):
    """The current generation. It refuses every step but adding a package, which `restore` takes back."""

    def __init__(self, work: Workspace, generation: Path, contents: Contents) -> None:
        super().__init__(work, generation, contents.interpreter)
        self.conda, self.variables, self.installed = contents.conda, contents.variables, dict(contents.installed)
        self.external = self._from_conda()
        self._published, self._added = contents.installed, set[str]()

    def install_base(
        self,
        work: Workspace,
        conda: tuple[CondaPackage, ...],
        provided: Mapping[str, Distribution],
        variables: tuple[str, ...],
        archives: Path | None = None,
    ) -> None:
        if provided or (conda, variables) != (self.conda, self.variables):
            raise CannotExtend

    def install(self, work: Workspace, packages: Sequence[Package], files: Mapping[str, Path]) -> None:
        wanted = self._wanted(packages, files)
        if not wanted.items() >= self._published.items():
            raise CannotExtend
        self._added |= wanted.keys() - self._published.keys()
        super().install(work, list(wanted.values()), {})

    def restore(self, work: Workspace) -> None:
        """Remove what was added, and install again any package whose files it overwrote."""
        present = self._added.intersection(distributions_in(site_packages(self.prefix)))
        # An installation that was cut short has not noted its packages.
        self.installed = {**self._published, **{name: Package(name=name, version="") for name in present}}
        super().install(replace(work, deadline=Deadline()), list(self._published.values()), {})
