import pytest

from stackmend.specs import packages_in_log

PINS = {("numpy", "1.23.5"), ("six", "1.16.0"), ("tqdm", "4.64.1")}
ROWS = sorted(PINS)


def rows(pattern):
    return "".join(pattern.format(*row) + "\n" for row in ROWS)


TABLES = {
    "pip": "Package Version\n------- -------\n" + rows("{} {}"),
    "pip with a prompt and notice": "(env) $ pip list\nPackage Version\n--- ---\n"
    + rows("{} {}")
    + "[notice] Update\n",
    "pip without a heading": rows("{}     {}"),
    "pip -v": "Package Version Location Installer\n--- ---\n" + rows("{} {} /env/lib/site-packages pip"),
    "pip --outdated": "Package Version Latest Type\n--- ---\n" + rows("{} {} 9.0 wheel"),
    "pip 9": rows("{} ({})"),
    "pip as JSON": "[" + ", ".join(f'{{"name": "{name}", "version": "{version}"}}' for name, version in ROWS) + "]",
    "Markdown": "| Package | Version |\n|---|---|\n" + rows("| {} | {} |"),
    "conda": "# Name Version Build Channel\n" + rows("{}  {}  py310_0  conda-forge"),
    "conda without a heading": rows("{}  {}  py310_0"),
    "old conda": "# packages in environment at C:\\Anaconda3:\n#\n" + rows("{}  {}  <pip>"),
    "micromamba": 'List of packages in environment: "/e"\n\n  Name Version Build Channel\n────\n'
    + rows("  {} {} h1_0 c"),
    "conda with features": "# Name Version Build Channel\n" + rows("{}  {}  py27_nomkl_0  [nomkl]  defaults"),
}
LOGS = {
    "freeze": rows("{}=={}"),
    "BuildKit": rows("#8 12.3 {}=={}"),
    "uv": rows(" + {}=={}"),
    "collect_env": rows("[pip3] {}=={}"),
    "pip": "Successfully installed numpy-1.23.5 six-1.16.0 tqdm-4.64.1\n",
    "pip list": TABLES["pip"],
    "conda list": TABLES["conda"],
    "conda": "The following NEW packages will be INSTALLED:\n\n" + rows("  {0}  conda-forge/noarch::{0}-{1}-py_0"),
    "mamba": "  Package  Version  Build  Channel  Size\n────\n  Install:\n" + rows("  + {} {} py_0 conda-forge 1MB"),
}


def pins(spec):
    return {(item.name, item.version) for item in spec.requirements}


@pytest.mark.parametrize("kind", TABLES)
def test_tables(read, kind):
    assert pins(read(TABLES[kind])) == PINS


def test_conda_list_tells_pips_packages_from_condas(read, sample):
    spec = read(sample("conda-list.txt"))
    assert [item.ecosystem for item in spec.requirements] == ["conda", "conda", "pypi"]
    assert (spec.python, spec.channels) == ("3.10.9", ("conda-forge", "defaults"))


def test_an_editable_row_may_be_on_no_index(read):
    spec = read("Package Version Editable project location\nsix 1.16.0\nmine 0.1 /home/user/mine\n")
    assert [(item.rule, item.evidence[0].line) for item in spec.findings] == [("local-install", 3)]


def test_patching_a_table(patched, sample):
    before = sample("pip-list.txt")
    after = before.replace("1.23.5", "1.24.0").replace("six", "# six")
    assert patched(before, ("move-pin", "numpy", "==1.24.0"), ("rewrite", "six", "")) == after


def test_a_conda_row_can_give_up_its_build(read, patched, sample):
    after = read(patched(sample("conda-list.txt"), ("rewrite", "numpy", "numpy==1.23.5")))
    assert [item.text for item in after.requirements if item.name == "numpy"] == ["numpy=1.23.5=*"]


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_holds_a_spec(read, kind):
    log = f"The job fails on the new cluster.\n{LOGS[kind]}\nTraceback (most recent call last):\nValueError: no 1.0\n"
    assert pins(packages_in_log(log)) == PINS
    assert pins(read(log)) == PINS


def test_the_later_version_counts():
    spec = packages_in_log("Successfully installed six-1.15.0\nand then\nSuccessfully installed six-1.16.0\n")
    assert [(item.version, item.origin.line) for item in spec.requirements] == [("1.16.0", 3)]


def test_a_pin_in_passing_is_no_listing():
    assert packages_in_log("Collecting numpy==1.23.5\nERROR: No matching distribution found for six==9\n") is None
