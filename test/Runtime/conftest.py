import pytest
from handmade import Runner


@pytest.fixture
def run(tools, tmp_path):
    return Runner(tools, tmp_path)
