"""NumPy's BLAS and LAPACK give right answers."""

from stackmend.verify.answers import expect_values
from stackmend.verify.probe import Passed, Probe
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    expect_values("numpy", trial.ask("numpy_compute")["values"], [67, 66, 64])
    return Passed(f"{trial.label('numpy')}: a product and a linear solve are right")


PROBE = Probe(name="numpy", stage="compute", check=check, applies_to=("numpy",), quick=True)
