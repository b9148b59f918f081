"""Each framework that was built for CUDA covers every GPU here, and runs a kernel on it."""

from collections.abc import Sequence

from stackmend.model.finding import Finding
from stackmend.verify.answers import SUM_OF_SQUARE, expect_values
from stackmend.verify.gpus import Device, visible_devices
from stackmend.verify.probe import Failed, Passed, Probe, Skipped, counted
from stackmend.verify.trial import Trial

FRAMEWORKS = ("torch", "tensorflow", "jax")


def check(trial: Trial) -> Passed:
    devices = visible_devices(trial)
    builds = {name: trial.ask("gpu_kernels", name, "build") for name in FRAMEWORKS if trial.provider(name)}
    for_cuda = [name for name, build in builds.items() if build["cuda"]]
    unchecked = f"not built for CUDA: {', '.join(trial.label(name) for name in builds if name not in for_cuda)}"
    if not for_cuda:
        raise Skipped(unchecked)
    for name in for_cuda:
        _expect_covered(trial, name, builds[name]["architectures"], devices)
        _expect_kernels(trial, name, devices)
    names = ", ".join(dict.fromkeys(device.name for device in devices))
    detail = f"{', '.join(map(trial.label, for_cuda))}: a kernel ran on {counted(len(devices), 'GPU')}: {names}"
    return Passed(detail if len(for_cuda) == len(builds) else f"{detail}; {unchecked}")


def _expect_covered(trial: Trial, name: str, architectures: Sequence[str], devices: Sequence[Device]) -> None:
    # A product alone would not show this: it runs in cuBLAS, which has its own list of architectures.
    for device in devices:
        if architectures and not device.is_covered_by(architectures):
            detail = f"{trial.label(name)} has no code for {device}; it was built for {' '.join(architectures)}"
            fix = "Install a build of {} that lists sm_{}{}, or use another GPU.".format(name, *device.capability)
            raise _failure("gpu-architecture-not-built", name, detail, fix)


def _expect_kernels(trial: Trial, name: str, devices: Sequence[Device]) -> None:
    job = trial.start("gpu_kernels", name, "run")
    values = job.answers()[0]["values"]
    if len(values) < len(devices):
        detail = f"the driver offers {counted(len(devices), 'GPU')}, but {trial.label(name)} can use {len(values)}"
        fix = f"Install the CUDA and cuDNN libraries that this build of {name} needs, in versions that the driver runs."
        raise _failure("gpu-not-usable", name, detail, fix, log=job.ranks[0].log)
    expect_values(name, values, [SUM_OF_SQUARE] * len(values))


def _failure(rule: str, package: str, detail: str, fix: str, log: str = "") -> Failed:
    return Failed(detail, Finding(rule=rule, kind="gpu-stack", package=package, summary=detail, fixes=(fix,)), log=log)


PROBE = Probe(name="gpu", stage="gpu", check=check, applies_to=FRAMEWORKS, quick=True, builds_on=FRAMEWORKS)
