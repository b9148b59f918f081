"""Build one package from source, in an environment of its own.

uv could, but it reuses a wheel across different build constraints and does not say what it built with.
Here a wheel comes with the recipe to make it again.
"""

import os
import shutil
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyproject_hooks
import tomli
from pyproject_hooks import BuildBackendHookCaller

from stackmend.backends import sources
from stackmend.backends.http import Http
from stackmend.backends.uv import Uv, raise_if_blocked
from stackmend.backends.wheel_files import make_editable
from stackmend.model.edit import project_in
from stackmend.model.lock import Built, Package, Recipe
from stackmend.system.distributions import Distribution, distributions_in, site_packages
from stackmend.system.process import ProcessResult, holding, run
from stackmend.system.sandbox import Sandbox

_LEGACY_BUILD_SYSTEM = {"requires": ["setuptools>=40.8.0"], "build-backend": "setuptools.build_meta:__legacy__"}
_USE_EVERY_CORE = frozenset(
    {"torch", "ninja", "cmake", "scikit-build", "scikit-build-core", "meson-python", "maturin", "setuptools-rust"}
)
_EVERY_CORE = threading.Lock()


@dataclass(frozen=True, kw_only=True, slots=True)
class WheelBuildRequest:
    package: Package
    recipe: Recipe  # unless `locked`, its `requires` are added to those that the package declares
    locked: bool = False
    mend: bool = False
    constraints: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, slots=True)
class BuildEnv:
    """Where a build happens."""

    python: Path
    variables: Mapping[str, str]  # the whole environment of its processes
    shared: Mapping[str, Distribution]  # installed packages that it may use in place of its own copies
    torch_build: str | None = None  # such as "cpu", where its torch must come from PyTorch's own index
    extensions_at_once: int = 1  # for setuptools, which is safe only where they share no source file
    timeout: float
    sandbox: bool = True


class BuildFailed(Exception):
    def __init__(
        self,
        log: str,
        tools: Mapping[str, str],
        *,
        timed_out: bool = False,
        denied: str | None = None,
        headers: tuple[str, ...] = (),
    ) -> None:
        self.log, self.tools, self.timed_out, self.headers = log, tools, timed_out, headers
        self.denied = denied  # what the sandbox kept from the build


class Builder:
    def __init__(self, uv: Uv, http: Http, cache: Path, scratch: Path) -> None:
        self._uv, self._http, self._cache, self._scratch = uv, http, cache, scratch

    def wheel(self, request: WheelBuildRequest, env: BuildEnv, folder: Path) -> Built:
        with self._prepared(request, env, folder) as build, build.in_turn():
            filename = (
                build.editable() if request.package.editable else build.hooks.build_wheel(str(folder), build.settings)
            )
            recipe = replace(request.recipe, requires=build.pins(), replacements=build.replacements)
            return Built(wheel=folder / filename, recipe=recipe, log=build.log, seconds=build.seconds)

    @contextmanager
    def _prepared(self, request: WheelBuildRequest, env: BuildEnv, output: Path) -> Iterator["_Build"]:
        warnings.simplefilter("ignore", pyproject_hooks.BuildBackendWarning)  # they are for the package's authors
        build = _Build(request, env, self._uv, Path(tempfile.mkdtemp(dir=self._scratch, prefix="build-")), output)
        try:
            tree = sources.source_tree(request.package, self._http, self._cache, build.folder / "source")
            is_a_copy = tree.is_relative_to(build.folder)
            with nullcontext() if is_a_copy else sources.left_as_it_was(tree, build.folder / "kept"):
                build.prepare(tree)
                if is_a_copy and env.extensions_at_once > 1:
                    sources.build_in_parallel(tree, env.extensions_at_once)
                yield build
        except (sources.BadSource, tomli.TOMLDecodeError, pyproject_hooks.HookMissing) as error:
            raise BuildFailed(f"{build.log}error: {error}\n", build.tools()) from None
        except pyproject_hooks.BackendUnavailable as error:
            raise BuildFailed(f"{build.log}{error.traceback or error}\n", build.tools()) from None
        finally:
            shutil.rmtree(build.folder, ignore_errors=True)


class _Build:
    hooks: BuildBackendHookCaller

    def __init__(self, request: WheelBuildRequest, env: BuildEnv, uv: Uv, folder: Path, output: Path) -> None:
        self.folder, self._output = folder, output
        self.log = ""
        self.replacements = request.recipe.replacements
        self.settings: dict[str, Any] = {}
        for key, _, value in (setting.partition("=") for setting in request.recipe.config_settings):
            earlier = self.settings.get(key, [])
            self.settings[key] = [*([earlier] if isinstance(earlier, str) else earlier), value] if earlier else value
        self._request, self._env, self._uv = request, env, uv
        self._prefix = folder / "env"
        self._borrowed: set[str] = set()
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def prepare(self, tree: Path) -> None:
        request = self._request
        if request.mend and request.package.sdist:  # never the user's own folder
            self.replacements = sources.lax_bounds(tree)
        sources.alter(tree, self.replacements, request.recipe.patches)
        pyproject = tree / "pyproject.toml"
        declared = tomli.loads(pyproject.read_text("utf-8", errors="replace")) if pyproject.exists() else {}
        system: dict[str, Any] = _LEGACY_BUILD_SYSTEM | declared.get("build-system", {})
        python = str(self._prefix / "bin/python")
        self.hooks = BuildBackendHookCaller(
            str(tree), system["build-backend"], system.get("backend-path"), self._run_hook, python
        )
        self._check(self._uv.create_venv(self._env.python, self._prefix))
        if request.locked:
            self._install(request.recipe.requires, "--no-deps")
            return
        legacy = [] if "build-backend" in declared.get("build-system", {}) else ["setuptools"]
        wanted = [*system["requires"], *legacy, *request.recipe.requires]
        self._install(wanted)
        ask = self.hooks.get_requires_for_build_editable if request.package.editable else None
        # Resolved together with the first lot, or the back end's own wishes would undo a bound.
        if more := (ask or self.hooks.get_requires_for_build_wheel)(self.settings):
            self._install([*wanted, *more])

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """Let one build at a time take every core, and the memory for each. The wait is not counted as its time."""
        so_far = self.seconds
        with nullcontext() if _USE_EVERY_CORE.isdisjoint({*self.tools(), *self._borrowed}) else holding(_EVERY_CORE):
            self._started = time.monotonic() - so_far
            yield

    def editable(self) -> str:
        """Build an editable wheel, also with a back end from before PEP 660, which is all that Python 3.6 has."""
        with suppress(pyproject_hooks.HookMissing):
            return self.hooks.build_editable(str(self._output), self.settings)
        if not self._request.locked:
            self._install([*self.pins(), *self.hooks.get_requires_for_build_wheel(self.settings)])
        filename = self.hooks.build_wheel(str(self._output), self.settings)
        make_editable(self._output / filename, Path(self.hooks.source_dir))
        return filename

    def tools(self) -> dict[str, str]:
        return {name: found.version for name, found in distributions_in(site_packages(self._prefix)).items()}

    def pins(self) -> tuple[str, ...]:
        borrowed = {name: self._env.shared[name].version for name in self._borrowed}
        return tuple(f"{name}=={version}" for name, version in sorted((self.tools() | borrowed).items()))

    def _install(self, requirements: Sequence[str], *flags: str) -> None:
        shared = self._env.shared
        borrowed = {text for text in requirements if project_in(text) in shared}
        self._borrowed |= set(map(project_in, borrowed))
        if roots := sorted({str(shared[name].root) for name in self._borrowed}):
            (site_packages(self._prefix)[0] / "borrowed.pth").write_text("\n".join(roots) + "\n", "utf-8")
        if own := [text for text in requirements if text not in borrowed]:
            if any(text.lstrip().startswith("-") or "\n" in text.strip() for text in own):
                raise sources.BadSource(f"These are not all requirements: {own}")
            python, constraints = self._prefix / "bin/python", self._request.constraints
            flags += (f"--torch-backend={self._env.torch_build}",) if self._env.torch_build else ()
            ran = self._uv.install(own, python, self._env.timeout - self.seconds, *flags, constraints=constraints)
            raise_if_blocked(ran)
            self._check(ran, quiet=True)

    def _run_hook(
        self, cmd: Sequence[str], cwd: str | None = None, extra_environ: Mapping[str, str] | None = None
    ) -> None:
        variables = {**self._env.variables, **(extra_environ or {})}
        variables["PATH"] = os.pathsep.join([str(self._prefix / "bin"), variables.get("PATH", os.defpath)])
        variables |= {"VIRTUAL_ENV": str(self._prefix), "PYTHONUNBUFFERED": "1"}
        if headers := [str(site_packages(self._prefix)[0] / folder) for folder in self._request.recipe.headers]:
            variables["CPATH"] = os.pathsep.join(filter(None, [*headers, variables.get("CPATH")]))
        seconds, tree = self._env.timeout - self.seconds, Path(cwd or ".")
        if not self._env.sandbox:
            self._check(run(cmd, timeout=seconds, env=variables, cwd=tree))
            return
        answers = Path(cmd[-1])  # where pyproject-hooks exchanges a hook's arguments and result
        readable = (self._env.python.parents[1], *(found.info.resolve().parent for found in self._env.shared.values()))
        sandbox = Sandbox(writable=(self.folder, self._output, tree, answers), readable=readable)
        ran = sandbox.run(cmd, timeout=seconds, env=variables, cwd=tree)
        if not ran.ok and (denied := sandbox.denial(ran.output[-3000:])):
            raise BuildFailed(self.log + ran.output, self.tools(), timed_out=ran.timed_out, denied=denied)
        self._check(ran)

    def _check(self, ran: ProcessResult, *, quiet: bool = False) -> None:
        self.log += "" if quiet and ran.ok else ran.output
        if not ran.ok:
            files = (file for found in distributions_in(site_packages(self._prefix)).values() for file in found.files)
            headers = tuple(file for file in files if file.endswith((".h", ".hpp", ".cuh")))
            raise BuildFailed(self.log, self.tools(), timed_out=ran.timed_out, headers=headers)
