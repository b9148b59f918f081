"""The Rust core of tokenizers splits a text."""

from stackmend.verify.answers import expect_values
from stackmend.verify.probe import Passed, Probe
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    expect_values("tokenizers", trial.ask("tokenizers_compute")["values"], [2, 1, 3, 0])
    return Passed(f"{trial.label('tokenizers')}: a text is split into the right tokens")


PROBE = Probe(name="tokenizers", stage="compute", check=check, applies_to=("tokenizers",), quick=True)
