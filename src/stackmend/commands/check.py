"""Read a spec or a repository, and say what will go wrong before anything is installed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from stackmend.checks import by_severity, needs_compilers, run_checks
from stackmend.checks.code import foresee
from stackmend.checks.conda_survey import (
    as_lines,
    as_meant,
    conflict_finding,
    dead_channel_finding,
    evidence_in,
    missing_finding,
)
from stackmend.model.finding import Finding
from stackmend.model.project import Checked
from stackmend.model.spec import Spec
from stackmend.model.survey import UnsolvableSpecs
from stackmend.model.target import Target
from stackmend.project import read_project
from stackmend.specs import read_spec
from stackmend.system.files import cache_dir
from stackmend.system.host import with_compilers

if TYPE_CHECKING:
    from stackmend.backends.index import PackageIndex

SECONDS = 50
_ABOUT_A_SOLUTION = ("torch-companion-mismatch", "torch-companion-build", "torch-cpu-build", "two-mpis")


def check(
    source: Path | str,
    target: Target,
    *,
    offline: bool,
    extras: Sequence[str] = (),
    groups: Sequence[str] = (),
    channel_map: Mapping[str, str] | None = None,
    ask_compilers: bool = False,
    entries: Sequence[str] = (),
    with_code: bool = True,
) -> Checked:
    """Check a spec against a target. With `ask_compilers`, this machine's are run if their versions matter."""
    project = read_project(source, target, entries=entries, with_code=with_code, extras=extras, groups=groups)
    # Extras may exclude each other, such as a `cpu` and a `gpu` one, so only the chosen ones are checked together.
    spec = project.specs[0]
    if ask_compilers and needs_compilers(spec, target):
        target = with_compilers(target)
    index = None if offline else _index_for(spec)
    findings = [*project.findings, *spec.findings, *run_checks(spec, target, index)]
    if index:
        findings += _dropped_names(spec, target, index)
    if not offline and any(item.ecosystem == "conda" for item in spec.requirements):
        reported = {(finding.rule, finding.package) for finding in findings}
        more = check_channels(spec, target, channel_map or {})
        findings += [finding for finding in more if (finding.rule, finding.package) not in reported]
    unmet, about_code = foresee(project, target) if project.code else ((), ())
    whole = read_spec(spec.path) if spec.groups else spec
    return Checked(whole, target, by_severity([*findings, *about_code]), project.code, unmet)


def _index_for(spec: Spec) -> "PackageIndex":
    # An offline check takes less time than importing the network's libraries.
    from stackmend.backends.index import PackageIndex  # noqa: PLC0415
    from stackmend.backends.index_options import site_options, spec_options  # noqa: PLC0415

    return PackageIndex(site_options(spec_options(spec)), cache_dir())


def _dropped_names(spec: Spec, target: Target, index: "PackageIndex") -> Iterable[Finding]:
    from stackmend.backends.remote_history import RemoteHistory  # noqa: PLC0415
    from stackmend.checks.dropped_names import dropped_names  # noqa: PLC0415

    return dropped_names(spec, target, index, RemoteHistory(index, cache_dir()))


def check_channels(spec: Spec, target: Target, channel_map: Mapping[str, str]) -> list[Finding]:
    from stackmend.backends.conda.client import Conda  # noqa: PLC0415
    from stackmend.backends.conda.errors import CondaError  # noqa: PLC0415

    lines = {item.text: item for item in spec.requirements if item.ecosystem == "conda"}
    python = target.python or spec.python
    specs = [*lines, *([f"python{'=' * python[0].isdigit()}{python}"] if python else [])]
    solved_for = as_meant(target, lines)
    channels = [*spec.channels, *(["nodefaults"] if spec.no_default_channels else [])]
    try:
        survey = Conda(cache_dir(), channel_map=channel_map).survey(specs, channels, solved_for, timeout=SECONDS)
    except CondaError as error:
        if error.network or error.timed_out:
            return [_not_checked(f"The conda packages were not checked: {error}")]
        return [Finding(rule="conda-spec", kind="resolve", summary=str(error))]
    return [
        *map(dead_channel_finding, survey.dead_channels),
        *(missing_finding(item, evidence_in(spec, lines.get(item.spec))) for item in survey.missing),
        *(conflict_finding(item, evidence_in(spec, lines.get(item.spec))) for item in survey.conflicts),
        *_about_the_solution(spec, target, survey),
    ]


def _about_the_solution(spec: Spec, target: Target, survey: UnsolvableSpecs) -> Iterator[Finding]:
    """Check what the solver would choose, which can be wrong in ways that the spec does not show."""
    if not survey.finished:
        yield _not_checked(f"Solving was stopped after {SECONDS} s, so the conda packages may have more conflicts.")
        return
    chosen = as_lines(survey.packages, spec)
    for finding in run_checks(Spec(path=spec.path, format=spec.format, requirements=chosen), target):
        if finding.rule in _ABOUT_A_SOLUTION:
            yield replace(finding, summary=f"With what these channels offer, {finding.summary}", candidate_edits=())


def _not_checked(summary: str) -> Finding:
    return Finding(rule="channels-not-checked", kind="download", severity="note", summary=summary)
