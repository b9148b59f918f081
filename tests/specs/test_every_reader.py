"""What holds for every format. A new reader is tested here once it has a file in samples/."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stackmend.model.edit import (
    KINDS,
    AddPackage,
    Bound,
    BuildRequirement,
    BuildSupply,
    BuildVariable,
    EditRecord,
    FixMetadata,
    FromConda,
    FromPypi,
    LeaveOut,
    MovePin,
    Override,
    Placeholder,
    Repack,
    ReplaceChannel,
    RewriteLine,
    SetVariable,
    Supply,
    UsePython,
    edit_from,
)
from stackmend.model.errors import InputError
from stackmend.specs import patch_spec, read_spec, select
from stackmend.specs.registry import READERS, reader_for
from stackmend.specs.source import load

SAMPLES = sorted(Path(__file__).with_name("samples").iterdir())
each_sample = pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "GBK": lambda text: f"{text}# 安装以下的依赖\n".encode("gbk"),
    "Windows-1252": lambda text: f"{text}# café\n".encode("cp1252"),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "pasted": lambda text: f"```\n{text}```\n".replace(" ", "\xa0").encode(),
}
EDITS = [
    RewriteLine("numpy", ""),
    ReplaceChannel("defaults", "elsewhere"),
    BuildRequirement("numpy", "Cython<3"),
    BuildVariable("numpy", "CFLAGS", "-O1 $x 'y'"),
    Repack("numpy"),
    FixMetadata("numpy"),
    LeaveOut("fetcher"),
    Bound("idna", "<3"),
    AddPackage("setuptools", ""),
    SetVariable("MKL_THREADING_LAYER", "a: #b"),
    Placeholder("APP_API_KEY"),
    BuildSupply("numpy", "cmake<4"),
    Supply("zlib", ">=1.2"),
    FromConda("chardet", "chardet=5.0"),
    FromPypi("toml", "toml==0.10.2"),
    UsePython("3.8"),
    edit_from(EditRecord("build-headers", "numpy", "pybind11/include")),
    edit_from(EditRecord("as-of", value="2020-01-01")),
    Override("numpy", "six"),
    MovePin("numpy", "==1.24.0"),
]


def meaning(spec):
    lines = [(item.ecosystem, item.text, item.group) for item in spec.requirements]
    return spec.format, spec.python, spec.channels, spec.variables, lines


def saved(folder, content):
    (path := Path(folder, "spec")).write_bytes(content)
    return path


def test_every_reader_has_a_sample_and_every_edit_an_example():
    assert {reader_for(load(path)) for path in SAMPLES} == set(READERS)
    assert {edit.kind for edit in EDITS} == set(KINDS)


@each_sample
@pytest.mark.parametrize("way", SAVED)
def test_however_it_is_saved_it_reads_the_same(tmp_path, path, way):
    spec = read_spec(saved(tmp_path, SAVED[way](path.read_text())))
    assert meaning(spec) == meaning(read_spec(path))
    assert ("numpy", "1.23.5") in [(item.name, item.version) for item in spec.requirements]


@pytest.mark.parametrize("emoji", ["👨\u200d🔬 ✅", "🧑\u200d💻"])
def test_an_emoji_does_not_pass_for_another_encoding(tmp_path, emoji):
    text = f'[project]\nname = "x"\nversion = "1"\ndescription = "{emoji}"\ndependencies = ["numpy"]\n'
    path = saved(tmp_path, text.encode())
    assert load(path).text == text
    assert [item.text for item in read_spec(path).requirements] == ["numpy"]


@each_sample
@pytest.mark.parametrize("way", ["BOM", "CRLF", "PowerShell", "UTF-16, big-endian", "GBK", "Windows-1252"])
def test_a_patch_keeps_the_encoding_and_line_ends(tmp_path, path, way):
    edits = [MovePin("numpy", "==1.24.0")]
    clean = [file.content.decode() for file in patch_spec(read_spec(path), edits).files]
    patch = patch_spec(read_spec(saved(tmp_path, SAVED[way](path.read_text()))), edits)
    assert [file.content for file in patch.files] == [SAVED[way](text) for text in clean]


@each_sample
@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.kind)
def test_an_edit_is_written_or_said_to_be_unwritten(tmp_path, path, edit):
    spec = read_spec(path)
    patch = patch_spec(spec, [edit])
    if edit.kind != "channel" or edit.record.package in spec.channels:
        assert bool(patch.files) != (patch.unwritten == (edit,))


@each_sample
@settings(max_examples=25)
@given(
    edits=st.lists(
        st.sampled_from(EDITS),
        unique_by=lambda edit: edit.record.package if edit.kind in ("rewrite", "move-pin") else edit,
    )
)
def test_a_patched_file_reads_as_edited_and_needs_no_second_patch(path, edits):
    before = read_spec(path)
    patch = patch_spec(before, edits)
    with tempfile.TemporaryDirectory() as folder:
        after = read_spec(saved(folder, patch.files[0].content if patch.files else path.read_bytes()))
        assert patch_spec(after, edits).files == ()
    written = [edit for edit in edits if edit not in patch.unwritten]
    expected = {item.name: item.version for item in select(before).requirements}
    found = {item.name: item.version for item in select(after).requirements}
    for edit in written:
        if edit.kind == "rewrite":
            del expected[edit.record.package]
        elif edit.kind in ("bound", "add", "supply", "from-conda", "from-pypi", "move-pin"):
            expected[edit.record.package] = (
                None if edit.record.value[:1] in "<>" else edit.record.value.rpartition("=")[2]
            )
        elif edit.kind == "python":
            assert after.python in ("3.8", "==3.8.*")
        elif edit.kind == "variable":
            assert (edit.record.package, edit.record.value) in after.variables
    assert found == expected
    assert not [finding for finding in after.findings if finding.severity != "note"]


@each_sample
@settings(max_examples=80)
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(path, data):
    text = path.read_text()
    piece = st.text("\n\t \\\"'#$&()*,-./:;<=>@[]{}%|~é1a", max_size=3) | st.sampled_from(text.split("\n"))
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(text)))
        text = text[:at] + data.draw(piece) + text[at + data.draw(st.integers(0, 12)) :]
    with tempfile.TemporaryDirectory() as folder:
        try:
            spec = read_spec(saved(folder, text.encode()))
        except InputError as error:
            refused = error.path
        else:
            refused = None
            assert all(1 <= item.origin.line <= text.count("\n") + 1 for item in spec.requirements)
            assert set(patch_spec(spec, EDITS).unwritten) <= set(EDITS)
    assert refused in (None, Path(folder, "spec"))
