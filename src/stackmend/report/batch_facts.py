"""What the Markdown and HTML test reports both say."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stackmend.model.batch import Batch
from stackmend.system.redact import printable, redact

_LINE_LIMIT = 1000


@dataclass(frozen=True, slots=True)
class LogLine:
    number: int
    text: str
    marked: bool
    omitted: int  # how many lines are left out before this one


def headline(batch: Batch) -> str:
    total = len(batch.run.items)
    left = "" if batch.finished else f", with {total - len(batch.results)} still to build"
    return f"Build succeeded for {batch.succeeded} out of {total}{left}"


def excerpt(lines: Sequence[str], marks: Iterable[int], *, context: int, ends: int = 0) -> list[LogLine]:
    """The lines within `context` of each mark (with none, of the last line), and the first and last `ends` lines."""
    marked = {mark for mark in marks if 1 <= mark <= len(lines)}
    shown = {number for mark in marked or {len(lines)} for number in range(mark - context, mark + context + 1)}
    shown.update(range(1, ends + 1), range(len(lines) - ends + 1, len(lines) + 1))
    numbers = sorted(number for number in shown if 1 <= number <= len(lines))
    return [
        LogLine(number, _shortened(lines[number - 1]), number in marked, number - previous - 1)
        for previous, number in zip([0, *numbers], numbers, strict=False)
    ]


def clean(text: str) -> str:
    """Without credentials, control codes, or the undecodable bytes of a file's name."""
    return redact(printable(text.encode(errors="replace").decode()))


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def time_facts(batch: Batch) -> dict[str, str]:
    facts = {"start": _moment(batch.run.started)}
    if batch.finished:
        end = max(batch.run.started, *(result.finished for result in batch.results.values()))
        facts |= {"end": _moment(end), "elapsed": duration(end - batch.run.started)}
    return facts | {"all builds together": duration(sum(result.seconds for result in batch.results.values()))}


def tool_facts(batch: Batch) -> dict[str, str]:
    run = batch.run
    facts = {"version": run.stackmend, "build options": " ".join(run.options) or "none"}
    if not run.slurm:
        return facts | {"run on": f"this machine, {run.jobs or 1} at a time"}
    asked = {name: getattr(run.slurm, name) for name in ("partition", "gpus", "cpus", "memory", "time")}
    words = ["Slurm", *(f"{name} {value}" for name, value in asked.items() if value), *run.slurm.options]
    nodes = sorted({result.host for result in batch.results.values() if result.host})
    return facts | {"run on": ", ".join(words), "nodes": ", ".join(nodes) or "none yet"}


def _moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds))


def _shortened(line: str) -> str:
    line = clean(line.rstrip("\r").replace("\r", " "))
    return line if len(line) <= _LINE_LIMIT else f"{line[:_LINE_LIMIT]} …"
