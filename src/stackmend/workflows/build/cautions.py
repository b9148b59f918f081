"""What the user should know although it does not stop the build."""

import re
from collections.abc import Iterator
from dataclasses import replace

from stackmend.checks import run_checks
from stackmend.model.attempt import Attempt
from stackmend.model.finding import Finding
from stackmend.model.plan import Plan, minor_of
from stackmend.model.report import Event
from stackmend.model.spec import Origin, Requirement
from stackmend.model.target import Target
from stackmend.workflows.assembly.workshop import Workshop

_GPU_BUILD = re.compile(r"\+(cu|rocm)\w*")


def cautions_before(plan: Plan, shop: Workshop) -> list[Finding]:
    """What `check` says of the GPU stack, told before the first download. The rest, attempts will show for sure."""
    found = _about_gpus(run_checks(plan.spec, replace(shop.target, python=minor_of(plan.python))))
    for finding in found:
        shop.listener(Event("warning", finding.summary))
    return found


def cautions_after(best: Attempt, target: Target, foreseen: list[Finding]) -> Iterator[Finding]:
    plan = best.plan
    yield from (finding for probe in best.probes for finding in probe.findings)
    for edit in plan.edits("override"):
        yield Finding(
            rule="bound-overridden",
            kind="resolve",
            severity="warning",
            package=edit.package,
            summary=f"{edit.package} says that it does not work with {edit.value} {best.versions.get(edit.value)}."
            " The checks passed, but other uses of it may fail.",
        )
    for line in plan.spec.requirements:
        asked, got = _GPU_BUILD.search(line.version or ""), best.versions.get(line.name, "")
        if asked and got and asked[0] not in got:
            yield Finding(
                rule="gpu-build-replaced",
                kind="gpu-stack",
                severity="warning",
                package=line.name,
                summary=f"The spec asks for the {asked[0]} build of {line.name}, and got the index's plain {got},"
                " which may be for the CPU or another CUDA.",
                fixes=("To get that build, add its maker's index to the spec with --extra-index-url or --find-links.",),
            )
    installed = replace(plan.spec, requirements=(*_as_pins(best), *plan.conda_requirements), constraints=())
    found = _about_gpus(run_checks(installed, replace(target, python=minor_of(plan.python))))
    yield from {(item.rule, item.package): item for item in (*found, *foreseen)}.values()


def _as_pins(attempt: Attempt) -> Iterator[Requirement]:
    for package in attempt.lock.packages if attempt.lock else ():
        if not package.name.startswith(("nvidia-", "cuda-")):  # these come with torch, and are no request for a GPU
            text = f"{package.name}=={package.version}"
            origin = Origin(attempt.plan.spec.path, 0, text)
            yield Requirement(name=package.name, text=text, version=package.version, origin=origin)


def _about_gpus(findings: tuple[Finding, ...]) -> list[Finding]:
    """The target may not be this machine, so no probe here can show these."""
    chosen = [item for item in findings if item.kind == "gpu-stack" and item.severity != "note"]
    return [replace(item, severity="warning") for item in chosen]
