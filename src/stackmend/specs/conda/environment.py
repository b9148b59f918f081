"""Reading environment.yml."""

import re
from collections.abc import Iterator
from dataclasses import replace

from stackmend.model.spec import Ecosystem, Spec
from stackmend.specs import matchspec
from stackmend.specs.builder import SpecBuilder, Unreadable
from stackmend.specs.conda import yaml_tree
from stackmend.specs.conda.yaml_tree import Node
from stackmend.specs.pip.file import PipLines
from stackmend.specs.source import Source

_KEYS = ("name", "prefix", "channels", "dependencies", "variables", "platforms", "category", "pip")
_OTHER_PLATFORMS = r"win\d*|osx\w*|arm\w*|aarch64|ppc64le|s390x"
_ONLY_ON = (("osx-64", r"libcxx|appnope"), ("win-64", r"vc|vs2015_runtime|ucrt"), ("linux-64", r"libgcc(-ng)?"))


def read_environment(source: Source) -> Spec:
    root, builder = yaml_tree.parse(source), SpecBuilder(source.path)
    pip = PipLines(builder, source.path.parent)
    for ecosystem, node in entries(root):
        if _is_for_linux(node, source):
            if ecosystem == "pypi" and node.kind == "text":
                pip.add(node.text, source.origin(node.start, node.end))
            else:
                _add_conda(node, source, builder)
    for key, value in root.pairs():
        if key.text.lower() == "channels":
            channels = [builder.expand(item.text) for item in value.items() if item.text]
            builder.channels += [channel for channel in channels if channel != "nodefaults"]
            builder.no_default_channels = "nodefaults" in channels
        elif key.text.lower() == "variables":
            builder.variables |= {name.text: text.text for name, text in value.pairs() if name.text.isidentifier()}
        elif key.text.lower() not in _KEYS:
            builder.report("unknown-key", "note", f"conda ignores the key `{key.text}`.", source.origin(key.start))
    return builder.spec("environment-yml", platform=_exported_on(builder))


def entries(root: Node) -> Iterator[tuple[Ecosystem, Node]]:
    """Yield each dependency once, however often aliases repeat it."""
    pending: list[tuple[Ecosystem, Node]] = [
        ("pypi" if key.text == "pip" else "conda", value)
        for key, value in reversed(root.pairs())
        if key.text.lower() in ("dependencies", "pip")
    ]
    seen: set[Node] = set()
    while pending:
        ecosystem, node = pending.pop()
        if node in seen:
            continue
        seen.add(node)
        if node.kind == "list":
            pending += [(ecosystem, child) for child in reversed(node.children)]
        elif pip := node.get("pip"):
            pending.append(("pypi", pip))
        elif node.text or node.children:
            yield ecosystem, node


def _add_conda(node: Node, source: Source, builder: SpecBuilder) -> None:
    key, value = node.pairs()[0] if node.pairs() else (node, node)
    if key.text.startswith("sel("):
        node = value
    origin = source.origin(node.start, node.end)
    try:
        if node.kind == "text":
            builder.add(matchspec.parse(node.text, origin))
        elif re.match(r"[\d<>=]", value.text):
            bounds = f"={value.text}" if value.text[0].isdigit() else value.text
            requirement = matchspec.parse(key.text + bounds, origin)
            builder.add(replace(requirement, mended="conda takes no `:` before a version"))
        else:
            raise Unreadable(f"conda knows no section `{key.text}` among the dependencies")
    except Unreadable as problem:
        builder.report_unreadable(problem, origin)


def _is_for_linux(node: Node, source: Source) -> bool:
    rest = source.plain[node.end : node.end + 200].partition("\n")[0]
    key = node.children[0].text if node.children else ""
    selector = re.fullmatch(r"sel\((.*)\)", key) or re.match(r"\s*#\s*\[([^\]]*)\]\s*$", rest)
    if not selector:
        return True
    return any(all(map(_holds, option.split(" and "))) for option in selector[1].split(" or "))


def _holds(term: str) -> bool:
    term = term.strip("() ")
    return not re.fullmatch(rf"{_OTHER_PLATFORMS}|not (linux\d*|unix|x86\w*)", term)


def _exported_on(builder: SpecBuilder) -> str | None:
    """Infer the platform that an export was made on from the C runtime that it pins."""
    names = {item.name for item in builder.requirements if item.ecosystem == "conda" and item.version}
    matches = [platform for platform, runtime in _ONLY_ON if any(re.fullmatch(runtime, name) for name in names)]
    return matches[-1] if matches else None
