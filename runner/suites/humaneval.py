"""HumanEval and HumanEval+. A task is the start of a function, and its tests are all held out."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from runner.core.records import Api, Reply
from runner.core.tasks import PlusRule, Task, TaskId
from runner.suites.fields import Row, plus_tests, plus_to_row, text_field
from runner.suites.protocol import (
    EVALPLUS_INSTRUCTION,
    EVALPLUS_STOP,
    BadRow,
    Dataset,
    PromptStyle,
    PublishedFile,
    answer_in_chat,
    fenced,
)

_IDS = frozenset(f"HumanEval/{number}" for number in range(164))

FILES = {
    "humaneval": PublishedFile(
        title="HumanEval",
        file="HumanEval.jsonl.gz",
        size=44_877,
        sha256="b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
        content="9345bdf84c12086d808c671a8f61f2fa89353e1c147804ec9c2223102d7dadc3",
        ids=_IDS,
        urls=(
            "https://raw.githubusercontent.com/openai/human-eval/"
            "6d43fb980f9fee3c892a914eda09951f772ad10d/data/HumanEval.jsonl.gz",
        ),
        credit="Chen et al. 2021 (arXiv:2107.03374), MIT",
        graded_by_id=True,
        other_names=("human-eval", "openai-humaneval"),
    ),
    "humaneval-plus": PublishedFile(
        title="HumanEval+",
        file="HumanEvalPlus-v0.1.10.jsonl.gz",
        size=925_932,
        sha256="272720b90ac375502c8ed23cd791c2a93dfb22a911641a494da74a426c09f101",
        content="929f4496996df50b7dd61e098abe0f461fb5eeb72f2a6c1d79fd06011e039243",
        ids=_IDS,
        # By commit, because the git tag v0.1.10 holds the version before.
        urls=(
            "https://raw.githubusercontent.com/evalplus/humanevalplus_release/"
            "200defce9e3429d28ca215b6dd061c0f7f31c18b/HumanEvalPlus.jsonl.gz",
        ),
        credit="EvalPlus (Liu et al. 2023), Apache-2.0 and MIT",
        graded_by_id=True,
        other_names=("humaneval+", "humanevalplus", "human-eval-plus"),
        plus=True,
    ),
}

_CHAT_INSTRUCTION = (
    "Complete this Python function. Keep its name and parameters, and answer with the whole solution, "
    "imports included, in one Python code block."
)
_LM_EVAL_INSTRUCTION = "Finish the function below so that it does what its docstring says:"
_INSPECT_INSTRUCTION = "Implement the Python function whose signature and docstring follow. Reply with its code alone."

# Blank lines and comments, and then a line that is indented.
_BODY = re.compile(r"(?:[ \t]*+(?:#.*+)?\r?\n)*+[ \t]+\S")
_FUTURE_IMPORT = re.compile(r"^from +__future__ +import +(?:\([^()]*+\)|.*)\r?\n?", re.MULTILINE)

ID_FORMS = 'an id such as "HumanEval/0", or its number'
# MultiPL-E adds the function's name, as in HumanEval_0_has_close_elements. Data frames save 0 as 0.0.
_ID = re.compile(
    r"(?:human[_-]?eval(?:[_-]?plus)?|python)[/_: -]?([0-9]{1,6})(?:_[a-z_]\w*)?|([0-9]{1,6})(?:\.0+)?", re.IGNORECASE
)

# A polynomial can have several zeros, so any point where it is close to zero is right.
_IS_A_ZERO = """
import math

def accepts(got, tolerance, coefficients):
    return abs(sum(factor * math.pow(got, power) for power, factor in enumerate(coefficients))) <= tolerance
"""
_PLUS_RULES = {"HumanEval/32": PlusRule(compare="oracle_alone", oracle=_IS_A_ZERO)}


def _answer_with_body(example: Task) -> str:
    return (example.code or "").removeprefix(example.text).rstrip() + "\n"


def _continuing(stop: tuple[str, ...]) -> PromptStyle:
    """A base model is given the task's prompt, and writes the function's body."""
    return PromptStyle(lambda task: task.text, _answer_with_body, stop)


def _instructing(instruction: str) -> PromptStyle:
    return PromptStyle(lambda task: f"{instruction}\n{fenced(task.text)}\n", answer_in_chat)


# The likeliest come first, since some APIs take only four.
_COMPLETION_STOP = ("\ndef ", "\n#", "\nprint(", "\nif __name__", "\nclass ", "\nassert ")
_BIGCODE_STOP = ("\nclass", "\ndef", "\n#", "\n@", "\nprint", "\nif", "\n```", "<file_sep>")
_EVALPLUS_STOP = ("\ndef ", "\nclass ", "\nimport ", "\nfrom ", "\nassert ", *EVALPLUS_STOP)
PRESETS = {
    "chat": _instructing(_CHAT_INSTRUCTION + "\n"),
    # Many tokenizers join a newline with the indentation after it. To their models, a prompt that ends in a lone
    # newline says that the function is over, so this preset strips it.
    "completion": replace(_continuing(_COMPLETION_STOP), strip=True),
    "lm-eval": _continuing(("\nclass", "\ndef", "\n#", "\nif", "\nprint")),
    "bigcode": replace(_continuing(_BIGCODE_STOP), strip=True, stripped=str.strip),
    "evalplus": PromptStyle(lambda task: task.text.strip() + "\n", _answer_with_body, _EVALPLUS_STOP),
    "inspect": PromptStyle(lambda task: f"{_INSPECT_INSTRUCTION}\n\n{task.text}", answer_in_chat),
}
_CHAT_FORMS = {"lm-eval": _instructing(_LM_EVAL_INSTRUCTION), "evalplus": _instructing(EVALPLUS_INSTRUCTION)}


def style(preset: str, api: Api) -> PromptStyle:
    if api == "completions":
        return PRESETS[preset]
    # A chat model writes the function out again, and the stop strings would end its reply at the `def`.
    return _CHAT_FORMS.get(preset) or replace(PRESETS[preset], stop=())


def is_body(code: str) -> bool:
    return bool(_BODY.match(code))


def with_body(signature: str, body: str) -> str:
    """`signature` is code that ends where a function's body is to follow."""
    return signature + body if signature.endswith("\n") else f"{signature.rstrip()}\n{body}"


def whole_program(prompt: str, entry_point: str, code: str) -> str:
    """A body follows the whole prompt. Other code follows the prompt's imports and helpers, unless it has them."""
    if not code.strip() or code.lstrip().startswith(prompt.strip()):
        return code
    if is_body(code):
        return with_body(prompt, code)
    opening = _before_function(prompt, entry_point).strip()
    if not opening or code.lstrip().startswith(opening + "\n"):
        return code
    # Python accepts an import from __future__ only at the top of a file.
    futures = "".join(line.rstrip() + "\n" for line in _FUTURE_IMPORT.findall(code))
    return f"{futures}{opening}\n\n\n{_FUTURE_IMPORT.sub('', code)}"


def _before_function(prompt: str, name: str) -> str:
    found = re.search(rf"^(?:@.*\n)*+(?:async +)?def +{re.escape(name)}\b", prompt, re.MULTILINE)
    return prompt[: found.start()] if found else prompt


def parse_task_id(value: object) -> str | None:
    """The id as the dataset spells it, or None if the value is not one."""
    if type(value) is int and abs(value) >= 10**6:
        return None
    found = _ID.fullmatch(str(value).strip()) if isinstance(value, str | int | float) else None
    return f"HumanEval/{int(found[1] or found[2])}" if found else None


def task_from_row(row: Row) -> Task:
    """A task from a row of HumanEval or HumanEval+. The row's reference is a body, and the task's is a program."""
    task_id = parse_task_id(row.get("task_id"))
    if task_id is None:
        raise BadRow(f"task_id must be {ID_FORMS}.")
    prompt, entry_point = text_field(row, "prompt"), text_field(row, "entry_point")
    if not prompt or not entry_point:
        raise BadRow(f"task {task_id} needs a `prompt` and an `entry_point`.")
    plus = plus_tests(row, _PLUS_RULES.get(task_id, PlusRule())) if "plus_input" in row else None
    return Task(
        task_id=task_id,
        text=prompt,
        tests=(),
        code=prompt + text_field(row, "canonical_solution"),
        plus=plus,
        suite="humaneval",
        reviewed=True,
        starter_code=prompt,
        # HumanEval+ keeps the original test in its rows, and does not use it.
        test_program="" if plus else text_field(row, "test"),
        entry_point=entry_point,
        helpers=prompt,
    )


def task_to_row(task: Task) -> Row:
    row: Row = {
        "task_id": task.task_id,
        "prompt": task.text,
        "entry_point": task.entry_point,
        "canonical_solution": (task.code or "").removeprefix(task.text),
    }
    return row | ({"plus": plus_to_row(task.plus)} if task.plus else {"test": task.test_program})


class HumanEval:
    name = "humaneval"
    files: Mapping[str, PublishedFile] = FILES
    bundled: Mapping[str, Path] = {}
    splits: Mapping[str, range] = {}
    presets: Sequence[str] = tuple(PRESETS)
    id_forms = ID_FORMS
    example_rule = "none"
    parse_id = staticmethod(parse_task_id)
    task_from_row = staticmethod(task_from_row)
    task_to_row = staticmethod(task_to_row)

    def export_id(self, task_id: TaskId) -> str:
        return str(task_id)

    def example_candidates(self, dataset: Dataset, load: Callable[[str], Dataset]) -> Iterable[Task]:
        return ()

    def default_preset(self, api: Api) -> str:
        return "completion" if api == "completions" else "chat"

    def prompt_style(self, task: Task, preset: str, api: Api) -> PromptStyle:
        return style(preset, api)

    def completion_prefix(self, task: Task) -> str:
        return task.text

    def program(self, task: Task, reply: Reply, extract: Callable[[str], str]) -> str:
        if reply.raw:
            return extract(reply.text)
        # EvalPlus runs a solution as it is, so one that lacks an import of the prompt fails there and here.
        return reply.text if task.plus else whole_program(task.text, task.entry_point or "", reply.text)
