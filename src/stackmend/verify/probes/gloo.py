"""torch's ranks find each other and add up on the CPU."""

from stackmend.verify.answers import expect_allreduce
from stackmend.verify.probe import Passed, Probe
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    return Passed(expect_allreduce("torch", trial.start("torch_allreduce", "gloo", ranks=trial.ranks).answers()))


PROBE = Probe(name="gloo", stage="collectives", check=check, applies_to=("torch",), builds_on=("torch",))
