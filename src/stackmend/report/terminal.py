"""Text and progress for a person. Both must read the same without colour."""

import contextlib
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from stackmend.model.finding import Finding
from stackmend.model.progress import Event, Listener
from stackmend.system.redact import printable, redact

if TYPE_CHECKING:
    from rich.status import Status

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan", "fix": "green", "hint": "cyan"}
_ALIKE_IN_FULL = 3
_SECONDS_BETWEEN_UPDATES = 10  # in a log, where each is a line of its own


def paint(text: str, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Style a text, without its credentials and control codes. Every text from outside goes through here."""
    safe = redact(printable(text))
    return click.style(safe, fg=colour, bold=bold or None, dim=dim or None) if colour or bold or dim else safe


def show(lines: Iterable[str], *, progress: bool = False) -> None:
    click.echo("\n".join(lines), err=progress, color=False if os.environ.get("NO_COLOR") else None)


def labelled(label: str, text: str) -> str:
    return f"{paint(label + ':', _COLOURS[label], bold=True)} {paint(text)}"


def finding_lines(finding: Finding, source: str = "") -> list[str]:
    """Render a finding: what is wrong, the lines of `source` that show it, and what to do."""
    lines = [labelled(finding.severity, finding.summary + (" (a guess)" if finding.guess else ""))]
    for item in finding.evidence:
        place = (f"{source}:{item.line}  " if source else f"line {item.line}  ") if item.line else ""
        lines.append(f"  {paint(place, dim=True)}{paint(item.text.strip())}")
    label = "hint" if finding.severity == "note" else "fix"  # with a note, nothing is wrong
    return lines + [labelled(label, advice) for advice in finding.advice]


def finding_blocks(findings: Iterable[Finding], source: str = "") -> list[list[str]]:
    """Render findings, a block of lines for each. Of many that one rule made, one stands for all."""
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        groups.setdefault((finding.rule, finding.severity), []).append(finding)
    blocks = []
    for first, *others in groups.values():
        if len(others) < _ALIKE_IN_FULL:
            blocks += [finding_lines(finding, source) for finding in (first, *others)]
            continue
        packages = ", ".join(dict.fromkeys(finding.package for finding in others if finding.package))
        rest = f"And {len(others)} more of this kind, which --json describes" + (f": {packages}." if packages else ".")
        blocks.append([*finding_lines(first, source), paint(rest)])
    return blocks


class _Progress:
    def __init__(self) -> None:
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._attempt = ""
        self._updated: dict[str, float] = {}
        self.status: Status | None = None

    def __call__(self, event: Event) -> None:
        if event.kind == "attempt":
            self._attempt = f"{event.text}: "
        elif event.kind == "step":
            step = self._attempt + event.text
            text = paint(f"{step}: {event.update}" if event.update else step)
            if self._live:
                self._spin(text)
            elif not event.update or self._is_due(step):
                show([text], progress=True)
        else:
            if self.status:
                self.status.stop()
            mark = {"failure": paint("✗", "red"), "ready": paint("✓", "green")}.get(event.kind)
            show([f"{mark} {paint(event.text)}" if mark else labelled("warning", event.text)], progress=True)

    def _is_due(self, step: str) -> bool:
        """Let one update of a step through now and then."""
        if is_due := time.monotonic() >= self._updated.get(step, -math.inf) + _SECONDS_BETWEEN_UPDATES:
            self._updated[step] = time.monotonic()
        return is_due

    def _spin(self, text: str) -> None:
        from rich.console import Console  # noqa: PLC0415
        from rich.status import Status  # noqa: PLC0415
        from rich.text import Text  # noqa: PLC0415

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
