"""What the standard library has, and had."""

import sys
from datetime import date

RELEASED = {
    "3.6": date(2016, 12, 23),
    "3.7": date(2018, 6, 27),
    "3.8": date(2019, 10, 14),
    "3.9": date(2020, 10, 5),
    "3.10": date(2021, 10, 4),
    "3.11": date(2022, 10, 24),
    "3.12": date(2023, 10, 2),
    "3.13": date(2024, 10, 7),
    "3.14": date(2025, 10, 7),
}

_ABSTRACT_COLLECTIONS = """Awaitable Callable Collection Container Coroutine Generator Hashable ItemsView Iterable
    Iterator KeysView Mapping MappingView MutableMapping MutableSequence MutableSet Reversible Sequence Set Sized
    ValuesView"""

# The last Python that has each name.
_REMOVED = {
    "3.7": "time.clock platform.linux_distribution platform.dist platform.popen cgi.escape cgi.parse_qs cgi.parse_qsl"
    " macpath",
    "3.8": "fractions.gcd base64.encodestring base64.decodestring sys.getcheckinterval sys.setcheckinterval"
    " dummy_threading _dummy_thread plistlib.readPlist plistlib.writePlist",
    "3.9": "formatter parser symbol " + " ".join(f"collections.{name}" for name in _ABSTRACT_COLLECTIONS.split()),
    "3.10": "inspect.getargspec inspect.formatargspec inspect.ArgSpec asyncio.coroutine binhex gettext.lgettext",
    "3.11": "distutils imp asyncore asynchat smtpd configparser.SafeConfigParser pkgutil.ImpImporter pkgutil.ImpLoader"
    " ssl.wrap_socket ssl.match_hostname importlib.find_loader locale.format unittest._TextTestResult",
    "3.12": "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap msilib nis nntplib ossaudiodev pipes sndhdr spwd"
    " sunau telnetlib uu xdrlib typing.io typing.re unittest.makeSuite locale.resetlocale",
    "3.13": "ast.Num ast.Str ast.Bytes ast.NameConstant ast.Ellipsis pkgutil.find_loader pkgutil.get_loader",
}
_LAST_PYTHON = {name: python for python, names in _REMOVED.items() for name in names.split()}


def last_python_with(module: str, attribute: str | None = None) -> str | None:
    """The newest Python whose standard library has this name; `None` if it is still there, or never was."""
    return (
        _LAST_PYTHON.get(f"{module}.{attribute}")
        or _LAST_PYTHON.get(module)
        or _LAST_PYTHON.get(module.partition(".")[0])
    )


def is_standard(module: str) -> bool:
    top = module.partition(".")[0]
    return top in sys.stdlib_module_names or top in _LAST_PYTHON
