"""Describe changes in plain words."""

from collections.abc import Sequence

from stackmend.model import edit as edits
from stackmend.model.edit import BuildVariable, Change, Edit, RewriteLine, project_in

# For each type of edit: the words when its record has a value, and when it has none.
_WORDS: dict[type[Edit], tuple[str, ...]] = {
    edits.RewriteLine: ("write {value}", "drop {package}"),
    edits.ReplaceChannel: ("use the channel {value} in place of {package}", "drop the channel {package}"),
    edits.BuildRequirement: ("build {package} with {value}",),
    edits.BuildVariable: ("build {package} with {value}",),
    edits.BuildHeaders: ("build {package} with the headers in {value}",),
    edits.IsolateBuild: ("build {package} apart from the environment's headers and compilers",),
    edits.Repack: ("build {package} {value} from its old archive",),
    edits.FixMetadata: ("build {package} with its invalid requirements put right",),
    edits.Bound: ("add {package}{value}",),
    edits.AddPackage: ("add {package}{value}",),
    edits.SetVariable: ("set {package}={value}", "unset {package}"),
    edits.Placeholder: ("set a placeholder for {package} (a risk)",),
    edits.BuildSupply: ("build {package} with {value} from conda-forge",),
    edits.Supply: ("supply {package} {value} from conda-forge", "supply {package} from conda-forge"),
    edits.FromConda: ("take {package} from conda-forge, as {value}",),
    edits.FromPypi: ("take {package} from PyPI, as {value}",),
    edits.UsePython: ("use Python {value}",),
    edits.AsOf: ("as of {value}",),
    edits.Override: ("ignore {package}'s bound on {value} (a risk)",),
    edits.LeaveOut: ("leave out {package} (a risk)",),
    edits.MovePin: ("move the pin of {package} to {value}", "unpin {package}"),
}
_COUNTED: dict[tuple[type[Edit], bool], str] = {
    (edits.RewriteLine, True): "rewrite {count} lines, such as {first}",
    (edits.RewriteLine, False): "drop {count} lines, such as {first}",
    (edits.FromPypi, True): "take {count} packages from PyPI, such as {first}",
}
_MOST_ALIKE = 4


def summary_of(edit: Edit) -> str:
    _, package, value = edit.record
    words = _WORDS[type(edit)][0 if value else -1]
    if isinstance(edit, BuildVariable) and edit.value is None:
        words += " unset"
    if isinstance(edit, RewriteLine) and value and project_in(value) != project_in(package):
        words += " in place of {package}"
    return words.format(package=package, value=value)


def summaries(changes: Sequence[Change]) -> list[str]:
    """Describe each change, but count those that are alike: a freeze or an export may have hundreds."""
    listed, counted = [change.edit for change in changes], []
    for (kind, has_value), words in _COUNTED.items():
        alike = [edit for edit in listed if type(edit) is kind and bool(edit.record.value) == has_value]
        if len(alike) > _MOST_ALIKE:
            counted.append(words.format(count=len(alike), first=alike[0].record.value or alike[0].record.package))
            listed = [edit for edit in listed if edit not in alike]
    return [*counted, *map(summary_of, listed)]
