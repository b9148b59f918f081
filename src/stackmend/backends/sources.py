"""Getting a package's source into a folder, ready to build."""

import base64
import configparser
import contextlib
import filecmp
import os
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from stackmend.backends.http import Http
from stackmend.backends.index import PackageIndex
from stackmend.backends.links import name_and_version
from stackmend.model.errors import Blocked
from stackmend.model.lock import Archive, Package
from stackmend.system.files import sha256_of
from stackmend.system.process import run

Replacement = tuple[str, str, str]

_METADATA_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "*requirements*.txt", "requirements/*.txt")
# pip before 24.1 and setuptools before 67 took ">=3." and ">=1.2.*" as ">=3" and ">=1.2".
_LAX_BOUND = re.compile(r"""([\w.\[\]-]*\s?(?:[<>~]=|[<>])\s?\d+(?:\.\d+)*)(?:\.\*|\.|\*)(?=["',;)]|$)""", re.MULTILINE)


class BadSource(Exception):
    """The source cannot be unpacked or patched."""


def download(archive: Archive, http: Http, cache: Path) -> Path:
    """Download the archive into the cache, and check its hash."""
    kept = cache / "downloads" / archive.sha256 / Path(archive.filename).name
    if archive.sha256 and kept.exists():
        return kept
    (cache / "downloads").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache / "downloads") as folder:
        draft = Path(folder, kept.name)
        try:
            http.download(archive.url, draft)
        except Blocked:
            if not (archive.sha256 and (url := _listed_url(archive, http, cache))):
                raise
            http.download(url, draft)
        found = sha256_of(draft)
        if archive.sha256 and found != archive.sha256:
            raise Blocked(f"hash mismatch: {http.shown(archive.url)} has SHA-256 {found}, not {archive.sha256}")
        kept = cache / "downloads" / found / kept.name
        kept.parent.mkdir(exist_ok=True)
        return draft.replace(kept)


def _listed_url(archive: Archive, http: Http, cache: Path) -> str | None:
    """Find the same file in this site's indexes: a locked link may have been signed, or be out of reach."""
    name, _ = name_and_version(archive.filename) or ("", "")
    with contextlib.suppress(Blocked):
        for file in PackageIndex(http.options, cache, http).files(name) if name else ():
            if file.filename == archive.filename and file.url != archive.url:
                return file.url
    return None


def source_tree(package: Package, http: Http, cache: Path, folder: Path) -> Path:
    if package.sdist:
        return _inside(_unpack(download(package.sdist, http, cache), folder), package.subdirectory)
    if package.source and package.source.startswith("git+"):
        return _check_out(package, http, folder)
    if not Path(package.source or "").is_dir():
        raise BadSource(f"The folder {package.source} is not there.")
    return Path(package.source or "")


@contextlib.contextmanager
def left_as_it_was(tree: Path, spare: Path) -> Iterator[None]:
    """Put back the files of a user's folder that build tools write over, since Git may be tracking them."""
    with _egg_info_kept(tree, spare / "egg-info"), _generated_files_kept(tree, spare):
        yield


@contextlib.contextmanager
def _generated_files_kept(tree: Path, spare: Path) -> Iterator[None]:
    """Keep Cython's output, and the two lists that pbr makes from Git's log."""
    cython = (path for depth in range(4) for path in tree.glob("[!.]*/" * depth + "*.pyx"))
    paths = [
        tree / "AUTHORS",
        tree / "ChangeLog",
        *(path.with_suffix(end) for path in cython for end in (".c", ".cpp")),
    ]
    spare.mkdir(exist_ok=True)
    copies = {path: shutil.copy2(path, spare / str(number)) for number, path in enumerate(filter(Path.is_file, paths))}
    try:
        yield
    finally:
        for path, copy in copies.items():
            if not (path.exists() and filecmp.cmp(path, copy)):
                shutil.copy2(copy, path)


@contextlib.contextmanager
def _egg_info_kept(tree: Path, spare: Path) -> Iterator[None]:
    """Keep the egg-info, which setuptools writes even for a wheel."""

    def found() -> list[Path]:
        paths = (*tree.glob("*.egg-info"), *tree.glob("*/*.egg-info"))
        return [path for path in paths if path.is_dir() and not path.is_symlink()]

    copies = {path: shutil.copytree(path, spare / str(number), symlinks=True) for number, path in enumerate(found())}
    try:
        yield
    finally:
        for path in found():
            shutil.rmtree(path, ignore_errors=True)
        for path, copy in copies.items():
            if not path.exists():  # or the folder is read-only, and nothing was changed
                shutil.copytree(copy, path, symlinks=True)


def lax_bounds(tree: Path) -> tuple[Replacement, ...]:
    return tuple(
        dict.fromkeys(
            (str(path.relative_to(tree)), match[0], match[1])
            for pattern in _METADATA_FILES
            for path in sorted(tree.glob(pattern))
            for match in _LAX_BOUND.finditer(path.read_text(encoding="latin-1"))
        )
    )


def alter(tree: Path, replacements: Iterable[Replacement], patches: Iterable[str]) -> None:
    for name, old, new in replacements:
        path = (tree / name).resolve()
        if not path.is_relative_to(tree.resolve()) or not path.is_file():
            raise BadSource(f"The source has no file {name}.")
        whole = re.compile(re.escape(old.encode()) + rb"(?![\d*])")
        path.write_bytes(whole.sub(new.encode().replace(b"\\", b"\\\\"), path.read_bytes()))
    for text in patches:
        patch = tree.parent / "change.patch"
        patch.write_text(text, encoding="utf-8", errors="surrogateescape")
        commands = (["patch", "--batch", "--forward", f"-p{level}", "-i", str(patch)] for level in (1, 0, 2))
        fitting = [words for words in commands if run([*words, "--dry-run"], timeout=60, cwd=tree).ok]
        if not fitting or not run(fitting[0], timeout=60, cwd=tree).ok:
            raise BadSource(f"A patch does not apply, or there is no `patch` program:\n{text[:400]}")


def build_in_parallel(tree: Path, jobs: int) -> None:
    """Have setuptools compile several extensions at once. Before version 65, only setup.cfg can say so."""
    settings = configparser.RawConfigParser()
    settings.read(tree / "setup.cfg", encoding="utf-8")
    settings.read_dict({"build_ext": {"parallel": str(jobs)}})
    with (tree / "setup.cfg").open("w", encoding="utf-8") as file:
        settings.write(file)


def _unpack(archive: Path, folder: Path) -> Path:
    try:
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, folder, "zip")
        else:
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise BadSource(f"{archive.name} cannot be unpacked: {error}") from None
    folders = [path for path in folder.iterdir() if path.is_dir()]
    return folders[0] if len(folders) == 1 and not (folder / "setup.py").exists() else folder


def _check_out(package: Package, http: Http, folder: Path) -> Path:
    repository, commit, subdirectory = package.git
    if not re.fullmatch(r"\w[\w./+-]*", commit):
        raise BadSource(f"{commit!r} is not a Git revision.")
    variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    if login := http.credentials.known(repository):  # in a variable: any user of a login node can read a command line
        count, server = int(variables.get("GIT_CONFIG_COUNT") or 0), "/".join(repository.split("/")[:3])
        variables["GIT_CONFIG_COUNT"] = str(count + 1)
        variables[f"GIT_CONFIG_KEY_{count}"] = f"http.{server}/.extraHeader"
        variables[f"GIT_CONFIG_VALUE_{count}"] = (
            f"Authorization: Basic {base64.b64encode(':'.join(login).encode()).decode()}"
        )
    for words in (
        ["clone", "--quiet", "--no-checkout", "--", repository, str(folder)],
        ["-C", str(folder), "checkout", "--quiet", commit],
        ["-C", str(folder), "submodule", "update", "--quiet", "--init", "--recursive"],
    ):
        if not (ran := run(["git", *words], timeout=1800, env=variables)).ok:
            raise Blocked(http.shown(f"{repository} could not be checked out at {commit[:12]}"), http.shown(ran.output))
    return _inside(folder, subdirectory)


def _inside(tree: Path, subdirectory: str) -> Path:
    folder = tree / subdirectory
    if not (folder.is_dir() and folder.resolve().is_relative_to(tree.resolve())):
        raise BadSource(f"The source has no folder {subdirectory}.")
    return folder
