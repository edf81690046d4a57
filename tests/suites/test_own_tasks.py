"""Reading users' own tasks, and what their prompts show. tests/suites/test_real_verdicts.py grades them."""

import gzip
import json
from dataclasses import replace

import pytest

from runner.core.records import Reply
from runner.core.tasks import IoTest, Task
from runner.pipeline.benchmark import Benchmark, shown, visible_only
from runner.spec.model import Spec
from runner.suites import SUITES, BadRow, content_hash, dataset_from_rows, draw_examples, load_dataset
from runner.suites.prompts import PromptSpec, build_prompt
from runner.suites.rows import read_row
from tests.files.saved import CONTAINERS, lines, refusal, save

OWN = SUITES["own"]
ASSERTS = {"task_id": 1, "text": "Add one.", "test_list": ["assert inc(1) == 2"]}
STEPS = {"task_id": "steps", "prompt": "Sort in place.", "test_list": ["x = [2, 1]\nsort(x)\nassert x == [1, 2]"]}
UNITTEST = {
    "task_id": "stack/10",
    "prompt": "A stack.",
    "module": "stack",
    "starter_code": "class Stack:\n    pass\n",
    "test": "from stack import Stack\n\ndef test_it():\n    assert Stack().SECRET\n",
    "solution": "class Stack:\n    SECRET = 1\n",
}
SCRIPT = {
    "task_id": "stack/9",
    "text": "Echo.",
    "tests": [{"input": "shown\n", "output": "shown\n"}, {"input": "", "output": ""}],
}
FUNCTION = {
    "task_id": "Mine/0",
    "prompt": 'import math\n\n\ndef root(x):\n    """The square root."""\n',
    "entry_point": "root",
    "canonical_solution": "    return math.sqrt(x)\n",
    "test": "def check(candidate):\n    assert candidate(4) == 2, 'SECRET'\n",
}
CALLS = {
    "task_id": "calls",
    "text": "Halve.",
    "entry_point": "half",
    "tests": [{"arguments": [1], "result": 0.5}, {"arguments": [None], "result": float("nan"), "held_out": True}],
    "preamble": "import math",
    "tolerance": 1e-6,
    "checker": "def accepts(input, expected, got):\n    return True",
    "limits": {"steps": 100},
}
ROWS = [ASSERTS, STEPS, UNITTEST, SCRIPT, FUNCTION]


def prompt(task, preset="chat", api="chat", examples=()):
    return build_prompt(PromptSpec(preset), task, examples, api=api)


def test_every_kind_is_read_and_comes_back_from_its_row(tmp_path):
    dataset = load_dataset(save(tmp_path, lines(ROWS)))
    tasks = {task.task_id: task for task in dataset.tasks}
    assert list(tasks) == [1, "Mine/0", "stack/9", "stack/10", "steps"]
    assert tasks["stack/9"].io_tests == (IoTest("shown\n", "shown\n"), IoTest("", ""))
    assert tasks["stack/10"] == Task(
        "stack/10",
        "A stack.",
        (),
        code=UNITTEST["solution"],
        starter_code=UNITTEST["starter_code"],
        test_program=UNITTEST["test"],
        module="stack",
    )
    assert tasks["Mine/0"].code == FUNCTION["prompt"] + FUNCTION["canonical_solution"]
    assert tasks["Mine/0"].helpers == OWN.completion_prefix(tasks["Mine/0"]) == FUNCTION["prompt"]
    embedded = json.loads(json.dumps([OWN.task_to_row(task) for task in dataset.tasks]))
    assert dataset_from_rows(dataset.name, dataset.sha256, embedded) == dataset
    assert all(OWN.parse_id(OWN.export_id(task_id)) == task_id for task_id in tasks)


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_tasks(tmp_path, container):
    keys = {key: None for row in ROWS for key in row}
    rows = [keys | row | {"task_id": str(row["task_id"])} for row in ROWS]
    clean = load_dataset(save(tmp_path, lines(ROWS), "clean.jsonl"))
    assert load_dataset(save(tmp_path, CONTAINERS[container](rows), "tasks")).tasks == clean.tasks


@pytest.mark.parametrize(
    ("row", "change"),
    [
        (UNITTEST, {"test": UNITTEST["test"] + "#"}),
        (UNITTEST, {"module": "other"}),
        (UNITTEST, {"starter_code": "pass"}),
        (FUNCTION, {"entry_point": "other"}),
        (SCRIPT, {"tests": SCRIPT["tests"][:1]}),
        (SCRIPT, {"tests": [test | {"held_out": True} for test in SCRIPT["tests"]]}),
        *((SCRIPT, {key: CALLS[key]}) for key in ("preamble", "tolerance", "checker", "limits")),
        (SCRIPT, {"compare": "tokens"}),
        (CALLS, {"tests": CALLS["tests"][:1]}),
    ],
)
def test_the_hash_covers_every_field(row, change):
    assert content_hash([OWN.task_from_row(row)]) != content_hash([OWN.task_from_row(row | change)])


def test_a_task_of_the_first_release_keeps_its_row_and_hash(tmp_path, caplog):
    unused = {"test": "assert other()", "tests": 3, "entry_point": "inc", "module": 5, "task_id": "Mbpp/1"}
    dataset = load_dataset(save(tmp_path, lines([ASSERTS | unused])))
    row = ASSERTS | {"code": None, "test_setup_code": "", "challenge_test_list": []}
    assert OWN.task_to_row(dataset.tasks[0]) == row
    assert dataset.sha256 == "5de06fe75f4bc8856be794b38b9f0e460b6d333b2599f28267ddaec24844b225"
    assert "line 1: a task with a `test_list` is graded by it alone" in caplog.text


@pytest.mark.parametrize(
    ("value", "task_id"),
    [("007", 7), (" two ", "two"), ("mbpp_11_f", "mbpp_11_f"), ("HumanEval/1", "HumanEval/1"), ("é 1", "é 1")]
    + [(value, None) for value in ("", " ", "a\x1b", "x" * 201, True, 1.5, -1, [1], None)],
)
def test_ids(value, task_id):
    assert OWN.parse_id(value) == task_id


@pytest.mark.parametrize(
    ("row", "change", "cause"),
    [
        (UNITTEST, {"test": ["assert f()"]}, "`test` must be a string"),
        (UNITTEST, {"test": " "}, "has no tests"),
        (UNITTEST, {"tests": SCRIPT["tests"]}, "both `test` and `tests`"),
        (UNITTEST, {"challenge_test_list": ["assert f()"]}, "only with a `test_list`"),
        (SCRIPT, {"tests": ["assert f()", {"input": ""}]}, "must be a list of asserts, or of objects"),
        (SCRIPT, {"compare": "words"}, "`compare` must be lines or tokens"),
        (SCRIPT, {"tolerance": "small"}, "`tolerance` must be a number"),
        (SCRIPT, {"limits": {"seconds": 1}}, "any of steps, memory_mb, cpu_seconds"),
        (SCRIPT, {"limits": {"steps": 0}}, "`limits.steps` must be a number from 1"),
        (SCRIPT, {"tests": [{"arguments": [1], "result": 1}]}, "Put its name in `entry_point`"),
        (SCRIPT, {"tests": [{"arguments": [1]}], "entry_point": "f"}, "and a `result`"),
        (SCRIPT, {"task_id": None}, "task_id is missing"),
        (SCRIPT, {"tests": [{"input": "1", "output": 1}]}, "item 1 of `tests` needs"),
        (SCRIPT, {"test_setup_code": "x = 1"}, "has setup code"),
    ],
)
def test_a_bad_task_is_refused_with_its_line(tmp_path, row, change, cause):
    message = refusal(load_dataset, save(tmp_path, lines([ASSERTS, row | change])))
    assert "line 2:" in message and cause in message


@pytest.mark.parametrize(
    ("row", "change", "cause"),
    [
        (STEPS, {"test_list": ["f(1) == 2"]}, "comparison without `assert`"),
        (STEPS, {"test_list": ["def test_f(capsys):\n    assert f()"]}, "nothing calls"),
        (UNITTEST, {"test": "import x\ndef test(:"}, "task stack/10 cannot be graded: its test program is not valid"),
        (STEPS, {"test_list": [""]}, "is empty"),
        (UNITTEST, {"module": None}, "imports stack"),
        (UNITTEST, {"module": "my-stack"}, "not a Python name"),
        (FUNCTION, {"entry_point": None}, "defines `check`"),
    ],
)
def test_a_task_that_the_judge_could_not_use_is_refused_before_a_run(tmp_path, row, change, cause):
    message = refusal(Benchmark, Spec("run", "python", save(tmp_path, lines([ASSERTS, row | change])), "all"))
    assert "line 2:" in message and cause in message


def test_tests_alone_make_a_task():
    assert read_row({"test_list": ["assert f() == 1"]}).task == Task(0, "", ("assert f() == 1",))
    assert read_row({"tests": ["assert f() == 1"]}).task == Task(0, "", ("assert f() == 1",))
    assert read_row({"tests": SCRIPT["tests"]}).task.io_tests[0].input == "shown\n"
    assert read_row(FUNCTION).task == OWN.task_from_row(FUNCTION)
    for bad in ({}, ["assert f()"]):
        with pytest.raises(BadRow):
            read_row(bad)


@pytest.mark.parametrize("api", ["chat", "completions"])
@pytest.mark.parametrize("preset", OWN.presets)
def test_a_prompt_shows_the_description_and_starter_code_and_nothing_held_out(preset, api):
    stack, script, function = map(OWN.task_from_row, (UNITTEST, SCRIPT, FUNCTION))
    script = replace(script, hidden_io_tests=(IoTest("SECRET", "SECRET"),))
    texts = [prompt(task, preset, api).text for task in (stack, script, function)]
    assert "A stack." in texts[0] and UNITTEST["starter_code"] in texts[0]
    assert "standard input" in texts[1] and "shown" in texts[1]
    assert FUNCTION["prompt"].strip() in texts[2] and "sqrt" not in texts[2]
    assert not any("SECRET" in text for text in texts)
    assert not {"\nclass", "\nprint", "\nprint(", "\nif __name__"} & {*prompt(script, preset, api).all_stop}


def test_calls_come_back_from_their_row_and_a_prompt_shows_the_visible_ones():
    task = OWN.task_from_row(CALLS)
    assert OWN.task_from_row(json.loads(json.dumps(OWN.task_to_row(task), allow_nan=False))) == task
    assert "half(1) returns 0.5" in prompt(task).text and "null" not in prompt(task).text
    assert "returns" not in prompt(shown(task, 0)).text and not visible_only(task, None).hidden_call_tests


def test_a_template_can_show_the_test_program():
    spec = PromptSpec(None, "{starter_code}|{test}|{tests}{first_test}|")
    assert build_prompt(spec, OWN.task_from_row(UNITTEST), ()).text == "{starter_code}|{test}||".format(**UNITTEST)


def test_a_long_input_is_left_out_of_the_prompt():
    task = OWN.task_from_row(SCRIPT | {"tests": [{"input": "9" * 5000, "output": "9"}, *SCRIPT["tests"]]})
    assert "9" not in prompt(task).text and "shown" in prompt(task).text


def test_a_task_with_a_text_id_can_be_an_example(tmp_path):
    dataset = load_dataset(save(tmp_path, lines([FUNCTION, FUNCTION | {"task_id": "b", "canonical_solution": None}])))
    examples = draw_examples(dataset, dataset.tasks[1:], 1)
    asked = FUNCTION["prompt"] + FUNCTION["canonical_solution"] + "\n\n" + FUNCTION["prompt"].rstrip()
    assert prompt(dataset.tasks[1], "paper", "completions", examples).text == asked


def test_a_body_follows_the_starter_code():
    task = OWN.task_from_row(ASSERTS | {"starter_code": "def inc(n):", "solution": "    return n + 1"})
    assert task.code == OWN.program(task, Reply("    return n + 1", raw=False), str) == "def inc(n):\n    return n + 1"


@pytest.mark.parametrize(("name", "count"), [("exercism-python", 128), ("calico-stdio", 8)])
def test_real_task_sets_load_as_they_are(shared, name, count):
    path = shared / "own-tasks" / f"{name}.jsonl.gz"
    references = {
        row["task_id"]: row["solution"] for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
    }
    tasks = load_dataset(path).tasks
    assert {task.task_id: task.code for task in tasks} == references and len(tasks) == count
    assert max(len(prompt(task).text) - len(task.text + task.starter_code) for task in tasks) < 5000
