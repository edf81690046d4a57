"""What would otherwise differ between machines: speed, the processor's features, and the stack."""

import platform
import subprocess
import sys

import pytest

from runner.core.tasks import Limits, Task
from runner.sandbox.launch import code_paths, warn_of_an_untested_python
from runner.workers.local import LocalPool
from tests.support import cli, read_results, write_jsonl

FLOATS = """
import hashlib, math
import numpy as np
x = np.linspace(0.001, 40, 5000)
matrix = np.sin(np.outer(x[:60], x[60:120]) * 1e4)
results = np.exp(x), np.tan(x), np.cbrt(x), matrix @ matrix, np.array([math.exp(n) * math.sin(n) for n in x])
f = lambda: hashlib.sha256(b"".join(each.tobytes() for each in results)).hexdigest()[:20]
"""
# Waits in real time, which the virtual clock does not shorten.
WAITS = "import ctypes\ndef f():\n    ctypes.CDLL(None).usleep({})\n    return 1"


def bits(pool):
    return pool.submit(Task(1, "", ["assert f() == 0"]), FLOATS, Limits()).result().failure.cause


def test_settings_outside_do_not_reach_a_solutions_numpy(pool, monkeypatch):
    monkeypatch.setenv("NPY_DISABLE_CPU_FEATURES", "X86_V4 AVX512_ICL AVX512_SPR")
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    with LocalPool(1) as other:
        assert bits(other) == bits(pool)
        assert other.environment().behaviour == pool.environment().behaviour


def test_numpy_uses_no_feature_that_some_processors_lack(grade):
    code = (
        "from numpy.lib.introspect import opt_func_info\n"
        "f = lambda: {path['current'].partition('(')[0] for each in opt_func_info().values() for path in each.values()}"
    )
    assert grade(code, "assert f() == {'baseline'}").failure is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names features of x86-64")
def test_a_processor_without_avx_computes_the_same_bits(pool):
    hidden = "-AVX,-AVX2,-FMA,-FMA4,-AVX512F"
    env = code_paths() | {"GLIBC_TUNABLES": f"glibc.cpu.hwcaps={hidden}", "OPENBLAS_NUM_THREADS": "1"}
    outside = subprocess.check_output([sys.executable, "-c", FLOATS + "print(f())"], env=env, text=True)
    assert outside.strip() in bits(pool)


@pytest.mark.parametrize(
    "body",
    [
        "import platform; return platform.machine() == 'x86_64'",
        "import select; return select.poll().poll(0) == [] == select.epoll().poll(0)",
        "import functools, sys\n    sys.setrecursionlimit(100_000)\n    @functools.lru_cache(None)\n"
        "    def depth(n): return n and 1 + depth(n - 1)\n    return depth(15_000) == 15_000",
    ],
    ids=["machine", "poll", "stack"],
)
def test_what_works_on_every_machine(grade, body):
    assert grade(f"def f():\n    {body}", "assert f()").failure is None


@pytest.mark.parametrize(("yardstick_seconds", "is_slow"), [(10, False), (1e-6, True)])
def test_clocks_are_scaled_only_on_a_slow_machine(yardstick_seconds, is_slow):
    program = (
        f"from runner.workers import worker as w; w._FAST_ROUND_SECONDS = {yardstick_seconds}; print(w.slowdown())"
    )
    assert (int(subprocess.check_output([sys.executable, "-c", program])) > 1) == is_slow


@pytest.mark.parametrize(("slowdown", "status"), [(1, "time_limit"), (20, "passed")])
def test_every_worker_takes_the_runners_measure_of_the_machine(monkeypatch, slowdown, status):
    monkeypatch.setattr("runner.workers.worker.slowdown", lambda: slowdown)
    task, code, limits = Task(1, "", ["assert f() == 1"]), WAITS.format(1_500_000), Limits(cpu_seconds=0.3)
    with LocalPool(2) as pool:
        verdicts = [pool.submit(task, code, limits) for _ in range(2)]
        assert [each.result().status for each in verdicts] == [status, status]


def test_a_pass_that_came_near_a_clock_is_warned_of(tmp_path):
    write_jsonl(tmp_path / "tasks.jsonl", [{"task_id": 1, "text": "One.", "test_list": ["assert f() == 1"]}])
    # Whatever a slow machine multiplies the limit by, up to 5, one of these comes near it.
    waits = [0, 1_200_000, 2_800_000]
    write_jsonl(tmp_path / "samples.jsonl", [{"task_id": 1, "solution": WAITS.format(each)} for each in waits])
    spec = "dataset: {path: tasks.jsonl}\nagent: {file: samples.jsonl}\nsandbox: {cpu_seconds: 1.5}"
    (tmp_path / "spec.yaml").write_text(spec)
    assert cli("run", "spec.yaml", "--out", "out", cwd=tmp_path).returncode == 0
    assert any("used over a third of the time limit" in each for each in read_results(tmp_path / "out")["warnings"])


@pytest.mark.parametrize(("version", "warns"), [(sys.version_info, False), ((3, 99, 0), True)])
def test_an_untested_python_is_warned_of(monkeypatch, caplog, version, warns):
    monkeypatch.setattr(sys, "version_info", version)
    warn_of_an_untested_python.__wrapped__()
    assert ("never tested on this Python" in caplog.text) == warns
