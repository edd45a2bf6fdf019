"""The compiler's kernels, as the simulator's tests see them.

Run as a script, this prints, for each chip, the instructions that they use and that Triton's kernels do not.
"""

import re
import tempfile
from functools import cache
from pathlib import Path

import alu_cases
import alu_harness
import wave_cases
from simdevice import TARGETS, Device
from toolchain import disassemble
from triton_cases import CASES as TRITON_CASES

from mlac.testing import Kernel, Tools, check_result, make_problem

KERNELS = {
    "bf16": Kernel(kv_format="bf16"),
    "bf16-32-heads": Kernel(kv_format="bf16", heads=32),
    "fp8": Kernel(kv_format="fp8"),
    "fp8-fast": Kernel(kv_format="fp8", precision="fast"),
    "mxfp4": Kernel(kv_format="mxfp4"),
    "mxfp4-fast": Kernel(kv_format="mxfp4", precision="fast"),
    "mxfp4-fp4": Kernel(kv_format="mxfp4", precision="fp4"),
    "fp8-paged": Kernel(kv_format="fp8", precision="fast", layout="paged", q_format="fp8"),
    "fp16-block-table": Kernel(kv_format="fp16", layout="block-table", page_size=16, max_q_len=4, window=300),
    "fp8-block-sparse": Kernel(kv_format="fp8-block", layout="sparse", page_size=64),
    "bf16-score-options": Kernel(heads=5, chunk=512, softcap=30, alibi=True, sinks=True),
}
OTHER_OPS = [
    ("--op=quantize", "--kv-format=fp8"),
    ("--op=quantize", "--kv-format=mxfp4"),
    ("--op=append", "--kv-format=fp8-block"),
    ("--op=merge",),
]
GFX942_KERNELS = [
    ("--kv-format=bf16",),
    ("--kv-format=fp8-fnuz", "--q-format=fp8-fnuz", "--precision=fast", "--layout=paged"),
    ("--kv-format=fp8",),
    ("--kv-format=mxfp4",),
    ("--op=quantize", "--kv-format=fp8-fnuz"),
    ("--op=quantize", "--kv-format=mxfp4"),
]
"""Flags of mla-gen for those that gfx942 has its own way to compute."""
LENGTHS = [1500, 0, 1, 129, 700]


@cache
def listing_of(tools, kernel, *flags):
    """Runs the kernel, checks its result, and returns its annotated disassembly."""
    problem = make_problem(kernel, LENGTHS)
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder, "listing")
        check_result(problem, tools.solve(problem, f"--listing={listing}", *flags))
        return listing.read_text()


def features(instructions):
    """Opcodes, and modifiers such as "ds_* offset", each named with its family of opcodes."""
    found = set()
    for text in instructions:
        mnemonic, _, rest = text.partition(" ")
        found.add(re.sub(r"_(e32|e64|dpp|sdwa)$", "", mnemonic))
        family = re.match(r"v_(pk|mfma|cvt)_|[a-z]+_", mnemonic)[0]
        modifiers = re.findall(r"(?<!,) (?!vcc|exec|m0|off\b)([a-z][a-z]\w*)", f" {rest}")
        modifiers += ["neg"] * bool(re.search(r"-[|vs]|neg\(", rest)) + ["abs"] * ("|" in rest)
        found |= {f"{family}* {modifier}" for modifier in modifiers}
    return found


def own_features(target):
    tools = Tools(target=target, device="sim")
    kernels, flags = ([], GFX942_KERNELS) if target == "gfx942" else (KERNELS.values(), OTHER_OPS)
    sources = [*kernels, *(tools.call("mla-gen", *each) for each in flags)]
    return features(text for source in sources for text in disassemble(tools.compile(source)))


@cache
def foreign_features():
    """Of both chips, which share the implementation of all but their fp8."""
    found = set()
    for target, cases in TRITON_CASES.items():
        with Device(target) as device:
            for case in cases.values():
                case.run(device)
            found |= features(device.executed())
    return found


@cache
def directed_features():
    with Device() as device:
        for harness, cases in ((alu_harness, alu_cases.CASES), (wave_cases, wave_cases.CASES)):
            image = harness.assemble_cases(cases)
            for index, case in enumerate(cases):
                harness.check_case(device, image, index, case)
        return features(device.executed())


if __name__ == "__main__":
    for chip in TARGETS:
        names = sorted(own_features(chip) - foreign_features())
        print(f"{chip}:", ", ".join(f"`{name}`" for name in names))
