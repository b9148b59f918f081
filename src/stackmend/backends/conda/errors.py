"""What the conda back end raises."""

from typing import TYPE_CHECKING

from stackmend.backends.conda.addresses import public
from stackmend.model.errors import StackmendError

if TYPE_CHECKING:
    from stackmend.model.survey import Missing


class CondaError(StackmendError):
    def __init__(
        self,
        summary: str,
        log: str = "",
        *,
        network: bool = False,
        timed_out: bool = False,
        missing: "tuple[Missing, ...]" = (),
        dead_channels: tuple[str, ...] = (),  # as they were given
    ) -> None:
        super().__init__(public(summary))
        self.log = public(log or summary)
        self.network, self.timed_out = network, timed_out
        self.missing, self.dead_channels = missing, dead_channels
