"""Why conda packages could not be solved, fetched or installed."""

import re

from stackmend.backends.conda.addresses import public
from stackmend.model.errors import StackmendError
from stackmend.model.survey import Missing

_NETWORK = re.compile(
    r"error sending request|dns error|connection|certificate|timed out|proxy|tunnel|decoding response body"
    r"|status (?:client|server) error|status code",
    re.I,
)
_STATUS = re.compile(r"\b([45]\d\d) [A-Z][a-z]+")


class CondaError(StackmendError):
    def __init__(
        self,
        summary: str,
        log: str = "",
        *,
        network: bool = False,
        timed_out: bool = False,
        missing: tuple[Missing, ...] = (),
        dead_channels: tuple[str, ...] = (),  # as they were given
    ) -> None:
        super().__init__(public(summary))
        self.log = public(log or summary)
        self.network, self.timed_out = network, timed_out
        self.missing, self.dead_channels = missing, dead_channels


def http_status(error: BaseException) -> int | None:
    found = _STATUS.search(str(error))
    return int(found[1]) if found else None


def failure(doing: str, error: BaseException) -> CondaError:
    """rattler's errors carry only text, with the deepest cause last."""
    log = str(error)
    words = re.sub(r"\S*[/\\]\S*|\S+\.(?:conda|bz2)\b", "", log)  # a package may be named "certificates"
    cause = log.strip().rpartition("\n")[2].removeprefix("Caused by: ")
    return CondaError(f"could not {doing}: {cause}", log, network=bool(_NETWORK.search(words)))
