import os
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--data", type=Path, help="folder of outside data: elki/, files/ and streams/")


@pytest.fixture(scope="session")
def unavailable():
    """Skip a test whose part is missing; in CI, fail it."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def data_folder(request):
    return request.config.getoption("--data") or pytest.skip("needs --data FOLDER")
