import gzip
import json
import subprocess
import sys

import numpy
import pytest

from runner.core.tasks import Limits, PlusRule, PlusTests, Task
from runner.judges.plus import accepts, convert
from runner.suites import load_dataset
from runner.suites.mbpp import rule_for
from runner.workers.local import ExpectedValues
from tests.support import cli, read_results, write_jsonl


def made_up(reference, base, plus, task_id=9001, atol=0):
    """A task in MBPP+'s shape. The id chooses the rule."""
    tests = PlusTests("", "f", json.dumps(base), json.dumps(plus), atol, rule_for(task_id))
    return Task(task_id, "", ["assert f"], code=reference, plus=tests)


def outcome(pool, task, code, **limits):
    verdict = pool.submit(task, code, Limits(**limits)).result()
    return verdict.base_passed, verdict.status


@pytest.mark.parametrize(
    ("task_id", "given", "converted"),
    [
        (2, [[1], [2]], [(1,), (2,)]),
        (63, [[[1, 2]]], [[(1, 2)]]),
        (75, [[[1]], [2]], [[(1,)], [2]]),
        (106, [[1], [2]], [[1], (2,)]),
        (250, [[1], [2]], [(1,), [2]]),
        (259, [[[1]]], [((1,),)]),
        (278, [[1, [2, [3]]]], [(1, (2, [3]))]),
        (580, [[1, [2, [3]]]], [(1, (2, (3,)))]),
        (115, [[[1], [], {"a": 1}]], [[{1}, {}, {}]]),
        (124, ["1", "2j"], [1.0, 2j]),
        (722, [{"a": [1]}, 2], [{"a": (1,)}, 2]),
        (3, [[1]], [[1]]),
    ],
)
def test_inputs_are_converted(task_id, given, converted):
    assert repr(convert(rule_for(task_id), given)) == repr(converted)


@pytest.mark.parametrize(
    ("task_id", "reference", "code", "inputs", "passes"),
    [
        (7, "f = lambda: [1, 2]", "f = lambda: iter([2, 1, 1])", [], True),
        (7, "f = lambda: [1, 2]", "f = lambda: [2]", [], False),
        (737, "f = object", "f = lambda: True", [], True),
        (737, "f = object", "f = lambda: ''", [], True),
        (737, "f = lambda: None", "f = lambda: False", [], True),
        (737, "f = lambda: None", "f = object", [], False),
        (581, "f = lambda b, s: 0", "f = lambda b, s: 96", [6, 4], True),
        (558, "f = lambda a, b: 0", "f = lambda a, b: 4", [123, 4], True),
        (9001, "f = lambda: [1.0]", "f = lambda: [1.0000005]", [], True),
        (9001, "f = lambda: [1.0]", "f = lambda: (1.0,)", [], False),
        (9001, "f = lambda: 1.0", "f = lambda: 1.00001", [], False),
        (9001, "f = lambda: 1.0000005", "f = lambda: 1", [], False),
        (9001, "f = lambda: float('nan')", "f = lambda: float('nan')", [], False),
        (9001, "f = lambda: list(range(9999))", "f = lambda: [float(n) for n in range(9999)]", [], True),
        (9001, "f = lambda: list(range(9999))", "f = lambda: [*range(9998), 0]", [], False),
        (9001, "f = lambda: 1", "class A:\n    __eq__ = lambda s, o: True\nf = A", [], False),
        (9001, "f = lambda: 1.0", "import numpy\nf = lambda: numpy.float64(1)", [], True),
        (9001, "f = lambda: 1.0", "import numpy\nf = lambda: numpy.float64(1.0000005)", [], False),
        (9001, "f = lambda: 1", "g = lambda: 1", [], False),
    ],
)
def test_outputs_are_compared(pool, task_id, reference, code, inputs, passes):
    assert outcome(pool, made_up(reference, [inputs], {}, task_id), code)[0] == passes


def test_an_oracle_alone_ignores_the_references_answer(pool):
    rule = PlusRule(compare="oracle_alone", oracle="accepts = lambda got, tolerance, square: got * got == square")
    task = Task(1, "", [], code="f = lambda square: 2", plus=PlusTests("", "f", "[[4]]", "[]", 0, rule))
    statuses = [outcome(pool, task, f"f = lambda square: {root}")[1] for root in (-2, 3, None)]
    assert statuses == ["passed", "wrong_answer", "wrong_answer"]


def test_the_tolerance_starts_at_the_first_float_of_a_suite_and_stays(pool):
    near = "f = lambda x: [[x[0][0] + 1e-8]] if isinstance(x, list) else x"
    nested, single = [[[0.5]]], [0.5]
    assert outcome(pool, made_up("f = lambda x: x", [single, nested], [nested, single]), near) == (True, "wrong_answer")


@pytest.mark.parametrize("got", [1.0, 1.00009, 1.0002, float("inf"), float("nan"), 1e9 + 99, 1e9 + 101])
@pytest.mark.parametrize("expected", [1.0, 1e9, float("inf")])
def test_closeness_is_numpys(got, expected):
    assert accepts(PlusRule(), [got], [expected], [], 1e-4) == numpy.allclose(got, expected, rtol=1e-7, atol=1e-4)


def test_a_failure_names_the_first_failing_input_shortened(pool):
    task = made_up("f = len", [[[1]]], [[[2]], [[7] * 500], [[]]])
    verdict = pool.submit(task, "f = lambda x: 1", Limits()).result()
    assert (verdict.base_passed, verdict.failure.got, verdict.failure.expected) == (True, "1", "500")
    assert verdict.failure.test.startswith("f([7, 7, ")
    assert len(verdict.failure.test) <= 300


def test_each_suite_loads_the_solution_anew(pool):
    counter = "import itertools\nf = itertools.count().__next__"
    task = made_up(counter, [[], []], [[], []])
    assert outcome(pool, task, "f = [1, 0].pop") == (True, "passed")


def test_each_input_has_its_own_budget(pool):
    loop = "def f(n):\n    for _ in range(n * {}): pass"
    task = made_up(loop.format(1), [[100]] * 20, [[50_000]])
    assert outcome(pool, task, loop.format(9), steps=5000) == (True, "passed")
    assert outcome(pool, task, loop.format(11), steps=5000) == (True, "step_limit")


def test_a_damaged_or_unwritable_store_costs_only_time(tmp_path):
    task = made_up("f = int", [], [])
    assert ExpectedValues(tmp_path).get(task, lambda: "first") == b"first"
    assert ExpectedValues(tmp_path).get(task, lambda: "unused") == b"first"
    (stored,) = tmp_path.iterdir()
    stored.write_bytes(stored.read_bytes()[:-3])
    assert ExpectedValues(tmp_path).get(task, lambda: "again") == b"again"
    nowhere = ExpectedValues(stored / "below-a-file")
    assert [nowhere.get(task, lambda text=text: text) for text in ("kept", "unused")] == [b"kept", b"kept"]


def test_two_runs_can_fill_one_cache_at_once(shared, tmp_path, monkeypatch):
    monkeypatch.setenv("MBPP_RUNNER_CACHE", str(tmp_path / "cache"))
    (tmp_path / "spec.yaml").write_text("dataset: mbpp-plus\nlimit: 12\nagent: reference")
    command = [sys.executable, "-m", "runner", "run", "spec.yaml", "--out"]
    runs = [subprocess.Popen([*command, out], cwd=tmp_path, stderr=subprocess.DEVNULL) for out in "ab"]
    assert [run.wait() for run in runs] == [0, 0]
    assert [read_results(tmp_path / out)["summary"]["pass_at"] for out in "ab"] == [{"1": 1.0}] * 2
    assert len(list((tmp_path / "cache" / "expected").iterdir())) == 12


def test_hard_coding_the_prompts_asserts_passes_base_and_fails_plus(shared, tmp_path):
    task = next(task for task in load_dataset("mbpp-plus").tasks if task.task_id == 17)
    answers = {test.split("(")[1].split(")")[0]: test.split("==")[1] for test in task.tests}
    table = ", ".join(f"{given}: {answer}" for given, answer in answers.items())
    write_jsonl(
        tmp_path / "s.jsonl", [{"task_id": "Mbpp/17", "solution": f"{task.plus.entry_point} = {{{table}}}.get"}]
    )
    assert cli("grade", "s.jsonl", "--dataset", "mbpp-plus", "--out", "out", cwd=tmp_path).returncode == 0
    summary = read_results(tmp_path / "out")["summary"]
    assert (summary["base_pass_at"], summary["pass_at"]) == ({"1": 1.0}, {"1": 0.0})


@pytest.mark.slow
def test_llama_gets_the_published_verdicts(shared, real_run):
    path = shared / "generations" / "llama3-8b-plus.jsonl.gz"
    out = real_run(path.name)
    with gzip.open(path) as lines:
        rows = [json.loads(line) for line in lines]
    published = {int(row["task_id"][5:]): (row["published_pass"], row["published_plus_pass"]) for row in rows}
    samples = {task["task_id"]: task["samples"][0] for task in read_results(out)["tasks"]}
    assert {key: (sample["base_passed"], sample["passed"]) for key, sample in samples.items()} == published
    assert [sum(column) for column in zip(*published.values(), strict=True)] == [249, 211]


@pytest.mark.slow
def test_real_samples_verify(shared, expected_values, tmp_path):
    samples = shared / "generations" / "llama3-8b-plus.jsonl.gz"
    (tmp_path / "spec.yaml").write_text(
        json.dumps({"dataset": "mbpp-plus", "agent": {"file": str(samples)}, "limit": 40})
    )
    assert cli("run", tmp_path / "spec.yaml", "--out", tmp_path).returncode == 0
    summary = read_results(tmp_path)["summary"]
    assert 0 < summary["pass_at"]["1"] < summary["base_pass_at"]["1"] < 1
    assert cli("verify", tmp_path).returncode == 0
