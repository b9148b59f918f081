"""Run strangers' code where it can neither write outside its own folders nor read the user's keys and tokens."""

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from stackmend.model.finding import Finding
from stackmend.system import landlock
from stackmend.system.files import cache_dir
from stackmend.system.process import ProcessResult, run
from stackmend.system.secrets import is_readable, is_secret, readability, readable_trees

LIFT = "If you trust the package, run again with --no-sandbox."
_UNCONFINED = Finding(
    rule="no-sandbox",
    kind="resource",
    severity="warning",
    summary="This kernel cannot confine builds and imports, so they could read and write your files.",
    advice=("Confinement needs Landlock, in Linux 5.19 or later. --no-sandbox silences this warning.",),
)
_HOME_PREFIX = "stackmend-home-"
_SHARED_MEMORY = (Path("/dev/shm"), Path("/dev/mqueue"))
_DEVICES = (Path("/dev"), Path("/proc"))  # CUDA names its threads through /proc
# Where these are unset, tools write under HOME.
_WRITTEN_TO = re.compile(r"\w*CACHE\w*|XDG_RUNTIME_DIR|MPLCONFIGDIR|TORCH_(HOME|EXTENSIONS_DIR)|CARGO_TARGET_DIR|TE?MP")
_STILL_READ = {"RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv", "PYTHONUSERBASE": ".local", "NLTK_DATA": "nltk_data"}
_DENIED = re.compile(r"(?i)permission denied|operation not permitted|cross-device link|EACCES|not writ[e]?able")

# Python imports `encodings` before any .pth file, and before the codecs that most of the standard library needs.
_UV_HOOK = """\
import posix
variables = dict(posix.environ)
del variables[b"PYTHONPATH"]
argv = b"".join(iter(lambda file=posix.open(b"/proc/self/cmdline", 0): posix.read(file, 65536), b"")).split(b"\\0")[:-1]
if b"/builds-v" in variables.get(b"VIRTUAL_ENV", b""):
    posix.execve({command!r}[0], {command!r} + argv, variables)
posix.execve(b"/proc/self/exe", argv, variables)  # a keyring or a credential helper
"""


@dataclass(frozen=True, kw_only=True, slots=True)
class Sandbox:
    """What a process may touch, besides a throwaway home, shared memory, devices, and files that are not private."""

    writable: tuple[Path, ...] = ()  # all that is in these can be read too
    readable: tuple[Path, ...] = ()
    project: Path = field(default_factory=Path.cwd)  # its .env and key files are private

    def allowing(self, *, writable: Sequence[Path] = (), readable: Sequence[Path] = ()) -> "Sandbox":
        return replace(self, writable=(*self.writable, *writable), readable=(*self.readable, *readable))

    def run(
        self, argv: Sequence[str | Path], *, timeout: float, env: Mapping[str, str], cwd: Path | None = None
    ) -> ProcessResult:
        with (
            tempfile.TemporaryDirectory(prefix=_HOME_PREFIX, ignore_cleanup_errors=True) as home,
            self._entered(argv, env, Path(home)) as (variables, restrict),
        ):
            return run(argv, timeout=timeout, env=variables, cwd=cwd, before_exec=restrict)

    def denial(self, log: str) -> str | None:
        """Return what the sandbox kept from a process, if its log names such a thing."""
        rules = self._rules(os.environ, ())
        withheld = {name for name, value in os.environ.items() if is_secret(name, value)}
        for line in reversed(log.splitlines()):
            paths = re.findall(r"(?<![\w.])(?:\.\.)?/[^\s:'\"`‘’()]+", line) if _DENIED.search(line) else []
            if denied := [path for path in paths if self._denies(Path(path), rules)]:
                return f"access to {denied[-1]}"
            wanted = re.search(rf"No such file.*/{_HOME_PREFIX}\w+/([^\s:'\"`]+)", line)
            if wanted and os.path.exists(Path.home() / wanted[1]):  # noqa: PTH110 (never raises)
                return f"access to ~/{wanted[1]}"
            is_complaint = re.search(r"(?i)error|not set|must|missing|required", line)
            if is_complaint and (names := sorted(withheld.intersection(re.findall(r"\w+", line)))):
                return f"the variable {names[0]}"
        return None

    def _denies(self, path: Path, rules: Mapping[Path, bool]) -> bool:
        if not path.is_absolute():  # above the folder that it was started in
            return True
        path = Path(os.path.realpath(path))
        if self._is_writable(path) or _HOME_PREFIX in str(path):
            return False
        if os.path.isfile(path) and os.access(path, os.X_OK):  # noqa: PTH113
            return not is_readable(path, rules)  # a program that is readable is the one complaining
        nearest = next(place for place in (path, *path.parents) if os.path.exists(place))  # noqa: PTH110
        return os.access(nearest, os.W_OK) or (os.access(path, os.R_OK) and not is_readable(path, rules))

    def _is_writable(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in self.writable)

    @contextlib.contextmanager
    def _entered(
        self, argv: Sequence[str | Path], env: Mapping[str, str], home: Path
    ) -> Iterator[tuple[dict[str, str], Callable[[], None] | None]]:
        """Yield the variables of a confined process, and what confines it where the kernel can."""
        variables = self._variables(env, home)
        if not landlock.is_available():
            yield variables, None
            return
        readable = readable_trees(self._rules(variables, argv))
        writable = [path.resolve() for path in (*self.writable, home, *_SHARED_MEMORY)]
        with landlock.ruleset(readable, writable, _DEVICES) as restrict:
            yield variables, restrict

    def _rules(self, variables: Mapping[str, str], argv: Sequence[str | Path]) -> dict[Path, bool]:
        named = [Path(os.path.realpath(word)) for word in argv if str(word).startswith("/")]
        programs = [installation_of(path) for path in named]
        ours = [Path(__file__).parents[1], cache_dir()]
        rules = readability(variables, [*ours, *programs, *self.readable], self.project)
        scratch = cache_dir().resolve() / "scratch"  # it holds requirements, with the passwords in their addresses
        return {scratch: False} | rules

    def _variables(self, env: Mapping[str, str], home: Path) -> dict[str, str]:
        variables = {name: str(Path.home() / path) for name, path in _STILL_READ.items()}
        variables = {name: path for name, path in variables.items() if os.path.exists(path)}  # noqa: PTH110
        for name, value in env.items():
            if os.environ.get(name) != value:  # the spec or the environment set it
                variables[name] = value
            elif _WRITTEN_TO.fullmatch(name) and value.startswith("/") and not self._is_writable(Path(value)):
                continue
            elif not is_secret(name, anonymous := re.sub(r"(?<=://)[^/\s]+@", "", value)):
                variables[name] = anonymous
        for name in ("HOME", "TMPDIR"):
            if not (name in env and self._is_writable(Path(env[name]))):
                variables[name] = str(home)
        # cargo writes what it downloads beside its settings.
        (home / ".cargo").mkdir()
        for settings in Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").glob("config*"):
            (home / ".cargo" / settings.name).symlink_to(settings)
        return variables | {"CARGO_HOME": str(home / ".cargo"), "PYTHON_DOTENV_DISABLED": "1"}


def installation_of(path: Path) -> Path:
    """Return the prefix that a program is installed in, or any other path as it is."""
    path = Path(os.path.realpath(path))
    return path.parents[1] if path.parent.name == "bin" and path.parents[1].name != ".local" else path


def unchecked(what: str, denied: str) -> Finding:
    """Return the warning for a check that the sandbox stopped."""
    summary = f"{what} was not checked to its end: the sandbox denied it {denied}."
    return Finding(rule="sandbox-denied", kind="resource", severity="warning", summary=summary, advice=(LIFT,))


def kernel_warnings() -> tuple[Finding, ...]:
    """Say that nothing was confined, where the kernel cannot do it."""
    return () if landlock.is_available() else (_UNCONFINED,)


def confine_uv_builds(scratch: Path) -> dict[str, str]:
    """Return variables under which uv keeps the user's credentials, and each build that it starts is confined.

    uv runs setup.py to learn what a source archive requires, and has no option to wrap that process. So a module on
    the PYTHONPATH starts it again through `exec_confined`.
    """
    if sys.platform != "linux":
        return {}
    code = f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as sandbox; sandbox.exec_confined(*sys.argv[1:])"
    return _in_place_of_uv_builds(code, scratch)


def refuse_uv_builds(scratch: Path) -> dict[str, str]:
    """Return variables under which uv's builds fail. With --no-build, it would take an older release's wheel."""
    return _in_place_of_uv_builds("raise SystemExit('no build is allowed')", scratch)


def _in_place_of_uv_builds(code: str, scratch: Path) -> dict[str, str]:
    command = [os.fsencode(word) for word in (sys.executable, "-I", "-c", code, Path.cwd())]
    folder = Path(tempfile.mkdtemp(dir=scratch, prefix="hook-"))
    for module in ("encodings.py", "sitecustomize.py"):  # the second serves where the first is built into Python
        (folder / module).write_text(_UV_HOOK.format(command=command), "utf-8")
    return {"PYTHONPATH": str(folder)}


def exec_confined(project: str, *argv: str) -> None:
    """Become `argv`, a build hook that uv started in the source's folder."""
    build_env = Path(os.environ["VIRTUAL_ENV"])
    home = Path(tempfile.mkdtemp(dir=build_env, prefix=_HOME_PREFIX))  # uv removes it
    sandbox = Sandbox(writable=(Path.cwd(), build_env.parent), project=Path(project))
    with sandbox._entered(argv, os.environ, home) as (variables, restrict):
        if restrict:
            restrict()
    os.execve(argv[0], argv, variables)
