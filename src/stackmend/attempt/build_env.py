"""Set the variables under which a source build runs."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from stackmend.attempt.conda_errors import conda_failures
from stackmend.attempt.context import TRANSFER_SECONDS, Workspace
from stackmend.attempt.staged_env import StagedEnv
from stackmend.backends.builder import WheelBuildRequest
from stackmend.backends.conda.prefix import activation_script
from stackmend.knowledge import torch
from stackmend.model.edit import IsolateBuild, project_in
from stackmend.model.lock import CondaPackage
from stackmend.store.activation import MPI_COMPILERS, SEARCH_PATHS, search_path, with_settings
from stackmend.system.files import digest_of
from stackmend.system.host import detect_target, parallel_jobs
from stackmend.system.locking import exclusive_lock
from stackmend.system.process import run
from stackmend.verify.environment import OF_THE_CALLER, shell

_FLAGS = ("CFLAGS", "CXXFLAGS", "CPPFLAGS")
_INFLUENTIAL = (
    *("CC", "CXX", "FC", *_FLAGS, "LDFLAGS", "CPATH", "LIBRARY_PATH", "CMAKE_ARGS"),
    *("CUDA_HOME", "MPICC", "TORCH_CUDA_ARCH_LIST", "LOADEDMODULES"),
)
_BYTES_A_JOB = 4 * 2**30  # nvcc and torch's headers take about this much


def build_variables(work: Workspace, staged: StagedEnv, request: WheelBuildRequest) -> dict[str, str]:
    recipe = request.recipe
    variables = {name: text for name, text in os.environ.items() if name not in OF_THE_CALLER}
    prefixes = [staged.conda_prefix] if staged.conda and IsolateBuild.UNSETS not in recipe.variables else []
    prefixes += [_tools_prefix(work, recipe.conda)] if recipe.conda else []
    for prefix in prefixes:
        variables = _activated(prefix, variables, with_libraries=prefix != staged.prefix)
    if prefixes:
        for name, compiler in MPI_COMPILERS.items():
            variables.setdefault(name, variables.get("CC" if compiler == "cc" else "CXX", compiler))
    jobs = variables.setdefault("MAX_JOBS", str(parallel_jobs(_BYTES_A_JOB)))
    variables.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", jobs)
    if "torch" in map(project_in, (*recipe.requires, *request.constraints)) and os.environ.keys().isdisjoint(_FLAGS):
        # Debug data for torch's templates takes a fifth of the time. CFLAGS would replace Python's own flags.
        variables["CPPFLAGS"] = f"{variables.get('CPPFLAGS', '')} -g0".lstrip()
    return with_settings(variables, recipe.variables, staged.conda_prefix)


def extensions_at_once(package: str, variables: Mapping[str, str]) -> int:
    """Return how many of a package's extensions may be compiled side by side."""
    if not torch.compiles_one_file_at_a_time(package) or "FORCE_CUDA" in variables or detect_target(quick=True).gpus:
        return 1
    return int(jobs) if (jobs := variables.get("MAX_JOBS", "")).isdigit() else 1


def machine_digest(package: str) -> str:
    """Digest what a build takes from this machine without saying so."""
    own_prefix = package.upper().partition("-")[0] + "_"  # as in HOROVOD_WITH_MPI
    named = {name: text for name, text in os.environ.items() if name in _INFLUENTIAL or name.startswith(own_prefix)}
    programs = [os.path.realpath(path) for path in map(shutil.which, ("cc", "nvcc", "mpicc")) if path]
    libc = os.confstr("CS_GNU_LIBC_VERSION") if "CS_GNU_LIBC_VERSION" in os.confstr_names else None
    return digest_of(sorted(named.items()), programs, libc, os.uname().machine)


def _tools_prefix(work: Workspace, packages: tuple[CondaPackage, ...]) -> Path:
    prefix = work.backends.cache / "tools" / digest_of(packages)
    with exclusive_lock(prefix.with_suffix(".lock")):
        if not (prefix / "complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            with conda_failures(work, "install"):
                work.backends.conda.install(packages, prefix, timeout=work.deadline.limit(TRANSFER_SECONDS))
            (prefix / "complete").touch()
        os.utime(prefix)  # pruning goes by last use
    return prefix


def _activated(prefix: Path, variables: Mapping[str, str], *, with_libraries: bool) -> dict[str, str]:
    extended = dict(variables)
    for name in SEARCH_PATHS:
        if with_libraries or name != "LD_LIBRARY_PATH":
            extended[name] = os.pathsep.join(filter(None, [search_path(name, prefix), extended.get(name)]))
    script = f"{{ {activation_script(prefix)}\n}} >/dev/null 2>&1; env -0"
    ran = run([shell(), "-c", script], timeout=120, env=extended)
    pairs = (entry.partition("=") for entry in ran.output.split("\0"))
    return {name: text for name, _, text in pairs if name.isidentifier()} if ran.ok else extended
