"""Which wheels predate NumPy 2."""

from dataclasses import dataclass

from stackmend.knowledge.tables import table


@dataclass(frozen=True, slots=True)
class Numpy2Support:
    since: str
    bounded_since: str | None  # from here up to `since`, its own metadata keeps NumPy 2 out


def numpy2_support() -> dict[str, Numpy2Support]:
    return {name: Numpy2Support(since, bounded or None) for name, (since, bounded) in table("numpy2")["wheels"].items()}
