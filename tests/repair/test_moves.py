"""The moves for each kind of failure, in order. The logs are diagnosed as a build would."""

from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.version import Version

from stackmend.attempt.context import AttemptLog
from stackmend.attempt.failures import diagnosed
from stackmend.knowledge.releases import Releases
from stackmend.model.attempt import Attempt, Failure
from stackmend.model.index import Conflict, Release
from stackmend.model.plan import Plan, RepairPolicy
from stackmend.model.progress import ignore
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.model.target import Target
from stackmend.repair.moves import next_plans
from stackmend.report.changes import summaries

DAYS = {"1.0": 2020, "1.1": 2021, "2.0": 2023, "3.0": 2024, "3.1": 2025}
INSTALLED = {"app": "1.0", "lib": "3.1", "other": "3.1", "bystander": "3.1"}


class Index:
    """Every project has the same releases."""

    def releases(self, name):
        pure = frozenset(["py3-none-any"])
        return [
            Release(version=Version(text), uploaded=date(year, 6, 1), wheel_tags=pure) for text, year in DAYS.items()
        ]

    def prefetch(self, names):
        pass


ENVIRONMENT = SimpleNamespace(
    python_version="3.11.7",
    distributions={
        name: SimpleNamespace(version=version, modules=[name], requires=()) for name, version in INSTALLED.items()
    },
    owner_of_module=lambda module: top if (top := module.partition(".")[0]) in INSTALLED else None,
    owner_of_file=lambda path: Path(path).parent.name,
)


def moves(failure, **policy):
    line = Requirement(name="app", text="app==1.0", version="1.0", origin=Origin(Path(), 1))
    policy = RepairPolicy(pythons=("3.11", "3.9", "3.8"), **policy)
    plan = Plan(Spec(path=Path(), format="", requirements=(line,)), "3.11", policy=policy)
    failure = diagnosed(failure, AttemptLog(Path(), ignore), ENVIRONMENT, package_rules=policy.package_rules)
    versions = {} if failure.stage == "resolve" else INSTALLED
    attempt = Attempt(plan=plan, failures=(failure,), versions=versions, dependencies={"app": ("lib", "other")})
    plans = next_plans(attempt, Releases(Index(), Target(), policy.package_rules))
    return list(dict.fromkeys("; ".join(summaries(plan.changes)) for plan in plans))


def failure_in(case):
    stage, log = CASES[case]
    package = {} if stage == "test" else {"package": "app", "version": "1.0"}
    return Failure(
        stage=stage, log=log, tools={"tool": "3.1", "setuptools": "3.1"} if stage == "build" else {}, **package
    )


def trace(error, *packages):
    frames = "".join(
        f'  File "/env/lib/python3.11/site-packages/{name}/__init__.py", line 1, in <module>\n    x\n'
        for name in packages
    )
    return f'Traceback (most recent call last):\n  File "train.py", line 1, in <module>\n    x\n{frames}{error}\n'


def torchrun(log):
    launcher = trace("torch.distributed.elastic.multiprocessing.errors.ChildFailedError:", "torch")
    return "".join(f"[rank0]: {line}\n" for line in log.splitlines()) + launcher


DRIFT = trace("ImportError: cannot import name 'old' from 'lib'", "app")
CASES = {
    "drift": ("import", DRIFT),
    "lost from the standard library": (
        "import",
        trace("AttributeError: module 'collections' has no attribute 'Mapping'", "app"),
    ),
    "undeclared import": ("import", trace("ModuleNotFoundError: No module named 'yaml'", "app")),
    "unknown import": ("import", trace("ModuleNotFoundError: No module named 'stranger'", "app")),
    "missing library": ("import", trace("OSError: libsndfile.so.1: cannot open shared object file", "app")),
    "the test's own assertion": ("test", trace("AssertionError")),
    "a key that is not set": ("test", trace("app.AppError: set the APP_API_KEY environment variable", "app")),
    "drift in the test": ("test", trace("AttributeError: module 'lib' has no attribute 'old'")),
    "drift under torchrun": ("test", torchrun(trace("AttributeError: module 'lib' has no attribute 'old'", "app"))),
    "build tool": ("build", trace("AttributeError: module 'tool' has no attribute 'compile'")),
    "undeclared build requirement": ("build", trace("ModuleNotFoundError: No module named 'numpy'")),
    "missing header": ("build", "a.c:1:10: fatal error: graphviz/cgraph.h: No such file or directory\n"),
}
DEPENDENCIES = "add lib<1.1; add other<1.1"
LAST_GUESSES = [
    "add bystander<2; add lib<2; add other<2",
    "add bystander<1.1; add lib<1.1; add other<1.1",
    "use Python 3.8",
]
LAST_BUILDS = [
    "build app with tool<2; build app with setuptools<2",
    "use Python 3.8",
    "take app from conda-forge, as app==1.0",
]
MOVES = {
    "drift": ["add lib<1.1", DEPENDENCIES, "add lib<2", "add lib<3", "add lib<3.1", *LAST_GUESSES],
    "lost from the standard library": ["use Python 3.9", DEPENDENCIES, *LAST_GUESSES],
    "undeclared import": ["add pyyaml", DEPENDENCIES, *LAST_GUESSES],
    "unknown import": [DEPENDENCIES, *LAST_GUESSES],
    "missing library": ["supply libsndfile from conda-forge", DEPENDENCIES, *LAST_GUESSES],
    "the test's own assertion": [],
    "a key that is not set": ["set a placeholder for APP_API_KEY (a risk)"],
    "drift in the test": ["add lib<1.1", "add lib<2", "add lib<3", "add lib<3.1", *LAST_GUESSES],
    "drift under torchrun": ["add lib<1.1", DEPENDENCIES, "add lib<2", "add lib<3", "add lib<3.1", *LAST_GUESSES],
    "build tool": ["build app with tool<2", *LAST_BUILDS],
    "undeclared build requirement": ["build app with numpy", *LAST_BUILDS],
    "missing header": ["supply graphviz from conda-forge", *LAST_BUILDS],
}


@pytest.mark.parametrize("case", CASES)
def test_the_moves_and_their_order(case):
    assert moves(failure_in(case)) == MOVES[case]


@pytest.mark.parametrize(
    "case", ["undeclared import", "missing library", "undeclared build requirement", "missing header"]
)
def test_without_package_rules_no_package_is_known_by_name(case):
    assert moves(failure_in(case), package_rules=False) == MOVES[case][1:]


@pytest.mark.parametrize(
    ("conflict", "expected"),
    [
        (
            Conflict(packages=("app", "lib"), bounds=(("app", "lib", "<2"),)),
            ["ignore app's bound on lib (a risk)", "unpin app"],
        ),
        (Conflict(packages=("lib",), yanked=(("lib", "2.0"),)), ["add lib==2.0"]),
        (Conflict(packages=("lib",), about_python=True), ["use Python 3.9", "use Python 3.8"]),
    ],
)
def test_the_moves_for_a_conflict(conflict, expected):
    assert moves(Failure(stage="resolve", conflict=conflict), allow_unpin=True) == expected


@pytest.mark.parametrize(
    "log",
    [
        "OSError: CUDA_HOME environment variable is not set. Please set it to your CUDA install root.",
        "The detected CUDA version (13.0) mismatches the version that was used to compile\nPyTorch (12.1).",
    ],
)
@pytest.mark.parametrize(("runtime", "supplied"), [("12.1.105", True), (None, False)])
def test_an_extension_gets_the_toolkit_of_its_torch(log, runtime, supplied):
    tools = {"setuptools": "3.1"} | ({"nvidia-cuda-runtime-cu12": runtime} if runtime else {})
    found = moves(Failure(stage="build", log=log, tools=tools, package="app", version="1.0"))
    assert ("cuda-version=12.1" in found[0]) == supplied
    assert not any("setuptools" in move for move in found)
