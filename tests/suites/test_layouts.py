"""Rows in other sets' layouts get the same tasks from a file as from a trainer, and their own set's rules."""

import base64
import gzip
import io
import json
import pickle
import zlib

import numpy
import pytest
from arro3.core import DataType, Field, Schema
from arro3.io import read_json, write_parquet

from runner import Reward
from runner.core.records import Reply
from runner.core.tasks import CallTest, Limits
from runner.pipeline.benchmark import Benchmark
from runner.spec.model import Spec
from runner.suites import SUITES, BadRow, load_dataset
from runner.suites.programs import program_of
from runner.suites.rows import read_row
from tests.files.saved import CONTAINERS, lines, parquet, refusal, save
from tests.support import conformance

ADD, WRONG_ADD = "def add(a, b):\n    return a + b", "def add(a, b):\n    return 3"
METHOD = (
    "class Solution:\n    def add(self, a: int, b: Optional[int]):\n        return reduce(lambda x, y: x + y, [a, b])"
)
WRONG_METHOD = "class Solution:\n    def add(self, a, b):\n        return 3"
SCRIPT, WRONG_SCRIPT = "print(sum(map(int, input().split())))", "print(3)"
ASSERTS = ["assert add(1, 2) == 3", "assert add(20, 22) == 42"]
CHECK = "def check(candidate):\n    assert candidate(a=1, b=2) == 3\n    assert candidate(a=20, b=22) == 42\n"
PAIRS = [{"input": "1 2\n", "output": "3\n"}, {"input": "20 22\n", "output": "42\n"}]
CALLS = [{"input": "1\n2", "output": "3"}, {"input": "20\n22", "output": "42"}]
FUNCTIONAL = [call | {"testtype": "functional"} for call in CALLS]
STDIN = {"inputs": ["1 2\n", ["20 22"]], "outputs": ["3\n", ["42"]]}
BEGUN = 'def add(a, b):\n    """Add."""\n'


def packed(text):
    return base64.b64encode(zlib.compress(pickle.dumps(text))).decode()


def verl(source, truth):
    asked = [{"role": "user", "content": "Add."}]
    return {"data_source": source, "prompt": asked, "reward_model": {"ground_truth": json.dumps(truth)}}


# The layout's name, a row, a right solution, and one that passes only the first test.
ROWS = {
    "apps-stdin": (
        "APPS or TACO",
        {"problem_id": 7, "question": "Add.", "input_output": json.dumps(STDIN)},
        SCRIPT,
        WRONG_SCRIPT,
    ),
    "taco-call": (
        "APPS or TACO",
        {"question": "Add.", "input_output": '{"fn_name": "add", "inputs": [[1, 2], [20, 22]], "outputs": [[3], 42]}'},
        "def add(a, b):\n    return Counter(x=a + b)['x']",
        WRONG_ADD,
    ),
    "livecodebench": (
        "LiveCodeBench",
        {"question_id": "abc_1", "question_content": "Add.", "metadata": '{"func_name": "add"}'}
        | {"public_test_cases": json.dumps(FUNCTIONAL[:1]), "private_test_cases": packed(json.dumps(FUNCTIONAL[1:]))},
        METHOD,
        WRONG_METHOD,
    ),
    "codecontests": (
        "CodeContests",
        {"description": "Add.", "public_tests": {"input": ["1 2"], "output": ["Sum 3"]}}
        | {"private_tests": {"input": [], "output": []}, "generated_tests": {"input": ["20 22"], "output": ["Sum 42"]}},
        f"print('SUM')\n{SCRIPT}",
        "print('Sum 3')",
    ),
    "leetcode": (
        "LeetCodeDataset",
        {"task_id": "add", "problem_description": "Add.", "entry_point": "Solution().add", "test": CHECK}
        | {"prompt": "from typing import *\nfrom functools import *", "completion": METHOD, "input_output": PAIRS},
        METHOD,
        WRONG_METHOD,
    ),
    "acecode": ("AceCode", {"id": "oss_1", "question": "Add.", "test_cases": ASSERTS}, ADD, WRONG_ADD),
    "deepcoder": ("DeepCoder", {"problem": "Add.", "tests": json.dumps(PAIRS)}, SCRIPT, WRONG_SCRIPT),
    "deepcoder-calls": (
        "DeepCoder",
        {"problem": "Add.", "tests": json.dumps(FUNCTIONAL), "metadata": {"func_name": "add"}},
        METHOD,
        WRONG_METHOD,
    ),
    "verl-stdin": ("verl", verl("taco", STDIN), SCRIPT, WRONG_SCRIPT),
    "verl-imports": ("verl", verl("taco", STDIN), "print(reduce(add, map(int, stdin.read().split())))", WRONG_SCRIPT),
    "verl-packed": ("verl", {"prompt": "Add.", "ground_truth": packed(json.dumps(STDIN))}, SCRIPT, WRONG_SCRIPT),
    "joined-sets": ("AceCode", {"question": "Add.", "input_output": "", "test_cases": ASSERTS}, ADD, WRONG_ADD),
    "verl-text-calls": (
        "verl",
        verl("apps", {"fn_name": "add", "inputs": ["1\n2", "20\n22"], "outputs": ["3", "42"]}),
        ADD,
        WRONG_ADD,
    ),
    "verl-asserts": (
        "verl",
        verl("code", {"assert_case": ASSERTS, "inputs": ["", ""], "outputs": [None, None]}),
        ADD,
        WRONG_ADD,
    ),
    "verl-functional": (
        "verl",
        verl("leetcode", {"functional": CHECK + "\ncheck(Solution().add)"}),
        METHOD,
        WRONG_METHOD,
    ),
    "humaneval-et": (
        "HumanEval-ET",
        {"task_id": "HumanEval/0", "prompt": BEGUN, "entry_point": "add", "test_case_list": ASSERTS[1:]}
        | {"test": "def check(candidate):\n    assert candidate(1, 2) == 3\n"},
        "    return a + b",
        WRONG_ADD,
    ),
    "humanevalpack": (
        "HumanEvalPack",
        {"task_id": "Python/0", "prompt": BEGUN, "text": "Add.", "declaration": "def add(a, b):", "entry_point": "add"}
        | {"test": CHECK + "\ncheck(add)", "example_test": "assert add(0, 0) == 0"},
        "    return a + b",
        WRONG_ADD,
    ),
    "calls-in-our-own-column": (
        "",
        {"task_id": 1, "text": "Add.", "tests": FUNCTIONAL, "entry_point": "add"},
        ADD,
        SCRIPT,
    ),
}


@pytest.fixture(scope="module")
def reward(private_folders):
    with Reward("demo", workers=1) as reward:
        yield reward


@pytest.mark.parametrize(("layout", "row", "right", "wrong"), ROWS.values(), ids=ROWS)
def test_a_layout_is_graded_on_all_its_tests(reward, tmp_path, layout, row, right, wrong):
    reading = read_row(row)
    assert (reading.layout, reading.warnings) == (layout, ())
    dataset = load_dataset(save(tmp_path, lines([row])))
    assert dataset.tasks == (reading.task,) and "Add." in reading.task.text
    assert SUITES["own"].task_from_row(SUITES["own"].task_to_row(reading.task)) == reading.task
    columns = {"prompts" if key == "prompt" else key: [value] * 2 for key, value in row.items() if key != "completion"}
    assert reward(completions=[f"```python\n{code}\n```" for code in (right, wrong)], **columns) == [1.0, 0.0]


@pytest.mark.parametrize("container", ["csv", "parquet"])
@pytest.mark.parametrize("name", ["apps-stdin", "livecodebench", "leetcode", "acecode", "deepcoder", "verl-stdin"])
def test_any_container_gives_the_same_task(tmp_path, container, name):
    row = ROWS[name][1]
    [task] = load_dataset(save(tmp_path, CONTAINERS[container]([row]), "rows")).tasks
    assert name == "verl-stdin" or task == read_row(row).task
    assert task.graded_by == read_row(row).task.graded_by


@pytest.mark.parametrize("case", [c for c in conformance("tasks") if c["group"] == "layouts"], ids=lambda c: c["name"])
def test_conformance(pool, case):
    task = read_row(case["task"]).task
    verdict = pool.submit(task, program_of(task, Reply(case["solution"], raw=False)), Limits()).result()
    assert verdict.passed == (case["expect"] == "pass")


def test_the_source_picks_the_comparison(reward):
    truth = json.dumps([{"input": "", "output": "Yes\n0.33333333"}])
    replies = ["print('YES', 1 / 3)", "print(' Yes')\nprint(1 / 3)", "print(' Yes')\nprint('0.333333330')"]
    scores = {
        source: [reward.compute_score(source, f"```python\n{reply}\n```", truth) for reply in replies]
        for source in ("code_contests", "apps", "livecodebench", "mine")
    }
    assert scores == {"code_contests": [1, 1, 1], "apps": [0, 1, 1], "livecodebench": [0, 0, 1], "mine": [0, 0, 0]}


def test_a_leetcode_row_whose_prompt_was_replaced_still_has_its_helpers(reward):
    test = "def check(f):\n    assert is_same_tree(f(list_node([1, 2])), tree_node([1, None, 2]))\n"
    row = {"prompts": ["Solve it."], "query": ["Solve it."], "entry_point": ["Solution().f"], "test": [test]}
    code = "class Solution:\n    def f(self, head: Optional[ListNode]):\n        return TreeNode(head.val, {})"
    sides = ("None, TreeNode(head.next.val)", "TreeNode(head.next.val)")
    assert [reward(completions=[code.format(side)], **row) for side in sides] == [[1.0], [0.0]]


@pytest.mark.parametrize("name", ["livecodebench", "apps-stdin", "codecontests", "humaneval-et"])
def test_a_prompt_shows_no_private_test(tmp_path, name):
    benchmark = Benchmark(Spec("run", "python", save(tmp_path, lines([ROWS[name][1]])), "all"))
    assert "42" not in benchmark.prompt(*benchmark.tasks.values()).text


def test_a_reference_loses_its_fences():
    assert read_row(ROWS["deepcoder"][1] | {"solutions": [f"```python\n{SCRIPT}\n```"]}).task.code == f"{SCRIPT}\n"


def test_a_further_test_keeps_its_strings():
    test = 'assert add("""a\nb""", "") == "a\\nb"'
    assert test in read_row(ROWS["humaneval-et"][1] | {"test_case_list": [test]}).task.test_program


def test_a_data_frame_row_gives_the_same_task():
    row = {"tests": numpy.array([{"arguments": numpy.array([1, 2]), "result": numpy.int64(3), "input": None}])}
    row |= {"entry_point": "add", "test": float("nan"), "limits": {"steps": 100.0, "memory_mb": None}}
    plain = {"tests": [{"arguments": [1, 2], "result": 3}], "entry_point": "add", "limits": {"steps": 100}}
    assert read_row(row).task == read_row(plain).task


def test_the_parquet_that_hugging_face_writes_for_lists_of_objects(tmp_path):
    row = {"task_id": 1, "text": "Add."}
    as_lists = row | {"tests": {side: [pair[side] for pair in PAIRS] for side in ("input", "output")}}
    assert load_dataset(save(tmp_path, parquet([as_lists]))).tasks == (read_row(row | {"tests": PAIRS}).task,)
    # Values of mixed types become JSON text, in a field that is marked so.
    mixed = Field("item", DataType.string(), metadata={"ARROW:extension:name": "arrow.json"})
    test = DataType.struct([Field("arguments", DataType.list(mixed)), mixed.with_name("result")])
    fields = {"text": DataType.string(), "entry_point": DataType.string(), "tests": DataType.list(Field("item", test))}
    stored = {"text": "Add.", "entry_point": "f", "tests": [{"arguments": ["1", '"1"'], "result": "[1]"}]}
    schema = Schema([Field(*field) for field in fields.items()])
    write_parquet(read_json(io.BytesIO(json.dumps(stored).encode()), schema), tmp_path / "mixed.parquet")
    assert load_dataset(tmp_path / "mixed.parquet").tasks[0].call_tests == (CallTest('[1, "1"]', "[1]"),)


class Runs:
    def __reduce__(self):
        return pytest.fail, ("a pickle was run",)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"question": "Q", "input_output": ""}, "has no tests"),
        ({"input_output": '{"inputs": ["1"'}, "begins like JSON"),
        ({"input_output": '{"inputs": ["1", "2"], "outputs": ["1"]}'}, "2 inputs and 1 outputs"),
        ({"input_output": {"inputs": ["1"], "outputs": ["1"], "assert_case": ASSERTS}}, "Keep one kind"),
        ({"ground_truth": {"functional": CHECK} | STDIN}, "both 'functional' and 'inputs'"),
        ({"ground_truth": {"assert_case": ASSERTS, "private": ASSERTS}}, "both 'assert_case' and 'private'"),
        ({"input_output": "[" + "[]," * 1_100_000 + "[]]"}, "too many values"),
        ({"tests": FUNCTIONAL}, "nothing names it"),
        ({"tests": FUNCTIONAL + PAIRS, "entry_point": "add"}, "mixes calls"),
        ({"public_test_cases": PAIRS, "private_test_cases": FUNCTIONAL, "entry_point": "add"}, "another kind"),
        ({"public_test_cases": PAIRS, "private_test_cases": packed(Runs())}, "is damaged"),
        ({"public_test_cases": PAIRS, "private_test_cases": packed("[]")[:-8]}, "is damaged"),
        ({"public_test_cases": PAIRS, "private_test_cases": packed(" " * 2_000_000)}, "expands past the limit"),
        ({"task_id": 11, "unit_tests": ASSERTS}, "`unit_tests` seems to hold tests"),
    ],
)
def test_a_bad_row_is_refused(row, cause):
    with pytest.raises(BadRow, match=cause):
        read_row(row, max_bytes=1 << 20)


@pytest.mark.parametrize(
    "column", [{"more": ASSERTS}, {"verifier": "def test_it():\n    pass"}, {"io": json.dumps(STDIN)}]
)
def test_tests_beside_those_that_are_graded_get_a_warning(tmp_path, column):
    row = {"task_id": 1, "text": "It must pass:\nassert add(0, 0) == 0", "test_list": ASSERTS, "test_count": 2}
    assert load_dataset(save(tmp_path, lines([row]))).warnings == ()
    [warning] = load_dataset(save(tmp_path, lines([row, row | column | {"task_id": 2}]))).warnings
    assert f"line 2: `{next(iter(column))}` seems to hold tests, which are not graded" in warning


def test_fields_map_any_other_layout(tmp_path):
    row = {"name": "a", "ask": {"en": "Add."}, "unit tests": json.dumps(ASSERTS)}
    fields = (("task_id", "name"), ("text", "ask.en"), ("test_list", '"unit tests"'))
    for container in ("jsonl", "csv"):
        dataset = load_dataset(save(tmp_path, CONTAINERS[container]([row]), "rows"), fields=fields)
        assert [dict(task) for task in dataset.tasks] == [
            dict(read_row({"id": "a", "text": "Add.", "tests": ASSERTS}).task)
        ]
        assert dataset.warnings == ()
    path = tmp_path / "rows"
    assert "dataset.fields" in refusal(load_dataset, path)
    assert "did you mean test_list?" in refusal(load_dataset, path, fields=[("test_lst", "a")])
    assert "is not JMESPath" in refusal(load_dataset, path, fields=[("test_list", "unit tests")])
    assert "`test_list` finds nothing" in refusal(load_dataset, path, fields=[("test_list", "units")])


@pytest.mark.parametrize("column", ["test_case_list", "further_tests"])
def test_a_published_dataset_with_further_tests_is_not_that_dataset(shared, tmp_path, column):
    rows = map(json.loads, gzip.decompress((shared / "datasets" / "HumanEval.jsonl.gz").read_bytes()).splitlines())
    dataset = load_dataset(save(tmp_path, lines(row | {column: ["assert 1 == 2"]} for row in rows), "humaneval.jsonl"))
    assert (dataset.name, dataset.own, len(dataset.by_id)) == ("own-humaneval", True, 164)
    assert dataset.warnings or all("assert 1 == 2" in task.test_program for task in dataset.tasks)
