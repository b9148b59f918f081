"""A venv or conda prefix as its user gets it: activated."""

import functools
import json
import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from stackmend.model.errors import InputError
from stackmend.model.traceback import Traceback
from stackmend.store.activation import ACTIVATE_ANY_PREFIX
from stackmend.system.distributions import Distribution, distributions_in
from stackmend.system.process import ProcessResult, run
from stackmend.system.sandbox import Sandbox, installation_of

PAYLOADS = Path(__file__).with_name("payloads")

# What the caller's shell adds to Python's path proves nothing about the environment.
OF_THE_CALLER = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


class Description(NamedTuple):
    """What an environment's Python tells of itself in any shell."""

    path: tuple[str, ...]
    markers: Mapping[str, str]


@dataclass(frozen=True)
class Environment:
    prefix: Path
    variables: Mapping[str, str]
    path: tuple[str, ...]  # its `sys.path`
    markers: Mapping[str, str]
    sandbox: Sandbox | None = None
    is_activated: bool = True  # whether `variables` are those after activation

    @classmethod
    def at(
        cls, prefix: Path, *, keep_bytecode: bool = False, sandbox: bool = True, known: Description | None = None
    ) -> "Environment":
        """Activate the environment at `prefix`. Only one that stackmend is building may be left with bytecode.

        Where its description is `known`, its Python is not asked, and each process is activated as it starts.
        """
        if not (prefix / "bin/python").exists():
            raise InputError("this is not a venv or a conda environment: it has no working bin/python", prefix)
        prefix = prefix.resolve()
        provided = [link.resolve().parent for link in prefix.glob("provided/*-info")]
        readable = (prefix, installation_of(prefix / "bin/python"), *provided)
        box = Sandbox(writable=(prefix,) if keep_bytecode else (), readable=readable) if sandbox else None
        (path, markers), variables = (known, _before_activation(prefix)) if known else _described(prefix, box)
        variables["PYTHONDONTWRITEBYTECODE"] = "" if keep_bytecode else "1"
        box = box and box.allowing(readable=list(map(Path, path)))
        return cls(prefix, variables, path, markers, box, is_activated=not known)

    @property
    def description(self) -> Description:
        return Description(self.path, self.markers)

    @property
    def python(self) -> Path:
        return self.prefix / "bin/python"

    @property
    def python_version(self) -> str:
        return self.markers["python_full_version"]

    @functools.cached_property
    def distributions(self) -> dict[str, Distribution]:
        return distributions_in(self.path)

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        timeout: float,
        variables: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        writable: Sequence[Path] = (),
    ) -> ProcessResult:
        """Run a command in the sandbox, if there is one."""
        start = self.sandbox.allowing(writable=writable).run if self.sandbox else run
        argv = argv if self.is_activated else _activated(self.prefix, *argv)
        return start(argv, timeout=timeout, env={**self.variables, **(variables or {})}, cwd=cwd)

    def run_for_user(self, command: str, *, timeout: float, cwd: Path | None = None) -> ProcessResult:
        """Run the user's own shell command, with their files and variables."""
        bytecode = {"PYTHONDONTWRITEBYTECODE": self.variables["PYTHONDONTWRITEBYTECODE"]}
        argv = _activated(self.prefix, shell(), "-c", command)
        return run(argv, timeout=timeout, env=_before_activation(self.prefix) | bytecode, cwd=cwd)

    def writing_to(self, folder: Path, variables: Mapping[str, str]) -> "Environment":
        """Return the environment with other variables, and one more folder that it may write to."""
        return replace(self, variables=variables, sandbox=self.sandbox and self.sandbox.allowing(writable=[folder]))

    def denial(self, log: str) -> str | None:
        """Return what the sandbox kept from a process, if the error that ended it names such a thing."""
        return self.sandbox.denial(log[-1000:]) if self.sandbox and log else None

    def owner_of_module(self, module: str) -> str | None:
        parts = module.split(".")
        prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
        return next((self._owners[prefix] for prefix in prefixes if prefix in self._owners), None)

    def owner_of_file(self, filename: str) -> str | None:
        for folder in sorted(self.path, key=len, reverse=True):
            if filename.startswith(folder + os.sep):
                return self.owner_of_module(filename[len(folder) + 1 :].partition(".")[0].replace(os.sep, "."))
        return None

    def owners_in(self, traceback: Traceback) -> list[str]:
        """Return the installed packages that a traceback passes through, innermost first."""
        owners = (self.owner_of_file(frame.file) for frame in traceback.frames)
        return [owner for owner in owners if owner]

    @functools.cached_property
    def _owners(self) -> dict[str, str]:
        return {module: name for name, found in self.distributions.items() for module in found.modules}


def _described(prefix: Path, box: Sandbox | None) -> tuple[Description, dict[str, str]]:
    """Ask the activated Python for its description and its variables."""
    with tempfile.NamedTemporaryFile("rb") as result:
        source = (PAYLOADS / "describe.py").read_text("utf-8")
        argv = _activated(prefix, prefix / "bin/python", "-B", "-c", source, result.name)
        start = box.allowing(writable=[Path(result.name)]).run if box else run
        ran = start(argv, timeout=120, env=_before_activation(prefix))
        if not ran.ok:
            raise InputError(f"its Python does not start: {ran.output.strip()[-500:]}", prefix)
        seen = json.load(result)
    return Description(tuple(seen["path"]), seen["markers"]), seen["variables"]


def _activated(prefix: Path, *argv: str | Path) -> list[str]:
    command = shlex.join(map(str, argv))
    return [
        shell(),
        "-c",
        f"prefix={shlex.quote(str(prefix))}{ACTIVATE_ANY_PREFIX}unset STACKMEND_PROBING; exec {command}",
    ]


def _before_activation(prefix: Path) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in OF_THE_CALLER} | _set_through_conda(prefix)


def _set_through_conda(prefix: Path) -> dict[str, str]:
    """Return the variables that packages declare, then those of `conda env config vars set`."""
    variables = {}
    for file in (*sorted(prefix.glob("etc/conda/env_vars.d/*.json")), prefix / "conda-meta/state"):
        with suppress(OSError, ValueError, AttributeError):
            fields = json.loads(file.read_bytes())
            variables.update(fields.get("env_vars", {}) if file.name == "state" else fields)
    return {name: str(value) for name, value in variables.items() if value != "***unset***"}


def shell() -> str:
    """Return bash where there is one: conda packages' activation scripts assume it."""
    return shutil.which("bash") or "/bin/sh"
