"""Where stackmend keeps things."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """The root of all that is cached, the back ends' caches included."""
    if chosen := os.environ.get("STACKMEND_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    usual = platformdirs.user_cache_path("stackmend")
    nearest = next(folder for folder in (usual, *usual.parents) if os.path.exists(folder))  # noqa: PTH110 (never raises)
    return usual if os.access(nearest, os.W_OK) else _private_temporary_folder()


def _private_temporary_folder() -> Path:
    """For compute nodes that mount the home folder read-only."""
    import tempfile

    folder = Path(tempfile.gettempdir(), f"stackmend-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    # Someone else may have made it first, and what is cached gets run.
    return folder if folder.lstat().st_uid == os.getuid() else Path(tempfile.mkdtemp(prefix="stackmend-"))
