import json

import pytest

RULE = """
format = 1

[scratch-not-mounted]
kind = "resource"
pattern = 'scratch is not mounted on (?P<node>\\S+)'
summary = "The node {node} has no scratch."
fixes = "Avoid it: `sbatch --exclude {node} job.sh`"
checked = "not checked"
log = "prolog: scratch is not mounted on n12"
near_miss = "prolog: scratch is mounted on n12"
"""


@pytest.fixture
def site(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "site.toml").write_text(text, encoding=encoding)
        return {"STACKMEND_RULES": str(tmp_path)}

    return write


def test_list_finds_rules_by_their_words(stackmend):
    rules = json.loads(stackmend("rules", "list", "NCCL", "same", "--json").stdout)["rules"]
    assert "ranks-share-a-gpu" in [rule["id"] for rule in rules]
    assert len(rules) < 5


def test_show_gives_the_pattern_and_the_remedy(stackmend):
    shown = stackmend("rules", "show", "use-2to3-removed").stdout
    assert "use_2to3 is invalid" in shown
    assert "build-requirement setuptools<58" in shown


def test_a_misspelt_name_gets_a_suggestion(stackmend):
    done = stackmend("rules", "show", "missing-headr")
    assert (done.returncode, "did you mean missing-header" in done.stderr) == (2, True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sites_rule_explains_a_log(stackmend, site, encoding):
    done = stackmend("explain", "-", input="prolog: scratch is not mounted on n7;reboot\n", env=site(RULE, encoding))
    assert "`sbatch --exclude 'n7;reboot' job.sh`" in done.stdout


def test_a_sites_rule_replaces_ours(stackmend, site):
    env = site(RULE.replace("scratch-not-mounted", "disk-full"))
    assert "has no scratch" in stackmend("rules", "show", "disk-full", env=env).stdout


def test_check_holds_a_sites_rule_to_its_examples(stackmend, site):
    assert stackmend("rules", "check", env=site(RULE)).returncode == 0
    done = stackmend("rules", "check", env=site(RULE.replace("scratch is mounted", "scratch is not mounted")))
    assert (done.returncode, "scratch-not-mounted: it matches its near miss" in done.stdout) == (1, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"resource"', '"disk"', "site.toml:4: rule scratch-not-mounted: `kind` must be one of"),
        ("{node} has", "{host} has", "nothing captures {host}"),
        (r"\S+)", r"\S+", "missing ), unterminated subpattern"),
        ("checked =", 'remedies = [{ edit = "add", package = "{node}" }]\nchecked =', "must pass through a table"),
        ("format = 1", "format = 2", "format 2"),
    ],
)
def test_a_faulty_rule_is_named(stackmend, site, old, new, message):
    done = stackmend("explain", "-", input="a log\n", env=site(RULE.replace(old, new)))
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr
