"""Which wheels predate NumPy 2."""

from dataclasses import dataclass

from stackmend.knowledge.tables import table


@dataclass(frozen=True, slots=True)
class Numpy2Support:
    since: str
    bounded_since: str | None  # from here up to `since`, its own metadata keeps NumPy 2 out
    imports_anyway: bool


def numpy2_support() -> dict[str, Numpy2Support]:
    known = table("numpy2")
    return {
        name: Numpy2Support(since, bounded or None, name in known["import-anyway"])
        for name, (since, bounded) in known["wheels"].items()
    }
