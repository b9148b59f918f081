import pytest

from stackmend.checks import run_checks
from stackmend.model.target import Gpu, Target
from stackmend.specs import read_spec


@pytest.fixture
def findings(tmp_path):
    """Check lines of a requirements file and of an environment.yml, each given with "|" between them."""

    def run(pip="", conda="", *, gpu=None, index=None, notes=False, **target):
        lines = pip.split("|") if pip else []
        if conda:
            section = ["pip:", *(f"  - {line}" for line in lines)] if pip else []
            head = ["dependencies:", *(f"- {line}" for line in conda.split("|"))]
            lines = head + [f"- {line}" for line in section[:1]] + section[1:]
        path = tmp_path / ("environment.yml" if conda else "requirements.txt")
        path.write_text("\n".join(lines) + "\n")
        gpus = tuple(Gpu(model=model) for model in gpu.split(",")) if gpu else ()
        found = run_checks(read_spec(path), Target(gpus=gpus, **{"glibc": "2.35", "python": "3.11", **target}), index)
        return [finding for finding in found if notes or finding.severity != "note"]

    return run
