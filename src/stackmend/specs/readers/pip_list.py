"""The table that `pip list` prints. Without its heading, it reads as a requirements file that lacks its `==`."""

import re

from stackmend.model.spec import Spec
from stackmend.specs.listings import TableEditor, pip_row, read_table, share_of_rows
from stackmend.specs.registry import Fit, Reader
from stackmend.specs.source import Source


def recognise(source: Source) -> Fit:
    has_heading = re.search(r"(?im)^[|\t ]*Package[|\t ]+Version", source.plain)
    return Fit.LIKELY if has_heading and share_of_rows(source, pip_row) >= 0.5 else Fit.NO


def read(source: Source) -> Spec:
    return read_table(source, pip_row, "pip-list")


READER = Reader(recognise, read, TableEditor, file_names=("pip*list*.txt",), rank=61)
