"""Errors that end a command. `cli.group` prints them and exits."""

from pathlib import Path


class StackmendError(Exception):
    exit_code = 1


class InputError(StackmendError):
    """Something that the user gave us cannot be read or used."""

    exit_code = 2

    def __init__(self, cause: str, path: Path | str | None = None, line: int | None = None) -> None:
        self.cause, self.path, self.line = cause, path, line
        place = f"{path}:{line}: " if path and line else f"{path}: " if path else ""
        super().__init__(place + cause)


class Blocked(StackmendError):
    """The network, the disk or permissions are in the way. That is no fault of the spec, so it is never repaired."""

    def __init__(self, cause: str, log: str = "") -> None:
        self.log = log
        super().__init__(cause)


class CannotExtend(Exception):
    """Adding packages to the published environment is not enough, or is not known to be."""
