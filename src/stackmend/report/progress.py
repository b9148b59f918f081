"""Progress on standard error: one live line in a terminal, plain lines elsewhere."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stackmend.model.report import Event, Listener
from stackmend.report.terminal import labelled, paint, show

if TYPE_CHECKING:
    from rich.status import Status


class _Progress:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._attempt = ""
        self.status: Status | None = None

    def __call__(self, event: Event) -> None:
        if event.kind == "attempt":
            self._attempt = f"{event.text}: "
        elif event.kind == "step" and self._live:
            self._spin(paint(self._attempt + event.text))
        elif event.kind == "step":
            show([paint(self._attempt + event.text)], progress=True)
        else:
            if self.status:
                self.status.stop()
            failure = f"{paint('✗', 'red')} {paint(event.text)}"
            show([failure if event.kind == "failure" else labelled("warning", event.text)], progress=True)

    def _spin(self, text: str) -> None:
        from rich.console import Console
        from rich.status import Status
        from rich.text import Text

        self.status = self.status or Status("", console=Console(stderr=True))
        self.status.update(Text(text))
        self.status.start()


@contextlib.contextmanager
def showing_progress() -> Iterator[Listener]:
    progress = _Progress()
    try:
        yield progress
    finally:
        if progress.status:
            progress.status.stop()
