"""Does the environment have what the code imports, and the names that it uses?"""

import json
import re
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from stackmend.diagnose.tracebacks import parse_traceback
from stackmend.model.errors import StackmendError
from stackmend.model.project import Code, Unmet, Use
from stackmend.system.process import ProcessResult
from stackmend.verify.environment import PAYLOADS, Environment
from stackmend.verify.excuses import missing_setting
from stackmend.verify.imports import describe_ending

SECONDS_AN_IMPORT = 120.0

_ONLY_IN_GPU_BUILDS = re.compile(r"(?i)cuda|gpu|nccl")
# No window opens, and hub clients that would fetch on import are told not to.
_VARIABLES = {"MPLBACKEND": "Agg", "HF_HUB_OFFLINE": "1"}

_OUT_OF_TIME = "TimeoutError: the time for checking the code's imports ran out\n"

_Key = tuple[str, str, tuple[str, ...]]
_Outcome = dict[str, Any]


def check_code(
    environment: Environment, code: Code, *, timeout: float = 600, sought: set[str] | None = None
) -> tuple[Unmet, ...]:
    """Import the packages that the code imports and look its names up, running none of the code itself.

    Each missing thing is given once for each file that uses it, the needed ones first. `sought` gains the top-level
    modules that were looked for, found or not.
    """
    if environment.sandbox:  # the own package's extensions are built in place
        environment = replace(environment, sandbox=environment.sandbox.allowing(readable=[code.root]))
    uses = [use for use in code.uses if use.need in ("needed", "side")]
    first: dict[_Key, Use] = {}
    for use in uses:
        first.setdefault((use.module, use.name, use.keywords), use)
    outcomes = dict(_outcomes(environment, code.root, first, time.monotonic() + timeout))
    if sought is not None:
        sought.update(module for outcome in outcomes.values() for module in outcome.get("sought", ()))
    found: dict[tuple[str, str, str | None], Unmet] = {}
    for use in uses:
        if unmet := _judge(environment, use, outcomes.get((use.module, use.name, use.keywords))):
            found.setdefault((use.file, unmet.name, unmet.keyword), unmet)
    return tuple(found.values())


def _outcomes(
    environment: Environment, root: Path, uses: dict[_Key, Use], deadline: float
) -> Iterator[tuple[_Key, _Outcome]]:
    """Try each use. One process serves until it crashes or hangs."""
    pending = list(uses)
    while pending:
        ran, results = _run(environment, root, [uses[key] for key in pending], deadline - time.monotonic())
        yield from zip(pending, results, strict=False)
        pending = pending[len(results) :]
        if ran.timed_out:
            yield from ((key, {"kind": "broken", "name": key[0], "log": _OUT_OF_TIME}) for key in pending)
            return
        # Two libraries may crash only together, so a crash counts once the module has had a process to itself.
        if pending and ("Timeout (" in ran.output or not results):
            module = pending[0][0]
            log = f"{ran.output[-20_000:]}\n{describe_ending(module, ran)}\n"
            outcome = {"kind": "broken", "name": module, "log": log}
            yield from ((key, outcome) for key in pending if key[0] == module)
            pending = [key for key in pending if key[0] != module]


def _run(environment: Environment, root: Path, uses: list[Use], timeout: float) -> tuple[ProcessResult, list[_Outcome]]:
    with tempfile.TemporaryDirectory(prefix="stackmend-") as folder:
        jobs, results = Path(folder, "jobs.json"), Path(folder, "results")
        jobs.write_text(json.dumps([(u.module, u.name, u.keywords, str(root / u.file), u.line) for u in uses]))
        results.touch()
        argv: list[str | Path] = [environment.python, PAYLOADS / "names.py", jobs, results, str(SECONDS_AN_IMPORT)]
        ran = environment.run(argv, timeout=timeout, cwd=Path(folder), variables=_VARIABLES, writable=[Path(folder)])
        lines = results.read_text().split("\n")[:-1]
    if not lines and not ran.timed_out:
        raise StackmendError(f"the check of the code's imports did not start: {ran.output.strip()[-500:]}")
    return ran, [json.loads(line) for line in lines[1:]]


def _judge(environment: Environment, use: Use, outcome: _Outcome | None) -> Unmet | None:
    if not outcome or "kind" not in outcome:
        return None
    kind, name, keyword, log = outcome["kind"], outcome["name"], outcome.get("keyword"), outcome["log"]
    owner, _, last = name.rpartition(".")
    error = parse_traceback(log).error if kind == "broken" else ""
    if error and (missing_setting(error, log) or environment.denial(log)):
        return None
    if kind == "name" and _ONLY_IN_GPU_BUILDS.search(last):
        return None
    if kind == "broken":
        reason = f"it fails when imported: {error[:300]}"
    elif kind == "keyword":
        reason = f"it takes no keyword {keyword}"
    else:
        reason = f"the installed {owner} has no {last}" if owner else "it is not installed"
    return Unmet(use=use, name=name, kind=kind, reason=reason, keyword=keyword, log=log)
