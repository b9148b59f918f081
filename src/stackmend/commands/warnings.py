"""Warn of what the user should know although it does not stop the build."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from stackmend.attempt.torch_build import is_for_gpus
from stackmend.checks import run_checks
from stackmend.checks.conda_survey import as_lines
from stackmend.knowledge.clashes import clashes_in
from stackmend.knowledge.conda_names import MPIS, pypi_name
from stackmend.model.attempt import Attempt, Failure
from stackmend.model.edit import FromPypi, LeaveOut, Override, Placeholder, RewriteLine
from stackmend.model.finding import Finding
from stackmend.model.plan import Plan
from stackmend.model.progress import Event, Listener
from stackmend.model.spec import Origin, Requirement
from stackmend.model.target import Target
from stackmend.model.version import minor_of

_GPU_BUILD = re.compile(r"(?<![a-z])(cu|cuda|rocm)\d[\d.]*|cuda")
_SETTLED_BY_THE_CHOICE = ("torch-gpu-mismatch", "torch-cpu-build")


def warnings_before(plan: Plan, listener: Listener) -> list[Finding]:
    """Tell what `check` says of the GPU stack, before the first download. Attempts will show the rest for sure."""
    found = _about_gpus(run_checks(plan.spec, replace(plan.target, python=minor_of(plan.python))))
    for finding in found:
        listener(Event("warning", finding.summary))
    return found


def warnings_after(best: Attempt, foreseen: list[Finding]) -> Iterator[Finding]:
    plan, target = best.plan, best.plan.target
    yield from (finding for probe in best.probes for finding in probe.findings)
    for edit in plan.edits(Override):
        yield Finding(
            rule="bound-overridden",
            kind="resolve",
            severity="warning",
            package=edit.package,
            summary=f"{edit.package} says it does not work with {edit.dependency} {best.versions.get(edit.dependency)}."
            " The checks passed, but other uses of it may fail.",
        )
    for package in (edit.package for edit in plan.edits(LeaveOut)):
        summary = f"{package} is required but was left out, as its build could not download what it needs."
        yield Finding(
            rule="dependency-left-out",
            kind="download",
            severity="warning",
            package=package,
            summary=f"{summary} Your test passed, but other uses may fail.",
        )
    for name in (edit.name for edit in plan.edits(Placeholder)):
        yield Finding(
            rule="placeholder-key",
            kind="user-code",
            severity="warning",
            summary=f"Your test needs {name} to be set, and passed with a placeholder. The service will refuse that.",
            advice=(f"For real calls, export your own {name}; or put it in .env, and activate again.",),
        )
    yield from _clashes(best) if plan.policy.package_rules else ()
    yield from _replaced_gpu_builds(best)
    yield from _second_mpi(best, target)
    installed = replace(plan.spec, requirements=(*_as_pins(best), *_conda_pins(best)), constraints=(), preinstalled=())
    found = _about_gpus(run_checks(installed, replace(target, python=minor_of(plan.python))))
    foreseen = [item for item in foreseen if item.rule not in _SETTLED_BY_THE_CHOICE]
    found = list({(item.rule, item.package): item for item in (*found, *foreseen)}.values())
    yield from found
    if not any(item.rule in _SETTLED_BY_THE_CHOICE for item in found):
        yield from _torch_build(best)


def faults_left(best: Attempt, history: Iterable[Attempt]) -> Iterator[Finding]:
    """Tell why an own package or its extensions were left out, and why a package that is not needed does not import."""
    first: dict[str | None, Failure] = {}
    for failure in (failure for attempt in history for failure in attempt.failures):
        is_left_out = failure.stage == "build" and failure.needed_for in best.plan.waived - {""}
        if is_left_out or (failure.stage == "import" and failure.package in best.plan.unverified):
            first.setdefault(failure.package, failure)
    return (replace(failure.finding, severity="warning") for failure in first.values())


def conda_lines_changed(best: Attempt) -> Iterator[Finding]:
    """List the conda lines that the channels cannot meet but that repair had a way round, for a failed build."""
    lines = {line.name for line in best.plan.spec.requirements if line.ecosystem == "conda"}
    moved = [edit for edit in best.plan.edits(FromPypi, RewriteLine) if edit.package in lines]
    ways = {
        "taken from PyPI": [edit.package for edit in moved if isinstance(edit, FromPypi)],
        "dropped": [edit.package for edit in moved if edit == RewriteLine(edit.package)],
        "taken in another build": [
            edit.package for edit in moved if isinstance(edit, RewriteLine) and edit.requirement
        ],
    }
    for way, names in ways.items():
        if names:
            summary = f"The channels cannot meet these lines either, which would be {way}: {', '.join(sorted(names))}."
            yield Finding(rule="conda-lines-mended", kind="resolve", severity="note", summary=summary)


def _clashes(best: Attempt) -> Iterator[Finding]:
    """Warn of the calls that will fail: those that the code makes; where it was not read, the spec's."""
    code = best.plan.project and best.plan.project.code
    for clash in clashes_in(best.versions):
        is_requested = best.lock and clash.package in best.lock.requested
        if any(clash.breaks(use.name) for use in code.uses) if code else is_requested:
            yield Finding(
                rule="fails-on-first-use",
                kind="import",
                severity="warning",
                package=clash.package,
                summary=f"{clash.package} imports, but {clash.summary}.",
                advice=(f"Run `stackmend add '{clash.dependency}{clash.cap}'`.",),
            )


def _replaced_gpu_builds(best: Attempt) -> Iterator[Finding]:
    for line in best.plan.spec.requirements:
        asked = _GPU_BUILD.search(line.build or (line.version or "").partition("+")[2])
        got = _build_of(pypi_name(line.name), best)
        if asked and got and not _GPU_BUILD.search(got):
            yield Finding(
                rule="gpu-build-replaced",
                kind="gpu-stack",
                severity="warning",
                package=line.name,
                summary=f"The spec asks for the {asked[0]} build of {line.name}, and got {got},"
                " which may be for the CPU or another CUDA.",
                advice=("To get that build, add its maker's index or channel to the spec.",),
            )


def _torch_build(best: Attempt) -> Iterator[Finding]:
    """Say which build of torch it is, wherever the user may have expected another."""
    build = _build_of("torch", best)
    if not build or not best.lock:
        return
    is_cpu, has_gpu = "cpu" in build, bool(best.plan.target.gpus or best.plan.target.driver)
    about = partial(Finding, kind="gpu-stack", package="torch")
    lines = best.plan.spec.requirements
    if is_cpu and best.plan.torch != "cpu" and (has_gpu or best.plan.torch == "cuda" or is_for_gpus(best.plan)):
        why = "the target has a GPU" if has_gpu else "a GPU was asked for"
        fix = "Add an index or channel that has a CUDA build of it."
        yield about(
            rule="torch-cpu-build",
            severity="warning",
            summary=f"torch {build} is a CPU build, although {why}.",
            advice=(fix,),
        )
    elif best.plan.torch == "cpu" and not is_cpu and _GPU_BUILD.search(build):
        yield about(rule="torch-build", severity="warning", summary=f"torch {build} is for a GPU, despite --torch cpu.")
    elif is_cpu and best.plan.torch != "cpu" and not any("cpu" in line.text for line in lines):
        fix = "If it is to run on a GPU elsewhere, say so: --gpu MODEL, --target FILE or --torch cuda."
        yield about(
            rule="torch-build",
            severity="note",
            summary=f"torch {build} is a CPU build, as the target has no GPU.",
            advice=(fix,),
        )
    elif has_gpu and not is_cpu:
        yield about(rule="torch-build", severity="note", summary=f"torch {build} is the build for the target's GPU.")
    elif (
        best.plan.torch == "auto"
        and not is_for_gpus(best.plan)
        and any(item.name.startswith("nvidia-") for item in best.lock.packages)
    ):
        summary = f"torch {build} is a CUDA build, with gigabytes of libraries that the target has no GPU for."
        yield about(
            rule="torch-build",
            severity="note",
            summary=summary,
            advice=("For a CPU build: --torch cpu or --torch conda.",),
        )


def _build_of(name: str, best: Attempt) -> str | None:
    """Return a version with its build, such as "2.1.0+cpu" or conda's "2.1.0 cpu_mkl_py311"."""
    conda = (item for item in (best.lock.conda if best.lock else ()) if pypi_name(item.name) == name)
    return next((f"{item.version} {item.build}" for item in conda), best.versions.get(name))


def _second_mpi(best: Attempt, target: Target) -> Iterator[Finding]:
    for package in best.lock.conda if best.lock and target.mpi else ():
        if package.name in MPIS and "external" not in package.build:
            yield Finding(
                rule="site-mpi-shadowed",
                kind="distributed",
                severity="warning",
                package=package.name,
                summary=f"The spec brings conda's {package.name}, which comes before this site's own {target.mpi}"
                " and may not use its network.",
                advice=("To use the site's, remove it from the spec, and move mpi4py and the like to the pip list.",),
            )


def _as_pins(attempt: Attempt) -> Iterator[Requirement]:
    for package in attempt.lock.packages if attempt.lock else ():
        if not package.name.startswith(("nvidia-", "cuda-")):  # these come with torch, and are no request for a GPU
            text = f"{package.name}=={package.version}"
            origin = Origin(attempt.plan.spec.path, 0, text)
            yield Requirement(name=package.name, text=text, version=package.version, origin=origin)


def _conda_pins(attempt: Attempt) -> tuple[Requirement, ...]:
    return as_lines(attempt.lock.conda if attempt.lock else (), attempt.plan.spec)


def _about_gpus(findings: tuple[Finding, ...]) -> list[Finding]:
    """Keep the findings about GPUs, as warnings. The target may not be this machine, so no probe can show them."""
    chosen = [item for item in findings if item.kind == "gpu-stack" and item.severity != "note"]
    return [replace(item, severity="warning") for item in chosen]
