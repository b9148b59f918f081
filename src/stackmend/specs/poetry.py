"""Poetry's version constraints, in the standard's terms."""

import re


def specifier_of(constraint: str) -> str:
    """No specifier can say "or", so of `1.2 || 1.4` this gives the span from the first to the last."""
    options = [_clauses(option) for option in re.split(r"\|\|?", constraint)]
    if len(options) == 1:
        return ",".join(options[0])
    floor = [re.sub(r"^[=~]=(.*?)(\.\*)?$", r">=\1", clause) for clause in options[0] if clause[0] in ">=~"]
    ceiling = [_ceiling(clause) for clause in options[-1] if clause[0] in "<="]
    return ",".join(floor + ceiling)


def _clauses(constraint: str) -> list[str]:
    words = re.sub(r"(?<=[<>=~^]) ", "", " ".join(constraint.split())).replace(",", " ").split()
    return [clause for word in words if word != "*" for clause in _standard(word)]


def _standard(word: str) -> list[str]:
    if found := re.fullmatch(r"([\^~])v?((\d{1,20}(?:\.\d{1,20})*)[^+]*?)(?:\.\*|\+.*)?", word):
        release = [int(part) for part in found[3].split(".")]
        first_nonzero = next((at for at, part in enumerate(release) if part), len(release) - 1)
        fixed = first_nonzero if found[1] == "^" else min(1, len(release) - 1)
        return [f">={found[2]}", f"<{_next(release[: fixed + 1])}"]
    word = re.sub(r"\.x$", ".*", word)
    return [f"=={word.lstrip('=')}" if re.match(r"=?v?\d", word) else word]


def _ceiling(clause: str) -> str:
    if wildcard := re.fullmatch(r"==(\d{1,20}(?:\.\d{1,20})*)\.\*", clause):
        return f"<{_next([int(part) for part in wildcard[1].split('.')])}"
    return clause.replace("==", "<=")


def _next(release: list[int]) -> str:
    return ".".join(map(str, [*release[:-1], release[-1] + 1]))
