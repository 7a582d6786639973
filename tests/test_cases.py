"""The acceptance cases beside the project, run in one process. `../shared/run-cases` runs them through the command."""

import json
import runpy

import pytest
import yaml
from click.testing import CliRunner

from auditor.cli.main import main
from tests.conftest import ROOT

CASES = ROOT.parent / "shared" / "cases"
NAMES = sorted(str(path.parent.relative_to(CASES)) for path in CASES.glob("*/*/expect.yaml"))


@pytest.fixture(scope="module")
def differences(shared):
    return runpy.run_path(str(shared / "run-cases"))["differences"]


@pytest.mark.parametrize("name", NAMES or ["absent"])
def test_case_gives_what_a_real_cluster_would(differences, name):
    want = yaml.safe_load((CASES / name / "expect.yaml").read_text())
    arguments = ["check", str(CASES / name / "input.yaml"), "--region", want.get("region", "us-east-1")]
    done = CliRunner().invoke(main, [*arguments, "--format", "json", *want.get("args", [])], catch_exceptions=False)
    assert list(differences(want, json.loads(done.stdout), done.exit_code)) == []
