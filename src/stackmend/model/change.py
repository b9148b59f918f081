"""An edit with the reason for it."""

from dataclasses import dataclass

from stackmend.model.edit import Edit


@dataclass(frozen=True, slots=True)
class Change:
    edit: Edit
    reason: str = ""
    evidence: str = ""  # the line of a log or spec that called for it
    failing: str = ""  # where the edit is a guessed bound, the version seen to fail: minimising widens towards it
