import subprocess
import sys
from pathlib import Path


def test_demo_runs_every_example():
    demo = Path(__file__).parents[2] / "examples/demo.py"
    done = subprocess.run([sys.executable, demo], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" ok ") == 3
