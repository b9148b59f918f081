"""The command line of conda, mamba and micromamba."""

from collections.abc import Iterator, Sequence

from stackmend.specs.arguments import Argument, arguments

PROGRAMS = ("conda", "mamba", "micromamba")
_ALIASES = {"-c": "--channel", "-f": "--file", "-n": "--name", "-p": "--prefix", "-r": "--root-prefix"}
_WITH_VALUE = {*_ALIASES, *_ALIASES.values(), "--solver", "--clone", "--revision", "--repodata-fn", "--platform"}


def conda_arguments(words: Sequence[str]) -> Iterator[Argument]:
    """Options come under their long names."""
    for option, value, position in arguments(words, _WITH_VALUE):
        yield Argument(_ALIASES.get(option, option), value, position)
