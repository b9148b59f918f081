"""A header, library or program is missing."""

from collections.abc import Iterator

from stackmend.knowledge.supplies import missing_files, supplier_of
from stackmend.model.edit import Edit
from stackmend.repair.case import Case, Move


def supplies(case: Case) -> Iterator[Move]:
    for supply in filter(None, map(supplier_of, missing_files(case.failure.log)[:3])):
        if supply.tool and case.failure.stage == "build":
            yield case.move(Edit("build-supply", value=supply.conda))
        else:
            yield case.move(Edit("supply", supply.conda))
