"""Make untrusted text fit to show or store."""

import re

_USERINFO = re.compile(r"(?<=://)[^/\s]{1,2000}@")
_CONTROL = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def redact(text: str) -> str:
    """Hide passwords and tokens."""
    return _USERINFO.sub("****@", text)


def without_credentials(url: str) -> str:
    """The same address, still usable by someone who brings credentials of their own."""
    return url if re.match(r"(git\+)?ssh://git@", url) else _USERINFO.sub("", url)


def printable(text: str) -> str:
    """Remove what a terminal would obey instead of show."""
    return _CONTROL.sub("", text)
