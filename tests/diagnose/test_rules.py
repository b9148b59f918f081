import pytest

from stackmend.diagnose.examples import faults_of
from stackmend.knowledge.rulebook import BUILT_IN, load_rules, read_folder

RULES = load_rules()


def test_the_quick_reading_gives_what_a_full_one_does():
    rules = read_folder(BUILT_IN)
    assert dict(RULES) == rules
    assert {(phrase, name) for phrase, names in RULES.by_phrase.items() for name in names} == {
        (phrase, name) for name, rule in rules.items() for phrase in rule.phrases
    }


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_explains_its_logs_and_not_its_near_misses(rule):
    assert list(faults_of(rule)) == []
