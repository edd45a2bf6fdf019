"""The H100 benchmark's torch inputs and reference, on the CPU, against mlac.testing. Needs torch."""

import numpy as np
import pytest

from bench.h100.cases import FORMATS, Case
from mlac.testing import BOUNDS, Kernel, attend

torch = pytest.importorskip("torch")

from bench.h100 import inputs, reference  # noqa: E402


def to_numpy(tensor):
    if tensor.dtype == torch.float8_e4m3fn:
        return tensor.view(torch.uint8).numpy()
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()


def make_sets(kernel, cold_bytes=0):
    return inputs.make_input_sets(Case("small", kernel, (70, 4, 128)), "cpu", cold_bytes)


@pytest.mark.parametrize("kv_format", FORMATS)
@pytest.mark.parametrize(
    "options", [{}, {"layout": "paged"}, {"layout": "paged", "page_size": 64}, {"max_q_len": 4}], ids=str
)
def test_the_references_agree(kv_format, options):
    kernel = Kernel(kv_format=kv_format, **options)
    [tensors] = make_sets(kernel)
    expected = attend(kernel, {name: to_numpy(tensor) for name, tensor in tensors.items()})
    for name, found in reference.attend(kernel, tensors)._asdict().items():
        np.testing.assert_allclose(found.numpy(), expected[name], rtol=1e-9, atol=1e-12)


def test_input_sets_are_equal_copies_that_exceed_the_cold_size():
    sets = make_sets(Kernel(kv_format="mxfp4"), cold_bytes=2 * 202 * 306)
    assert len({tensors["kv"].data_ptr() for tensors in sets}) == 3
    assert all(torch.equal(tensors["kv_scale"], sets[0]["kv_scale"]) for tensors in sets)


@pytest.mark.parametrize("name", ["out", "lse"])
@pytest.mark.parametrize("factor", [1.02, torch.nan])
def test_one_bad_row_is_outside_the_bound(name, factor):
    expected = reference.attend(Kernel(), make_sets(Kernel())[0])
    result = reference.Attention(expected.out.bfloat16(), expected.lse.float())
    assert reference.measure_error(result, expected).within(BOUNDS["accurate"])
    getattr(result, name)[2, 5] *= factor
    assert not reference.measure_error(result, expected).within(BOUNDS["accurate"])
