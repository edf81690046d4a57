"""HumanEval's files, ids, prompts and programs. tests/suites/test_real_verdicts.py grades them."""

import gzip
import json

import pytest

from runner.core.records import Reply
from runner.suites import CATALOGUE, SUITES, content_hash, draw_examples, load_dataset, split_tasks
from runner.suites.prompts import PromptSpec, build_prompt
from runner.suites.rows import read_row
from tests.files.saved import CONTAINERS, lines, refusal, save
from tests.support import cli

SUITE = SUITES["humaneval"]
OPENING = "import math\n\n\ndef half(x):\n    return x / 2"
PROMPT = f'\n{OPENING}\n\n\ndef f(x):\n    """Half the root."""\n'
BODY = "    return half(math.sqrt(x))\n"
ROW = {"task_id": "HumanEval/1", "prompt": PROMPT, "entry_point": "f", "canonical_solution": BODY, "test": "SECRET"}
TASK = SUITE.task_from_row(ROW)
PLUS = SUITE.task_from_row(ROW | {"base_input": [["SECRET"]], "plus_input": [], "atol": 0})


def published_rows(shared, name):
    return list(
        map(json.loads, gzip.decompress((shared / "datasets" / CATALOGUE[name].file).read_bytes()).splitlines())
    )


def prompt(preset, api="completions", **options):
    return build_prompt(PromptSpec(preset, **options), TASK, (), api=api)


def program(task, text):
    return SUITE.program(task, Reply(text, raw=False), str)


@pytest.mark.parametrize("name", ["humaneval", "humaneval-plus"])
def test_published_datasets(shared, name):
    dataset, rows = load_dataset(name), published_rows(shared, name)
    assert [task.task_id for task in dataset.tasks] == [f"HumanEval/{number}" for number in range(164)]
    assert {task.task_id for task in dataset.tasks} == CATALOGUE[name].ids
    assert [task.code for task in dataset.tasks] == [row["prompt"] + row["canonical_solution"] for row in rows]
    assert all(program(task, task.code) == task.code for task in dataset.tasks)
    assert content_hash(dataset.tasks) == CATALOGUE[name].content
    assert split_tasks(dataset, "test") == split_tasks(dataset, "all")
    assert "no split called 'train'" in refusal(split_tasks, dataset, "train")
    assert "no tasks aside as examples" in refusal(draw_examples, dataset, dataset.tasks[:1], 1)


@pytest.mark.slow
def test_a_copy_is_the_dataset_and_a_part_is_the_user_s_own(shared, tmp_path):
    rows = published_rows(shared, "humaneval")
    assert load_dataset(save(tmp_path, CONTAINERS["parquet"](rows), "test.parquet")) == load_dataset("HumanEval")
    part = load_dataset(save(tmp_path, lines(rows[:-1]), "HumanEval.jsonl"))
    assert (part.name, part.own) == ("own-HumanEval", True)
    for ours, published in zip(part.tasks, load_dataset("humaneval").tasks, strict=False):
        assert (ours.code, ours.helpers, ours.test_program) == (published.code, published.text, published.test_program)


def test_a_changed_plus_file_is_refused(tmp_path):
    row = ROW | {"base_input": [[1]], "plus_input": [], "atol": 0}
    assert "not the published" in refusal(load_dataset, save(tmp_path, lines([row])))
    assert read_row(row).task.plus.base_inputs == "[[1]]"


@pytest.mark.parametrize(
    "value", ["HumanEval/7", "humanevalplus_7", "HumanEval_7_filter_by_substring", "Python/7", 7, "7", 7.0]
)
def test_id_spellings(value):
    assert SUITE.parse_id(value) == "HumanEval/7"


@pytest.mark.parametrize("value", ["Mbpp/7", "", 7.5, -7, True, None, [7]])
def test_what_is_no_id(value):
    assert SUITE.parse_id(value) is None


def test_mbpp_s_id_spellings():
    values = [
        "mbpp_11_remove_Occ",
        "Task 11",
        "problem_11",
        "MbppPlus/11",
        "mbpp/test/11",
        "mbpp_sanitized_11",
        "mbpp:11",
    ]
    assert set(map(SUITES["mbpp"].parse_id, values)) == {11}
    assert set(map(SUITES["mbpp"].parse_id, ["HumanEval/11", "Python/11", "test_11", "mbpp_11_2"])) == {None}


@pytest.mark.parametrize(
    ("preset", "strip", "text"),
    [
        ("completion", None, PROMPT.rstrip()),
        ("completion", False, PROMPT),
        ("lm-eval", None, PROMPT),
        ("lm-eval", True, PROMPT.rstrip()),
        ("bigcode", None, PROMPT.strip()),
        ("bigcode", False, PROMPT),
        ("evalplus", None, PROMPT.strip() + "\n"),
    ],
)
def test_what_a_base_model_is_sent(preset, strip, text):
    assert prompt(preset, strip=strip).text == text


def test_a_template_is_stripped_only_on_request():
    assert [prompt(None, template="{prompt}", strip=strip).text for strip in (None, True)] == [PROMPT, PROMPT.rstrip()]


@pytest.mark.parametrize("preset", SUITE.presets)
def test_a_chat_model_is_not_stopped_at_its_def_and_sees_nothing_held_out(preset):
    assert prompt(preset, "chat").all_stop == ()
    for task in (TASK, PLUS):
        for api in ("chat", "completions"):
            text = build_prompt(PromptSpec(preset), task, (), api=api).text
            assert PROMPT.strip() in text and "SECRET" not in text and "sqrt" not in text


@pytest.mark.parametrize(
    "code",
    [
        BODY,
        "\n# a comment\n" + BODY,
        "def f(x):\n" + BODY,
        "from __future__ import annotations\ndef f(x: Unknown):\n" + BODY,
        '"""Doc."""\nfrom __future__ import (\n    annotations,\n)\ndef f(x: Unknown):\n' + BODY,
        "import math\ndef f(x):\n" + BODY,
        PROMPT + BODY,
        PROMPT.strip() + "\n" + BODY,
    ],
)
def test_a_body_a_function_and_a_program_all_have_the_prompt_s_imports_and_helpers(grade, code):
    assert grade(program(TASK, code), "assert f(16) == 2").passed


def test_a_program_is_completed_only_once():
    whole = program(TASK, "def f(x):\n" + BODY)
    assert whole == f"{OPENING}\n\n\ndef f(x):\n{BODY}" == program(TASK, whole)
    assert program(TASK, " \n") == " \n"


def test_a_solution_to_humaneval_plus_is_run_as_it_is():
    assert program(PLUS, "def f(x):\n" + BODY) == "def f(x):\n" + BODY
    assert SUITE.completion_prefix(PLUS) == SUITE.completion_prefix(TASK) == PROMPT


@pytest.mark.slow
def test_prompt_says_that_it_strips_and_where_it_stops(shared, tmp_path):
    spec = save(
        tmp_path, "dataset: [demo, humaneval]\nagent: {endpoint: 'http://localhost:1', api: completions}", "spec.yaml"
    )
    done = cli("prompt", spec, "--task", "HumanEval/2")
    assert done.stdout == load_dataset("humaneval").tasks[2].text.rstrip()
    assert "stripped" in done.stderr and "'\\ndef '" in done.stderr
