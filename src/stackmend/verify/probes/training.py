"""A tiny torch model trains on several ranks, stops early, and every rank ends with the best weights."""

from collections.abc import Mapping, Sequence
from typing import Any

from stackmend.model.finding import Finding
from stackmend.verify.answers import close, expect_world
from stackmend.verify.probe import Failed, Passed, Probe
from stackmend.verify.trial import Trial


def check(trial: Trial) -> Passed:
    answers = trial.start("torch_training", ranks=trial.ranks).answers()
    expect_world("torch", answers)
    if fault := _fault(answers):
        fix = "Reinstall torch, and remove any package or start-up hook that patches it."
        raise Failed(
            fault, Finding(rule="training-fails", kind="distributed", package="torch", summary=fault, fixes=(fix,))
        )
    losses = answers[0]["losses"]
    return Passed(
        f"on {len(answers)} ranks the loss fell from {losses[0]:.2f} to {min(losses):.2f}; "
        f"it stopped after {len(losses) - 1} epochs, and all restored the same best weights"
    )


def _fault(answers: Sequence[Mapping[str, Any]]) -> str | None:
    losses = answers[0]["losses"]
    if not min(losses) < losses[0] / 2:
        return f"the loss did not fall: it went from {losses[0]:.2f} to {losses[-1]:.2f}"
    if any(answer["weights"] != answers[0]["weights"] for answer in answers):
        return "the ranks ended with different weights"
    if not all(answer["stopped_early"] for answer in answers):
        return "training did not stop early"
    if not all(close(answer["restored_loss"], min(losses)) for answer in answers):
        return "the restored checkpoint does not give the best loss"
    return None


PROBE = Probe(name="training", stage="training", check=check, applies_to=("torch",), builds_on=("torch", "gloo"))
