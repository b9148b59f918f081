"""`stackmend add`. A simple addition is made here, before the machinery of a build is imported."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from stackmend.commands.quick_add import add_quickly
from stackmend.model.errors import InputError
from stackmend.model.report import Listener, Report, ignore


def add(texts: Sequence[str], env: Path, lock: Path, test: str | None = None, listener: Listener = ignore) -> Report:
    started, wanted = time.time(), list(map(_requirement, texts))
    is_plain = not test and not any(item.url or item.extras or item.marker for item in wanted)
    if not (is_plain and (report := add_quickly(texts, env, lock, listener))):
        from stackmend.commands.edit_spec import add_with_repair  # noqa: PLC0415

        report = add_with_repair(texts, env, lock, test, listener)
    return replace(report, seconds=time.time() - started)


def _requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise InputError(
            f"`{text}` is not a requirement, such as numpy or 'numpy<2': {str(error).splitlines()[0]}"
        ) from None
