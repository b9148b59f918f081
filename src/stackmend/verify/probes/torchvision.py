"""torchvision's compiled operators load into this torch."""

from stackmend.verify.answers import expect_values
from stackmend.verify.probe import Passed, Probe, Skipped
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    if trial.has_older("torchvision", than="0.3"):
        raise Skipped(f"{trial.label('torchvision')} has no compiled operators")
    expect_values("torchvision", trial.ask("torchvision_compute")["values"], [1, 2])
    return Passed(f"{trial.label('torchvision')}: the compiled operator nms keeps the right boxes")


PROBE = Probe(
    name="torchvision", stage="compute", check=check, applies_to=("torchvision",), quick=True, builds_on=("torch",)
)
