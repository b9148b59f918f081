"""Functions that are written here, and run by the Python of the environment under test."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Answer = dict[str, Any]  # travels as JSON
Payload = Callable[..., Answer]
_Function = TypeVar("_Function", bound=Callable[..., Any])

KNOWN: list[Callable[..., Any]] = []


def payload(function: _Function) -> _Function:
    """Mark a function to be sent as source text.

    It must be Python 3.6, and do its own imports. Of ours it can name only `Answer`, `Skipped` and other payloads.
    """
    KNOWN.append(function)
    return function


def script_of(function: Callable[..., Any]) -> str:
    """Its source, and that of each payload that it names."""
    needed = [function]
    for caller in needed:
        named = (caller.__globals__.get(name) for name in caller.__code__.co_names)
        needed += [found for found in named if found in KNOWN and found not in needed]
    return "\n\n".join(map(inspect.getsource, needed))
