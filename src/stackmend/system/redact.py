"""Make untrusted text fit to show or store."""

import re

_USERINFO = r"(?<=://)[^/\s]{1,2000}@"
_CONTROL = (
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[()][0-B]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_SECRET_NAME = r"(?:password|passwd|passphrase|secret|(?:api|access|secret|private)[_-]?key)"
_NO_SECRET = r"[$<{*]|(?:none|null|true|false|stackmend-placeholder)\b"
_VALUE = rf"""(?!{_NO_SECRET})(?P<secret>(?<=")[^"\n]+|(?<=')[^'\n]+|[^\s"'`&]+)"""
# Each pattern is compiled and tried only on text that holds one of its words, since most text holds none.
_SECRETS = (
    (("@",), r"://(?!git@)(?P<secret>[^/\s]{1,2000})@"),
    (("/t/",), r"://[^/\s]{1,200}/t/(?P<secret>[\w-]{8,})(?=/)"),  # conda puts its token in the path
    (("token=", "sig", "key=", "credential="), r"(?i)[?&][\w-]{0,30}(?:token|sig|signature|key|credential)=" + _VALUE),
    (("authorization",), r"""(?i)authorization["']?: ?["']?(?:bearer|basic|token) """ + _VALUE),
    (("pass", "secret", "key"), rf"""(?i){_SECRET_NAME}(?:=(?!=)|["']: ?|: (?=\S+$))["']?{_VALUE}"""),
    (("--",), rf"""(?i)--(?:[a-z]{{1,10}}[_-])?(?:{_SECRET_NAME}|token(?=.["']?[\w.-]{{16}}))[= ]["']?(?!-){_VALUE}"""),
    # A tokenizer's tokens are short, and are no secret.
    (("token",), r"""(?i)token["']?(?:=|: ?)["']?(?P<secret>(?=[\w.+/=-]{0,200}\d)[\w.+/=-]{16,})"""),
    (("_token=",), r"""\b[A-Z_]{1,40}_TOKEN=["']?""" + _VALUE),
    (
        ("ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "hf_", "pypi-age", "akia", "sk-", "xox", "eyj"),
        r"(?<![\w-])(?P<secret>(?:gh[pous]_|hf_)[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|pypi-AgE|xox[abp]-)[\w-]{20,}"
        r"|AKIA[A-Z0-9]{16}|sk-(?=[\w-]{0,60}[A-Z])[\w-]{32,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)",
    ),
)


def redact(text: str) -> str:
    """Hide passwords and tokens."""
    lower = text.lower()
    for words, pattern in _SECRETS:
        if any(word in lower for word in words):
            text = re.sub(pattern, _hidden, text)
    return text


def _hidden(found: re.Match[str]) -> str:
    return (
        found.string[found.start() : found.start("secret")] + "****" + found.string[found.end("secret") : found.end()]
    )


def without_credentials(url: str) -> str:
    """Remove the user name and password from an address."""
    return url if re.match(r"(git\+)?ssh://git@", url) else re.sub(_USERINFO, "", url)


def printable(text: str) -> str:
    """Remove what a terminal would obey instead of show."""
    return text if text.isprintable() else re.sub(_CONTROL, "", text)
