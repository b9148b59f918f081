import contextlib
import os
import pty
import re
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from stackmend.cli import group
from stackmend.model.finding import Finding
from stackmend.model.progress import Event
from stackmend.report.terminal import finding_blocks, showing_progress


@pytest.mark.parametrize("command", group.COMMANDS)
def test_help_has_an_example(command):
    assert re.search(
        rf"Examples?:\n.* stackmend {command}", CliRunner().invoke(group.stackmend, [command, "-h"]).output
    )


def test_completion(stackmend):
    asked = {"_STACKMEND_COMPLETE": "bash_complete", "COMP_WORDS": "stackmend build --allow", "COMP_CWORD": "2"}
    assert stackmend(env=asked).stdout.strip() == "plain,--allow-unpin"


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_live_progress_and_colour(index, tmp_path, no_color, coloured):
    index.wheel("lib", "1.0")
    (tmp_path / "requirements.txt").write_text("lib\nos\n")
    ours, theirs = pty.openpty()
    variables = {**os.environ, "TERM": "xterm", "NO_COLOR": no_color}
    command = [sys.executable, "-m", "stackmend", "build"]
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # the other end has closed
            while block := os.read(ours, 4096):
                shown += block
    os.close(ours)
    assert re.search(rb"attempt 2: [a-z]+ing", shown)  # any step: a quick one can end between two redraws
    assert b"\x1b[2K" in shown
    assert bool(re.search(rb"\x1b\[3\dm", shown)) == coloured


def test_many_alike_findings_are_told_once_and_a_note_has_no_fix():
    missing = [
        Finding(rule="gone", kind="resolve", package=name, summary=name, advice=("Drop it.",)) for name in "abcd"
    ]
    note = Finding(rule="aside", kind="resolve", severity="note", summary="Not checked.", advice=("Give --gpu.",))
    assert [list(map(click.unstyle, block)) for block in finding_blocks([*missing, note])] == [
        ["error: a", "fix: Drop it.", "And 3 more of this kind, which --json describes: b, c, d."],
        ["note: Not checked.", "hint: Give --gpu."],
    ]


def test_a_log_gets_few_of_a_downloads_updates(capsys, monkeypatch):
    with showing_progress() as listener:
        for second in range(25):
            monkeypatch.setattr("time.monotonic", lambda second=second: second)
            listener(Event("step", "installing big", f"{second} of 25 MB"))
        listener(Event("step", "importing big"))
    updates = [f"installing big: {second} of 25 MB" for second in (0, 10, 20)]
    assert capsys.readouterr().err.splitlines() == [*updates, "importing big"]
