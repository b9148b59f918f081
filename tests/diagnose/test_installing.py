"""The first fix for installs that fail, and fixes that suit the log's system."""

import pytest
from diagnose.samples import library, traceback

from stackmend.diagnose.engine import diagnose_text

UV = "error: No solution found when resolving dependencies\n  cause: Because {}, we can conclude that it fails.\n"
NOT_FOUND = "ERROR: Could not find a version that satisfies the requirement"
NO_HEADER = "a.c:1:10: fatal error: portaudio.h: No such file or directory\n"
NO_TORCH = "ModuleNotFoundError: No module named 'torch'\n"


def pip_conflict(*causes):
    opening = "ERROR: Cannot install it because these package versions have conflicting dependencies."
    return "\n".join((opening, "The conflict is caused by:", *causes, "ERROR: ResolutionImpossible"))


def not_in_channels(spec, searched="main"):
    opening = "PackagesNotFoundError: The following packages are not available from current channels:"
    return f"{opening}\n\n  - {spec}\n\nCurrent channels:\n\n  - https://conda.example/{searched}/linux-64\n"


FIRST_FIXES = {
    "a pin is too high": (
        pip_conflict("The user requested grid==3.0", "plot 1.0 depends on grid>=1", "mesh 2.0 depends on grid<2"),
        "what mesh takes: `pip install 'grid<2,>=1'`",
    ),
    "a pin is too low": (
        pip_conflict("The user requested grid==1.0", "mesh 2.0 depends on grid<4 and >=3"),
        "'grid>=3,<4'",
    ),
    "two packages disagree": (
        pip_conflict("plot 1.0 depends on grid>=3", "mesh 2.0 depends on grid<2"),
        "--upgrade mesh",
    ),
    "two pins": (pip_conflict("The user requested grid==1.0", "The user requested grid==1.1"), "grid==1.1"),
    "torch keeps its pin": (
        pip_conflict("The user requested torch==2.3.0", "torchaudio 2.1.0 depends on torch==2.1.0"),
        "torchaudio==2.3.0",
    ),
    "uv's conflict": (
        UV.format("mesh==2.0 depends on grid>=1,<2 and you require grid==3"),
        "uv pip install 'grid<2,>=1'",
    ),
    "uv's conclusion is no pin": (
        UV.format(
            "mesh==2.0 depends on grid>=1,<2 and you require mesh==2.0, we can conclude that you require grid>=1,<2.\n"
            "And because you require grid>=3"
        ),
        "what mesh takes: `uv pip install 'grid<2,>=1'`",
    ),
    "uv's range with a gap": (
        UV.format("mesh==2.0 depends on one of:\n    grid>=1,<1.5\n    grid>1.5,<2\nand you require grid==1.5"),
        "'grid<2,>=1,!=1.5'",
    ),
    "uv's two pins": (UV.format("you require grid==1.0 and grid==1.1"), "grid==1.1"),
    "Poetry's conflict": (
        "Because app depends on mesh (2.0) which depends on grid (>=1,<2), grid is required.\n"
        "So, because app depends on grid (^3.0), version solving failed.\n",
        "'grid<2,>=1'",
    ),
    "a locked release has no wheel": (
        "error: Distribution `grid==1.0 @ registry+https://index.example` can't be installed because it doesn't have a "
        "source distribution or wheel for the current platform\n"
        "hint: `grid` (v1.0) only has wheels with the following Python ABI tags: `cp39`, `cp310`\n",
        "`uv sync --python 3.10`",
    ),
    "Poetry finds no file": ("Unable to find installation candidates for torch (1.13.1)", "`poetry env use 3.10`"),
    "pip gives the range of Pythons": (
        "ERROR: Ignored the following versions that require a different python version: "
        "2.0 Requires-Python >=3.7,<3.10\n"
        f"{NOT_FOUND} grid==2.0 (from versions: 1.0, 3.0)\n",
        "--python 3.9`",
    ),
    "a pin without a table is older than all": (f"{NOT_FOUND} grid==1.0 (from versions: 2.0)", "--python 3.10`"),
    "a range of Pythons": ("ERROR: Package 'grid' requires a different Python: 3.8.1 not in '>=3.9'", "--python 3.11`"),
    "PyPI's name in conda": (
        not_in_channels("torch[version='>=1']"),
        "`conda install -c pytorch -c conda-forge pytorch`",
    ),
    "a channel is missing": (not_in_channels("grid=1.2"), "`conda install -c conda-forge grid=1.2`"),
    "the channel was searched": (not_in_channels("grid=1.2", "conda-forge"), "`pip install 'grid==1.2.*'`"),
    "a build string": (not_in_channels("grid==1.2=py38_0"), "reads grid=1.2."),
    "pip's line in conda's list": (not_in_channels("grid==1.2.3=pypi_0"), "`pip install grid==1.2.3`"),
    "invalid metadata in a cut log": (
        "Downloading grid-1.0-py3-none-any.whl (3 kB)\n"
        "WARNING: Ignoring version 1.0 of grid since it has invalid metadata:\n",
        "'pip<24.1'",
    ),
    "a release is compiled on a later Python": (
        "+ /env/lib/python3.13/bin/meson setup /tmp/pip-install-ab/pandas/build\nProject version: 2.1.0\n"
        "meson.build:1:0: ERROR: Unknown compiler(s): [['cc'], ['gcc']]\n",
        "Use Python 3.11",
    ),
    "only the folder names what is built": (
        f'running egg_info\nFile "/tmp/pip-install-ab/grid/setup.py", line 1, in <module>\n{NO_TORCH}',
        "--no-build-isolation grid`",
    ),
    "a repository is built": (
        f"Collecting six\nCollecting git+https://github.com/lab/grid\nrunning egg_info\n{NO_TORCH}",
        "--no-build-isolation git+https://github.com/lab/grid`",
    ),
    "configure names a library": ("configure: error: could not find fftw3", "conda-forge fftw`"),
    "Debian's compiler": (f"x86_64-linux-gnu-gcc -c a.c\n{NO_HEADER}", "apt-get install portaudio19-dev"),
    "Debian's compiler in conda": (f"x86_64-linux-gnu-gcc -I/opt/conda/include -c a.c\n{NO_HEADER}", "conda install"),
    "macOS": (f"clang -o build/temp.macosx-14/a.o\n{NO_HEADER}", "`brew install portaudio`"),
    "Windows has no library path": (
        "C:\\Users\\me> run\nOSError: cannot load library 'libzbar.dll': error 0x7e",
        "`conda install -c conda-forge zbar`",
    ),
    "a wheel holds the DLL": (
        traceback(
            "OSError: [WinError 126] Not found", ("C:\\env\\site-packages\\rtree\\core.py", "<module>", "load()")
        ),
        "--only-binary :all: rtree",
    ),
    "another Python in conda": (
        traceback("ModuleNotFoundError: No module named 'imp'", ("/opt/conda/lib/a.py", "<module>", "import imp")),
        "`conda create -n py311 python=3.11`",
    ),
    "NumPy loads another's library": (
        traceback("OSError: no file with expected extension", library("grid/io.py"), library("numpy/ctypeslib.py")),
        "--no-cache-dir grid`",
    ),
    "an extension pins its torch": (
        "ImportError: /env/site-packages/xformers/_C.so: undefined symbol: _ZN3c104cudaE",
        "--force-reinstall torch xformers",
    ),
    "Python 2 lacks the whole package": ("ImportError: No module named sklearn.svm", "install scikit-learn`"),
    "a namespace lacks a project": ("ModuleNotFoundError: No module named 'azure.identity'", "install azure-identity`"),
    "the import names the project of a namespace": (
        traceback("ModuleNotFoundError: No module named 'google'", ("a.py", "<module>", "from google import protobuf")),
        "install protobuf`",
    ),
    "a function gained a parameter": (
        traceback("TypeError: generate_pixel_data_frame() takes 1 positional argument but 2 were given"),
        "'pydicom>=1.4",
    ),
    "a class is named after its package": (
        traceback("AttributeError: 'HydraConfig' object has no attribute 'job'"),
        "'hydra-core<",
    ),
}


@pytest.mark.parametrize(("log", "expected"), FIRST_FIXES.values(), ids=list(FIRST_FIXES))
def test_the_first_fix(log, expected):
    assert expected in diagnose_text(log).findings[0].advice[0]


def test_a_conflict_shows_the_package_that_objects():
    log = pip_conflict("The user requested grid==3.0", "plot 1.0 depends on grid", "mesh 2.0 depends on grid<2")
    finding = diagnose_text(log).findings[0]
    assert finding.summary.startswith("mesh 2.0 needs grid<2")
    assert finding.evidence[0].text == "mesh 2.0 depends on grid<2"


@pytest.mark.parametrize("wanted", ["grid>=1", "grid>=1..2", "grid==1.*.x", "grid<2+odd", "grid~=1", "grid (.)"])
def test_ranges_that_overlap_or_cannot_be_read_get_the_general_fix(wanted):
    log = pip_conflict("The user requested grid==3.0", f"mesh 2.0 depends on {wanted}")
    assert diagnose_text(log).findings[0].advice[0].startswith("Let the resolver choose")


def test_a_conflict_over_listed_releases_is_a_whole_sentence():
    cause = "mesh==1.1 depends on grid>=2 and all of:\n    mesh==1.2\n    mesh==1.4\ndepend on grid>=3"
    summary = diagnose_text(UV.format(cause)).findings[0].summary
    assert summary == "The requirements conflict: mesh==1.1 depends on grid>=2."
