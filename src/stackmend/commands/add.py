"""`stackmend add`. A simple addition is made before the machinery of a build is imported."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from stackmend.model.progress import Listener, ignore
from stackmend.store.manifest import is_intact
from stackmend.system.process import asked_in_a_fork

if TYPE_CHECKING:
    from stackmend.model.report import Report

_NAME_AND_BOUNDS = r"\w[\w.-]* *([<>=!~][\w.<>=!~*+, ]*)?"  # with no address, extras or marker


def add(texts: Sequence[str], env: Path, lock: Path, test: str | None = None, listener: Listener = ignore) -> "Report":
    started, report = time.time(), None
    if not test and all(re.fullmatch(_NAME_AND_BOUNDS, text) for text in texts):
        with asked_in_a_fork(partial(is_intact, env.resolve())) as files_are_intact:  # while this process imports
            from stackmend.commands.quick_add import add_quickly  # noqa: PLC0415

            report = add_quickly(texts, env, lock, files_are_intact, listener)
    if not report:
        from stackmend.commands.edit_spec import add_with_repair  # noqa: PLC0415

        report = add_with_repair(texts, env, lock, test, listener)
    return replace(report, seconds=time.time() - started)
