import pytest

from stackmend.diagnose.examples import faults_of
from stackmend.knowledge.rulebook import BUILT_IN, load_rules, read_folder

RULES = load_rules()


def test_every_pattern_compiles():
    assert len(read_folder(BUILT_IN, compile_patterns=True)) == len(RULES)


@pytest.mark.parametrize("rule", RULES.values(), ids=list(RULES))
def test_explains_its_logs_and_not_its_near_misses(rule):
    assert list(faults_of(rule)) == []
