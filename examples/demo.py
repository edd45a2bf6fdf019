"""Compiles the example of each cache format, runs it, and prints its error against float64."""

import sys
import time
from pathlib import Path

from mlac.testing import BOUNDS, Kernel, ToolError, Tools, make_problem, measure_error

KV_LENS = (1000, 77, 0, 2048)


def demonstrate(tools: Tools, kv_format: str) -> bool:
    source = Path(__file__).with_name(f"decode-{kv_format}.mlir")
    problem = make_problem(Kernel(kv_format=kv_format), KV_LENS)
    start = time.perf_counter()
    result = tools.run(tools.compile(source.read_text()), problem.tensors)
    seconds = time.perf_counter() - start
    error = measure_error(result, problem.expected)
    passed = error.within(BOUNDS["accurate"])
    print(f"{source.name:<18} {'ok' if passed else 'WRONG':<5} {error} ({seconds:.1f} s)", flush=True)
    return passed


def main() -> int:
    tools = Tools()
    print(f"Requests of {KV_LENS} tokens, compiled for {tools.target} and run on --device={tools.device}.")
    print(f"Error against float64 attention; the bound is {BOUNDS['accurate']}.\n")
    try:
        passed = [demonstrate(tools, kv_format) for kv_format in ("bf16", "fp8", "mxfp4")]
    except (AssertionError, OSError, ToolError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
