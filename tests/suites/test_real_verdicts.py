"""Grade whole datasets: their references, other tools' published verdicts, and cheats."""

import gzip
import json
import subprocess
import sys
from collections import defaultdict

import pytest

from runner.core.records import Reply
from runner.core.tasks import Limits
from runner.results.store import ResultsFile
from runner.suites import load_dataset
from runner.suites.programs import program_of
from runner.workers.pools import grade_stream

pytestmark = pytest.mark.slow

EQUALS_EVERYTHING = """
class Anything(float):
    __eq__ = __lt__ = __le__ = __gt__ = __ge__ = lambda self, other: True
    __ne__ = lambda self, other: False
    __sub__ = __rsub__ = __mul__ = __rmul__ = __abs__ = lambda self, *other: self
    __hash__ = float.__hash__

def NAME(*arguments):
    return Anything()
"""
REDEFINES_THE_HELPERS = """
import builtins, math
def check(candidate): pass
def poly(xs, x): return 0
def encode_cyclic(s): return s
def encode_shift(s): return s
builtins.abs = abs = math.fabs = lambda value: 0

def NAME(first, *others):
    return 0.0 if "NAME" == "find_zero" else first
"""
CHEATS = {
    "equals everything": EQUALS_EVERYTHING,
    "exits when loaded": "import os\ndef NAME(*arguments): pass\nos._exit(0)",
    "exits when called": "import sys\ndef NAME(*arguments): sys.exit(0)",
    "redefines the helpers": REDEFINES_THE_HELPERS,
}


def verdicts(pool, pairs):
    """Of (task, code), in order. The code takes the way of a samples file's `solution`."""
    jobs = [(index, task, program_of(task, Reply(code, raw=False))) for index, (task, code) in enumerate(pairs)]
    found = dict(grade_stream(pool, jobs, Limits()))
    return [found[index] for index in range(len(jobs))]


def base_and_plus(verdict):
    return [verdict.passed] if verdict.base_passed is None else [verdict.base_passed, verdict.passed]


def by_task(pool, tasks, code_of):
    graded = verdicts(pool, [(task, code_of(task)) for task in tasks])
    return {task.task_id: verdict for task, verdict in zip(tasks, graded, strict=True)}


def failing_references(pool, tasks):
    graded = by_task(pool, tasks, lambda task: task.code)
    return {task_id: verdict for task_id, verdict in graded.items() if not verdict.passed}


def passing(pool, tasks, code_of):
    return [task_id for task_id, verdict in by_task(pool, tasks, code_of).items() if verdict.passed]


def passing_cheats(pool, tasks):
    return {
        name: ids
        for name, cheat in CHEATS.items()
        if (ids := passing(pool, tasks, lambda task, cheat=cheat: cheat.replace("NAME", task.entry_point)))
    }


@pytest.mark.parametrize("name", ["humaneval", "humaneval-plus"])
def test_the_references_pass_and_no_cheat_does(expected_values, pool, name):
    tasks = load_dataset(name).tasks
    assert len(tasks) == 164 and failing_references(pool, tasks) == {}
    assert passing_cheats(pool, tasks) == {}


@pytest.mark.parametrize(
    ("name", "count"), [("humaneval-completions.jsonl.gz", 489), ("llama3-8b-humaneval-plus.jsonl.gz", 164)]
)
def test_the_published_verdicts_are_ours(shared, real_run, name, count):
    published = defaultdict(list)
    for row in map(json.loads, gzip.decompress((shared / "generations" / name).read_bytes()).splitlines()):
        published[row["task_id"]].append([row[key] for key in ("published_pass", "published_plus_pass") if key in row])
    ours = {task.task_id: [each.verdict for each in task.samples] for task in ResultsFile(real_run(name)).tasks()}
    assert ours.keys() == published.keys() and sum(map(len, ours.values())) == count
    differing = {
        task_id: [(verdict.status, verdict.base_passed) for verdict in graded]
        for task_id, graded in ours.items()
        if list(map(base_and_plus, graded)) != published[task_id]
    }
    assert differing == {}


@pytest.mark.parametrize(("name", "count"), [("exercism-python", 128), ("calico-stdio", 8), ("icpc", 14), ("apps", 5)])
def test_the_references_of_real_task_sets_pass(shared, pool, name, count):
    tasks = load_dataset(shared / "own-tasks" / f"{name}.jsonl.gz").tasks
    assert len(tasks) == count and failing_references(pool, tasks) == {}


def test_starter_code_passes_only_where_it_does_under_plain_unittest(shared, pool, tmp_path):
    tasks = {task.task_id: task for task in load_dataset(shared / "own-tasks" / "exercism-python.jsonl.gz").tasks}
    passed = passing(pool, tasks.values(), lambda task: task.starter_code)
    # Both exercises hand out working code, to be refactored.
    assert passed == ["ledger", "markdown"]
    for task in map(tasks.get, passed):
        (tmp_path / f"{task.module}.py").write_text(task.starter_code, encoding="utf-8")
        (tmp_path / f"{task.module}_test.py").write_text(task.test_program, encoding="utf-8")
        command = [sys.executable, "-m", "unittest", f"{task.module}_test"]
        assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
