import pytest
from tiny_channel import Channel, fresh_home, served


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    return fresh_home(tmp_path / "home", monkeypatch)


@pytest.fixture
def channel(tmp_path, home):
    lab = Channel(tmp_path / "served/lab")
    lab.add("base", "1.0")
    lab.add("base", "2.0")
    lab.add("app", depends=["base <2"])
    with served(lab, home):
        yield lab
