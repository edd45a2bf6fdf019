"""Each example exits with an error unless its result is within its bound."""

from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_deepseek_v3(python):
    assert "bf16" in python(EXAMPLES / "deepseek_v3.py", "--heads=16", "--formats=bf16")


def test_sharded_request(python):
    assert python(EXAMPLES / "sharded_request.py", "--tokens=4097").count("against float64") == 2
