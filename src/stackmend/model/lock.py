"""All that `sync` needs to make an environment again, with no search."""

import re
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from urllib.parse import unquote, urlsplit

from stackmend.model.edit import Change
from stackmend.model.request import BuildRequest, TorchWish
from stackmend.model.spec import IndexOptions


@dataclass(frozen=True, kw_only=True, slots=True)
class CondaPackage:
    name: str
    version: str
    build: str
    url: str
    sha256: str
    depends: tuple[str, ...] = ()

    @property
    def needs(self) -> list[str]:
        return [re.split(r"[^\w.-]", text, maxsplit=1)[0] for text in self.depends]


@dataclass(frozen=True, kw_only=True, slots=True)
class Archive:
    url: str
    sha256: str

    @property
    def filename(self) -> str:
        return unquote(urlsplit(self.url).path.rpartition("/")[2])


@dataclass(frozen=True, kw_only=True, slots=True)
class Recipe:
    """Everything that goes into one source build. Wheels are cached by it."""

    requires: tuple[str, ...] = ()  # exact pins of the whole build environment
    conda: tuple[CondaPackage, ...] = ()
    variables: tuple[str, ...] = ()  # "NAME=text", or a bare "NAME" to unset it
    headers: tuple[str, ...] = ()  # folders under the build's site-packages, which the compiler searches
    config_settings: tuple[str, ...] = ()  # "key=value"
    patches: tuple[str, ...] = ()  # the text of each
    replacements: tuple[tuple[str, str, str], ...] = ()  # a file of the source, a text in it, and its new text
    uses_environment: bool = False  # built against the environment's conda or provided packages


@dataclass(frozen=True, kw_only=True, slots=True)
class Built:
    wheel: Path
    recipe: Recipe
    log: str
    seconds: float  # that the build took, however long ago


@dataclass(frozen=True, kw_only=True, slots=True)
class Package:
    """A PyPI package. With no `wheels`, it is built by `recipe` from `sdist` or `source`."""

    name: str
    version: str
    wheels: tuple[Archive, ...] = ()
    sdist: Archive | None = None
    source: str | None = None  # a folder, or "git+URL@commit", perhaps with "#subdirectory=folder"
    subdirectory: str = ""  # of `sdist`, where the project is not at its top
    editable: bool = False
    direct: bool = False  # its archive was named by address, not found in an index
    recipe: Recipe | None = None

    @property
    def archives(self) -> tuple[Archive, ...]:
        """The files, any one of which it can be installed from."""
        return self.wheels or ((self.sdist,) if self.sdist else ())

    @property
    def git(self) -> tuple[str, str, str]:
        """The repository, commit and subdirectory of a Git `source`."""
        address, _, subdirectory = (self.source or "").removeprefix("git+").partition("#subdirectory=")
        repository, _, commit = address.rpartition("@")
        return repository, commit, subdirectory


@dataclass(frozen=True, kw_only=True, slots=True)
class BuildOptions:
    """Those options of `stackmend build` that choose what is built."""

    python: str | None = None
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    provided: tuple[str, ...] = ()
    torch: TorchWish = "auto"
    entries: tuple[str, ...] = ()
    as_of: str = ""
    code: bool = True
    allow_unpin: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Lock:
    """One environment: an entry of a lock file. Its paths are absolute here, and relative in the file."""

    python: str
    platform: str  # such as "linux-x86_64"
    verified_on: str = ""  # the machine on which it was seen to work
    built_for: str = ""  # the target's GPUs
    source: str = ""  # the folder, script or spec that `build` was given
    spec: str = ""
    other_specs: tuple[str, ...] = ()  # those that it includes, or that were merged with it
    spec_digest: str = ""
    options: BuildOptions = BuildOptions()
    packages: tuple[Package, ...] = ()
    conda: tuple[CondaPackage, ...] = ()
    conda_prefix: bool = False  # the environment is a conda prefix; otherwise a venv, with any conda packages inside
    provided: tuple[str, ...] = ()  # "name==version" of what the site supplies
    variables: tuple[str, ...] = ()  # set at activation; "${PREFIX}" stands for the conda packages' prefix
    requested: tuple[str, ...] = ()  # the packages whose modules must import
    no_deps: tuple[str, ...] = ()  # installed with --no-deps: what they require need not be there
    waived: tuple[str, ...] = ()  # overridden by the spec, or left out: what others require of them need not hold
    substituted: tuple[str, ...] = ()  # variables whose values are in addresses, and are stored as ${NAME}
    index: IndexOptions = IndexOptions()  # without credentials
    changes: tuple[Change, ...] = ()
    inputs: str = ""  # format 1's digest of the spec and options, which nothing uses now

    @property
    def torch_build(self) -> str:
        """The kind of torch that it has: "cpu", "cu121", "rocm6.1", "cuda" where that has no number, or none."""
        for conda in self.conda:
            if conda.name == "pytorch":
                return "cuda" if "cuda" in conda.build else "cpu"
        for package in self.packages:
            if package.name == "torch":
                if build := re.search(r"\+(cpu|cu\d+|rocm[\d.]*\d|xpu)", package.version):
                    return build[1]
                # PyPI's wheels have CUDA on x86-64, and elsewhere only if they bring NVIDIA's libraries.
                has_cuda = self.platform == "linux-x86_64" or any(
                    item.name.startswith("nvidia-") for item in self.packages
                )
                return "cuda" if has_cuda else "cpu"
        return ""


def as_last_built(lock: Lock, request: BuildRequest) -> BuildRequest:
    """Return `request` with the options that an entry was built with."""
    options = lock.options
    as_of = date.fromisoformat(options.as_of) if options.as_of[:1].isdigit() else None
    return replace(
        request,
        source=Path(lock.source) if lock.source else None,
        python=options.python,
        extras=options.extras,
        groups=options.groups,
        without=options.without,
        provided=options.provided,
        torch=options.torch,
        entries=tuple(map(Path, options.entries)),
        as_of="now" if options.as_of == "now" else as_of,
        code=options.code,
        allow_unpin=options.allow_unpin,
    )
