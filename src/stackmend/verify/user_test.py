"""The user's own test."""

from pathlib import Path

from stackmend.model.probe import ProbeResult
from stackmend.verify.environment import Environment, shell


def run_test(environment: Environment, command: str, *, timeout: float, cwd: Path | None = None) -> ProbeResult:
    """`command` is the one text that is meant for a shell."""
    ran = environment.run([shell(), "-c", command], timeout=timeout, cwd=cwd)
    if ran.ok:
        return ProbeResult("test", "passed", command)
    ending = f"was stopped after {timeout:.0f} s" if ran.timed_out else f"ended with status {ran.code}"
    return ProbeResult("test", "failed", f"the test {ending}", log=ran.output or f"The test {ending}.\n")
