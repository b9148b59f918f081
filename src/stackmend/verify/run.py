"""Run the probes that apply to an environment, and the user's test."""

import signal
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stackmend.model.errors import InputError
from stackmend.model.probe import ProbeResult
from stackmend.system.sandbox import unchecked
from stackmend.verify.environment import Environment
from stackmend.verify.outcome import Failed, Skipped
from stackmend.verify.probe import Probe, ProbeContext
from stackmend.verify.probes import all_probes

TIMEOUT = 300.0  # DeepSpeed's first step compiles for over a minute

_CRASHES = (signal.SIGSEGV, signal.SIGILL, signal.SIGBUS, signal.SIGFPE, signal.SIGABRT)


def run_probes(
    environment: Environment,
    *,
    names: Collection[str] | None = None,
    quick_only: bool = False,
    skip: Collection[str] = (),
    ranks: int = 2,
    timeout: float = TIMEOUT,
) -> Iterator[ProbeResult]:
    """Yield a result for each probe that applies. One that is asked for in `names` and does not apply is skipped.

    `timeout` limits each process that a probe starts, in seconds.
    """
    known = [probe.name for probe in all_probes()]
    if unknown := [name for name in (*(names or ()), *skip) if name not in known]:
        raise InputError(f"there is no probe named {unknown[0]!r}; the probes are {', '.join(known)}")
    wanted = [name for name in (known if names is None else names) if name not in skip]
    chosen = [probe for probe in all_probes() if probe.name in wanted and (probe.quick or not quick_only)]
    failed: set[str] = set()
    with bytecode_kept_aside(environment, {module for probe in chosen for module in probe.applies_to}) as probed:
        context = ProbeContext(probed, ranks, timeout)
        for probe in chosen:
            if names is not None or _applies(probe, context):
                result = _result(probe, context, failed)
                if result.status == "failed":
                    failed.add(probe.name)
                yield result


def _applies(probe: Probe, context: ProbeContext) -> bool:
    return not probe.applies_to or any(map(context.provider, probe.applies_to))


def _result(probe: Probe, context: ProbeContext, failed: Collection[str]) -> ProbeResult:
    if not _applies(probe, context):
        return ProbeResult(probe.name, "skipped", f"{' or '.join(probe.applies_to)} is not installed")
    if earlier := next((name for name in probe.builds_on if name in failed), None):
        return ProbeResult(probe.name, "skipped", f"the {earlier} probe failed first")
    try:
        passed = probe.check(context)
    except Skipped as reason:
        return ProbeResult(probe.name, "skipped", str(reason))
    except Failed as failure:
        if denied := context.environment.denial(failure.log):
            return ProbeResult(
                probe.name,
                "skipped",
                f"the sandbox denied it {denied}",
                (unchecked(f"The {probe.name} probe", denied),),
            )
        return ProbeResult(probe.name, "failed", failure.detail, failure.findings, failure.log)
    return ProbeResult(probe.name, "passed", passed.detail, passed.findings)


@contextmanager
def bytecode_kept_aside(environment: Environment, packages: Iterable[str]) -> Iterator[Environment]:
    """Keep bytecode in a temporary folder, where the environment may not change and one of `packages` has none.

    Each process would otherwise compile the whole of torch again. Python then ignores the bytecode that is installed.
    """
    major, minor = map(int, environment.markers["python_version"].split("."))
    sources = (Path(folder, package, "__init__.py") for package in packages for folder in environment.path)
    lacking = (source.exists() and not _is_compiled(source, f"cpython-{major}{minor}") for source in sources)
    if not (environment.variables.get("PYTHONDONTWRITEBYTECODE") and (major, minor) >= (3, 8) and any(lacking)):
        yield environment
        return
    with tempfile.TemporaryDirectory(prefix="stackmend-") as folder:
        aside = {"PYTHONPYCACHEPREFIX": folder, "PYTHONDONTWRITEBYTECODE": ""}
        yield environment.writing_to(Path(folder), {**environment.variables, **aside})


def _is_compiled(source: Path, tag: str) -> bool:
    """Check a source's bytecode by its header (PEP 552). uv installs none, and conda's is often stale."""
    try:
        header = (source.parent / "__pycache__" / f"{source.stem}.{tag}.pyc").read_bytes()[:12]
    except OSError:
        return False
    return any(header[4:8]) or int.from_bytes(header[8:], "little") == int(source.stat().st_mtime)


def run_test(environment: Environment, command: str, *, timeout: float, cwd: Path | None = None) -> ProbeResult:
    """Run the user's command in a shell, in the activated environment."""
    ran = environment.run_for_user(command, timeout=timeout, cwd=cwd)
    if ran.ok:
        return ProbeResult("test", "passed", command)
    if -ran.code in _CRASHES and not ran.timed_out:  # a shell that gave way to the command says nothing of it
        log = f"{ran.output}\n{signal.strsignal(-ran.code)} ({signal.Signals(-ran.code).name})\n"
        return ProbeResult("test", "failed", "the test crashed", log=log)
    ending = f"was stopped after {timeout:.0f} s" if ran.timed_out else f"ended with status {ran.code}"
    return ProbeResult("test", "failed", f"the test {ending}", log=ran.output or f"The test {ending}.\n")
