"""Read a release that has no wheel as if it had one. A source archive cannot be read in parts, so it must be small."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator

from packaging.version import Version

from stackmend.backends.http import Http, local_path
from stackmend.backends.index import Listed
from stackmend.backends.links import name_and_version
from stackmend.backends.remote_wheel import RemoteWheel, UnreadableWheel
from stackmend.model.version import as_version

MAX_SIZE = 2**22
MAX_UNPACKED = 2**28
_PYTHON = (".py", ".pyi", ".pyx")
_COMPILED = (".c", ".cc", ".cpp", ".cu", ".f", ".f90", ".rs")


def sdists_by_version(files: Iterable[Listed]) -> dict[Version, Listed]:
    """Choose a source archive of each final release that is not yanked."""
    found = {}
    for file in files:
        version = as_version((name_and_version(file.filename) or ("", ""))[1])
        if version and not (version.is_prerelease or file.yanked or file.filename.endswith(".whl")):
            found[version] = file
    return found


def open_sdist(file: Listed, http: Http, *, max_size: int = MAX_SIZE, pure: bool = True) -> RemoteWheel:
    """Lay an archive's Python files out as a wheel. With `pure`, refuse one whose build may make more modules."""
    content = io.BytesIO()
    try:
        with zipfile.ZipFile(content, "w") as wheel:
            for path, source in _python_files(_fetch(file.url, http, max_size), pure).items():
                inner = path.partition("/")[2].removeprefix("src/")
                wheel.writestr(inner, source)
                if inner.endswith(".pyx"):
                    wheel.writestr(inner.removesuffix("pyx") + "so", b"")
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, OSError) as error:
        raise UnreadableWheel(str(error)) from error
    return RemoteWheel(content, http)


def _fetch(url: str, http: Http, max_size: int) -> io.BytesIO:
    if path := local_path(url):
        reply = (path.read_bytes(), 0) if path.stat().st_size <= max_size else None
    else:
        reply = http.byte_range(url, 0, max_size - 1)
    if reply is None or reply[1] > max_size:
        raise UnreadableWheel(f"it is larger than {max_size} bytes, or the server does not serve ranges")
    return io.BytesIO(reply[0])


def _python_files(archive: io.BytesIO, pure: bool) -> dict[str, bytes]:
    files = {}
    for path, content in _members(archive):
        if pure and path.endswith(_COMPILED):
            raise UnreadableWheel(f"it compiles {path}")
        if path.endswith(_PYTHON):
            files[path] = content
    return files


def _members(archive: io.BytesIO) -> Iterator[tuple[str, bytes]]:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zipped:
            _limit(sum(member.file_size for member in zipped.infolist()))
            yield from ((name, zipped.read(name)) for name in zipped.namelist())
        return
    archive.seek(0)
    with tarfile.open(fileobj=archive) as tar:
        for member in tar:
            _limit(member.offset_data + member.size)
            if member.isfile() and (opened := tar.extractfile(member)):
                yield member.name, opened.read()


def _limit(unpacked: int) -> None:
    if unpacked > MAX_UNPACKED:
        raise UnreadableWheel(f"it unpacks to more than {MAX_UNPACKED} bytes")
