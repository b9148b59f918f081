"""Which Python a build starts on."""

from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.version import Version

from stackmend.checks.pythons import first_python
from stackmend.knowledge.releases import Releases
from stackmend.model.index import Release
from stackmend.model.plan import Plan, RepairPolicy
from stackmend.model.spec import Origin, Requirement, Spec
from stackmend.model.target import Target


@pytest.mark.parametrize(("version", "python"), [("1.7.1", "3.8"), ("1.8.0", "3.9")])
def test_a_python_on_which_that_torch_crashes_is_avoided(version, python):
    tags = frozenset(f"cp{minor}-cp{minor}-manylinux1_x86_64" for minor in (38, 39))
    releases = (Release(version=Version(version), wheel_tags=tags),)
    index = SimpleNamespace(releases=lambda name: releases, prefetch=lambda names: None)
    line = Requirement(name="torch", text=f"torch=={version}", version=version, origin=Origin(Path(), 1))
    policy = RepairPolicy(pythons=("3.11", "3.9", "3.8"))
    plan = Plan(Spec(path=Path(), format="", requirements=(line,)), "3.11", policy=policy)
    assert first_python(plan, Releases(index, Target(system="linux", machine="x86_64", glibc="2.36"))) == python
