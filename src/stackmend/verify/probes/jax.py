"""JAX compiles and computes on the CPU."""

from stackmend.verify.answers import ITS_GRADIENT, SUM_OF_SQUARE, expect_values
from stackmend.verify.probe import Passed, Probe
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    expect_values("jax", trial.ask("jax_compute")["values"], [SUM_OF_SQUARE, ITS_GRADIENT])
    return Passed(f"{trial.label('jax')}: a compiled product and its gradient are right")


PROBE = Probe(name="jax", stage="compute", check=check, applies_to=("jax",), quick=True)
