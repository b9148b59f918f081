"""Repair each broken spec with an empty cache, and check the result without taking stackmend's word.

A case is a folder with requirements.txt and case.json: a Python, a check, the expected verdict and the pins.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version
from timing import WORKS, gigabytes, passes, timed

from stackmend.attempt.context import open_workspace
from stackmend.attempt.provided import local_pythons
from stackmend.attempt.runner import AttemptRunner
from stackmend.attempt.verify import VerifyOptions
from stackmend.commands.build_inputs import read_inputs
from stackmend.knowledge.releases import Releases
from stackmend.model.deadline import Deadline
from stackmend.model.plan import Plan
from stackmend.model.progress import ignore
from stackmend.model.request import BuildRequest
from stackmend.store.environments import EnvironmentHome
from stackmend.store.lockfile import read_lock
from stackmend.system.distributions import distributions_in, site_packages
from stackmend.system.host import detect_target


def fault_in(env: str, case: dict) -> str | None:
    if not passes(env, f"python -c {shlex.quote(case['check'])}"):
        return "the check fails"
    installed = distributions_in(site_packages(Path(env)))
    for name, version in case["pins"].items():
        found = installed.get(canonicalize_name(name))
        if not found or Version(Version(found.version).public) != Version(Version(version).public):
            return f"the pin of {name} was not kept"
    return None


def idle_changes(test: str | None, first_python: str) -> list[str]:
    """Undo each change alone, in a new environment with nothing carried over."""
    request = BuildRequest(target=detect_target(quick=True))
    spec, lock, idle = read_inputs(Path("requirements.txt"), request).specs[0], read_lock(request.lock), []
    home, options = EnvironmentHome(Path("undone")), VerifyOptions(commands=[test] if test else [])
    for change in lock.changes:
        with open_workspace(spec, ignore) as work, home.building(ignore):
            index = Releases(work.backends.index, request.target)
            runner = AttemptRunner(work, home, index, local_pythons(spec, None, ()), options)
            plan = Plan(spec, first_python, lock.changes, target=request.target).without([change])
            if runner.run(plan, Deadline()).works:
                idle.append(f"{change.edit} is not needed")
    return idle + [
        f"{item.edit} is a date" for item in lock.changes if re.search(r"\d{4}-\d\d", item.edit.record.value)
    ]


def judge(folder: Path, options: argparse.Namespace) -> tuple[str, dict, float | None]:
    """The result, the report, and for a repair how many syncs it cost."""
    case = json.loads((folder / "case.json").read_text())
    shutil.copy(folder / "requirements.txt", ".")
    test = None if options.bare else f"python -c {shlex.quote(case['check'])}"
    flags = ["--python", case["python"], "--test", test] if test else []
    report, seconds = timed("cache", "build", "requirements.txt", *flags, *["--no-package-rules"] * options.no_rules)
    if report["verdict"] not in (WORKS if case["expect"] == "repaired" else [case["expect"]]):
        return f"missed: {report['verdict']}", report, None
    if report["verdict"] not in WORKS:
        return "ok", report, None
    if fault := fault_in(".venv", case):
        return f"{'missed' if options.bare else 'FALSE CLAIM'}: {fault}", report, None
    if options.undo and (idle := idle_changes(test, report["attempts"][0]["python"])):
        return f"not minimal: {'; '.join(idle)}", report, None
    if not options.sync:
        return "ok", report, None
    _, sync_seconds = timed("empty-cache", "sync", "--env", "again")
    if fault := fault_in("again", case):
        return f"FALSE CLAIM: from the lock, {fault}", report, None
    return "ok", report, seconds / sync_seconds if report["changes"] else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="cases, or folders of them")
    parser.add_argument("--sync", action="store_true", help="also rebuild from each lock, with an empty cache")
    parser.add_argument("--undo", action="store_true", help="also show that each change is needed")
    parser.add_argument("--bare", action="store_true", help="give neither --python nor --test")
    parser.add_argument("--no-rules", action="store_true", help="build with --no-package-rules")
    options = parser.parse_args()
    results, ratios = [], []
    for folder in sorted(path.parent for root in options.folders for path in root.absolute().rglob("case.json")):
        with tempfile.TemporaryDirectory() as work:
            os.chdir(work)
            result, report, ratio = judge(folder, options)
            size = gigabytes("cache")
        changes = "; ".join(change["summary"] for change in report["changes"])
        cost = f"{len(report.get('attempts', ())):2} attempts {report.get('seconds', 0):4.0f} s {size:4.1f} GB"
        print(f"{folder.name:32} {cost} {f'{ratio:4.1f} syncs' if ratio else '':10}  {result}  [{changes}]", flush=True)
        results.append(result)
        ratios += [ratio] if ratio else []
    print(f"right {results.count('ok')}/{len(results)}, false claims {sum('FALSE' in text for text in results)}")
    if ratios:
        print(f"a repair takes {statistics.median(ratios):.1f} times its sync at the median, {max(ratios):.1f} at most")
    return 0 if set(results) == {"ok"} else 1


if __name__ == "__main__":
    sys.exit(main())
