"""Why conda packages could not be solved, fetched or installed."""

import re
from dataclasses import dataclass

from stackmend.backends.conda.addresses import public
from stackmend.model.errors import StackmendError
from stackmend.model.lock import CondaPackage

_NETWORK = re.compile(
    r"error sending request|dns error|connection|certificate|timed out|proxy|tunnel|decoding response body"
    r"|status (?:client|server) error|status code",
    re.I,
)
_STATUS = re.compile(r"\b([45]\d\d) [A-Z][a-z]+")


@dataclass(frozen=True, kw_only=True, slots=True)
class Missing:
    """A spec that no package matches."""

    spec: str  # as it was given
    name: str
    name_exists: bool = False
    version_exists: bool = False  # so only the build string, or the file, is at fault
    nearest: tuple[str, ...] = ()  # versions that do exist, nearest first

    def __str__(self) -> str:
        if not self.name_exists:
            return f"the channels have no package named {self.name}"
        if self.version_exists:
            return f"the channels have that version of {self.name}, but not that build"
        return f"the channels have no such version of {self.name}; the nearest are {', '.join(self.nearest)}"


@dataclass(frozen=True, slots=True)
class Conflict:
    """A spec that has packages, but none that goes with the other specs and the target."""

    spec: str
    name: str
    log: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Survey:
    """All that stands between some specs and a solution."""

    missing: tuple[Missing, ...] = ()
    dead_channels: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    packages: tuple[CondaPackage, ...] = ()  # the solution without them
    finished: bool = True  # false where time ran out, so that there may be more conflicts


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
