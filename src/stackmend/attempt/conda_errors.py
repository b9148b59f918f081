"""Tell an error of the network from one of the conda packages themselves."""

import contextlib
from collections.abc import Iterator

from stackmend.attempt.context import Workspace
from stackmend.backends.conda.errors import CondaError
from stackmend.model.attempt import Failure, Stage, StageFailed
from stackmend.model.errors import Blocked


@contextlib.contextmanager
def conda_failures(work: Workspace, stage: Stage) -> Iterator[None]:
    """Turn an error in fetching or installing conda packages into `Blocked` or a failure."""
    try:
        yield
    except CondaError as error:
        work.deadline.check()
        if error.network or not error.missing:
            raise Blocked(str(error), error.log) from None
        raise StageFailed(Failure(stage=stage, headline="the conda packages did not install", log=error.log)) from None
