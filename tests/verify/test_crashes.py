"""A crash or a hang is reported against the module that it happened in, not the one that imported it."""

import pytest

SEGFAULT = "import ctypes; ctypes.string_at(1)"
HANG = "import threading, time; threading.Thread(target=time.sleep, args=(60,)).start(); time.sleep(60)"


@pytest.mark.parametrize(("code", "word"), [(SEGFAULT, "Segmentation fault"), (HANG, "hung")])
def test_on_import(venv, code, word):
    for name, text in {"before": "", "caller": "import guilty", "guilty": code, "later": ""}.items():
        venv.add(name, {f"{name}.py": text})
    result = venv.probe("imports", timeout=3)
    assert result.status == "failed"
    assert word in result.detail
    assert "later" not in result.detail
    assert {finding.package for finding in result.findings} == {"guilty"}
    assert all("guilty" in finding.summary for finding in result.findings)


@pytest.mark.parametrize(("code", "detail"), [(SEGFAULT, "crashed in guilty"), (HANG, "hung in guilty")])
def test_in_a_computation(venv, code, detail):
    venv.add("guilty", {"guilty.py": f"def work(): {code}"})
    venv.add("numpy", {"numpy.py": "import guilty\ndef ones(shape): guilty.work()"})
    result = venv.probe("numpy", timeout=3)
    assert result.detail.startswith(detail)
    assert result.findings[0].package == "guilty"


def test_a_quiet_exit_is_no_pass(venv):
    venv.add("numpy", {"numpy.py": "import os; os._exit(0)"})
    assert "no answer" in venv.cause("numpy").summary
