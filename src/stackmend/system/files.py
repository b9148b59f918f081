"""Files that are whole or absent, whenever the process dies."""

import hashlib
import os
from pathlib import Path


def write_atomically(path: Path, content: str | bytes) -> None:
    path = path.resolve()  # write through a symlink, not over it
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content.encode(errors="surrogateescape") if isinstance(content, str) else content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


def digest_of(*values: object) -> str:
    """A short name for values whose `repr` is stable."""
    return hashlib.sha256(repr(values).encode(errors="surrogateescape")).hexdigest()[:20]
