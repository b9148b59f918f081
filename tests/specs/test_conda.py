import pytest

from stackmend.model.errors import InputError


def summary(spec):
    return [(item.ecosystem, item.name, item.version, item.build) for item in spec.requirements]


def test_environment(read, sample):
    spec = read(sample("environment.yml"))
    assert (spec.python, spec.channels) == ("3.10", ("conda-forge", "defaults"))
    assert spec.variables == (("OMP_NUM_THREADS", "4"),)
    assert summary(spec) == [
        ("conda", "numpy", "1.23.5", None),
        ("conda", "openmpi", None, None),
        ("conda", "pip", None, None),
        ("pypi", "six", None, None),
        ("pypi", "tqdm", "4.64.1", None),
    ]


@pytest.mark.parametrize(
    ("entry", "name", "version", "build"),
    [
        ("pytorch::pytorch==1.12.0", "pytorch", "1.12.0", None),
        ("nvidia/label/cuda-11.8.0::cuda-toolkit", "cuda-toolkit", None, None),
        ("conda-forge/linux-64::zlib=1.2.13=h166bdaf_4", "zlib", "1.2.13", "h166bdaf_4"),
        ("pytorch 1.7.* cpu*", "pytorch", "1.7.*", "cpu*"),
        ("opencv=*=*py3*", "opencv", None, "*py3*"),
        ("x264=1!152.20180806=h7b6447c_0", "x264", "1!152.20180806", "h7b6447c_0"),
        ("pytorch=1.9.0=py3.8_cuda11.1_cudnn8.0.5_0", "pytorch", "1.9.0", "py3.8_cuda11.1_cudnn8.0.5_0"),
        ("jpeg=9e", "jpeg", "9e", None),
        ("NumPy >= 1.20, <2", "numpy", None, None),
        ("numpy = 1.20", "numpy", "1.20", None),
        ("numpy~=1.20", "numpy", None, None),
        ("numpy[version='>=1.20']", "numpy", None, None),
        ("numpy: 1.20", "numpy", "1.20", None),
        ("anaconda=custom=py37_1", "anaconda", "custom", "py37_1"),
        ("_openmp_mutex=4.5=1_gnu", "_openmp_mutex", "4.5", "1_gnu"),
    ],
)
def test_match_specs(read, entry, name, version, build):
    assert summary(read(f"dependencies:\n  - {entry}\n")) == [("conda", name, version, build)]


def test_selectors_choose_linux(texts):
    entries = ["a  # [linux]", "b  # [win]", "c  # [not osx]", "sel(win): d", "sel(unix): e", "f  # [see notes]"]
    assert texts("dependencies:\n" + "".join(f"- {entry}\n" for entry in entries)) == ["a", "c", "e", "f"]


def test_the_pip_list_is_a_requirements_file(read, write):
    write("more.txt", "six\n")
    spec = read("dependencies:\n- pip:\n  - -r file:more.txt\n  - --find-links https://w.example\n  - idna=3.4\n")
    assert [item.text for item in spec.requirements] == ["six", "idna==3.4"]
    assert spec.index.find_links == ("https://w.example",)


def test_a_pip_entry_that_lost_its_indent_is_an_error(read):
    spec = read("dependencies:\n- numpy\n- pip:\n- six==1.16.0\n- -e git+https://git.example/t.git#egg=t\n")
    assert [(item.severity, item.evidence[0].line) for item in spec.findings] == [("error", 5)]


def test_bad_yaml_names_its_line(read):
    with pytest.raises(InputError, match="spec:4: this is not valid YAML"):
        read("name: a\ndependencies:\n  - numpy\n - six\n")


def test_patching_an_environment(patched, sample):
    before = sample("environment.yml")
    edits = [("python", "", "3.9"), ("channel", "defaults", ""), ("bound", "six", "<2"), ("supply", "zlib", "")]
    edits += [("from-pypi", "numpy", "numpy==1.23.5"), ("variable", "OMP_NUM_THREADS", "1")]
    assert patched(before, *edits) == (
        before.replace("python=3.10", "python=3.9")
        .replace("  - defaults", "  # - defaults")
        .replace("  - numpy=", "  # - numpy=")
        .replace("  - pip\n", "  - pip\n  - zlib\n")
        .replace("- six", "- six<2")
        .replace("4.64.1\n", "4.64.1\n      - numpy==1.23.5\n")
        .replace(": 4", ': "1"')
    )


@pytest.mark.parametrize(
    "content", ["dependencies:\n- numpy", "dependencies: [numpy]\n", "dependencies:\n- numpy\n- pip:\n"]
)
def test_a_pip_list_is_made_where_there_is_none(read, patched, content):
    found = summary(read(patched(content, ("add", "six", "<2"))))
    assert {("conda", "numpy", None, None), ("pypi", "six", None, None)} <= set(found)


def test_export(read, patched, sample):
    spec = read(before := sample("conda-export.txt"))
    assert (spec.python, spec.platform) == ("3.10.9", "linux-64")
    assert summary(spec)[-2:] == [("conda", "six", "1.16.0", "pyhd3eb1b0_1"), ("pypi", "tqdm", "4.64.1", None)]
    assert patched(before, ("rewrite", "six", "six=1.16.0")) == before.replace("=pyhd3eb1b0_1", "")


def test_explicit(read, sample):
    spec = read(sample("conda-explicit.txt"))
    assert (spec.python, spec.channels) == ("3.10.9", ("conda-forge",))
    assert summary(spec) == [
        ("conda", "numpy", "1.23.5", "py310h53a5b5f_0"),
        ("conda", "six", "1.16.0", "pyh6c4a22f_0"),
    ]
    assert spec.requirements[0].hashes == ("md5:3b114b1559def8bad228fec544ac1812",)
