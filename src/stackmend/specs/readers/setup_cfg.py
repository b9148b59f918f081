"""setuptools' setup.cfg."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    heading = r"(?im)^[ \t]*\[(?:metadata|options(?:\.\w+)?|flake8|bdist_wheel|tool:pytest|aliases|isort)\]"
    if "[" in source.text and re.search(heading, source.plain):
        return Fit.LIKELY
    return Fit.LIKELY if source.path.name == "setup.cfg" else Fit.NO  # it may only configure some other tool


READER = Reader(
    recognise,
    read=lazy("setup_cfg:read_setup_cfg"),
    editor=lazy("setup_cfg:SetupCfgEditor"),
    file_names=("setup.cfg",),
    rank=40,
)
