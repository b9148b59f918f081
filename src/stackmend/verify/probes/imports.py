"""Every installed package imports."""

from stackmend.model.tracebacks import last_error
from stackmend.verify.imports import check_imports
from stackmend.verify.probe import Failed, Passed, Probe, Skipped
from stackmend.verify.trial import Trial

MOST_NAMED = 5


def check(trial: Trial) -> Passed:
    with trial.sheltered() as environment:
        results = list(check_imports(environment, environment.distributions, seconds_a_module=trial.timeout))
    warnings = tuple(result.warning for result in results if result.warning)
    if failed := [result for result in results if result.failed]:
        first, others = failed[0], list(dict.fromkeys(result.module for result in failed[1:]))
        also = (
            f"; also failing: {', '.join(others[:MOST_NAMED])}{' …' if others[MOST_NAMED:] else ''}" if others else ""
        )
        raise Failed(f"import {first.module}: {last_error(first.log)[:300]}{also}", *warnings, log=first.log)
    if not results:
        raise Skipped("no package is installed")
    imported = [result for result in results if not result.log]
    return Passed(
        f"{len(imported)} modules of {len({result.package for result in imported})} packages import", warnings
    )


PROBE = Probe(name="imports", stage="installation", check=check, quick=True)
