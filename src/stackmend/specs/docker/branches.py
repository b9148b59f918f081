"""Which parts of a script's `if`s would run. Where that cannot be told, all of them count."""

from typing import NamedTuple

from stackmend.specs.shell import UNKNOWN, Word


class _Branch(NamedTuple):
    skipped: bool
    settled: bool  # no later branch of this `if` can run


class Branches:
    def __init__(self) -> None:
        self.open: list[_Branch] = []

    @property
    def skipping(self) -> bool:
        return bool(self.open) and self.open[-1].skipped

    def past_keywords(self, words: list[Word]) -> list[Word]:
        """Act on a command's leading keywords, and return the rest of it."""
        for at, word in enumerate(words):
            if word.text in ("if", "elif"):
                settled = self.open.pop().settled if word.text == "elif" and self.open else self.skipping
                holds = _test(words[at + 1 :])
                self.open.append(_Branch(skipped=settled or holds is False, settled=settled or holds is True))
                return []
            if word.text == "else" and self.open:
                self.open[-1] = _Branch(skipped=self.open[-1].settled, settled=True)
            elif word.text == "fi":
                self.open[-1:] = []
            elif word.text != "then":
                return words[at:]
        return []


def _test(words: list[Word]) -> bool | None:
    """The outcome of `[ "$A" = b ]`, `[ -n "$A" ]` and the like."""
    texts = [word.text for word in words]
    if not texts or texts[0] not in ("[", "[[", "test") or any(UNKNOWN in text or "*" in text for text in texts):
        return None
    match [text for text in texts[1:] if text not in ("]", "]]")]:
        case [left, "=" | "==" | "!=" as operator, right]:
            return (left == right) == (operator != "!=")
        case ["-n" | "-z" as operator, text]:
            return bool(text) == (operator == "-n")
    return None
