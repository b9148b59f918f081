"""conda's text files: `conda list --export`, and the addresses of `conda list --explicit`."""

import re

from stackmend.specs.registry import Fit, Reader, lazy
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    if "@EXPLICIT" in source.text and re.search(r"(?m)^[ \t]*@EXPLICIT\s", source.plain + "\n"):
        return Fit.CERTAIN
    entries = [entry for line in source.plain.split("\n") if (entry := line.partition("#")[0].strip("-\t "))]
    # One `=` after the name is conda's way. Two are pip's, unless a build string follows.
    conda_style = [entry for entry in entries if entry.count("=") != 2 * entry.count("==") and " " not in entry]
    built = sum(bool(re.match(r"[\w.:/-]+==?\w[\w.+!*]*=\w", entry)) for entry in conda_style)
    files = sum(entry.endswith((".conda", ".tar.bz2")) and entry.count("-") > 1 for entry in entries)
    if 2 * (built + files) > len(entries):
        return Fit.LIKELY
    if 2 * sum(bool(re.match(r"[\w.:/-]+=\w", entry)) for entry in conda_style) <= len(entries):
        return Fit.NO
    only_conda = r"conda create|# platform:|\w::\w|\b(_libgcc_mutex|libgcc-ng|ca-certificates|cudatoolkit|openssl)="
    return Fit.LIKELY if re.search(only_conda, source.plain) else Fit.NO


READER = Reader(
    recognise,
    read=lazy("conda.export:read_export"),
    editor=lazy("conda.export:ExportEditor"),
    file_names=("spec-file.txt", "conda*.txt", "conda-linux-64.lock"),
    rank=55,
)
