"""A Dockerfile or Containerfile."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    first = re.search(r"(?m)^[ \t]*[^#\s].*", source.plain)
    if first and re.match(r"(?i)\s*(?:ARG\s+\w|FROM\s+\S+(?!.*\simport\s))", first[0][:1000]):
        return Fit.CERTAIN if re.search(r"(?im)^[ \t]*FROM[ \t]", source.plain) else Fit.NO
    is_pasted = "\nFROM " in source.plain and re.search(r"\n(?:RUN|COPY|WORKDIR) ", source.plain)  # below a title
    return Fit.LIKELY if is_pasted else Fit.NO


READER = Reader(
    recognise,
    read=lazy("docker.environment:read_dockerfile"),
    editor=lazy("docker.editor:DockerfileEditor"),
    file_names=("dockerfile", "containerfile", "dockerfile*", "*.dockerfile"),
    rank=70,
)
