"""Changes in plain words."""

from collections.abc import Sequence

from stackmend.model.change import Change
from stackmend.model.edit import APART, Edit, EditKind
from stackmend.model.plan import project_in

_WORDS: dict[EditKind, str] = {
    "rewrite": "write {value}",
    "channel": "use the channel {value} in place of {package}",
    "build-requirement": "build {package} with {value}",
    "build-variable": "build {package} with {value}",
    "repack": "build {package} {value} from its old archive",
    "mend-metadata": "build {package} with its invalid requirements put right",
    "bound": "add {package}{value}",
    "add": "add {package}{value}",
    "variable": "set {package}={value}",
    "build-supply": "build {package} with {value} from conda-forge",
    "supply": "supply {package} {value} from conda-forge",
    "from-conda": "take {package} from conda-forge, as {value}",
    "from-pypi": "take {package} from PyPI, as {value}",
    "python": "use Python {value}",
    "override": "ignore {package}'s bound on {value} (a risk)",
    "move-pin": "move the pin of {package} to {value}",
}
_WITH_NO_VALUE: dict[EditKind, str] = {
    "rewrite": "drop {package}",
    "channel": "drop the channel {package}",
    "variable": "unset {package}",
    "supply": "supply {package} from conda-forge",
    "move-pin": "unpin {package}",
}
_FOLDED: dict[tuple[EditKind, bool], str] = {
    ("rewrite", True): "rewrite {count} lines, such as {first}",
    ("rewrite", False): "drop {count} lines, such as {first}",
    ("from-pypi", True): "take {count} packages from PyPI, such as {first}",
}
_MOST_ALIKE = 4


def summary_of(edit: Edit) -> str:
    if (edit.kind, edit.value) == (APART.kind, APART.value):
        return f"build {edit.package} apart from the environment's headers and compilers"
    words = _WORDS[edit.kind] if edit.value else _WITH_NO_VALUE.get(edit.kind, _WORDS[edit.kind])
    if edit.kind == "build-variable" and "=" not in edit.value:
        words += " unset"
    if edit.kind == "rewrite" and edit.value and project_in(edit.value) != project_in(edit.package):
        words += " in place of {package}"
    return words.format(package=edit.package, value=edit.value)


def summaries(changes: Sequence[Change]) -> list[str]:
    """A freeze or an export may have hundreds of lines changed alike, which are then counted instead of listed."""
    edits, counted = [change.edit for change in changes], []
    for (kind, has_value), words in _FOLDED.items():
        alike = [edit for edit in edits if edit.kind == kind and bool(edit.value) == has_value]
        if len(alike) > _MOST_ALIKE:
            counted.append(words.format(count=len(alike), first=alike[0].value or alike[0].package))
            edits = [edit for edit in edits if edit not in alike]
    return [*counted, *map(summary_of, edits)]
