"""An environment under construction. Each step changes only what differs from the last attempt."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from stackmend.attempt.conda_errors import conda_failures
from stackmend.attempt.context import TRANSFER_SECONDS, Workspace
from stackmend.backends.conda.prefix import activation_script, deactivation_script, python_distributions
from stackmend.backends.index_options import Indexes
from stackmend.backends.uv_errors import is_hash_mismatch, is_out_of_reach, raise_if_blocked
from stackmend.export.pins import render_pylock, requirement_for
from stackmend.model.attempt import Failure, StageFailed
from stackmend.model.errors import Blocked
from stackmend.model.lock import Archive, CondaPackage, Package
from stackmend.store.activation import write_activation
from stackmend.system.distributions import Distribution, distributions_in, site_packages
from stackmend.system.files import sha256_of
from stackmend.system.process import ProcessResult
from stackmend.verify.environment import Description, Environment
from stackmend.verify.files import edited_conda_packages, edited_packages


class Contents(NamedTuple):
    """What an environment was staged with."""

    interpreter: Path | None
    conda: tuple[CondaPackage, ...]
    variables: tuple[str, ...]
    installed: Mapping[str, Package]


class StagedEnv:
    """A venv, with any conda packages in a subfolder; or a conda prefix, where there is no `interpreter`."""

    def __init__(self, work: Workspace, prefix: Path, interpreter: Path | None) -> None:
        self.prefix = prefix
        self.python = prefix / "bin/python"
        self.interpreter, self.is_conda = interpreter, interpreter is None
        self.conda_prefix = prefix if self.is_conda else prefix / "supplied"
        self.conda: tuple[CondaPackage, ...] = ()
        self.variables: tuple[str, ...] = ()
        self.installed: dict[str, Package] = {}  # from PyPI, with the wheel that each came from
        self.external: dict[str, Distribution] = {}  # by conda or the site, and never replaced
        self.with_libraries = False  # a conda prefix puts its libraries on the loader's path, as a venv always does
        self.is_consistent = True  # false once a step was cut short, when what is on disk is not known
        self._sandbox = work.backends.sandbox
        self._environment: Environment | None = None
        if interpreter and not self.python.exists():
            _check(work, work.backends.uv.create_venv(interpreter, prefix), "the venv could not be made")

    @property
    def contents(self) -> Contents:
        return Contents(self.interpreter, self.conda, self.variables, self.installed)

    def environment(self, known: Description | None = None) -> Environment:
        if not self._environment:
            self._environment = Environment.at(self.prefix, keep_bytecode=True, sandbox=self._sandbox, known=known)
        return self._environment

    def install_base(
        self,
        work: Workspace,
        conda: tuple[CondaPackage, ...],
        provided: Mapping[str, Distribution],
        variables: tuple[str, ...],
        archives: Path | None = None,
    ) -> None:
        """Install the conda packages, link the site's, and write the activation script."""
        if self._environment and (conda, variables) == (self.conda, self.variables):
            return
        if conda != self.conda:
            self._install_conda(work, conda, archives)
        if provided and not provided.keys() <= self.external.keys():
            self._link(provided)
        hooks = ("", "")
        if conda:
            hooks = activation_script(self.conda_prefix), deactivation_script(self.conda_prefix)
        write_activation(
            self.prefix, variables, self.conda_prefix if conda else None, hooks, with_libraries=self.with_libraries
        )
        self.variables, self._environment = variables, None

    def install(self, work: Workspace, packages: Sequence[Package], files: Mapping[str, Path]) -> None:
        """Make the PyPI packages exactly these. `files` has a wheel for each that has none, and perhaps for others."""
        wanted = self._wanted(packages, files)
        going = [name for name, package in self.installed.items() if wanted.get(name) != package]
        going += self._sharing_files_with(going)
        if going or wanted.keys() - self.installed.keys():
            self._environment = None
        self._remove(work, going)
        if coming := [package for name, package in wanted.items() if name not in self.installed]:
            work.log.step(f"installing {_named(coming)}")
            self.is_consistent = False
            if rest := self._add_cached(work, coming):
                _check(work, self._add(work, rest), "the packages did not install")
            self._refetch_edited(work, coming)
            self.installed, self.is_consistent = wanted, True

    @staticmethod
    def _wanted(packages: Sequence[Package], files: Mapping[str, Path]) -> dict[str, Package]:
        return {item.name: _from_file(item, files[item.name]) if item.name in files else item for item in packages}

    def _refetch_edited(self, work: Workspace, packages: Sequence[Package]) -> None:
        """Install packages again from their wheels, where the cache's copy was edited through another environment."""
        found = distributions_in(site_packages(self.prefix))
        names = edited_packages([found[item.name] for item in packages if item.name in found], found.values())
        if not names:
            return
        work.log.step(f"fetching {', '.join(names)} again, as the cached files were edited")
        witness = found[names[0]].info / "METADATA"
        unpacked = witness.stat().st_mtime_ns
        work.backends.uv.forget(names)
        _check(work, self._add(work, [item for item in packages if item.name in names]), "the packages did not install")
        if witness.stat().st_mtime_ns == unpacked:
            raise Blocked(f"the cached files of {names[0]} were edited, and another build is using the cache")

    def _add_cached(self, work: Workspace, packages: Sequence[Package]) -> Sequence[Package]:
        """Install what was downloaded before, and return the rest. From some mirrors, uv would download it again."""
        uv, present = work.backends.uv, distributions_in(site_packages(self.prefix))
        cached = uv.downloaded(item for item in packages if item.name not in present)
        seconds = work.deadline.limit(TRANSFER_SECONDS)
        if cached and uv.install_cached(self._pylock(work, cached), self.python, seconds).ok:
            return [item for item in packages if item not in cached]
        return packages

    def _pylock(self, work: Workspace, packages: Sequence[Package]) -> str:
        version = site_packages(self.prefix)[0].parent.name.removeprefix("python")
        return render_pylock(packages, version, Indexes(work.backends.options).main_url)

    def _add(self, work: Workspace, packages: Sequence[Package]) -> ProcessResult:
        """Install from the locked addresses. If that is blocked, find the same files in this site's indexes."""
        backends, locked = work.backends, self._pylock(work, packages)
        progress = work.log.downloading(f"installing {_named(packages)}")
        names, seconds = [package.name for package in packages], work.deadline.limit(TRANSFER_SECONDS)
        present = distributions_in(site_packages(self.prefix)).keys() & names
        ran = backends.uv.install_locked(locked, self.python, seconds, progress, sorted(present))
        if is_hash_mismatch(ran) and not backends.offline:  # the cache may hold an earlier file of that name
            ran = backends.uv.install_locked(locked, self.python, seconds, progress, names)
        if ran.ok or backends.offline or not is_out_of_reach(ran) or all(item.direct for item in packages):
            return ran
        lines = [requirement_for(item) + "".join(map(_hash_option, item.archives)) for item in packages]
        again = backends.uv.install_hashed(lines, names, self.python, work.deadline.limit(TRANSFER_SECONDS))
        return again if again.ok else ran

    def _remove(self, work: Workspace, names: Sequence[str]) -> None:
        if names:
            self.is_consistent = False
            _check(work, work.backends.uv.uninstall(names, self.python), "packages could not be removed")
            self.installed = {name: package for name, package in self.installed.items() if name not in names}
            self.is_consistent = True

    def _sharing_files_with(self, names: Sequence[str]) -> list[str]:
        """List the packages that removing these would break, as opencv-python does its headless twin."""
        found = distributions_in(site_packages(self.prefix)) if names else {}
        modules = {module for name in found.keys() & names for module in found[name].modules}
        staying = (found.keys() & self.installed) - set(names)
        return [name for name in staying if modules.intersection(found[name].modules)]

    def _install_conda(self, work: Workspace, packages: tuple[CondaPackage, ...], archives: Path | None) -> None:
        if self.is_conda:  # conda may now bring what pip did before
            self._remove(work, list(self.installed))
        work.log.step(step := f"installing {len(packages)} conda packages")
        self.is_consistent = False
        if packages:
            with conda_failures(work, "install"):
                seconds, progress = work.deadline.limit(TRANSFER_SECONDS), work.log.downloading(step)
                work.backends.conda.install(
                    packages, self.conda_prefix, archives=archives, timeout=seconds, progress=progress
                )
                if edited := edited_conda_packages(self.conda_prefix):
                    for record, cached in edited.items():
                        record.unlink()
                        shutil.rmtree(cached)
                    work.backends.conda.install(packages, self.conda_prefix, archives=archives, timeout=seconds)
        else:
            shutil.rmtree(self.conda_prefix)
        self.conda, self.is_consistent = packages, True
        if self.is_conda:
            self.external = self._from_conda()

    def _from_conda(self) -> dict[str, Distribution]:
        found = distributions_in(site_packages(self.prefix)) if self.is_conda else {}
        return {name: found[name] for name in found.keys() & python_distributions(self.prefix)}

    def _link(self, provided: Mapping[str, Distribution]) -> None:
        """Link the provided packages, so that the environment sees none of the site's others."""
        folder = self.prefix / "provided"
        folder.mkdir(exist_ok=True)
        for found in provided.values():
            for top in {found.info.name, *(path.partition("/")[0] for path in found.files)} - {"..", "__pycache__", ""}:
                if not (folder / top).is_symlink():
                    (folder / top).symlink_to(found.root / top)
        (site_packages(self.prefix)[0] / "stackmend-provided.pth").write_text(f"{folder}\n")
        self.external |= {name: Distribution(folder / found.info.name) for name, found in provided.items()}


def _check(work: Workspace, ran: ProcessResult, headline: str) -> None:
    if not ran.ok:
        work.deadline.check()
        raise_if_blocked(ran)
        raise StageFailed(Failure(stage="install", headline=headline, log=ran.output))
    work.log.record(ran.output)


def _from_file(package: Package, wheel: Path) -> Package:
    archive = Archive(url=wheel.as_uri(), sha256=sha256_of(wheel))
    # A source archive's name may give another version than the wheel that is made from it.
    return Package(name=package.name, version=wheel.name.split("-")[1], wheels=(archive,), direct=True)


def _hash_option(archive: Archive) -> str:
    return f" --hash=sha256:{archive.sha256}"


def _named(packages: Sequence[Package]) -> str:
    if len(packages) > 3:
        return f"{len(packages)} packages"
    return ", ".join(f"{package.name} {package.version}" for package in packages)
