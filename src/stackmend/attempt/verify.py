"""Verify a staged environment: its dependencies, its imports, the probes and the user's test."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from stackmend.attempt.context import Workspace
from stackmend.attempt.imports import ImportCache, dependencies_in
from stackmend.attempt.staged_env import StagedEnv
from stackmend.diagnose.tracebacks import parse_traceback
from stackmend.knowledge.names import meant_project
from stackmend.model.attempt import Failure, Stage, StageFailed
from stackmend.model.edit import Override, RewriteLine
from stackmend.model.finding import Finding
from stackmend.model.lock import Lock
from stackmend.model.probe import ProbeResult
from stackmend.system.host import detect_target, parallel_jobs
from stackmend.system.process import in_background
from stackmend.system.sandbox import kernel_warnings
from stackmend.verify.dependencies import check_dependencies, needs
from stackmend.verify.environment import Environment
from stackmend.verify.files import overwritten
from stackmend.verify.imports import check_imports, imports_passed
from stackmend.verify.modules import imports_of
from stackmend.verify.probes import all_probes
from stackmend.verify.run import run_probes, run_test

PROBE_SECONDS = 600.0
TEST_SECONDS = 3600.0
_BYTES_A_TEST = 4 * 2**30


@dataclass(frozen=True, kw_only=True, slots=True)
class VerifyOptions:
    """What must pass, besides the imports of the requested packages and the quick probes."""

    commands: Sequence[str] = ()
    cwd: Path | None = None  # where the commands run
    modules: Sequence[str] = ()
    all_probes: bool = False
    ranks: int = 2


class Verifier:
    def __init__(
        self, work: Workspace, staged: StagedEnv, lock: Lock, imports: ImportCache, *, package_rules: bool = True
    ) -> None:
        self._work, self._staged, self._lock, self._imports = work, staged, lock, imports
        self._environment, self._package_rules = staged.environment(), package_rules
        self._names = _with_contents(lock.requested, self._environment)

    def results(self, options: VerifyOptions, left_out: str = "") -> Iterator[ProbeResult]:
        """Yield each result, and raise `StageFailed` at the first failure. `left_out` excuses missing dependencies."""
        work, environment = self._work, self._environment
        edits = (change.edit for change in self._lock.changes)
        overridden = [(edit.package, edit.dependency) for edit in edits if isinstance(edit, Override)]
        packages = self._staged.installed.keys() - set(self._lock.no_deps)
        overridden += [(package, name) for package in packages for name in self._lock.waived]
        unmet = check_dependencies(environment, packages, overridden=overridden)
        if unmet and not left_out:
            raise StageFailed(
                Failure(stage="install", log="\n".join(item.summary for item in unmet), findings=tuple(unmet))
            )
        if unmet:
            yield ProbeResult("dependencies", "skipped", left_out)
            yield self._import_alone()
        else:
            yield ProbeResult("dependencies", "passed", "dependencies")
            yield self._import(options.modules)
        yield from self._probe_and_test(iter(()) if unmet else self._probe(options), options)
        if not unmet:  # last, since most attempts fail before this
            self._imports.check(work, self._staged, self._names, dependencies_in(environment), reimport_all=True)

    def _probe_and_test(self, probes: Iterator[ProbeResult], options: VerifyOptions) -> Iterator[ProbeResult]:
        """Run the quick probes beside the first test, unless the two would compete for a GPU or the only core."""
        tests: list[Callable[[], ProbeResult]] = [
            partial(self._test, command, options.cwd) for command in options.commands
        ]
        has_room = tests and parallel_jobs(_BYTES_A_TEST) > 1 and not detect_target(quick=True).gpus
        with in_background(tests[:1] if has_room and not options.all_probes else [], 1) as begun:
            tests[: len(begun)] = [future.result for future in begun]
            yield from probes
            for command, test in zip(options.commands, tests, strict=True):
                self._work.log.step("running the test")
                yield (result := test())
                self._check(result, "test", result.detail, command)

    def _test(self, command: str, cwd: Path | None) -> ProbeResult:
        return run_test(self._environment, command, timeout=self._work.deadline.limit(TEST_SECONDS), cwd=cwd)

    def _import(self, modules: Sequence[str] = ()) -> ProbeResult:
        environment, names = self._environment, self._names
        warnings = [self._placeholder(name) for name in names if _provides_nothing(name, environment)]
        warnings += overwritten(
            environment.distributions[name] for name in self._staged.installed.keys() & environment.distributions
        )
        warnings += kernel_warnings() if environment.sandbox else ()
        warnings += self._imports.check(self._work, self._staged, names, dependencies_in(environment))
        for result in check_imports(environment, (), modules=modules):
            if result.denied and result.warning:
                warnings.append(result.warning)
            elif result.log:
                self._check(
                    ProbeResult("imports", "failed", "", log=result.log), "import", f"{result.module} does not import"
                )
        count = sum(bool(imports_of(environment.distributions[name])) for name in names) + len(modules)
        if not count:
            return ProbeResult("imports", "skipped", "no requested package has a module to import", tuple(warnings))
        return imports_passed(count, warnings)

    def _import_alone(self) -> ProbeResult:
        """Import a package without its dependencies. Only a fault in its syntax then counts against it."""
        try:
            return self._import()
        except StageFailed as stop:
            traceback = parse_traceback(stop.failures[0].log)
            if traceback.exception == "SyntaxError":
                raise
            return ProbeResult("imports", "skipped", f"without its dependencies they end in {traceback.error}")

    def _probe(self, options: VerifyOptions) -> Iterator[ProbeResult]:
        seconds, done = self._work.deadline.limit(PROBE_SECONDS), ("imports", "dependencies", "files", "location")
        if options.all_probes:
            self._work.log.step("probing")
        elif (earlier := self._imports.probe_results(self._staged)) is not None:
            yield from earlier
            return
        results = []
        for result in run_probes(
            self._environment, quick_only=not options.all_probes, skip=done, ranks=options.ranks, timeout=seconds
        ):
            yield result
            self._check(result, "probe", f"the {result.name} probe failed")
            results.append(result)
        if not options.all_probes:
            probed = {module for probe in all_probes() for module in probe.applies_to}
            self._imports.note_probes(self._staged, results, probed)

    def _check(self, result: ProbeResult, stage: Stage, headline: str, command: str = "") -> None:
        if result.status == "failed":
            self._work.deadline.check()
            findings = tuple(finding for finding in result.findings if finding.severity == "error")
            package, log = findings[0].package if findings else None, result.log or result.detail
            raise StageFailed(
                Failure(stage=stage, headline=headline, package=package, log=log, command=command, findings=findings)
            )

    def _placeholder(self, name: str) -> Finding:
        """Warn of a package that installs no code. It is a failure where it is known what was meant."""
        installed = self._environment.distributions
        summary = f"{name} {installed[name].version} is a placeholder: it installs no code"
        finding = Finding(rule="placeholder", kind="import", package=name, summary=summary)
        if self._package_rules and (meant := meant_project(name)) and meant not in installed:
            finding = replace(finding, advice=(f"Use {meant}.",), candidate_edits=((RewriteLine(name, meant),),))
            raise StageFailed(Failure.of("import", finding))
        return replace(finding, severity="warning")


def _with_contents(requested: Sequence[str], environment: Environment) -> list[str]:
    """Return the packages to import: those requested, and what each one that is a mere metapackage brings."""
    installed = environment.distributions
    names = [name for name in requested if name in installed]
    for name in names:
        if not imports_of(installed[name]):
            brought = dict.fromkeys(canonicalize_name(item.name) for item in needs(environment, name))
            names += [other for other in brought if other in installed and other not in names]
    return names


def _provides_nothing(name: str, environment: Environment) -> bool:
    found = environment.distributions[name]
    return all(path.startswith(f"{found.info.name}/") for path in found.files) and not found.requires
