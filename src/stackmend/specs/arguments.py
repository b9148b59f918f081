"""Sorting a command's words into options and operands, when only some of its options are known."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple


class Argument(NamedTuple):
    option: str  # "" for an operand
    value: str  # "" for a flag
    position: int  # of the word that holds the value


def arguments(words: Sequence[str], with_value: Collection[str]) -> Iterator[Argument]:
    numbered = enumerate(words)
    for position, word in numbered:
        if not word.startswith("-"):
            yield Argument("", word, position)
            continue
        option, _, value = word.partition("=")
        if not word.startswith("--"):  # short options cluster: -Ur file, -rfile
            at = next((at for at in range(1, len(word)) if f"-{word[at]}" in with_value), None)
            option, value = (word, "") if at is None else (f"-{word[at]}", word[at + 1 :].removeprefix("="))
        if option in with_value and not value:
            position, value = next(numbered, (position, ""))
        yield Argument(option, value, position)
