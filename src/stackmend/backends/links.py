"""What an index's link to a file says."""

import re

from packaging.utils import canonicalize_name

from stackmend.system.redact import without_credentials

_SDIST = re.compile(r"(.+?)-(v?\d[^-]*(?:-(?:\d+|(?:dev|rc|a|b|post)\w*))?)\.(?:tar\.(?:gz|bz2|xz)|tgz|zip)")


def name_and_version(filename: str) -> tuple[str, str] | None:
    """Split the name of a wheel or sdist. `packaging` refuses the names of many older ones."""
    if filename.endswith(".whl") and filename.count("-") >= 4:
        name, version, _ = filename.split("-", 2)
    elif match := _SDIST.fullmatch(filename):
        name, version = match.groups()
    else:
        return None
    return canonicalize_name(name), version


def unsigned(url: str) -> str:
    """Remove credentials from an index's link to a file, and a signature, which is one that soon expires."""
    address, _, query = without_credentials(url).partition("?")
    return (
        address
        if re.search(r"(?i)(?:sig|signature|token|credential|key|expires)=", query)
        else without_credentials(url)
    )
