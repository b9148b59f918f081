"""The closed vocabulary of repairs."""

from dataclasses import dataclass
from typing import Literal

EditKind = Literal[
    "rewrite",  # the user's line for `package` becomes `value`; "" drops it
    "channel",  # the conda channel `package` becomes `value`; "" drops it
    "build-requirement",  # `package` is built with the requirement `value`, such as "Cython<3"
    "build-variable",  # `package` is built with `value`, "NAME=text"; a bare "NAME" unsets it
    "repack",  # `package` is built from an archive of a kind that uv no longer reads
    "mend-metadata",  # `package` is built with requirement strings that today's tools reject put right
    "bound",  # `package`, which the user did not pin, must satisfy the specifier `value`
    "add",  # `package` is installed too, with the specifier `value`, which may be ""
    "variable",  # activation sets the variable `package` to `value`; "" unsets it
    "build-supply",  # `package` is built with the conda-forge spec `value`, such as "cmake<4"
    "supply",  # the environment gets `package` from conda-forge, with the version constraint `value`
    "from-conda",  # the PyPI requirement `package` is met by the conda spec `value`
    "from-pypi",  # the conda requirement `package` is met by the PyPI requirement `value`
    "python",  # the Python is `value`, such as "3.9"
    "override",  # the bound that `package` puts on its dependency `value` is ignored
    "move-pin",  # the user's pin of `package` becomes the specifier `value`; needs consent
]

COST: dict[EditKind, int] = {
    "rewrite": 1,
    "channel": 1,
    "build-requirement": 2,
    "build-variable": 2,
    "repack": 2,
    "mend-metadata": 2,
    "bound": 3,
    "add": 3,
    "variable": 3,
    "build-supply": 4,
    "supply": 4,
    "from-conda": 4,
    "from-pypi": 4,
    "python": 5,
    "override": 6,
    "move-pin": 7,
}


@dataclass(frozen=True, slots=True, order=True)
class Edit:
    kind: EditKind
    package: str = ""  # normalised. In a finding, "" on a build edit means the package that was being built.
    value: str = ""

    @property
    def changes_a_build(self) -> bool:
        return self.kind.startswith("build-") or self.kind in ("mend-metadata", "repack")


# A build does not see the headers, libraries and compilers of the environment's conda packages.
APART = Edit("build-variable", value="CONDA_PREFIX")
