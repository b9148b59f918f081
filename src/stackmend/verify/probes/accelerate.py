"""accelerate takes a training step on several ranks."""

from stackmend.verify.answers import expect_step
from stackmend.verify.probe import Passed, Probe, Skipped
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    if trial.has_older("accelerate", than="0.3"):
        raise Skipped(f"{trial.label('accelerate')} cannot train on several CPU ranks")
    # accelerate wants an address, even for a process group that is already there.
    job = trial.start("accelerate_step", ranks=trial.ranks, variables={"MASTER_ADDR": "127.0.0.1"})
    return Passed(f"{trial.label('accelerate')}: {expect_step('accelerate', job.answers())}")


PROBE = Probe(name="accelerate", stage="training", check=check, applies_to=("accelerate",), builds_on=("torch", "gloo"))
