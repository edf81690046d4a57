"""Echoed prompts, invented turns and reasoning, in every family's tokens."""

import pytest

from runner.core.records import Reply
from runner.core.tasks import Task
from runner.extraction.tokens import FAMILIES, is_plain_text, tokens_of
from runner.suites import load_dataset
from runner.suites.programs import program_of
from runner.suites.prompts import PromptSpec, build_prompt
from tests.extraction.replies import RIGHT, WRONG, cases, extract, fence, tree

ASK = "Write a function that adds one."
TASK = Task(99, ASK, ["assert inc(1) == 2"], suite="mbpp")
CHATS = [family for family in FAMILIES if family.user and family.assistant]
chats = pytest.mark.parametrize("family", CHATS, ids=lambda family: family.name)


def turn(family, question, answer):
    end = "".join(family.end[:1])
    return f"{family.user[0]}\n{question}{end}{family.assistant[0]}\n{answer}{end}"


@pytest.mark.parametrize("token", tokens_of("end"))
def test_an_end_token_ends_the_reply_unless_it_is_in_a_string(token):
    assert extract(f"{RIGHT.rstrip()}{token}\n{WRONG}") == RIGHT.rstrip()
    quoted = f"def inc(x):\n    return x + bool('{token}')\n"
    assert extract(quoted) == quoted


@pytest.mark.parametrize("token", [token for token in tokens_of("start", "assistant") if not is_plain_text(token)])
def test_an_opening_token_is_not_code(token):
    assert extract(token + RIGHT) == RIGHT


@chats
def test_an_echoed_template_and_an_invented_turn(family):
    start = "".join(family.start[:1])
    example, asked = turn(family, "Add two.", "def two(x):\n    return x + 2\n"), turn(family, ASK, RIGHT)
    invented = turn(family, "Now subtract.", WRONG)
    for reply in (start + asked, start + asked + invented, start + example + asked + invented, RIGHT + invented):
        assert extract(reply, description=ASK).strip() == RIGHT.strip()


@pytest.mark.parametrize("family", [f for f in CHATS if not is_plain_text(f.user[0])], ids=lambda family: family.name)
def test_code_in_the_echoed_question_is_not_the_answer(family):
    assert extract(turn(family, f"Fix this:\n{fence(RIGHT)}", "I cannot.")) == ""


@pytest.mark.parametrize("family", [family for family in FAMILIES if family.think], ids=lambda family: family.name)
def test_each_familys_reasoning(family):
    thought = f"{family.think[0]}\n{fence(WRONG)}"
    assert extract(thought + family.think_end[0] + RIGHT) == RIGHT
    assert extract(thought + family.think_end[0] + "No.") == ""
    assert extract(thought) == ""


@pytest.mark.parametrize("preset", ["paper", "lm-eval", "bigcode", "evalplus", "chat"])
@pytest.mark.parametrize("shots", [0, 3])
@pytest.mark.parametrize("known", [True, False], ids=["endpoint", "file"])
@pytest.mark.parametrize("change", [str, lambda text: "<s> " + text.replace("\n\n", "\n")], ids=["exact", "decoded"])
def test_an_echoed_prompt_is_lost(preset, shots, known, change):
    prompt = build_prompt(PromptSpec(preset), TASK, load_dataset("demo").tasks[:shots], api="completions")
    reply = Reply(f"{change(prompt.text)}{RIGHT}[DONE]\n{prompt.text}{WRONG}")
    code = program_of(TASK, reply, prompt if known else None)
    assert code.endswith(RIGHT)
    assert tree(code) == tree(RIGHT) or (not known and preset in ("bigcode", "evalplus"))


def test_an_echo_is_found_by_its_tests_if_the_task_is_reworded():
    reply = f"Add two.\nassert two(1) == 3\ndef two(x): return x + 2\n[DONE]\nIncrement.\nassert inc(1) == 2\n{RIGHT}"
    assert extract(reply, description=ASK) == RIGHT


def test_an_echoed_example_does_not_lend_the_answer_its_imports():
    example = f"Round it.\n{fence('assert down(1.5) == 1' + chr(10))}Solution:\n" + fence(
        "import math\ndef down(x): ...\n"
    )
    answer = "def inc(x):\n    return math.floor(x) + 1\n"
    assert extract(f"{example}\n{ASK}\n{fence(answer)}", description=ASK) == answer


def test_a_model_that_answers_and_then_asks_itself_gets_no_second_try():
    first = "def plus_one(x):\n    return x + 1\n"
    assert extract(f"{first}[DONE]\n{ASK}\nassert inc(1) == 2\n[BEGIN]\n{RIGHT}", description=ASK) == first
    assert extract(f"No.<|im_end|>\n<|im_start|>user\n{ASK}<|im_end|>\n<|im_start|>assistant\n{RIGHT}") == ""


@cases(
    {
        "a user with no reply": f"{fence(WRONG)}User: input is a number\nBetter:\n{fence(RIGHT)}",
        "a dialogue in the reasoning": f"<think>\n{WRONG}User: a\nAssistant: b\n</think>\n{RIGHT}",
        "a dialogue in open reasoning": f"{WRONG}User: a\nAssistant: b\n</think>\n{RIGHT}",
        "the model's own headings": f"Question: {ASK}\n{fence(RIGHT)}Answer: it gives 2.",
        "tests after the answer": f"Here:\n[BEGIN]\n{RIGHT}[DONE]\n{ASK}\nassert inc(1) == 2\n",
        "labels with no colon": f"{RIGHT}\n### Instruction\nSubtract.\n### Response\n{WRONG}",
        "a bold label": f"{RIGHT}\n**User:** subtract\n\n**Assistant:**\n{WRONG}",
        "an answer heading": f"{fence(WRONG)}Answer:\n{fence(RIGHT)}",
        "the end of the user's turn": f"{ASK}<|im_end|>\n<|im_start|>assistant\n{RIGHT}",
        "reasoning after an echo": f"<|im_start|>user\n{ASK}<|im_end|><|im_start|>assistant\n{WRONG}</think>{RIGHT}",
        "a closing tag in an invented turn": f"<think>a</think>{RIGHT}<|im_end|>Next\n</think>{WRONG}",
        "a second closing tag before the answer": f"<think>a</think>{WRONG}No.</think>{RIGHT}",
        "harmony without its tokens": f"analysisTry\n{WRONG}assistantfinal{RIGHT}",
    }
)
def test_look_alikes(case):
    assert tree(extract(case, description=ASK)) == tree(RIGHT)


def test_open_reasoning():
    draft = f"Let me try.\n{fence(RIGHT)}Hmm, but"
    assert program_of(TASK, Reply(draft)) == RIGHT
    assert program_of(TASK, Reply(draft), reasoning="open") == ""
    assert program_of(TASK, Reply(f"{WRONG}</think>\n{RIGHT}"), reasoning="open") == RIGHT
    assert program_of(TASK, Reply(f"<think>{WRONG}</think>\n{RIGHT}"), reasoning="open") == RIGHT


def test_open_reasoning_leaves_alone_what_holds_no_reasoning():
    assert program_of(TASK, Reply(fence(RIGHT), reasoning="The server split this off."), reasoning="open") == RIGHT
    assert program_of(TASK, Reply(RIGHT, raw=False), reasoning="open") == RIGHT
