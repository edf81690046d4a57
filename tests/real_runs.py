"""Grade each file of real model outputs once, and record what came out: `python -m tests.real_runs`."""

import fcntl
import hashlib
import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from runner.results.corrections import CORRECTIONS
from runner.results.model import suite_of_run
from runner.results.store import ResultsFile
from tests.support import ALL_CORES, ROOT, SHARED, cli

RECORD = ROOT / "tests" / "fixtures" / "recorded-digests.json"
# Python's version moves a few real verdicts.
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
FILES = (
    "bigcode-generations.json",
    "humaneval-completions.jsonl.gz",
    "llama3-8b-humaneval-plus.jsonl.gz",
    "llama3-8b-plus.jsonl.gz",
    "qwen2.5-1.5b-replies.jsonl.gz",
    "qwen3-0.6b.jsonl.gz",
    "smollm2-360m-replies.jsonl.gz",
)
_OPTIONS = {"llama3-8b-humaneval-plus.jsonl.gz": ("--dataset", "humaneval-plus")}


@contextmanager
def one_at_a_time(path):
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def graded_once(parent, name):
    """The folder with the results of one file. Test processes that run side by side share it."""
    out = parent / f"real-{name}"
    with one_at_a_time(out):
        if not (out / "results.json").exists():
            done = cli("grade", SHARED / "generations" / name, *_OPTIONS.get(name, ()), "--out", out, prefix=ALL_CORES)
            assert done.returncode == 0, done.stderr
    return out


def digests(out):
    """Hashes of every sample's code and verdict, and the number of corrections that they were made with."""
    results = ResultsFile(out)
    code, verdicts = hashlib.sha256(), hashlib.sha256()
    for task in results.tasks():
        for sample in task.samples:
            # Which of the two limits stops a runaway can depend on the machine.
            status = sample.verdict.status.replace("time_limit", "step_limit")
            code.update(json.dumps([task.task_id, sample.code]).encode())
            verdicts.update(json.dumps([task.task_id, status, sample.verdict.base_passed]).encode())
    suite = suite_of_run(results.head).name
    corrections = sum(suite in each.suites for each in CORRECTIONS)
    return {"code": code.hexdigest(), "verdicts": verdicts.hexdigest(), "corrections": corrections}


def moved_without_a_correction(old, new):
    return (old["code"], old["verdicts"]) != (new["code"], new["verdicts"]) and new["corrections"] <= old["corrections"]


def record():
    recorded = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    known = recorded.setdefault(PYTHON, {})
    with tempfile.TemporaryDirectory() as parent:
        for name in FILES:
            found = digests(graded_once(Path(parent), name))
            if name in known and moved_without_a_correction(known[name], found):
                sys.exit(f"Code or verdicts moved in {name}. Add an entry to runner/results/corrections.py first.")
            known[name] = found
    RECORD.write_text(json.dumps(recorded, indent=2, sort_keys=True) + "\n")


if __name__ == "__main__":
    record()
