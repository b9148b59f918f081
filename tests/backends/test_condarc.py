"""The settings of .condarc that change what is solved, or how it is fetched."""

import json
import re

import pytest
import trustme
from tiny_channel import Channel

from stackmend.backends.conda.client import Conda
from stackmend.backends.conda.condarc import read_condarc
from stackmend.backends.conda.errors import CondaError
from stackmend.model.target import Target


@pytest.fixture
def channel(tmp_path):
    channel = Channel(tmp_path / "channels/lab")
    for name, version in [("tool", "1.0"), ("tool", "2.0"), ("python", "3.9"), ("python", "3.11"), ("pip", "24")]:
        channel.add(name, version)
    channel.add("app", depends=["tool"])
    return channel


@pytest.fixture
def solve(channel, home, tmp_path):
    def run(condarc, *specs, channels=None, **more):
        (home / ".condarc").write_text(condarc)
        names = [*(channels or [channel.folder.as_uri()]), "nodefaults"]
        packages = Conda(tmp_path / "cache").solve(specs, names, Target(), timeout=60, **more)
        return {package.name: package.version for package in packages}

    return run


def test_final_top_and_the_active_environment(home, tmp_path, monkeypatch):
    for name, text in {
        "CONDA_ROOT": "channel_alias: https://site.example #!final\nchannels:\n  - site #!top\n  - rest",
        "CONDA_PREFIX": "channel_alias: https://env.example\nchannels: [env]\nchannel_priority: strict",
    }.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / ".condarc").write_text(text)
        monkeypatch.setenv(name, str(tmp_path / name))
    (home / ".condarc").write_text("channels: [mine]\nchannel_priority: disabled")
    found = read_condarc()
    assert (found.channel_alias, found.channel_priority) == ("https://site.example", "strict")
    assert found.channels[:4] == ("site", "env", "mine", "rest")


def test_pins_hold_but_install_nothing_and_python_is_pinned_only_for_a_spec(solve):
    pins = "pinned_packages: [tool=1, python=3.9, absent=3]"
    assert solve(pins, "app", "python", for_spec=True) == {"app": "1.0", "tool": "1.0", "python": "3.9", "pip": "24"}
    assert solve(pins, "app", "python") == {"app": "1.0", "tool": "1.0", "python": "3.11"}


def test_pip_can_be_left_out_and_a_package_disallowed(solve):
    assert solve("add_pip_as_python_dependency: false", "python", for_spec=True) == {"python": "3.11"}
    with pytest.raises(CondaError, match="tool"):
        solve("disallowed_packages: [tool]", "app")


def test_a_lower_channel_gives_only_what_a_higher_one_cannot(solve, channel, tmp_path):
    lower = Channel(tmp_path / "channels/lower")
    lower.add("tool", "9.0")
    lower.add("python", "3.13")
    channels = [channel.folder.as_uri(), lower.folder.as_uri()]
    assert solve("", "tool", "python>3.12", channels=channels) == {"tool": "2.0", "python": "3.13"}


def test_a_client_certificate_and_a_channel_with_md5_alone(channel, serve, home, tmp_path):
    repodata = channel.folder / "noarch/repodata.json"
    repodata.write_text(re.sub(r', "sha256": "\w+"', "", repodata.read_text()))
    authority = trustme.CA()
    authority.cert_pem.write_to_path(home / "ca.pem")
    mine = authority.issue_cert("me")
    mine.cert_chain_pems[0].write_to_path(home / "me.pem")
    mine.private_key_pem.write_to_path(home / "me.key")
    url = serve(channel.folder.parent, authority, wants_certificate=True, login="ann:pw").url + "/lab"
    (home / ".condarc").write_text("ssl_verify: ~/ca.pem\nclient_ssl_cert: ~/me.pem\nclient_ssl_cert_key: ~/me.key")
    conda = Conda(tmp_path / "cache")
    (tool,) = conda.solve(["tool"], [url.replace("//", "//ann:pw@"), "nodefaults"], Target(), timeout=60)
    assert (tool.url, len(tool.sha256)) == (f"{url}/noarch/tool-2.0-0.tar.bz2", 64)
    conda.install([tool], tmp_path / "prefix")
    assert json.loads((tmp_path / "prefix/conda-meta/tool-2.0-0.json").read_text())["sha256"] == tool.sha256


def test_strict_priority_holds_for_the_specs_themselves(solve, channel, tmp_path):
    lower = Channel(tmp_path / "channels/lower")
    lower.add("tool", "9.0")
    with pytest.raises(CondaError, match="strict"):
        solve("channel_priority: strict", "tool>2", channels=[channel.folder.as_uri(), lower.folder.as_uri()])


def test_a_sign_in_page_is_the_networks_fault(solve, channel, serve):
    with pytest.raises(CondaError) as caught:
        solve("", "tool", channels=[serve(channel.folder.parent, sign_in=".").url + "/lab"])
    assert caught.value.network
