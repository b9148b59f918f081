"""What stackmend keeps on disk."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Holding:
    name: str
    holds: str
    size: int


@dataclass(frozen=True, slots=True)
class Holdings:
    cache: Path
    parts: tuple[Holding, ...]
    environments: tuple[Holding, ...]
