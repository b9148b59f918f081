import json
import os
import shutil
import subprocess
from dataclasses import replace

import pytest

from stackmend.backends.conda.client import Conda
from stackmend.backends.conda.errors import CondaError
from stackmend.backends.conda.prefix import activation_script, deactivation_script, python_distributions
from stackmend.knowledge.supplies import supplier_of
from stackmend.model.target import Gpu, Target
from stackmend.system.host import detect_target

HERE = detect_target(quick=True)


@pytest.fixture
def conda(tmp_path):
    return Conda(tmp_path / "cache")


def solve(conda, *specs, channels=(), target=HERE, **options):
    return conda.solve(specs, channels, target, timeout=120, **options)


def pins(packages):
    return [f"{package.name}={package.version}" for package in packages]


def test_a_prefix_ends_with_exactly_what_was_solved(conda, channel, tmp_path):
    conda.install(solve(conda, "app"), tmp_path / "env")
    assert (tmp_path / "env/share/base").read_text() == "1.0"
    conda.install(solve(conda, "base"), tmp_path / "env")
    assert {path.name: path.read_text() for path in tmp_path.glob("env/share/*")} == {"base": "2.0"}


def test_downloads_are_told_in_bytes(conda, channel, tmp_path):
    # The link script keeps the worker alive until its output has been looked at.
    archive = channel.add("slow", files={"bin/.slow-post-link.sh": "sleep 1"})
    told = []
    conda.install(solve(conda, "slow"), tmp_path / "env", progress=lambda *state: told.append(state))
    assert told
    assert all(0 < done <= total == archive.stat().st_size for done, total in told)


def test_locked_versions_are_kept_while_they_fit(conda, channel):
    locked = solve(conda, "app")
    assert pins(solve(conda, "base", prefer=locked)) == ["base=1.0"]
    assert pins(solve(conda, "base>1", prefer=locked)) == ["base=2.0"]


def test_all_that_is_missing_is_named_at_once(conda, channel):
    gone = channel.url.replace("lab", "gone")
    with pytest.raises(CondaError) as caught:
        solve(conda, "absent", "base=3", "app=1.0=py27_0", channels=[gone])
    facts = [(item.name, item.name_exists, item.version_exists) for item in caught.value.missing]
    assert facts == [("absent", False, False), ("base", True, False), ("app", True, True)]
    assert caught.value.missing[1].nearest[0] == "2.0"
    assert (caught.value.dead_channels, caught.value.network) == ((gone,), False)


def test_the_solver_sees_the_target_and_not_this_machine(conda, channel):
    channel.add("kernel", "1.0")
    channel.add("kernel", "2.0", depends=["__cuda >=12"])
    channel.add("kernel", "3.0", depends=["__cuda >=12", "__glibc >=2.28"])
    node = Target(glibc="2.17", gpus=(Gpu(model="A100"),), driver="535.104")
    assert pins(solve(conda, "kernel", target=node)) == ["kernel=2.0"]
    assert pins(solve(conda, "kernel", target=replace(node, driver="470.82"))) == ["kernel=1.0"]


def test_a_build_pattern_leaves_the_patch_release_open(conda, channel):
    channel.add("torch", "1.7.1", build="cpu_0")
    assert pins(solve(conda, "torch=1.7=cpu*")) == ["torch=1.7.1"]


def test_a_recent_solution_and_index_are_used_again(conda, channel, tmp_path, monkeypatch):
    first = solve(conda, "app")
    channel.requests.clear()
    with pytest.raises(CondaError):
        solve(conda, "absent")
    assert channel.requests == []
    monkeypatch.setattr("stackmend.system.process.run", None)
    assert solve(Conda(tmp_path / "cache"), "app") == first


def test_an_older_index_is_fetched_again_when_it_lacks_a_package(conda, channel, tmp_path):
    solve(conda, "app")
    channel.add("newcomer")
    for stamp in tmp_path.glob("cache/conda/fetched/*"):
        os.utime(stamp, (stamp.stat().st_mtime - 600,) * 2)
    index = channel.folder / "noarch/repodata.json"
    os.utime(index, (index.stat().st_mtime + 10,) * 2)  # HTTP dates are whole seconds
    assert pins(solve(conda, "newcomer")) == ["newcomer=1.0"]


def test_a_change_to_a_local_channel_shows_at_once(conda, channel):
    local = [str(channel.folder), "nodefaults"]
    assert pins(solve(conda, "base", channels=local)) == ["base=2.0"]
    channel.add("base", "3.0")
    assert pins(solve(conda, "base", channels=local)) == ["base=3.0"]


def test_a_mapped_channel_serves_specs_and_addresses_alike(channel, tmp_path):
    conda = Conda(tmp_path / "cache", channel_map={"old": channel.url})
    address = channel.url.replace("lab", "old") + "/noarch/base-1.0-0.tar.bz2"
    assert pins(solve(conda, "old::app", address, channels=["old"])) == ["app=1.0", "base=1.0"]
    assert all(path.startswith("/lab/") for path in channel.requests)


def test_a_password_reaches_the_server_and_neither_lock_nor_prefix(conda, channel, home, tmp_path):
    channel.password = "me:hunter2"
    with pytest.raises(CondaError) as caught:
        solve(conda, "app")
    assert caught.value.network
    (home / ".condarc").write_text(f"channels: [{channel.url.replace('://', '://me:hunter2@')}]")
    packages = solve(Conda(tmp_path / "cache"), "app")
    Conda(tmp_path / "cache").install(packages, tmp_path / "env")
    written = [
        path.read_text()
        for pattern in ("env/conda-meta/*", "cache/conda/solutions/*")
        for path in tmp_path.glob(pattern)
    ]
    assert len(written) >= 3
    assert "hunter2" not in repr((packages, written))


def test_downloaded_archives_install_offline_unless_they_were_changed(conda, channel, tmp_path):
    packages, archives = solve(conda, "app"), tmp_path / "archives"
    conda.download(packages, archives)
    channel.requests.clear()
    offline = Conda(tmp_path / "other-cache", offline=True)
    with pytest.raises(CondaError, match="not in the cache"):
        offline.install(packages, tmp_path / "env")
    offline.install(packages, tmp_path / "env", archives=archives)
    assert ((tmp_path / "env/share/app").read_text(), channel.requests) == ("1.0", [])
    shutil.copy(archives / "base-1.0-0.tar.bz2", archives / "app-1.0-0.tar.bz2")
    with pytest.raises(CondaError, match="hash mismatch"):
        offline.install(packages, tmp_path / "second", archives=archives)


def test_a_step_that_runs_too_long_is_stopped(conda, channel):
    with pytest.raises(CondaError) as caught:
        conda.solve(["app"], [], HERE, timeout=0.01)
    assert caught.value.timed_out


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_activation_runs_hooks_that_were_written_for_bash(conda, channel, tmp_path, shell):
    files = {
        "etc/conda/activate.d/data.sh": '[[ -z "$NEVER_SET" ]] && export DATA="/placeholder/share"',
        "etc/conda/deactivate.d/data.sh": "export DATA=off",
        "etc/conda/env_vars.d/data.json": '{"MODE": "it\'s $on"}',
        "bin/.data-post-link.sh": 'touch "$PREFIX/linked"',
    }
    channel.add("data", files=files)
    prefix = tmp_path / "my env"
    conda.install(solve(conda, "data"), prefix)
    show = 'echo "$DATA|${MODE-}"\n'
    script = "set -eu\n" + activation_script(prefix) + show + deactivation_script(prefix) + show
    assert subprocess.check_output([shell, "-c", script], text=True) == f"{prefix}/share|it's $on\noff|\n"
    assert (prefix / "linked").exists()


def test_python_projects_are_known_by_their_own_metadata(conda, channel, tmp_path):
    site = "lib/python3.9/site-packages"
    channel.add("pytables", files={f"{site}/tables-3.8.0.dist-info/METADATA": "Name: Tables\nVersion: 3.8.0\n"})
    conda.install(solve(conda, "pytables"), tmp_path / "env")
    (tmp_path / "env" / site / "pips_own-1.0.egg-info").write_text("Name: pips-own\nVersion: 1.0\n")
    assert python_distributions(tmp_path / "env") == {"tables": "3.8.0"}


def test_check_names_every_obstacle_by_its_line(stackmend, channel, tmp_path):
    channel.add("pytorch", "1.7.1", build="cpu_0")
    channel.add("cudatoolkit", "11.0")
    lines = ["base=2", "app", "absent", "vc=14", "pytorch", "cudatoolkit=11.0"]
    (tmp_path / "environment.yml").write_text("dependencies:\n" + "".join(f"- {line}\n" for line in lines))
    ran = stackmend("check", "environment.yml", "--gpu", "none", "--json")
    findings = [item for item in json.loads(ran.stdout)["findings"] if item["severity"] != "note"]
    assert ran.returncode == 1
    assert sorted((item["evidence"][0]["line"], item["rule"]) for item in findings) == [
        (3, "conda-package-conflict"),
        (4, "conda-package-missing"),
        (5, "conda-package-missing"),
        (6, "torch-cpu-build"),
    ]


@pytest.mark.online
def test_conda_forge_supplies_the_files_that_the_table_says(conda, tmp_path):
    files = ["include/sndfile.h", "lib/libsndfile.so.1", "include/ta-lib/ta_defs.h", "lib/libta_lib.so", "bin/swig"]
    specs = {supplier_of(f"/usr/{file}").conda for file in files}
    conda.install(solve(conda, *specs, channels=["conda-forge"]), tmp_path / "env")
    assert [file for file in files if not (tmp_path / "env" / file).exists()] == []
    assert b"SWIG Version" in subprocess.check_output([tmp_path / "env/bin/swig", "-version"])


def test_check_folds_a_long_run_of_one_fault_and_still_names_each(stackmend, channel, tmp_path):
    (tmp_path / "environment.yml").write_text("dependencies:\n" + "".join(f"- absent{n}\n" for n in range(12)))
    shown = stackmend("check", "environment.yml").stdout
    assert shown.count("error: ") == 1
    assert "And 11 more" in shown
    assert all(f"absent{n}" in shown for n in range(12))
