import pytest

from stackmend.diagnose.matching import match_rule
from stackmend.knowledge.rulebook import BUILT_IN, load_rules, read_folder

RULES = load_rules()
each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))


def matches(rule, log):
    texts = [line.strip().replace("‘", "'").replace("’", "'") for line in log.splitlines()]
    return any(match_rule(rule, texts, index) for index in range(len(texts)))


def test_every_pattern_compiles():
    assert read_folder(BUILT_IN, compile_patterns=True)


@each_rule
def test_matches_its_logs(rule):
    assert all(matches(rule, log) for log in rule.log)


@each_rule
def test_leaves_its_near_misses(rule):
    assert not any(matches(rule, log) for log in rule.near_miss)
