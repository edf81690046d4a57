"""A large task set is never in memory whole, and results keep only the tasks that they need."""

import json
import tracemalloc

import pytest

from runner.core.log import Progress
from runner.files import spilled
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.run import score
from runner.pipeline.sources import Options, References, SamplesFile
from runner.pipeline.verify import regrade, verify_results
from runner.spec.model import FileSpec, Spec
from tests.support import read_results, write_jsonl

SOLUTION = "def f(n):\n    return n"


def task_file(folder, count, padding=0):
    rows = (
        {"task_id": n, "text": f"Task {n}.", "code": SOLUTION, "entry_point": "f"}
        | {"tests": [{"arguments": [n], "result": n}, {"arguments": ["x" * padding], "result": "x" * padding}]}
        for n in range(1, count + 1)
    )
    return write_jsonl(folder / "tasks.jsonl", rows)


def graded(pool, folder, ids, **settings):
    samples = FileSpec(write_jsonl(folder / "samples.jsonl", ({"task_id": n, "solution": SOLUTION} for n in ids)))
    benchmark = Benchmark(Spec("run", samples, folder / "tasks.jsonl", **{"split": "all"} | settings))
    return score(SamplesFile(benchmark, samples), pool, folder / "out", Options(), Progress())


@pytest.mark.parametrize(
    ("ids", "settings", "stored"),
    [
        ([12], {}, [12]),
        ([11, 12], {"tasks": (11, 12, 13), "few_shot": 1}, [2, 11, 12, 13]),
        # A run on a whole split is checked against the hash of the whole set.
        ([11, 12, 13], {"split": "test"}, list(range(1, 14))),
    ],
)
def test_results_hold_the_tasks_that_they_need_and_verify(pool, tmp_path, ids, settings, stored):
    whole = Benchmark(Spec("run", "reference", task_file(tmp_path, 13), "all")).dataset.sha256
    path = graded(pool, tmp_path, ids, **settings).path
    dataset = read_results(path.parent)["dataset"]
    assert [row["task_id"] for row in dataset["own_tasks"]] == stored and dataset["sha256"] == whole
    assert verify_results(path, pool=pool).differences == []


def test_a_part_can_be_graded_again_and_cannot_pass_for_the_whole(pool, tmp_path):
    benchmark = Benchmark(Spec("run", "reference", task_file(tmp_path, 5), "all", limit=2))
    first = score(References(benchmark), pool, tmp_path / "out", Options(), Progress())
    again = regrade(first.path, tmp_path / "again", pool=pool, progress=Progress())
    assert again.head.dataset == first.head.dataset and again.head.summary.partial
    forged = read_results(tmp_path / "out")
    forged["summary"]["partial"], forged["dataset"]["split_tasks"] = False, 2
    forged["dataset"]["own_tasks"][0]["tests"].pop()
    first.path.write_text(json.dumps(forged))
    found = {each.partition(":")[0] for each in verify_results(first.path, pool=pool).differences}
    assert found == {"dataset.own_tasks_sha256", "summary.partial"}


@pytest.mark.slow
def test_memory_does_not_follow_the_size_of_the_set(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(spilled, "_HELD_BYTES", 100_000)
    size = task_file(tmp_path, 600, padding=20_000).stat().st_size
    graded(pool, tmp_path, [1], limit=1)
    tracemalloc.start()
    try:
        path = graded(pool, tmp_path, range(1, 11), split="prompt").path
        assert verify_results(path, pool=pool).differences == []
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert path.stat().st_size > size and peak < size / 3
