"""Makes attention problems, solves them in float64, and holds the compiled kernels to the result.

problem = make_problem(Kernel(kv_format="fp8"), kv_lens=[300, 0, 17])
error = Tools().check(problem)
"""

from .bounds import BOUNDS, Error, check_result, measure_error
from .formats import Tensors, load_tensors, save_tensors
from .kernel import Kernel
from .problem import SCORES, Problem, make_problem
from .reference import attend
from .tools import ToolError, Tools

__all__ = [
    "BOUNDS",
    "SCORES",
    "Error",
    "Kernel",
    "Problem",
    "Tensors",
    "ToolError",
    "Tools",
    "attend",
    "check_result",
    "load_tensors",
    "make_problem",
    "measure_error",
    "save_tensors",
]
