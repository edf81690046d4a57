"""What tests of every part share."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("MBPP_RUNNER_SHARED", ROOT.parent / "shared"))
COMMAND = [sys.executable, "-m", "runner"]
ALL_CORES = ()


def missing(reason):
    """Skip for want of Docker or data, except in CI, where everything must run."""
    if os.environ.get("CI") and not os.environ.get("MBPP_RUNNER_ALLOW_SKIPS"):
        pytest.fail(reason)
    pytest.skip(reason)


def one_core():
    """A prefix that keeps a command on one core."""
    return "taskset", "-c", str(random.choice(list(os.sched_getaffinity(0))))


def cli(*args, cwd=None, env=None, prefix=None):
    """Run the real command; a traceback is always a failure.

    It starts a worker for each core, which a short run does not repay. So it gets one core, unless `prefix` is given.
    """
    done = subprocess.run(
        [*(one_core() if prefix is None else prefix), *COMMAND, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def conformance(name):
    lines = (ROOT / "tests" / "conformance" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_results(folder):
    return json.loads((folder / "results.json").read_text())


def until(condition, seconds=120):
    """Wait for something that another process does."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
