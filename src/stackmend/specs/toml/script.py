"""Reading and editing the `# /// script` block of a Python file (PEP 723)."""

import re

from stackmend.model.spec import Spec
from stackmend.specs.project import Project
from stackmend.specs.recognise import SCRIPT_OPENING
from stackmend.specs.source import Source, Span, Splice
from stackmend.specs.toml.document import Document
from stackmend.specs.toml.editor import TomlEditor
from stackmend.specs.toml.pyproject import read_array
from stackmend.specs.toml.uv import UvProject

_CONTENT = re.compile(r"(?m)((?:#(?: .*)?\n)*)# /// *$")


def read_script(source: Source) -> Spec:
    document, project = _document(source), Project(source)
    project.builder.python = document.text("requires-python").replace(" ", "") or None
    read_array(project, document, ("dependencies",), None)
    UvProject(project, document).apply()
    return project.spec("pep723")


def _block(source: Source) -> Span:
    first, *others = re.finditer(SCRIPT_OPENING, source.plain)
    if not (content := _CONTENT.match(source.plain, first.end())):
        raise source.error("no line `# ///` ends this block, or a line in it is not a comment", first.start())
    if others:
        raise source.error("a script may have only one `# /// script` block", others[0].start())
    return content.span(1)


def _document(source: Source) -> Document:
    """Parse the block as TOML. All else becomes spaces, so that its offsets are the file's."""
    start, end = _block(source)
    text = re.sub(r".", " ", source.text[:start]) + re.sub(r"(?m)^#", " ", source.plain[start:end])
    return Document(Source(source.path, text))


class ScriptEditor(TomlEditor):
    def __init__(self, source: Source, spec: Spec) -> None:
        super().__init__(_document(source).source, spec)
        self.source = source
        self.list, self.python = ("dependencies",), ("requires-python",)

    def finish(self) -> list[Splice]:
        if not (splices := super().finish()):
            return []
        start, end = _block(self.source)
        lines = splices[0][2].split("\n")[self.source.line_number(start) - 1 :]
        lines = [line.removeprefix("  ") for line in "\n".join(lines).rstrip().split("\n")]
        return [(start, end, "".join(f"# {line}".rstrip() + "\n" for line in lines))]
