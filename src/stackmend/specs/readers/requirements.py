"""pip's requirements files and freezes. Whatever no other reader claims is read as one."""

from stackmend.model.errors import InputError
from stackmend.model.spec import Spec
from stackmend.specs.draft import Draft
from stackmend.specs.pip.editor import PipEditor
from stackmend.specs.pip.file import PipLines
from stackmend.specs.registry import Fit, Reader
from stackmend.specs.source import Source


def read(source: Source) -> Spec:
    draft = Draft(source.path)
    PipLines(draft, source.path.parent).read(source)
    unread = [item for item in draft.findings if item.rule in ("not-a-requirement", "invalid-requirement")]
    pinned = sum(item.version is not None for item in draft.requirements)
    if len(unread) > len(draft.requirements) + 3 * pinned:  # in prose, only a lone word passes for a requirement
        first = unread[0]
        cause = first.summary.partition(": ")[2].removesuffix(".")
        if first.rule == "not-a-requirement":
            cause = "this is not a requirement, and the file is in no other format that stackmend reads"
        raise InputError(cause, source.path, first.evidence[0].line)
    return draft.spec("requirements")


READER = Reader(
    recognise=lambda source: Fit.FALLBACK,
    read=read,
    editor=PipEditor,
    file_names=("requirements.txt", "requirements*.txt", "requirements*.in", "*requirement*.txt"),
    rank=20,
)
