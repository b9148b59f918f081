import json
import os
from datetime import date, datetime

import pytest

from stackmend.checks.imports import gaps, package_for
from stackmend.knowledge.names import distribution_for, providers_of
from stackmend.model.errors import InputError
from stackmend.model.target import Gpu, Target
from stackmend.project import read_project

PROJECT = '[project]\nname = "lab"\nversion = "1"\ndependencies = ["tqdm"]\n'
MUCH_CODE = "x = 1\n" * 50


def names(spec):
    return [item.name for item in spec.requirements]


def preferred(project):
    return {found.name: found.specifier for found in project.preferences}


def missing(project):
    return {gap.module: gap.package for gap in gaps(project, names(project.specs[0]))}


def test_the_target_chooses_among_specs(repository):
    conda = "dependencies:\n- {}\n".format
    repository.write({f"conda-{word}.yml": conda(word) for word in ("cpu", "gpu", "mac")} | {"env.yaml": "speed: 3"})
    project = repository.read()
    assert [spec.path.name for spec in project.specs] == ["conda-cpu.yml", "conda-gpu.yml", "conda-mac.yml"]
    assert "conda-cpu.yml is tried first, as the target has no GPU" in project.findings[0].summary
    assert repository.read(target=Target(gpus=(Gpu(model="A100"),))).specs[0].path.name == "conda-gpu.yml"


def test_a_demo_server_is_tried_after_the_project(repository):
    files = {"pyproject.toml": PROJECT, "binder/environment.yml": "dependencies:\n- jupyterlab\n", "lab.py": ""}
    assert [spec.path.name for spec in repository.write(files).read().specs] == ["pyproject.toml", "environment.yml"]


def test_the_own_package_replaces_the_copy_on_the_index(repository):
    project = repository.write({"pyproject.toml": PROJECT, "requirements.txt": "lab==0.9\nsix", "lab.py": ""}).read()
    assert [(item.name, item.editable) for item in project.specs[0].requirements] == [
        ("six", False),
        ("tqdm", False),
        ("lab", True),
    ]
    assert (project.own_names, package_for(project, "lab")) == ({"lab"}, None)


@pytest.mark.parametrize(
    "pyproject",
    [
        "[tool.ruff]\nline-length = 100",
        '[tool.poetry]\nname = "lab"\npackage-mode = false',
        PROJECT.replace("lab", "app"),
    ],
)
def test_a_pyproject_need_not_be_a_package(repository, pyproject):
    assert repository.write({"pyproject.toml": pyproject, "lab/__init__.py": ""}).read().packages == ()


def test_a_package_that_the_readme_installs_counts(repository):
    setup = "from setuptools import setup\nsetup(name={!r}, ext_modules=[])".format
    layout = {
        "README.md": "```\ncd ops\npython setup.py install\ncd ../kernels && pip install -e .\n```",
        "ops/setup.py": setup("ops"),
        "kernels/setup.py": setup("kernels"),
        "kernels/add.cu": "",
        "other/setup.py": setup("other"),
    }
    project = repository.write(layout).read()
    assert [(package.name, package.compiled) for package in project.packages] == [("ops", True)]
    assert "kernels is left out" in project.findings[0].summary


def test_the_tests_requirements_come_only_with_a_test_runner(repository):
    extras = '[project.optional-dependencies]\ntest = ["mock"]\ndev = ["ruff"]'
    repository.write({"pyproject.toml": PROJECT + extras, "requirements-test.txt": "hypothesis"})
    assert names(repository.read(test="python main.py").specs[0]) == ["tqdm"]
    assert names(repository.read(test="pytest").specs[0]) == ["tqdm", "mock", "hypothesis"]
    assert names(repository.read(extras=["dev"]).specs[0]) == ["tqdm", "ruff"]
    with pytest.raises(InputError, match="no extra 'gpu'"):
        repository.read(extras=["gpu"])


def test_a_named_spec_stands_alone(repository):
    repository.write({"requirements.txt": "tqdm", "train.py": "import yaml", "README.md": "Tested with Python 3.7."})
    for project in (repository.read("requirements.txt"), repository.read(with_code=False)):
        assert (names(project.specs[0]), project.code, project.python) == (["tqdm"], None, None)


def test_a_folder_with_nothing_to_build_is_an_error(repository):
    with pytest.raises(InputError, match="no Python code and no spec"):
        repository.read()


def test_the_readme_is_the_spec_where_there_is_no_other(repository):
    readme = """
        conda create -n lab python=3.8.5
        $ conda install pytorch==1.7.1 torchvision cudatoolkit=11.0 -c pytorch
        Then `pip install tabulate==0.8.9 "numpy<2"`, and for speed `pip install flash-attn`.
        pip install git+https://github.example/lab/CLIP.git \\
            ftfy
    """
    project = repository.write({"README.md": readme, "train.py": "import torch, tabulate, clip"}).read()
    assert names(project.specs[0]) == ["torch", "torchvision", "tabulate", "numpy", "ftfy"]
    assert (project.python, preferred(project)["torch"], preferred(project)["numpy"]) == ("3.8", "==1.7.1", "<2")
    assert [gap.url for gap in gaps(project, names(project.specs[0]))] == ["git+https://github.example/lab/CLIP.git"]


@pytest.mark.parametrize(
    ("prose", "python", "versions"),
    [
        ("Tested with Python 3.7, PyTorch 1.7.1 and timm==0.3.2.", "3.7", {"torch": "==1.7.1", "timm": "==0.3.2"}),
        (
            "* Python 3.6+\n* [PyTorch](https://example.org) 1.4\n* `timm`: 0.4.5",
            ">=3.6",
            {"torch": "==1.4.*", "timm": "==0.4.5"},
        ),
        (" - torch (v 1.6.0)", None, {"torch": "==1.6.0"}),
        ("| PyTorch | 1.9.0 |", None, {"torch": "==1.9.0"}),
        ("torch              1.9.0\ntimm               0.4.5", None, {"torch": "==1.9.0", "timm": "==0.4.5"}),
        ("It requires PyTorch 1.8.1+ and timm >= 0.4, on Python 2.7 or Python 3.6.", "3.6", {}),
        ("We use PyTorch 1.10 or later. Our scipy 1.5 port is faster.", None, {}),
        ("- [ ] try `compile` in PyTorch 2.0", None, {}),
    ],
)
def test_versions_in_prose(repository, prose, python, versions):
    project = repository.write({"README.md": prose, "train.py": "import torch, timm"}).read()
    assert (project.python, preferred(project)) == (python, versions)


@pytest.mark.parametrize(
    ("readme", "package"),
    [
        ("### Prerequisites\n\n* numpy\n* scikit-orchard", "scikit-orchard"),
        ("You need these packages:\n1. `skorchard` (0.3)", "skorchard"),
        ("## Requirements\n- numpy\n## Related work\n- scikit-orchard", None),
        ("## Requirements\n- [skorchard](https://git.example/lab/skorchard)", None),
    ],
)
def test_a_list_of_requirements_vouches_for_a_package_that_no_table_has(repository, readme, package):
    project = repository.write({"README.md": readme + "\n- apex", "train.py": "import skorchard, apex"}).read()
    assert {gap.module: gap.package for gap in gaps(project, [])} == {"skorchard": package, "apex": None}


def test_the_python_of_a_workflow_yields_to_a_file_that_names_one(repository):
    workflow = "matrix:\n  python-version:\n    - '3.9'\n    - '3.10'\nsteps:\n  - run: pytest"
    repository.write({".github/workflows/ci.yml": workflow, "a.py": ""})
    assert repository.read().python == ">=3.9,<3.11"
    assert repository.write({".python-version": "3.8.10\n"}).read().python == "3.8"


def test_a_script_with_its_own_list_takes_nothing_from_its_folder(repository):
    script = '# /// script\n# dependencies = ["six"]\n# ///\nimport six'
    project = repository.write({"run.py": script, "pyproject.toml": PROJECT, "lab.py": ""}).read("run.py")
    assert ([names(spec) for spec in project.specs], project.packages) == ([["six"]], ())


def test_a_notebook_installs_its_own(repository):
    project = repository.write({"demo.ipynb": ["!pip install -q tabulate==0.8.9\nimport bs4"]}).read("demo.ipynb")
    assert (names(project.specs[0]), preferred(project)) == (["tabulate"], {"tabulate": "==0.8.9"})
    assert missing(project) == {"bs4": "beautifulsoup4"}


def test_gaps_are_filled_only_by_what_is_vouched_for(repository):
    layout = {
        "requirements.txt": "opencv-contrib-python\nsklearn\njax\npy-lab-io",
        "README.md": "pip install labplot",
        "train.py": "import cv2, sklearn, jax, lab_io, yaml, utils, labplot\nfrom google import protobuf",
    }
    assert missing(repository.write(layout).read()) == {
        "jaxlib": "jaxlib",
        "yaml": "pyyaml",
        "utils": None,
        "labplot": "labplot",
        "google": "protobuf",
    }


def test_light_imports_within_functions_count_only_without_a_spec(repository):
    repository.write({"train.py": "def plot():\n    import seaborn, tensorflow, unheard_of"})
    assert missing(repository.read()) == {"seaborn": "seaborn"}
    assert missing(repository.write({"requirements.txt": "tqdm"}).read()) == {}


@pytest.mark.parametrize("module", ["utils", "models", "config", "data", "apex", "tests", "google", "clip", "os"])
def test_generic_names_have_no_provider(module):
    assert providers_of(module) == ()


@pytest.mark.parametrize(
    ("module", "package"),
    [
        ("sklearn.svm", "scikit-learn"),
        ("tensorboardX", "tensorboardx"),
        ("google.cloud.storage.Client", "google-cloud-storage"),
        ("pptx", "python-pptx"),
        ("kafka", "kafka-python"),
        ("visdom", "visdom"),
    ],
)
def test_well_known_modules(module, package):
    assert (distribution_for(module), distribution_for(module, package_rules=False)) == (package, None)


def test_the_day_is_that_of_the_last_real_change_to_the_code(repository):
    repository.write({"train.py": MUCH_CODE}).commit("2018-05-01")
    repository.write({"model.py": MUCH_CODE}).commit("2019-03-01")
    repository.write({"README.md": MUCH_CODE}).commit("2021-01-01")
    repository.write({"train.py": MUCH_CODE + "# a link\n"}).commit("2022-06-01")
    assert repository.read().day == date(2019, 3, 1)
    repository.write({"train.py": MUCH_CODE}).commit(str(date.today()))
    assert repository.read().day == date.today()


def test_without_git_the_files_tell_the_day(repository):
    path = repository.write({"train.py": ""}).root / "train.py"
    os.utime(path, (0, datetime(2020, 2, 3, 12).timestamp()))
    assert repository.read().day == date(2020, 2, 3)
    os.utime(path, (0, 0))
    assert repository.read().day is None


def test_an_address_is_cloned_once(repository, tmp_path, monkeypatch):
    repository.write({"train.py": "import yaml", ".gitmodules": '[submodule "k"]\n\tpath = kernels\n'}).commit(
        "2020-01-01"
    )
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    first, second = (read_project(repository.root.as_uri(), Target()) for _ in range(2))
    assert (first.root, first.day) == (tmp_path / "here/paper", date(2020, 1, 1))
    assert [finding.rule for finding in first.findings] == ["cloned", "absent-submodules"]
    assert "already a clone" in second.findings[0].summary
    with pytest.raises(InputError, match="is not a clone of"):
        read_project((tmp_path / "elsewhere/paper").as_uri(), Target())
    with pytest.raises(InputError, match="could not be cloned"):
        read_project((tmp_path / "absent").as_uri(), Target())


@pytest.mark.parametrize("name", ["tests.unit", "tests.unit.test_small", "tests.unit.test_small.Case.test_it"])
def test_unittest_runs_only_what_its_dotted_names_name(repository, name):
    repository.write({"tests/unit/test_small.py": "import yaml", "examples/test_heavy.py": "import torch"})
    code = repository.read(test=f"python -m unittest -q {name}").code
    assert {use.module for use in code.uses if use.needed} == {"yaml"}


def test_the_own_packages_bounds_hold_where_the_spec_has_none(repository):
    pyproject = PROJECT.replace('"tqdm"', '"tqdm<5", "six<2", "rich"')
    project = repository.write({"pyproject.toml": pyproject, "requirements.txt": "tqdm\nsix==2\nrich", "lab.py": ""})
    assert [item.text for item in project.read().specs[0].requirements][:-1] == ["tqdm", "six==2", "rich", "tqdm<5"]


def test_examples_are_the_entry_points_where_nothing_else_can_be_run(repository):
    cell = {"cell_type": "code", "source": "%pylab inline\nimport method"}
    repository.write({"method.py": "import numpy", "Examples/first.ipynb": json.dumps({"cells": [cell]})})
    assert missing(repository.read()) == {"numpy": "numpy", "matplotlib": "matplotlib"}
    assert missing(repository.write({"main.py": "import method"}).read()) == {"numpy": "numpy"}
