import os
import subprocess
import sys

import pytest

from mlac.testing.pytorch import best_device


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tools):
    """Keeps the user's own cache out of it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLAC_CACHE_DIR", str(tools.build_dir / "mlac-cache"))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def device():
    return best_device()


@pytest.fixture
def python():
    def run(*arguments, status=0, **environment):
        environment = os.environ | {name: str(value) for name, value in environment.items()}
        done = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    return run
