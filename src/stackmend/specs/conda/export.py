"""Reading and editing the output of `conda list --export` and `conda list --explicit`."""

import re

from stackmend.model.spec import Ecosystem, Origin, Requirement, Spec
from stackmend.specs import matchspec
from stackmend.specs.builder import SpecBuilder, Unreadable
from stackmend.specs.editor import Editor
from stackmend.specs.listings import finished, installed
from stackmend.specs.pip.file import PipLines, logical_lines
from stackmend.specs.source import Source, as_typed

_ONLY_PIP = r"-|pip\d? install|git\+|.*( @ |;|\[\w+\]|\.whl)|[\w.-]+ ?==[^=]+$"


def read_export(source: Source, *, conda_only: bool = False) -> Spec:
    """Read an export. `conda_only` reads it as `conda install --file` does, for which no line is pip's."""
    builder = SpecBuilder(source.path)
    for text, origin in logical_lines(source):
        entry = builder.expand(as_typed(text)).strip().removeprefix("- ")
        if entry not in ("", "@EXPLICIT", "pip:") and not entry.startswith(("```", "#")):
            _add(entry, origin, builder, conda_only)
    platform = re.search(rf"(?:# platform: *|/)({matchspec.PLATFORM})\b", source.plain)
    is_explicit = any("/" in item.text and item.build for item in builder.requirements if "::" not in item.text)
    return finished(builder, "conda-explicit" if is_explicit else "conda-export", platform[1] if platform else None)


def _add(entry: str, origin: Origin, builder: SpecBuilder, conda_only: bool) -> None:
    if found := re.fullmatch(r"([\w.-]+)==?([^=]+)=(pypi_0|dev_0|<pip>)", entry):
        installed(*found.groups()).add_to(builder, origin)
    elif re.match(_ONLY_PIP, entry) and not (conda_only and matchspec.split(entry)):
        PipLines(builder, origin.path.parent).add(entry, origin)
    else:
        try:
            builder.add(matchspec.parse(entry, origin))
        except Unreadable as problem:
            builder.report_unreadable(problem, origin)
            return
        if address := re.fullmatch(rf"(.+://.+/(?:{matchspec.PLATFORM}|noarch))/[^/]+", entry):
            builder.channels.append(_channel_at(matchspec.channel_of(address[1])))


def _channel_at(address: str) -> str:
    """Return the channel's name, which the user's configuration turns back into a URL."""
    return re.sub(r"^\w+://[^/]+/(t/[^/]+/)?", "", address)


class ExportEditor(Editor):
    def replace(self, requirement: Requirement, text: str) -> bool:
        assert requirement.origin.span
        if not text:
            self.comment_out(requirement.origin.span)
        elif line := self._line(requirement.ecosystem, text):
            self.splices.append((*requirement.origin.span, line))
        else:
            return False
        return True

    def append(self, ecosystem: Ecosystem, text: str) -> bool:
        if line := self._line(ecosystem, text):
            self.add_lines([line])
        return bool(line)

    def set_python(self, version: str) -> bool:
        if "@EXPLICIT" in self.source.text:
            return False
        line = re.search(r"(?m)^[ \t-]*(python(?![\w.-])[^#\n]*?)(?: #.*)?$", self.source.plain)
        if not line:
            self.add_lines([f"python={version}"])
        elif self.spec.python != version:
            self.splices.append((*line.span(1), f"python={version}"))
        return True

    def _line(self, ecosystem: Ecosystem, text: str) -> str | None:
        if self.spec.format == "conda-explicit":  # nothing is solved, so only an address will do
            return text if ecosystem == "conda" and "://" in text else None
        if ecosystem == "conda":
            return re.sub(r"^([\w.-]+)==([^=]+)$", r"\1=\2=*", text)  # as `==` alone would read as pip's
        pin = re.fullmatch(r"([\w.-]+)==([\w.+!]+)", text)
        return f"{pin[1]}={pin[2]}=pypi_0" if pin else None
