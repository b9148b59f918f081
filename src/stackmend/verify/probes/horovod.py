"""Horovod was built for a framework that is here, adds up across ranks and takes a training step."""

from stackmend.model.edit import Edit
from stackmend.model.finding import Finding
from stackmend.verify.answers import expect_allreduce, expect_step
from stackmend.verify.mpi import launch
from stackmend.verify.probe import Failed, Passed, Probe, Skipped
from stackmend.verify.trial import Job, Trial

SWITCHES = {"torch": "HOROVOD_WITH_PYTORCH=1", "tensorflow": "HOROVOD_WITH_TENSORFLOW=1"}


def check(trial: Trial) -> Passed:
    frameworks = _frameworks(trial)
    for framework in frameworks:
        answers = _start(trial, framework).answers()
        shown = f"{expect_allreduce('horovod', answers)}, and {expect_step('horovod', answers)}"
    return Passed(f"{trial.label('horovod')} with {' and '.join(frameworks)}: {shown}")


def _start(trial: Trial, framework: str) -> Job:
    if trial.ask("horovod_step", framework, "alone")["mpi"]:
        return launch(trial, "horovod_step", framework)
    horovodrun = [str(trial.which("horovodrun") or "horovodrun"), "--gloo"]  # with one host, it picks loopback
    return trial.start("horovod_step", framework, ranks=trial.ranks, launcher=[*horovodrun, "-np", str(trial.ranks)])


def _frameworks(trial: Trial) -> list[str]:
    """Horovod's build leaves out, without failing, each framework that it does not find."""
    horovod = trial.provider("horovod")
    files = [str(file) for file in horovod.files] if horovod else []
    installed = [name for name in SWITCHES if trial.provider(name)]
    built = [
        name for name in installed if any(f"horovod/{name}/mpi_lib" in file for file in files if file.endswith(".so"))
    ]
    if built:
        return built
    if trial.provider("mxnet"):
        raise Skipped("only Horovod's torch and TensorFlow parts can be probed")
    if not installed:
        detail = "Horovod needs torch or TensorFlow, which it does not declare, and neither is installed"
        raise _failure("horovod-without-framework", detail, "Install the framework that Horovod was built for.")
    name, switch = installed[0], SWITCHES[installed[0]]
    detail = f"Horovod was built without its extension for {name}"
    fix = f"Build Horovod again, against this environment's {name} (no build isolation), with `{switch}`."
    remedy = (Edit("build-requirement", "horovod", name), Edit("build-variable", "horovod", switch))
    raise _failure("horovod-extension-not-built", detail, fix, remedy)


def _failure(rule: str, detail: str, fix: str, *remedies: tuple[Edit, ...]) -> Failed:
    finding = Finding(
        rule=rule, kind="import", package="horovod", summary=f"{detail}.", fixes=(fix,), remedies=remedies
    )
    return Failed(detail, finding)


PROBE = Probe(
    name="horovod", stage="training", check=check, applies_to=("horovod",), quick=True, builds_on=tuple(SWITCHES)
)
