"""`python -m mlac bench FILE`."""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from .._ptxas import find_ptxas
from .._torch import require_torch
from ..testing import ToolError
from .lengths import DEFAULT_KV_LENS, span
from .oracle import Oracle, WrongError
from .program import Program, spell, usual_queries
from .seeding import seeding_flags


def _choose_device(simulate: bool) -> tuple[str, str, str]:
    """Its name, its target, and what mla-run calls it."""
    if not simulate and find_spec("torch") is None:
        print("mlac bench: using the simulator, because PyTorch is not installed", file=sys.stderr)
    elif not simulate:
        require_torch()
        import torch

        from .._kernels import open_device
        from .devices import choose_gpu

        if (found := choose_gpu()) is not None:
            gpu = open_device(found)
            return gpu.name, gpu.target, "hip" if torch.version.hip else "cuda"
    target = os.environ.get("MLAC_SIM_TARGET") or "gfx950"
    return f"{target} simulator", target, "sim"


def _lines(arguments: argparse.Namespace, splits: int, folder: Path) -> Iterator[tuple[str, str]]:
    name, target, device = _choose_device(arguments.simulate)
    if target == "sm_90a":
        os.environ["MLA_PTXAS"] = find_ptxas()
    program, schedule = Program(arguments.file, target, device, arguments.entry), arguments.schedule or ""
    named = arguments.table or os.environ.get("MLAC_TUNING_TABLE")
    table = (Path(named).expanduser().read_bytes() or b" ") if named else b""
    grids = program.find_grids(schedule, table)
    seeding = seeding_flags(arguments, usual_queries(grids), DEFAULT_KV_LENS)
    oracle = Oracle(program, grids, folder, arguments.input, seeding, arguments.tolerance)

    code, outputs = folder / "code", folder / "outputs"
    flags = ["--remarks-filter-missed=.*"] if arguments.remarks else []
    lowered, remarks = program.lower(schedule, table, *flags)
    print(remarks + program.translate(lowered, code), end="", file=sys.stderr)
    microseconds = program.run(code, oracle.inputs, outputs, [f"--splits={splits}"] * bool(splits))

    yield "Kernel", str(arguments.file)
    for grid in grids:
        if not oracle.q_lens or any(map(grid.takes, oracle.q_lens)):
            yield "Schedule", spell(grid.schedule)
    if oracle.q_lens:
        yield "Batch", f"{len(oracle.q_lens)} requests; query tokens {span(oracle.q_lens)}"
    yield "Inputs", ", ".join(f"{tensor} {shape}" for tensor, shape in sorted(oracle.shapes.items()) if shape)
    yield "Device", name
    sample = f", on one query token in {oracle.stride}" if oracle.stride > 1 else ""
    yield "Check", f"right against mla-eval{sample}: {oracle.check(outputs)} (measured)"
    yield "Time", f"{microseconds:.1f} us ({'modelled' if device == 'sim' else 'measured'})"


def run_file(arguments: argparse.Namespace, splits: int) -> int:
    """1 if the result is wrong, else 0."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            for label, text in _lines(arguments, splits, Path(folder)):
                print(f"{label:<8} {text}")
        except WrongError as error:
            print(f"{'Check':<8} WRONG against mla-eval: {error}")
            return 1
        except ToolError as error:
            raise RuntimeError(str(error)) from None
    return 0
