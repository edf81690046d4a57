import json
from dataclasses import replace

import pytest

from runner.core.records import Prompt
from runner.core.tasks import Task
from runner.results.audit import prompt_hash
from runner.suites import SUITES, draw_examples, load_dataset, split_tasks
from runner.suites.prompts import PromptSpec, build_prompt

PRESETS = SUITES["mbpp"].presets
TASK = Task(20, "Add {one}.", ("assert inc(1) == 2", "assert inc(5) == 6"), code="inc = lambda n: n + 1")
EXAMPLE = Task(2, "Negate.", ("assert neg(1) == -1",), code="def neg(n):\r\n  return -n ")


def text(preset, examples=(), api="completions", task=TASK):
    return build_prompt(PromptSpec(preset), task, examples, api=api).text


def templated(template, examples=()):
    return build_prompt(PromptSpec(None, template), TASK, examples).text


def test_the_paper_s_prompt():
    assert build_prompt(PromptSpec("paper"), TASK, [EXAMPLE], api="completions") == Prompt(
        "You are an expert Python programmer, and here is your task: Negate. Your code should pass these tests:\n\n"
        "assert neg(1) == -1\n[BEGIN]\ndef neg(n):\r\n  return -n \n[DONE]\n\n"
        "You are an expert Python programmer, and here is your task: Add {one}. Your code should pass these tests:\n\n"
        "assert inc(1) == 2\nassert inc(5) == 6\n[BEGIN]\n",
        stop=("[DONE]",),
    )


@pytest.mark.parametrize("preset", ["paper", "lm-eval"])
def test_three_shots_match_a_captured_request(shared, preset):
    sent = json.loads((shared / "model-server/captures/llama-completions-3shot-11.json").read_text())["request"]
    mbpp = load_dataset("mbpp")
    tasks = split_tasks(mbpp, "test")
    # The capture joins its examples with one newline; the protocol, and the recorded SmolLM2 run, use a blank line.
    assert text(preset, draw_examples(mbpp, tasks, 3), task=tasks[0]) == sent["prompt"].replace(
        "[DONE]\n", "[DONE]\n\n"
    )


def test_lm_eval_shows_three_asserts():
    task = replace(TASK, tests=TASK.tests * 2)
    assert [text(preset, task=task).count("assert") for preset in ("lm-eval", "paper")] == [3, 4]


def test_bigcode():
    assert text("bigcode") == '"""\nAdd {one}.\nassert inc(1) == 2\n"""\n'
    stops = ("\nclass", "\nassert", '\n"""', "\nprint", "\nif", "\n<|/", "\n```")
    assert [build_prompt(PromptSpec("bigcode"), TASK, (), api=api).stop for api in ("completions", "chat")] == [
        stops,
        (),
    ]


def test_evalplus(shared):
    task = load_dataset("mbpp-plus").tasks[0]
    assert text("evalplus", task=task) == task.plus.prompt
    assert text("evalplus", api="chat", task=task).split("\n", 1)[1] == f"```python\n{task.plus.prompt}```\n"


def test_evalplus_stops_a_base_model_and_keeps_the_hash_of_stored_runs():
    prompt = build_prompt(PromptSpec("evalplus"), TASK, (), api="completions")
    assert {"<|endoftext|>", "\nif __name__", "\nprint(", '\n"""', "\nassert"} <= set(prompt.all_stop)
    assert prompt_hash(prompt) == prompt_hash(Prompt(prompt.text))
    assert build_prompt(PromptSpec("evalplus", stop=("END",)), TASK, (), api="completions").all_stop == ("END",)
    assert build_prompt(PromptSpec("evalplus"), TASK, (), api="chat").all_stop == ()


def test_chat_shows_the_setup_and_each_example_s_solution():
    prompt = text("chat", [EXAMPLE], "chat", replace(TASK, setup="import math"))
    assert "Solution:\n```python\ndef neg(n):\n  return -n\n```\n\n" in prompt
    assert prompt.endswith(
        "Add {one}.\n\nTests:\n```python\nimport math\nassert inc(1) == 2\nassert inc(5) == 6\n```\n"
    )


def test_system_and_stop_replace_the_preset_s():
    prompt = build_prompt(PromptSpec("paper", system="Be brief.", stop=()), TASK, ())
    assert prompt == Prompt(text("paper"), "Be brief.", ())


def test_a_template_keeps_the_braces_of_code():
    literal = 'Reply {"a": {"b": {}}} or {1, 2} {x: 1} } {'
    assert templated(literal + "{task_id} {prompt} {{text}} {first_test}") == (
        literal + "20 Add {one}. {text} assert inc(1) == 2"
    )


def test_a_template_is_repeated_for_examples():
    shown = "Q: Negate.\nA:\ndef neg(n):\n  return -n\n\nQ: Add {one}.\nA:"
    assert templated("Q: {text}\nA:", [EXAMPLE]) == shown
    assert templated("Once.\n{examples}\nQ: {text}\nA:", [EXAMPLE]) == "Once.\n" + shown
    assert templated("Once.\n{examples}\nQ: {text}") == "Once.\nQ: Add {one}."


@pytest.mark.parametrize("api", ["chat", "completions"])
@pytest.mark.parametrize("preset", PRESETS)
def test_no_prompt_shows_the_reference_or_the_hidden_tests(preset, api):
    task = replace(TASK, hidden_tests=("assert inc(-1) == 0",))
    twin = replace(EXAMPLE, task_id=3, code="import os\r\ninc = lambda n:  n+1\r\n")
    prompt = text(preset, [twin, EXAMPLE], api, task)
    assert prompt == text(preset, [EXAMPLE], api, task)
    assert "lambda" not in prompt and "inc(-1)" not in prompt and "return -n" in prompt


def test_mbpp_s_repeated_tasks_are_not_shown_to_themselves(shared):
    mbpp = load_dataset("mbpp")
    tasks = split_tasks(mbpp, "test")
    examples = draw_examples(mbpp, tasks, 384)
    short = []
    for task in tasks:
        prompt = text("paper", examples, task=task)
        assert task.code.strip() not in prompt
        if prompt.count("[DONE]") != 384:
            short.append(task.task_id)
    assert short == [248, 427]


@pytest.mark.parametrize("api", ["chat", "completions"])
@pytest.mark.parametrize("visible", [0, 1])
def test_no_preset_shows_an_assert_that_is_held_out(shared, api, visible):
    for task in load_dataset("mbpp-plus").tasks:
        held_out = replace(task, tests=task.tests[:visible], hidden_tests=task.tests[visible:])
        for preset in PRESETS:
            shown = [line for line in text(preset, (), api, held_out).splitlines() if line.startswith("assert")]
            assert shown == list(task.tests[:visible])
