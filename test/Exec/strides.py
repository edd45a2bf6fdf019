"""Runs an attention problem on views of its tensors, laid out as models and engines store them."""

import numpy as np

ARRANGEMENTS = ("packed", "head-first", "broadcast")


def _blank(shape, dtype):
    return np.full(shape, np.nan, dtype)


def _pack(caller, tensors, names):
    """Slices of one buffer, whose rows hold every head of each tensor in turn."""
    parts = {name: tensors[name] for name in names}
    ends = np.cumsum([np.prod(part.shape[-2:]) for part in parts.values()])
    leading = np.max([part.shape[:-2] for part in parts.values()], axis=0)
    whole = _blank((*leading, ends[-1]), tensors["k"].dtype)
    slices = {}
    for (name, part), end in zip(parts.items(), ends, strict=True):
        slices[name] = whole[: len(part), ..., end - np.prod(part.shape[-2:]) : end].reshape(part.shape)
        slices[name][:] = part
    base = caller.place(whole)
    return {
        name: base._replace(
            address=base.address + part.ctypes.data - whole.ctypes.data,
            shape=part.shape,
            strides=[stride // part.itemsize for stride in part.strides],
        )
        for name, part in slices.items()
    }


def _head_first(caller, array):
    return caller.place(array.swapaxes(-3, -2), lambda stored: stored.swapaxes(-3, -2))


def _broadcast(caller, array, axis):
    """The first entry along `axis`, which stands for all with a stride of 0."""
    first = array.take([0], axis)
    view = caller.place(first, lambda stored: np.broadcast_to(stored, array.shape))
    return np.broadcast_to(first, array.shape), view


def _arrange(caller, problem, arrangement):
    """The problem that the views pose, and the views that are not dense."""
    tensors = problem.tensors
    if arrangement == "packed":
        return problem, _pack(caller, tensors, "qkv" if problem.kernel.layout == "ragged" else "kv")
    if arrangement == "head-first":
        return problem, {name: _head_first(caller, tensors[name]) for name in "qkv"}
    axes = {"q": 0, "k": -2} | ({"mask": 0} if problem.kernel.mask else {})
    spread = {name: _broadcast(caller, tensors[name], axis) for name, axis in axes.items()}
    return (
        problem.with_tensors(**{name: array for name, (array, _) in spread.items()}),
        {name: view for name, (_, view) in spread.items()},
    )


def solve_strided(caller, problem, arrangement, options=""):
    """The problem as arranged, and its result. `out` is stored head first, and `lse` with gaps."""
    problem, views = _arrange(caller, problem, arrangement)
    kernel, tokens = problem.kernel, len(problem.tensors["q"])
    out = _blank((kernel.heads, tokens, kernel.value_dim), kernel.out_dtype)
    lse = _blank((tokens, kernel.heads + 3), np.float32)
    views |= {name: caller.place(data) for name, data in problem.tensors.items() if name not in views}
    views["out"] = _head_first(caller, out.swapaxes(0, 1))
    views["lse"] = caller.place(lse, lambda wide: wide[:, :-3])
    caller.launch(caller.load(kernel, options), views)
    lse = caller.read(views["lse"].address, lse)
    assert np.isnan(lse[:, -3:]).all()
    return problem, {"out": caller.read(views["out"].address, out).swapaxes(0, 1), "lse": lse[:, :-3]}
