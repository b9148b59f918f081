"""One log with its structure worked out: marks, tracebacks, and how far the work went on after each line."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from stackmend.diagnose.context import Context
from stackmend.diagnose.lines import Line
from stackmend.diagnose.marks import CHATTER, MARKS_BY_PHRASE, PROGRESS, Mark
from stackmend.diagnose.matching import compiled
from stackmend.diagnose.tracebacks import Tracebacks

_PROBE_FILE = (
    r"conftest\.(?:c|o|f)|_configtest|cmTC_|CMakeTmp|CMakeScratch|meson-private/tmp|/(?:flagcheck|test_?\w*flag\w*)\.c"
)
_PROBE_VERDICT = r"^failure\.$|^configure:\d+: (?:\$\? = |result: )|\(ignored\)$|\.\.\. no$"
_EXCUSED = r"^(?:XFAIL|SKIPPED|XPASS)|\b(?:XFAIL|SKIPPED|PASSED)\b"


class Log:
    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.texts = [line.text for line in lines]
        self.whole = "\n".join(self.texts)
        self._offsets = list(accumulate((len(text) + 1 for text in self.texts), initial=0))
        self.tracebacks = Tracebacks(lines)
        self.context = Context(self.texts, self.whole)
        self.marks = self._marks()
        steps = (self._is_progress(index, text) for index, text in enumerate(self.texts))
        self._progress = list(accumulate(steps, initial=0))

    def holding(self, phrase: str) -> list[int]:
        """The lines that hold a phrase."""
        found, at = [], self.whole.find(phrase)
        while at >= 0:
            found.append(bisect_right(self._offsets, at) - 1)
            at = self.whole.find(phrase, self._offsets[found[-1] + 1])
        return found

    def _marks(self) -> dict[int, Mark]:
        marks: dict[int, Mark] = {}
        for phrase, patterns in MARKS_BY_PHRASE.items():
            for index in self.holding(phrase):
                for mark, pattern in patterns:
                    if index not in self.tracebacks.quoted and compiled(pattern).search(self.texts[index]):
                        marks.setdefault(index, mark)
        return {index: marks[index] for index in sorted(marks) if not self._ends_a_probe(index, marks[index])}

    def _ends_a_probe(self, index: int, mark: Mark) -> bool:
        return mark is Mark.FAILING and self.is_probe(index)

    def _is_progress(self, index: int, text: str) -> bool:
        inert = index in self.marks or index in self.tracebacks.quoted or index in self.tracebacks.owner
        if index in self.tracebacks.owner and self.tracebacks.owner[index].index != index:
            inert = index in self.marks
        return not inert and bool(PROGRESS.search(text, 0, 160))

    def progress_between(self, start: int, end: int) -> int:
        return self._progress[end] - self._progress[start + 1] if end > start else 0

    def last_marked(self, *marks: Mark) -> int:
        return max((index for index, mark in self.marks.items() if mark in marks), default=-1)

    def is_probe(self, index: int) -> bool:
        """Whether the line comes from a trial compile, whose failure is an answer and not an error."""
        if re.search(_PROBE_FILE, self.texts[index]):
            return True
        after = self.texts[index + 1 : index + 5]
        return any(re.search(_PROBE_VERDICT, text) for text in after) and not self.texts[index].startswith("error:")

    def is_chatter(self, index: int) -> bool:
        return bool(re.search(CHATTER, self.texts[index]))

    def is_excused(self, index: int) -> bool:
        """Whether the line only quotes an error, or reports one that was expected."""
        raised = self.tracebacks.owner.get(index)
        ignored = raised is not None and raised.ignored and raised.index == index
        return ignored or index in self.tracebacks.quoted or bool(re.search(_EXCUSED, self.texts[index]))

    def is_building(self, index: int) -> bool:
        raised = self.tracebacks.owner.get(index)
        return self.context.at(index).building or bool(raised and raised.in_build)


def next_at_or_after(indexes: Sequence[int], index: int, default: int) -> int:
    at = bisect_left(indexes, index)
    return indexes[at] if at < len(indexes) else default
