"""The table that `conda list` prints, with or without its heading."""

import re

from stackmend.model.spec import Spec
from stackmend.specs.listings import TableEditor, conda_row, read_table, share_of_rows
from stackmend.specs.registry import Fit, Reader
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    has_rows = re.search(r"[ \t](?:<pip>|\w{0,40}_\d+)(?:[ \t]|$)|Version\s{1,80}Build", source.plain, re.MULTILINE)
    return Fit.LIKELY if has_rows and share_of_rows(source, conda_row) > 0.6 else Fit.NO


def read(source: Source) -> Spec:
    return read_table(source, conda_row, "conda-list")


READER = Reader(recognise, read, TableEditor, file_names=("conda*list*.txt",), rank=60)
