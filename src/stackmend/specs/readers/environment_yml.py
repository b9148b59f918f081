"""conda's environment.yml."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    text = source.plain
    if "dependencies" not in text.lower():
        return Fit.NO
    if not re.search(r"""(?im)^[ \t{]*["']?dependencies["']?[ \t]*:[ \t]*(?:$|[#\[&*])""", text):
        return Fit.NO
    first = re.search(r"(?m)^[ \t]*(?!#|---|%)(\S.*)", text)
    return Fit.LIKELY if first and re.match(r"""\{|["']?[\w-]+["']?\s*:""", first[1]) else Fit.NO


READER = Reader(
    recognise,
    read=lazy("conda.environment:read_environment"),
    editor=lazy("conda.editor:EnvironmentEditor"),
    file_names=("environment.yml", "environment.yaml", "*env*.yml", "*env*.yaml", "conda*.yml", "conda*.yaml"),
    rank=10,
)
