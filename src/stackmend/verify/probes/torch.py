"""torch computes on the CPU, and exchanges arrays with NumPy."""

from stackmend.model.edit import Edit
from stackmend.model.finding import Finding
from stackmend.verify.answers import ITS_GRADIENT, SUM_OF_SQUARE, expect_values
from stackmend.verify.probe import Failed, Passed, Probe
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    try:
        values = trial.ask("torch_compute")["values"]
    except Failed as failure:
        if "Numpy is not available" in failure.detail and not trial.has_older("numpy", than="2"):
            raise Failed(failure.detail, _built_for_numpy_1(trial), log=failure.log) from None
        raise
    expect_values("torch", values, [SUM_OF_SQUARE, ITS_GRADIENT, 72])
    return Passed(f"{trial.label('torch')}: a product, its gradient and a convolution are right")


def _built_for_numpy_1(trial: Trial) -> Finding:
    return Finding(
        rule="torch-built-for-numpy-1",
        kind="import",
        package="torch",
        summary=f"{trial.label('torch')} was built for NumPy 1, and cannot use {trial.label('numpy')}.",
        fixes=("Install `numpy<2`.", "Use torch 2.3 or later."),
        remedies=((Edit("bound", "numpy", "<2"),),),
    )


PROBE = Probe(name="torch", stage="compute", check=check, applies_to=("torch",), quick=True)
