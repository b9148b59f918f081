"""Package names, without the cost of importing `packaging`."""

import re

NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?"
_SEPARATORS = re.compile(r"[-_.]+")


def normalise(name: str) -> str:
    return _SEPARATORS.sub("-", name).lower()
