"""Options that do not go together are refused by name when the kernel is compiled."""

from dataclasses import replace

import pytest

from mlac.testing import Kernel, ToolError


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--layout=sparse --window=8", ["sparse", "window"]),
        ("--layout=sparse --chunk=8", ["sparse", "chunk"]),
        ("--layout=sparse --alibi", ["sparse", "alibi"]),
        ("--page-size=16", ["ragged", "--page-size"]),
        ("--layout=paged --page-size=0", ["--page-size", "0"]),
        ("--kv-format=fp8-block --latent-dim=256", ["fp8-block", "--latent-dim"]),
        ("--kv-format=fp8-block --rope-dim=0", ["fp8-block", "--rope-dim"]),
        ("--kv-format=fp8-block --precision=fp4", ["fp4", "mxfp4"]),
        ("--latent-dim=448", ["--latent-dim", "448"]),
        ("--max-q-len=-3", ["--max-q-len", "-3"]),
        ("--softcap=-1", ["--softcap", "-1"]),
        ("--op=quantize", ["bf16", "narrow"]),
        ("--op=quantize --kv-format=fp8 --scale=static", ["--scale", "static"]),
        ("--op=quantize --kv-format=mxfp4 --scale=given", ["--scale", "a scale by tensor"]),
        ("--op=append --window=8", ["--window", "--op=decode"]),
        ("--op=append --padding-slot=-2", ["--padding-slot", "-2"]),
        ("--op=merge --sinks", ["--sinks", "--op=decode"]),
        ("--padding-slot=0", ["--padding-slot", "--op=append"]),
        ("--op=prefill", ["--op", "prefill"]),
    ],
)
def test_flags(tools, flags, words):
    with pytest.raises(ToolError) as caught:
        tools.compile(tuple(flags.split()))
    assert caught.value.status == 1
    assert all(word in caught.value.stderr for word in words), caught.value


def test_fp4_precision_on_sm_90a(tools):
    with pytest.raises(ToolError, match=r"exited with 1: .*fp4.*sm_90a"):
        replace(tools, target="sm_90a").compile(Kernel(kv_format="mxfp4", precision="fp4"))
