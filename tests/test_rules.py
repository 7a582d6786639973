"""Every rule is whole and in use. That each fires in some test is shown by tests/fired_rules.py."""

import ast
import re
from string import Formatter

import pytest

from auditor.rules.registry import all_rules
from tests.guides import ROOT

RULES = all_rules()


@pytest.fixture(scope="module")
def source():
    """Every node of the package's syntax trees, but for the rules' own."""
    paths = [path for path in (ROOT / "auditor").rglob("*.py") if path.parent.name != "rules"]
    return [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_a_rule_has_all_its_words_and_its_templates_format(rule):
    assert re.fullmatch("[a-z][a-z0-9]*(-[a-z0-9]+)*", rule.id)
    assert rule.title and not rule.title.endswith(".")
    for prose in (rule.explanation, rule.remedy):
        assert prose.endswith(".")
        assert not re.search(r"(?<![${]){\w+}", prose), "only messages are filled in"
    for template in (rule.message, *rule.cases.values()):
        fields = [(name, spec) for _, name, spec, _ in Formatter().parse(template) if name is not None]
        assert all(name.isidentifier() for name, _ in fields), template
        assert template.format_map({name: 1 if spec else "x" for name, spec in fields}).strip()


def test_every_id_is_used_outside_the_rules(source):
    written = {node.value for node in source if isinstance(node, ast.Constant)}
    assert RULES.keys() - written == set()


def test_every_fact_names_a_rule_and_a_wording_that_exist(source):
    calls = [node for node in source if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Fact"]
    plain = [call for call in calls if call.args and isinstance(call.args[0], ast.Constant)]
    assert len(plain) > len(calls) / 2
    for call in plain:
        rule = RULES[call.args[0].value]
        for case in (*call.args[4:5], *(keyword.value for keyword in call.keywords if keyword.arg == "case")):
            assert not isinstance(case, ast.Constant) or case.value in ("", *rule.cases), ast.unparse(call)
