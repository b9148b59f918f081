"""Explain logs: files, folders of them, or standard input."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from stackmend.diagnose import diagnose_stream
from stackmend.model.errors import InputError
from stackmend.model.explanation import Explanation

STANDARD_INPUT = "-"


def explain(names: Sequence[str]) -> list[Explanation]:
    return [explanation for name in names for explanation in _explain_name(name)]


def _explain_name(name: str) -> list[Explanation]:
    if name == STANDARD_INPUT:
        if sys.stdin is None:
            raise InputError("it is closed", "standard input")
        return [replace(_explain_stream(sys.stdin.buffer, "standard input"), path=name)]
    if not os.path.isdir(name):  # noqa: PTH112 (never raises)
        return [_explain_file(name)]
    explanations = list(_explain_folder(Path(name)))
    if all(explanation.unread for explanation in explanations):
        raise InputError("this folder holds no log that can be read", name)
    return explanations


def _explain_folder(folder: Path) -> Iterator[Explanation]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in sorted(Path(parent, name) for name in files if not name.startswith(".")):
            try:
                if path.is_file():
                    yield _explain_file(str(path))
            except InputError as error:
                if error.path != str(path):
                    raise
                yield Explanation(str(path), "unknown", f"Not read: {error.cause}.", unread=True)


def _explain_file(name: str) -> Explanation:
    try:
        with Path(name).open("rb") as stream:
            return _explain_stream(stream, name)
    except OSError as error:
        raise InputError(error.strerror or str(error), name) from None


def _explain_stream(stream: IO[bytes], name: str) -> Explanation:
    diagnosis, text = diagnose_stream(stream, name)
    return Explanation(name, diagnosis.outcome, diagnosis.summary, diagnosis.findings)
