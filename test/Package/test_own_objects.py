"""The native loader on objects that were written in the tile dialect."""

from pathlib import Path

import pytest
import torch

from mlac._kernels import open_device
from mlac._native import ArgumentError, Kernel

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def load(tools):
    def load(name, *entry):
        image = tools.compile((EXAMPLES / name).read_text()).read_bytes()
        return Kernel(open_device(torch.device("cpu" if tools.device == "sim" else "cuda")), image, *entry)

    with torch.device("cpu" if tools.device == "sim" else "cuda"):
        yield load


def test_an_entry_point_with_a_scalar(load):
    x, weight = torch.full((1, 7168), 1.0).bfloat16(), torch.arange(7168).bfloat16()
    tensors = {"x": x, "residual": 2 * x, "weight": weight, "y": torch.empty_like(x)}
    kernel = load("rms-norm.mlir", "add_rms_norm")
    kernel.launch(tensors | {"eps": 27.0})
    assert torch.equal(tensors["y"][0], weight / 2)
    with pytest.raises(ArgumentError, match="'eps': expected a number that fits float32, found 'small'"):
        kernel.launch(tensors | {"eps": "small"})
    with pytest.raises(ArgumentError, match="entry: expected a name such as 'rms_norm'"):
        load("rms-norm.mlir")


def test_bool_and_int64_tensors_and_a_broken_alignment(load):
    x = torch.ones(2, 1, 128).bfloat16()
    tensors = {"x": x, "positions": torch.tensor([1, 1]), "rotated": torch.tensor([False, True]), "base": 1}
    y = torch.empty_like(x)
    load("rope.mlir").launch(tensors | {"y": y})
    turned = (1 + 1j) * torch.exp(torch.tensor(1j))
    assert torch.equal(y[0], x[0])
    assert torch.equal(y[1, 0, 63:65], torch.view_as_real(turned).bfloat16())

    shifted = torch.ones(4 * 8 + 1).bfloat16()[1:].view(4, 8)
    with pytest.raises(ArgumentError, match="'a': expected an address that is a multiple of 16"):
        load("gemm.mlir").launch({"a": shifted, "b": shifted.clone(), "c": torch.empty(4, 4)})
