"""Reading conda-lock.yml."""

from dataclasses import replace

from stackmend.model.errors import InputError
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.specs import matchspec
from stackmend.specs.builder import Unreadable
from stackmend.specs.conda import yaml_tree
from stackmend.specs.conda.yaml_tree import Node
from stackmend.specs.pip.requirement import named, usable_hashes
from stackmend.specs.project import Project
from stackmend.specs.source import Source
from stackmend.system.host import host_platform

_PLATFORMS = {"x86_64": "linux-64"}  # conda names the other machines as Linux does


def read_conda_lock(source: Source) -> Spec:
    """Read the packages of this machine's platform, or else of the first that the lock has."""
    root, project = yaml_tree.parse(source), Project(source)
    if (version := root.text_at("version")) != "1":
        raise InputError(f"its format is version {version or '0'}, and this stackmend reads version 1", source.path)
    metadata = root.get("metadata")
    for channel in metadata.items_at("channels") if metadata else ():
        project.builder.channels.append(project.builder.expand(channel.text_at("url") or channel.text))
    project.builder.no_default_channels = True
    packages = root.items_at("package")
    platforms = [package.text_at("platform") for package in packages]
    machine = host_platform().machine
    platform = _PLATFORMS.get(machine, f"linux-{machine}")
    platform = platform if platform in platforms or not platforms else platforms[0]
    for package in packages:
        if package.text_at("platform") == platform:
            category, origin = package.text_at("category") or "main", source.origin(package.start)
            try:
                requirement = _requirement(package, project.builder.expand(package.text_at("url")), origin)
            except Unreadable as problem:
                project.builder.report_unreadable(problem, origin)
                continue
            project.add_requirement(requirement, None if category == "main" else project.group(category, "group"))
    return project.spec("conda-lock", platform=platform)


def _requirement(package: Node, url: str, origin: Origin) -> Requirement:
    digests = package.get("hash") or package
    if package.text_at("manager") == "conda":
        return matchspec.parse(f"{url}#{digests.text_at('sha256') or digests.text_at('md5')}", origin)
    name, version = package.text_at("name"), package.text_at("version")
    if not url.startswith(("http", "file:")) or package.get("source"):
        return named(f"{name} @ {url}", origin)
    sha256 = digests.text_at("sha256")
    hashes = usable_hashes([f"sha256:{sha256}"] if sha256 else [])
    return replace(
        named(f"{name}=={version}", origin), hashes=hashes, files=(f"{url}#sha256={sha256}" if sha256 else url,)
    )
