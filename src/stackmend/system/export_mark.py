"""How an export of a lock is known: such a file is ours to replace, and is not the user's spec."""

from pathlib import Path

EXPORT_HEADER = "# Exported by stackmend from its lock.\n"


def is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(EXPORT_HEADER)) == EXPORT_HEADER.encode()
