"""The lines that `python -m mlac bench` prints."""

from collections.abc import Iterator

from .case import Case
from .lengths import span
from .outcome import Outcome


def _comparison(case: Case, ours: float, pytorch: Outcome | None) -> Iterator[tuple[str, str]]:
    if pytorch is None:
        yield "PyTorch", "not compared: that needs a GPU"
    elif pytorch.microseconds is None:
        missed = "its result is outside the bound in " if pytorch.status == "wrong" else ""
        yield "PyTorch", f"not compared: {missed}{pytorch.reason}"
    else:
        calls = "one call" if case.is_even else "a call for each request"
        yield "PyTorch", f"{pytorch.microseconds:.1f} us (measured; {calls}, on a dense 16-bit cache)"
        yield "Ratio", f"{pytorch.microseconds / ours:.2f} times as fast as PyTorch (measured)"


def _lines(case: Case, device: str, ours: Outcome, pytorch: Outcome | None) -> Iterator[tuple[str, str]]:
    yield "Kernel", str(case.kernel)
    yield "Batch", f"{case.batch} requests; query tokens {span(case.q_lens)}; keys {span(case.kv_lens)}"
    yield "Device", device
    if ours.microseconds is None:
        yield "Check", f"WRONG against float64: {ours.reason}"
        return
    yield "Check", f"right against float64: {ours.error} (measured)"
    operations, moved = case.count_work()
    how = "modelled" if pytorch is None else "measured"
    yield "Work", f"{operations / 1e9:.4g} GFLOP, {moved / 1e6:.4g} MB (counted)"
    yield "Time", f"{ours.microseconds:.1f} us ({how})"
    teraflops, gigabytes = operations / ours.microseconds / 1e6, moved / ours.microseconds / 1e3
    yield "Rate", f"{teraflops:.4g} TFLOP/s, {gigabytes:.4g} GB/s (counted work over {how} time)"
    yield from _comparison(case, ours.microseconds, pytorch)


def describe(case: Case, device: str, ours: Outcome, pytorch: Outcome | None) -> str:
    """Without an outcome for PyTorch, our time is the simulator's."""
    return "\n".join(f"{label:<8} {text}" for label, text in _lines(case, device, ours, pytorch))
