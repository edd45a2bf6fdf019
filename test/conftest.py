import pytest

from mlac.testing import Tools


@pytest.fixture(scope="session")
def tools():
    return Tools()
