"""Python's exceptions as CPython, IPython and pytest print them, even when several ranks write at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from stackmend.diagnose.lines import Line

_FRAME = re.compile(
    r'File "(?P<a>[^"]*)", line (?P<b>\d+)(?:,? in ?(?P<c>\S*))?'
    r"|(?:File )?(?P<d>\S+\.py):(?P<e>\d+)[:,]? in (?P<f>[\w<>]+)"
    r"|(?P<g>Cell In ?\[\d+\]), line (?P<h>\d+)(?:, in (?P<i>\w+))?"
)
_NAME = r"(?P<name>(?:[a-zA-Z_][\w.]*\.)?"
_EXCEPTION = re.compile(_NAME + r"\w*(?:Error|Exception|ExceptionGroup|Interrupt|Exit|NotFound))(?::|$)")
_AFTER_FRAMES = re.compile(_NAME + r"_?[A-Z][a-z]\w+|[a-z_][\w.]*\.[a-z]\w+)(?:: |:?$)")
_MESSAGE_LINES = 12

_LIBRARY = (
    r"-packages[/\\]|[/\\]lib(?:64)?[/\\]python[\d.]+[/\\]|\\[Ll]ib\\|^<frozen|[/\\](?:bin|Scripts)[/\\][^.]+$|\.pyx$"
)
_BUILD = (
    r"setup\.py$|build_meta\.py|_in_process\.py|pip-(?:build|install|req-build)-|/builds-v\d|_?distutils/(?:core|dist)"
)


class Frame(NamedTuple):
    file: str
    line: str
    function: str

    @property
    def is_users(self) -> bool:
        return not re.search(_LIBRARY, self.file) and self.file not in ("", "<string>")


@dataclass
class Raised:
    """One exception. `start`, `index` and `end` are its first line, the line that names it, and its last line."""

    start: int
    index: int = -1
    end: int = -1
    name: str = ""
    frames: list[Frame] = field(default_factory=list)
    earlier: "Raised | None" = None  # the one before it in a chain
    later: "Raised | None" = None
    from_earlier: bool = False  # `raise ... from`, as opposed to a fault while handling it
    ignored: bool = False  # Python said that it went on regardless
    in_test: bool = False
    final: bool = False  # printed in a way that only an uncaught one is

    @property
    def last(self) -> "Raised":
        raised = self
        while raised.later:
            raised = raised.later
        return raised

    @property
    def uncaught(self) -> bool:
        """A traceback that was caught and printed starts where it was caught, not at the top of the program."""
        frames = self.last.frames
        from_the_top = bool(frames) and frames[0].function in ("<module>", "_run_module_as_main", "")
        return (from_the_top or self.last.final) and not self.ignored

    @property
    def in_worker(self) -> bool:
        return bool(self.frames) and self.frames[0].function.startswith("_bootstrap")

    @property
    def while_importing(self) -> bool:
        """In an installed module's top level, other than one that `python -m` runs."""
        imported = (frame for caller, frame in pairwise(self.frames) if "runpy" not in caller.file)
        return any(frame.function == "<module>" and "-packages" in frame.file for frame in imported)

    @property
    def in_build(self) -> bool:
        return any(re.search(_BUILD, frame.file) for frame in self.frames)

    @property
    def users_frame(self) -> Frame | None:
        return next((frame for frame in reversed(self.frames) if frame.is_users), None)

    @property
    def library(self) -> str:
        """The installed package that the traceback ends in."""
        found = (re.search(r"-packages[/\\](\w+)", frame.file) for frame in reversed(self.frames))
        return next((match[1] for match in found if match), "")


class Tracebacks:
    def __init__(self, lines: Sequence[Line]) -> None:
        self.raised: list[Raised] = []
        self.owner: dict[int, Raised] = {}  # the exception whose message a line is
        self.quoted: set[int] = set()  # frames and source code: they show an error's words without being one
        self.captured: set[int] = set()  # what a test printed
        self._lines = lines
        self._open: dict[str, Raised] = {}  # by rank, as are the next two
        self._closed: dict[str, Raised] = {}
        self._link: dict[str, bool] = {}
        self._last_frame: dict[str, int] = {}
        self._in_pytest_report = self._in_capture = False
        for index, line in enumerate(lines):
            self._read(index, line)

    def _read(self, index: int, line: Line) -> None:
        text, rank = line.text, line.rank
        if text.startswith(("==", "--", "__")):
            self._read_pytest_heading(text)
        if self._in_capture:
            self.captured.add(index)
        if "Traceback (most recent call last)" in text:
            self._begin(index, line)
        elif text.startswith(("During handling of the above", "The above exception was the direct")):
            self._link[rank] = text.startswith("The")
        elif frame := _FRAME.match(text):
            raised = self._open.get(rank) or self._begin(index, line)
            file, number, function = frame.group(*("abc" if frame["b"] else "def" if frame["e"] else "ghi"))
            raised.frames.append(Frame(file, number, function or ""))
            self._last_frame[rank] = index
            self.quoted.add(index)
        elif name := self._exception_name(index, line):
            self._finish(index, line, name)
        elif self._is_source(index, line):
            self.quoted.add(index)
        elif (last := self._closed.get(rank)) and index - last.index <= _MESSAGE_LINES and rank not in self._open:
            last.end, self.owner[index] = index, last

    def _read_pytest_heading(self, text: str) -> None:
        if re.match(r"=+ (?:FAILURES|ERRORS) =|_{3,} .* _{3,}$", text):
            self._in_pytest_report, self._in_capture = True, False
            self._open.clear()
            self._closed.clear()
        elif re.match(r"=+ \w|-+ Captured ", text):
            self._in_pytest_report, self._in_capture = False, text.startswith("-")

    def _begin(self, index: int, line: Line) -> Raised:
        raised = self._open[line.rank] = Raised(index)
        before = " ".join(other.text[-200:] for other in self._lines[max(index - 2, 0) : index + 1])
        raised.ignored = bool(
            re.search(r"Exception ignored|--- Logging error|Error in atexit|Error processing line", before)
        )
        # rich, IPython, Hydra and torch's spawn print from wherever they caught it.
        raised.final = bool(
            re.search(r"─ Traceback|\w {3,}Traceback|Error executing job|terminated with the foll", before)
        )
        raised.in_test = bool(re.match(r"(?:FAIL|ERROR): \w+ \(", before))
        last = self._closed.get(line.rank)
        nested = bool(re.search(r"Original Traceback|terminated with the following error", before))
        if last and line.rank in self._link:
            raised.earlier, last.later, raised.from_earlier = last, raised, self._link.pop(line.rank)
            raised.ignored, raised.in_test = last.ignored, last.in_test
        elif last and nested and index - last.index <= 3:  # a worker's exception, inside its parent's message
            raised.later, last.earlier, last.from_earlier = last, raised, True
        return raised

    def _exception_name(self, index: int, line: Line) -> str:
        if line.from_pytest and line.text.startswith("assert ") and index - 1 not in self.owner:
            return "AssertionError"
        raised = self._open.get(line.rank)
        found = _EXCEPTION.match(line.text)
        if found and found["name"] in ("Error", "Exception") and not raised:
            return ""
        near_frames = raised and raised.frames and (index - self._last_frame[line.rank] <= 6 or raised.final)
        if not found and raised and near_frames and line.indent <= self._lines[raised.start].indent:
            found = _AFTER_FRAMES.match(line.text)
        return found["name"] if found else ""

    def _finish(self, index: int, line: Line, name: str) -> None:
        raised = self._open.pop(line.rank, None) or Raised(index)
        last = self._closed.get(line.rank)
        if not raised.frames and last and index - last.index <= 3 and raised.start == index:
            raised.frames, raised.ignored = last.frames, last.ignored  # a message that quotes another exception
        raised.index, raised.end, raised.name = index, index, name
        raised.in_test = raised.in_test or line.from_pytest
        self.raised.append(raised)
        self.owner[index] = self._closed[line.rank] = raised

    def _is_source(self, index: int, line: Line) -> bool:
        if self._in_pytest_report and not line.from_pytest:
            return not re.search(r"error:|\*\*\*", line.text)
        if re.match(
            r"raise \w|(?:-+> *|→ *)?\d+ ?[|│] ?|-+> *\d+ |warnings\.warn\(|(?:\+ )?(?:echo|print)[ (]", line.text
        ):
            return True
        raised = self._open.get(line.rank)
        if raised and line.shown.rstrip().endswith(("│", "╯")):
            return True
        if not raised or not raised.frames:
            return False
        frame = self._last_frame[line.rank]
        return index - frame <= 8 and line.indent > self._lines[frame].indent
