"""Signals, forks and exits during a simulated call."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch

import mlac

# Simulating that many tokens takes minutes, and that many about a second.
ENDLESS, SLOW = 2**28, 2**18 * len(os.sched_getaffinity(0))


def decode(tokens):
    """Every token is the same, so the result is its value."""
    q, pages = torch.ones(1, 16, 576).bfloat16(), torch.full((1, 64, 576), 3.0).bfloat16()
    table, lengths = torch.zeros(1, tokens // 64, dtype=torch.int32), torch.tensor([tokens]).int()
    return mlac.decode(q, pages, 0.1, block_table=table, kv_len=lengths)[0]


def check_short_call():
    assert (decode(128) == 3).all()


@pytest.fixture(autouse=True)
def compiled():
    check_short_call()


@contextmanager
def signalled(handler=signal.default_int_handler, delay=0.3):
    """Sends SIGINT after `delay`, and requires the block to end soon after that."""
    previous, start = signal.signal(signal.SIGINT, handler), time.monotonic()
    timer = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < delay + 10


@contextmanager
def busy_thread():
    """It is in a simulated call when the block starts, and gets the right result."""
    results = []
    thread = threading.Thread(target=lambda: results.append(decode(SLOW)))
    thread.start()
    time.sleep(0.1)
    yield thread
    thread.join()
    assert (results[0] == 3).all()


def test_ctrl_c_ends_a_call_and_the_next_one_works():
    for _ in range(2):
        with signalled(), pytest.raises(KeyboardInterrupt):
            decode(ENDLESS)
        check_short_call()


def test_ctrl_c_ends_a_wait_for_another_thread_and_leaves_that_alone():
    with busy_thread() as thread:
        with signalled(delay=0.05), pytest.raises(KeyboardInterrupt):
            decode(ENDLESS)
        assert thread.is_alive()


def test_a_handler_that_returns_lets_the_call_finish():
    """It may even use the simulator."""
    handled = []
    with signalled(lambda *_: handled.append(decode(128)), delay=0.1):
        assert (decode(SLOW) == 3).all()
    assert (handled[0] == 3).all()


def check_in_child():
    def run():
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
        check_short_call()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    return child


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_can_simulate_whenever_it_was_forked():
    children = [check_in_child()]
    with busy_thread() as thread:
        children.append(check_in_child())
        assert thread.is_alive()
    for child in children:
        child.join(60)
        child.kill()
    assert [child.exitcode for child in children] == [0, 0]


def test_the_process_exits_while_a_daemon_thread_simulates():
    script = """
import threading, time
from test_interrupts import ENDLESS, check_short_call, decode
check_short_call()
threading.Thread(target=decode, args=(ENDLESS,), daemon=True).start()
time.sleep(0.5)
"""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path}, timeout=60, check=True
    )
