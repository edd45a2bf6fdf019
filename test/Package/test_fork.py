"""A fork while another thread compiles stops neither the child nor the parent."""

CHILD_COMPILES = """
import os, signal, threading, torch, mlac
from mlac import compiler

def merge():
    out, lse = torch.ones(1, 1, 128).bfloat16(), torch.zeros(1, 1)
    return torch.equal(mlac.merge(out, lse, out, lse)[0], out)

generate, inside, forked = compiler.generate, threading.Event(), threading.Event()

def pause(spec):
    compiler.generate = generate
    inside.set()
    forked.wait()
    return generate(spec)

compiler.generate = pause
thread = threading.Thread(target=merge)
thread.start()
inside.wait()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(0 if merge() else 1)
forked.set()
thread.join()
assert os.waitpid(child, 0)[1] == 0 and merge()
"""

CHILDREN_OUTLIVE_THE_TOOL = """
import os, signal, threading
from mlac import _process

signal.alarm(60)
text, echoed = bytes(1 << 20), []
thread = threading.Thread(target=lambda: echoed.extend(_process.run(["cat"], text).stdout for _ in range(10)))
until_parent_ends, held = os.pipe()
thread.start()
for _ in range(30):
    if os.fork() == 0:
        os.close(held)
        os._exit(len(os.read(until_parent_ends, 1)))
    thread.join(0.002)
thread.join()
assert echoed == [text] * 10
"""


def test_child_can_compile(python):
    python("-c", CHILD_COMPILES)


def test_child_holds_no_pipe_of_a_tool(python):
    python("-c", CHILDREN_OUTLIVE_THE_TOOL)
