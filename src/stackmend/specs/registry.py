"""The formats that stackmend reads. A format's code is imported when a file of it is met."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import NamedTuple

from stackmend.model.spec import Spec
from stackmend.specs import listings, logs, recognise
from stackmend.specs.editor import Editor
from stackmend.specs.source import Fit, Source


class Reader(NamedTuple):
    recognise: Callable[[Source], Fit]
    function: str  # this and the class are "module:name", under stackmend.specs
    editor_class: str = "editor:Editor"  # the base class writes nothing
    file_names: str = ""  # lower-case patterns by which a folder finds it, best first

    def read(self, source: Source) -> Spec:
        spec: Spec = resolve_name(f"{__package__}.{self.function}")(source)
        return spec

    def editor(self, source: Source, spec: Spec) -> Editor:
        editor: Editor = resolve_name(f"{__package__}.{self.editor_class}")(source, spec)
        return editor


# Of several specs in one folder, or of readers that fit a file equally well, the first here is taken.
READERS = (
    Reader(
        recognise.conda_environment,
        "conda.environment:read_environment",
        "conda.editor:EnvironmentEditor",
        "environment.yml environment.yaml *env*.yml *env*.yaml conda*.yml conda*.yaml",
    ),
    Reader(
        lambda source: Fit.FALLBACK,
        "pip.file:read_requirements",
        "pip.editor:PipEditor",
        "requirements.txt requirements*.txt requirements*.in *requirement*.txt",
    ),
    Reader(recognise.pyproject, "toml.pyproject:read_pyproject", "toml.editor:TomlEditor", "pyproject.toml"),
    Reader(recognise.pipfile, "toml.pipfile:read_pipfile", "toml.editor:TomlEditor", "pipfile"),
    Reader(recognise.setup_cfg, "setup_cfg:read_setup_cfg", "setup_cfg:SetupCfgEditor", "setup.cfg"),
    Reader(recognise.setup_py, "setup_py:read_setup_py", "setup_py:SetupPyEditor", "setup.py"),
    Reader(recognise.pylock, "toml.pylock:read_pylock", file_names="pylock.toml pylock.*.toml"),
    Reader(recognise.uv_lock, "toml.locks:read_uv_lock", file_names="uv.lock"),
    Reader(recognise.poetry_lock, "toml.locks:read_poetry_lock", file_names="poetry.lock"),
    Reader(recognise.pdm_lock, "toml.locks:read_pdm_lock", file_names="pdm.lock"),
    Reader(recognise.pipfile_lock, "toml.pipfile:read_lock", file_names="pipfile.lock"),
    Reader(recognise.conda_lock, "conda.lock:read_conda_lock", file_names="conda-lock.yml"),
    Reader(recognise.script, "toml.script:read_script", "toml.script:ScriptEditor"),
    Reader(
        recognise.conda_export,
        "conda.export:read_export",
        "conda.export:ExportEditor",
        "spec-file.txt conda*.txt conda-linux-64.lock",
    ),
    Reader(listings.recognise_conda_list, "listings:read_conda_list", "listings:TableEditor", "conda*list*.txt"),
    Reader(listings.recognise_pip_list, "listings:read_pip_list", "listings:TableEditor", "pip*list*.txt"),
    Reader(listings.recognise_json, "listings:read_json"),
    Reader(
        recognise.dockerfile,
        "docker.reading:read_dockerfile",
        "docker.editor:DockerfileEditor",
        "dockerfile containerfile dockerfile* *.dockerfile",
    ),
    Reader(recognise.easyconfig, "easybuild.reading:read_easyconfig", file_names="*.eb"),
    Reader(logs.recognise, "logs:read_log"),
)


def reader_for(source: Source) -> Reader:
    return max(READERS, key=lambda reader: reader.recognise(source))
