"""TensorFlow computes on the CPU."""

from stackmend.verify.answers import ITS_GRADIENT, SUM_OF_SQUARE, expect_values
from stackmend.verify.probe import Passed, Probe
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    expect_values("tensorflow", trial.ask("tensorflow_compute")["values"], [SUM_OF_SQUARE, ITS_GRADIENT])
    return Passed(f"{trial.label('tensorflow')}: a product and its gradient are right")


PROBE = Probe(name="tensorflow", stage="compute", check=check, applies_to=("tensorflow",), quick=True)
