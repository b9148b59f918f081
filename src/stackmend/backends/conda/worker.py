"""The process in which rattler runs. `client.Conda` starts it with the paths of a request and its reply."""

import asyncio
import os
import pickle
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

from stackmend.backends.conda import installing, solving
from stackmend.backends.conda.errors import CondaError
from stackmend.backends.conda.site import Site

JOBS: dict[str, Callable[..., Coroutine[Any, Any, Any]]] = {
    "solve": solving.solve,
    "survey": solving.survey,
    "install": installing.install,
    "download": installing.download,
}


def main() -> None:
    request, reply = map(Path, sys.argv[1:3])
    job, site, arguments = pickle.loads(request.read_bytes())
    try:
        result = asyncio.run(JOBS[job](Site(*site), *arguments))
    except CondaError as error:
        result = error
    reply.write_bytes(pickle.dumps(result))
    os._exit(0)  # rattler's threads may still be running, and would crash an interpreter that is shutting down
