"""The published verdicts, and one digest however the machine is loaded."""

import gzip
import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.real_runs import FILES, PYTHON, RECORD, digests
from tests.support import ALL_CORES, cli, missing, one_core, read_results

pytestmark = pytest.mark.slow


@contextmanager
def crowded():
    """A prefix that pins a command to one core, which three busy loops share."""
    pin = one_core()
    loops = [subprocess.Popen([*pin, sys.executable, "-c", "while True: pass"]) for _ in range(3)]
    try:
        yield pin
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def run(folder, spec, *flags, **options):
    folder.mkdir(exist_ok=True)
    (folder / "spec.yaml").write_text(json.dumps(spec))
    done = cli("run", folder / "spec.yaml", "--out", folder, *flags, **options)
    assert done.returncode == 0, done.stderr
    return read_results(folder)


def passes(results):
    return results["summary"]["statuses"]["passed"], results["summary"]["samples"]


@pytest.fixture(scope="module")
def qwen(shared, real_run):
    path = shared / "generations" / "qwen3-0.6b.jsonl.gz"
    return path, read_results(real_run(path.name))


@pytest.mark.parametrize("name", FILES)
def test_no_code_or_verdict_moves_without_a_correction(real_run, name):
    recorded = json.loads(RECORD.read_text()).get(PYTHON) or missing(f"nothing is recorded for Python {PYTHON}")
    advice = "Add the change to runner/results/corrections.py, and then run `make record`."
    assert digests(real_run(name)) == recorded[name], advice


def test_qwen3_gets_the_publishers_verdict_on_every_sample(qwen):
    path, results = qwen
    with gzip.open(path) as lines:
        rows = sorted(map(json.loads, lines), key=lambda row: row["task_id"])
    ours = [sample["passed"] for task in results["tasks"] for sample in task["samples"]]
    assert (len(ours), ours) == (5000, [row["published_pass"] for row in rows])
    assert (results["summary"]["pass_at"]["10"], results["summary"]["decided_by_clock"]) == (0.402, 0)


def test_one_digest_whatever_the_workers_the_load_and_the_surroundings(qwen, tmp_path):
    spec = {"agent": {"file": str(qwen[0])}, "limit": 100}
    calm = run(tmp_path / "calm", spec, "--workers", 1, env={"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "1"})
    with crowded() as pin:
        env = {"TZ": "America/Lima", "PYTHONHASHSEED": "2"}
        loaded = run(tmp_path / "loaded", spec, "--workers", 4, env=env, prefix=pin)
    assert calm["tasks"] == loaded["tasks"] == qwen[1]["tasks"][:100]
    assert calm["digest"] == loaded["digest"]
    # Runaways are the samples that load could move.
    assert calm["summary"]["statuses"]["step_limit"] > 0


def test_every_plus_reference_passes(expected_values, tmp_path):
    results = run(tmp_path, {"dataset": "mbpp-plus", "agent": "reference"}, prefix=ALL_CORES)
    assert (passes(results), results["summary"]["base_pass_at"]) == ((378, 378), {"1": 1.0})


def test_plus_references_pass_under_load(expected_values, tmp_path):
    with crowded() as pin:
        results = run(tmp_path, {"dataset": "mbpp-plus", "agent": "reference", "limit": 60}, "--workers", 4, prefix=pin)
    assert passes(results) == (60, 60)
