"""The part of `check` that asks conda's channels."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from stackmend.backends.conda import Conda, CondaError, Conflict, Missing, Survey
from stackmend.checks import run_checks
from stackmend.knowledge.conda_names import is_defaults_only, is_platform_only
from stackmend.model.finding import Evidence, Finding
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.model.target import Gpu, Target
from stackmend.system.paths import cache_dir

SECONDS = 50
_ASKS_FOR_CUDA = re.compile(r"cuda|cudnn|nccl|cupy|-gpu\b")
_ABOUT_A_SOLUTION = ("torch-companion-mismatch", "torch-companion-build", "torch-cpu-build", "two-mpis")


def check_channels(spec: Spec, target: Target, channel_map: Mapping[str, str]) -> list[Finding]:
    lines = {item.text: item for item in spec.requirements if item.ecosystem == "conda"}
    python = target.python or spec.python
    specs = [*lines, *([f"python{'=' * python[0].isdigit()}{python}"] if python else [])]
    # A spec that asks for CUDA is meant for a GPU, even where this machine has none.
    for_gpu = not target.gpus and any(map(_ASKS_FOR_CUDA.search, lines))
    solved_for = replace(target, gpus=(Gpu(model="any"),)) if for_gpu else target
    try:
        survey = Conda(cache_dir(), channel_map=channel_map).survey(specs, spec.channels, solved_for, timeout=SECONDS)
    except CondaError as error:
        if error.network or error.timed_out:
            return [_not_checked(f"The conda packages were not checked: {error}")]
        return [Finding(rule="conda-spec", kind="resolve", summary=str(error))]
    return [
        *map(_dead_channel, survey.dead_channels),
        *(_missing(item, _evidence(spec, lines.get(item.spec))) for item in survey.missing),
        *(_conflict(item, _evidence(spec, lines.get(item.spec))) for item in survey.conflicts),
        *_about_the_solution(spec, target, survey),
    ]


def _missing(item: Missing, evidence: tuple[Evidence, ...]) -> Finding:
    if is_platform_only(item.name):
        fix = "Remove the line: the package is for Windows or macOS."
    elif is_defaults_only(item.name):
        fix = "Remove the line: the package serves Anaconda's own builds."
    elif item.version_exists:
        fix = "Remove the build string, which belongs to another system, channel or year."
    else:
        fix = (
            f"Use {item.name}={item.nearest[0]}."
            if item.nearest
            else "Add the channel that has it, or take it from PyPI."
        )
    summary = f"{item.spec} is not to be had: {item}."
    return Finding(
        rule="conda-package-missing",
        kind="resolve",
        package=item.name,
        summary=summary,
        evidence=evidence,
        fixes=(fix,),
    )


def _conflict(item: Conflict, evidence: tuple[Evidence, ...]) -> Finding:
    causes = re.findall(
        r"^[ │├└─|]*(.*(?:no candidates were found|conflicts? with|cannot be installed).*)$", item.log, re.M
    )
    because = [Evidence(0, cause[:1000]) for cause in dict.fromkeys(causes)]
    return Finding(
        rule="conda-package-conflict",
        kind="resolve",
        package=item.name,
        summary=f"The channels have no build of {item.spec} that goes with the rest of the spec and the target.",
        evidence=(*evidence, *because[:3]),
        fixes=("Add a channel that has one, or take it from PyPI.", "Loosen the pins that it conflicts with."),
    )


def _dead_channel(channel: str) -> Finding:
    return Finding(
        rule="conda-channel-gone",
        kind="download",
        summary=f"The channel {channel} is gone, or is not open to this machine.",
        fixes=(f"Remove it, or give --channel-map {channel}=conda-forge.",),
    )


def _about_the_solution(spec: Spec, target: Target, survey: Survey) -> Iterator[Finding]:
    """What the solver would choose can be wrong in ways that the spec does not show."""
    if not survey.finished:
        yield _not_checked(f"Solving was stopped after {SECONDS} s, so the conda packages may have more conflicts.")
        return
    origins = {item.name: item.origin for item in spec.requirements if item.ecosystem == "conda"}
    chosen = tuple(
        Requirement(
            name=package.name,
            text=(text := f"{package.name}={package.version}={package.build}"),
            origin=origins.get(package.name, Origin(spec.path, 0, text)),
            ecosystem="conda",
            version=package.version,
            build=package.build,
        )
        for package in survey.packages
        # CUDA that merely came along as a dependency is no request for a GPU.
        if package.name in origins or not _ASKS_FOR_CUDA.search(package.name)
    )
    for finding in run_checks(Spec(path=spec.path, format=spec.format, requirements=chosen), target):
        if finding.rule in _ABOUT_A_SOLUTION:
            yield replace(finding, summary=f"With what these channels offer, {finding.summary}", remedies=())


def _evidence(spec: Spec, line: Requirement | None) -> tuple[Evidence, ...]:
    return (Evidence(line.origin.line if line.origin.path == spec.path else 0, line.origin.text),) if line else ()


def _not_checked(summary: str) -> Finding:
    return Finding(rule="channels-not-checked", kind="download", severity="note", summary=summary)
