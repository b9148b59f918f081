"""What a reader is, and finding the one for a file. Each module of `readers/` defines one, as `READER`."""

import importlib
import os
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from stackmend.model.spec import Spec
from stackmend.specs import readers as package
from stackmend.specs.editor import Editor
from stackmend.specs.source import Source


class Fit(IntEnum):
    """How well a file's content suits a reader. The best fit reads it."""

    NO = 0
    FALLBACK = 1
    CONTAINED = 2  # the file is something else, such as a log, with a spec inside it
    LIKELY = 3
    CERTAIN = 4


class Reader(NamedTuple):
    recognise: Callable[[Source], Fit]  # runs on every file, so it imports nothing slow
    read: Callable[[Source], Spec]
    editor: Callable[[Source, Spec], Editor] = Editor  # the plain one can express no edit
    file_names: tuple[str, ...] = ()  # lower-case patterns by which a folder finds it, best first
    rank: int = 50  # of several specs in one folder, the lowest is taken


def lazy(target: str) -> Callable[..., Any]:
    """Stand in for `module:name` within this package, importing it when it is first called."""
    module, name = target.split(":")
    return lambda *arguments: getattr(importlib.import_module(f"stackmend.specs.{module}"), name)(*arguments)


@cache
def readers() -> tuple[Reader, ...]:
    # Not pkgutil.iter_modules, which takes longer than reading most specs.
    files = sorted(os.listdir(package.__path__[0]))  # noqa: PTH208
    names = [name.removesuffix(".py") for name in files if name.endswith(".py") and not name.startswith("_")]
    found = [importlib.import_module(f"{package.__name__}.{name}").READER for name in names]
    return tuple(sorted(found, key=lambda reader: reader.rank))


def reader_for(source: Source) -> Reader:
    return max(readers(), key=lambda reader: reader.recognise(source))
