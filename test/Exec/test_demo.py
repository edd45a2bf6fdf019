import subprocess
import sys
from pathlib import Path


def test_demo_runs_every_example_without_pytorch():
    demo = Path(__file__).parents[2] / "examples/demo.py"
    script = (
        "import runpy, sys; sys.modules['torch'] = None; runpy.run_path(sys.argv[1], run_name='__main__')"
    )
    done = subprocess.run([sys.executable, "-c", script, demo], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(" ok ") == 3
