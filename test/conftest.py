import os

import pytest

from mlac.testing import Tools

# What the simulator only warns users of fails a test. One that runs other code must remove this.
os.environ["MLA_SIM_STRICT_ERRATA"] = "1"


@pytest.fixture(scope="session")
def tools():
    return Tools()
