"""scripts/test-engines.sh installs the engines and runs these tests. Elsewhere they count as skipped."""

from contextlib import contextmanager

import pytest

from mlac import _hints, _kernels, bundle
from mlac.engines import heads, latent


@pytest.fixture(scope="session", autouse=True)
def kernel_cache(tools):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLAC_CACHE_DIR", str(tools.build_dir / "mlac-cache"))
        yield


@pytest.fixture
def wrong_scale():
    """Inside it, the back ends triple the softmax scale. A test shows with it that it can fail."""

    @contextmanager
    def spoil(attention=heads.attention, decode=latent.decode):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(
                heads, "attention", lambda q, k, v, scale, **rest: attention(q, k, v, 3 * scale, **rest)
            )
            patch.setattr(latent, "decode", lambda q, kv, scale, **rest: decode(q, kv, 3 * scale, **rest))
            yield

    return spoil


@pytest.fixture
def only_kernels():
    """Inside it, a call fails unless it runs one of the given kernels, and nothing is compiled."""

    @contextmanager
    def restrict(specs):
        def refuse(spec, target):
            pytest.fail(f"{spec} is compiled after start-up")

        _hints.load_shaped.cache_clear()
        _kernels.load_kernel.cache_clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(bundle, "_used", set())
            patch.setattr(bundle, "compile_kernel", refuse)
            patch.setattr(_hints, "compile_kernel", refuse)
            yield
            assert bundle._used
            assert not bundle._used - specs

    return restrict


@pytest.fixture(autouse=True)
def no_kernel_loaded(monkeypatch):
    """So that a test cannot profit from the start-up of another."""
    monkeypatch.setattr(_kernels, "_loaded", {})
