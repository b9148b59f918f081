"""Check the files that packages installed against their RECORDs."""

import base64
import contextlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path

from stackmend.model.finding import Evidence, Finding
from stackmend.system.distributions import Distribution
from stackmend.system.files import sha256_of
from stackmend.verify.modules import is_namespace_file, is_shipped_by_accident


def shared_files(distributions: Iterable[Distribution]) -> dict[str, list[Distribution]]:
    """Map each path that several packages installed to those packages."""
    distributions = list(distributions)
    counts = Counter(chain.from_iterable(found.record for found in distributions))
    shared = (path for path, count in counts.items() if count > 1)
    return {path: [found for found in distributions if path in found.record] for path in shared}


def overwritten(distributions: Iterable[Distribution]) -> list[Finding]:
    """Warn of packages that install different code at one path. Whichever was installed last wins."""
    clashes = defaultdict(list)
    for path, owners in shared_files(sorted(distributions, key=lambda found: found.name)).items():
        is_code = path.endswith((".py", ".so")) and not is_shipped_by_accident(path.replace("/", "."))
        hashes = {"".join(owner.record[path][:1]) or owner.name for owner in owners}
        if is_code and len(hashes) > 1 and not is_namespace_file(owners[0].root / path):
            clashes[tuple(owner.name for owner in owners)].append(path)
    return [
        Finding(
            rule="packages-overwrite",
            kind="import",
            severity="warning",
            package=names[0],
            summary=f"{' and '.join(names)} overwrite each other's files, so the installed code may be a mixture.",
            evidence=tuple(Evidence(0, path) for path in paths[:3]),
            advice=(f"Keep only one of {', '.join(names)}.",),
        )
        for names, paths in clashes.items()
    ]


def edited_packages(fresh: Iterable[Distribution], installed: Iterable[Distribution]) -> list[str]:
    """Return those of `fresh` whose files are not what their wheels held.

    uv links one copy of a file into its cache and every environment, so an edit in one reaches all.
    """
    suspects = [distribution for distribution in fresh if _is_edited(distribution, {})]
    shared = shared_files(installed) if suspects else {}  # this reads every RECORD
    return [distribution.name for distribution in suspects if _is_edited(distribution, shared)]


def _is_edited(distribution: Distribution, shared: Mapping[str, object]) -> bool:
    # Hashing everything would take longer than installing it. A wheel's metadata is nearly always unpacked last.
    unpacked = (distribution.info / "METADATA").stat().st_mtime_ns
    root = str(distribution.root)
    for path, fields in distribution.record.items():
        if path.startswith(("..", distribution.info.name)) or path in shared:
            continue
        try:
            status = os.stat(f"{root}/{path}")  # noqa: PTH116 (this runs for every installed file)
        except FileNotFoundError:
            continue
        expected, size, *_ = *fields, "", ""
        is_newer = status.st_nlink > 1 and status.st_mtime_ns > unpacked
        if not expected.startswith("sha256="):
            if is_newer and status.st_mtime_ns > unpacked + 10**8:
                return True
        elif is_newer or (status.st_nlink == 1 and str(status.st_size) != size):
            digest = bytes.fromhex(sha256_of(Path(root, path)))
            spellings = (base64.urlsafe_b64encode(digest).rstrip(b"=").decode(), digest.hex())
            if expected.removeprefix("sha256=").rstrip("=") not in spellings:
                return True
    return False


def edited_conda_packages(prefix: Path) -> dict[Path, Path]:
    """Map the record of each conda package whose linked files were edited to the cache's folder that holds them."""
    edited = {}
    for path in prefix.glob("conda-meta/*.json"):
        with contextlib.suppress(OSError, KeyError):
            record = json.loads(path.read_bytes())
            cached = Path(record["extracted_package_dir"])
            unpacked = cached.stat().st_ctime_ns  # the files keep the archive's own dates
            for entry in record["paths_data"]["paths"]:
                status = os.lstat(file := f"{prefix}/{entry['_path']}")
                is_newer = status.st_nlink > 1 and status.st_mtime_ns > unpacked and not file.endswith(".pyc")
                if is_newer and sha256_of(Path(file)) != entry.get("sha256"):
                    edited[path] = cached
    return edited
