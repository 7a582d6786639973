"""Keeps every test away from AWS, and finds the optional reference material."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    KUBECONFIG=os.devnull,
)


def pytest_addoption(parser):
    parser.addoption("--all-rules-fire", action="store_true", help="fail unless every rule fires in some test")


def pytest_configure(config):
    if config.getoption("--all-rules-fire"):
        from tests.fired_rules import FiredRules

        config.pluginmanager.register(FiredRules())


@pytest.fixture(scope="session")
def shared():
    """The folder of specs, cases and public data beside the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs ../shared")
    return folder
