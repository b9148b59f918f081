"""Reading an easyconfig as the Python stack that it installs."""

import re

from stackmend.knowledge import easybuild as known
from stackmend.model.errors import InputError
from stackmend.model.spec import SourceHints, Spec
from stackmend.specs.builder import SpecBuilder, Unreadable
from stackmend.specs.easybuild import steps
from stackmend.specs.easybuild.config import Easyconfig, Module
from stackmend.specs.easybuild.dependencies import add_dependencies
from stackmend.specs.easybuild.packages import has_own_source, own_packages, requirement_for
from stackmend.specs.easybuild.siblings import Siblings
from stackmend.specs.source import Source


def read_easyconfig(source: Source) -> Spec:
    try:
        return _read(Easyconfig(source), SpecBuilder(source.path))
    except RecursionError:
        raise InputError("its values nest too deeply, or hold themselves", source.path) from None


def _read(config: Easyconfig, builder: SpecBuilder) -> Spec:
    if not config.is_python:
        block = config.easyblock or f"{config.name}'s own easyblock"
        cause = f"it builds with {block}; stackmend reads PythonPackage, PythonBundle and their Cargo forms"
        raise InputError(cause, builder.path, config.origin("easyblock").line)
    packages, hints = _add_own_packages(builder, config)
    siblings = Siblings(config)
    add_dependencies(builder, config, siblings)
    builder.files |= dict.fromkeys(path for path, found in siblings.read.items() if found)
    versions = {module.name: module.version for module in config.build_dependencies + config.dependencies}
    python = re.match(r"\d+\.\d+(\.\d+)?", versions.get("Python", ""))
    builder.python = python[0] if python else known.python_of(*config.toolchain)
    steps.module_variables(builder, config)
    _note_tools(builder, config)
    commands = steps.sanity_commands(builder, config)
    return builder.spec(
        "easyconfig",
        cuda=versions.get("CUDA") or versions.get("CUDAcore"),
        hints=tuple(hints),
        sanity_imports=steps.sanity_imports(packages),
        sanity_commands=commands,
        siblings=tuple(found.source.path for found in map(siblings.of, config.dependencies) if found),
    )


def _add_own_packages(builder: SpecBuilder, config: Easyconfig) -> tuple[list[Module], list[SourceHints]]:
    found = {}
    for package in own_packages(config):
        try:
            requirement = requirement_for(package)
            found[requirement.name] = package, requirement  # they are installed in order, so the last one stays
        except Unreadable as problem:
            builder.report(problem.rule, problem.severity, f"{problem}.", package.origin)
    hints = []
    for package, requirement in found.values():
        builder.requirements.append(requirement)
        hints.append(hint := steps.source_hints(builder, config, package, requirement))
        # A wheel is the same package, unless the easyconfig changes how it is built.
        if (hint.patches or hint.variables) and has_own_source(package, requirement) and not config.has("crates"):
            builder.set_option("no_binary", requirement.name)
    wanted = [hint for hint in hints if hint.patches or hint.variables or hint.checksums]
    return [package for package, _ in found.values()], wanted


def _note_tools(builder: SpecBuilder, config: Easyconfig) -> None:
    if config.has("crates"):
        summary = f"its Rust crates are not fetched: {config.name} comes from its wheel, where the index has one."
        builder.report("from-wheel", "note", summary, config.origin("crates"))
    name, version = config.toolchain
    tools = [f"{module.name} {module.version}" for module in config.build_dependencies]
    if name.lower() != "system":
        gcc = None if name.startswith("GCC") else known.gcc_of(name, version)
        tools.insert(0, f"the toolchain {name} {version}" + (f" (GCC {gcc})" if gcc else ""))
    if tools:
        summary = f"not reproduced: {', '.join(tools)}. Source builds use this machine's compiler."
        builder.report("step-not-reproduced", "note", summary, config.origin("toolchain"))
