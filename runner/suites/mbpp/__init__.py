"""MBPP, its sanitized part, MBPP+ and the demo tasks."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from runner.core.records import Api, Reply
from runner.core.tasks import Task, TaskId
from runner.suites.fields import NO_TESTS, Row, plus_tests, plus_to_row, statements_field, text_field
from runner.suites.mbpp.files import FILES, rule_for
from runner.suites.protocol import (
    EVALPLUS_INSTRUCTION,
    EVALPLUS_STOP,
    BadRow,
    Dataset,
    PromptStyle,
    PublishedFile,
    answer_in_chat,
    fenced,
    tidy,
)

MAX_TASK_ID = 2**53 - 1  # the largest that every JSON reader keeps exact
FORMS = 'a whole number such as 11, "11" or "Mbpp/11"'

_SPELLED = re.compile(r"\s*(?:mbpp[/_-])?([0-9]{1,20})(?:\.0+)?\s*", re.IGNORECASE)
_OTHER_SPELLINGS = re.compile(
    r"""\s* (?:mbpp|task|problem|sanitized)
        (?: [/_:\ -]? (?:mbpp|task|problem|sanitized|plus|test|train|validation|python) ){0,3}
        [/_:\ -]{0,2} ([0-9]{1,20})
        (?: _[a-z_]\w* )?  # MultiPL-E adds the function's name
    \s*""",
    re.IGNORECASE | re.VERBOSE,
)

# The steps of references that take too long to measure on every run, by `reference_key`.
HEAVY_REFERENCES = {
    "4b9218aa7f3c6469": 83_049_532,  # mbpp 123
    "3fa9175150a1ce5d": 83_049_532,  # mbpp-sanitized 123
}

_CHAT_INSTRUCTION = (
    "Solve this task in Python. Use the names that the tests use, and answer with the whole solution, "
    "imports included, in one Python code block."
)
_CHAT_INSTRUCTION_WITHOUT_TESTS = (
    "Solve this task in Python. Answer with the whole solution, imports included, in one Python code block."
)

SPLITS = {"test": range(11, 511), "validation": range(511, 601), "train": range(601, 975), "prompt": range(1, 11)}
# The paper shows 2, 3 and 4.
_EXAMPLE_ORDER = (2, 3, 4, 1, *range(5, 11), *SPLITS["train"])


def parse_task_id(value: object) -> int | None:
    """The id, or None if the value is not one. Data frames save 11 as 11.0."""
    if type(value) is not int:
        found = _SPELLED.fullmatch(str(value)) if isinstance(value, str | float) else None
        if not found:
            return None
        value = int(found[1])
    return value if 0 <= value <= MAX_TASK_ID else None


def parse_any_spelling(value: object) -> int | None:
    """As `parse_task_id`, and also labels such as task_11 or mbpp/test/11. Users' own tasks keep those as text."""
    named = _OTHER_SPELLINGS.fullmatch(value) if isinstance(value, str) else None
    return parse_task_id(named[1] if named else value)


def reference_key(task: Task) -> str:
    parts = (task.code or "", task.setup, *task.tests, *task.hidden_tests)
    return sha256(repr(parts).encode()).hexdigest()[:16]


def with_known_steps(task: Task) -> Task:
    steps = HEAVY_REFERENCES.get(reference_key(task))
    return replace(task, reference_steps=steps) if steps else task


def task_to_row(task: Task) -> Row:
    """The task in MBPP's shape. Stored results hold hashes of these rows, so the shape cannot change."""
    row: Row = {
        "task_id": task.task_id,
        "text": task.text,
        "code": task.code,
        "test_setup_code": task.setup,
        "test_list": list(task.tests),
        "challenge_test_list": list(task.hidden_tests),
    }
    return row | {"plus": plus_to_row(task.plus)} if task.plus else row


def task_from_row(row: Row) -> Task:
    """A task from a row of MBPP, the sanitized set or MBPP+. Challenge tests become hidden tests."""
    task_id = parse_task_id(row.get("task_id"))
    if task_id is None:
        raise BadRow(f"task_id must be {FORMS}.")
    if "plus_input" in row:
        return _plus_task(task_id, row)
    tests = statements_field(row, "test_list")
    if not tests:
        raise BadRow(f"task {task_id} {NO_TESTS}")
    task = Task(
        task_id=task_id,
        text=text_field(row, "text", "prompt"),
        tests=tests,
        setup=setup_of(row),
        code=text_field(row, "code") or None,
        hidden_tests=statements_field(row, "challenge_test_list"),
        suite="mbpp",
        reviewed=True,
    )
    return with_known_steps(task)


def setup_of(row: Row) -> str:
    return "\n".join(filter(None, [*statements_field(row, "test_imports"), text_field(row, "test_setup_code")]))


def _plus_task(task_id: int, row: Row) -> Task:
    plus = plus_tests(row, rule_for(task_id))
    lines = text_field(row, "assertion").splitlines()
    return Task(
        task_id=task_id,
        text=plus.prompt.removeprefix('"""\n').partition("\nassert ")[0],
        tests=tuple(line for line in lines if line.startswith("assert")),
        setup="\n".join(line for line in lines if line.startswith("import ")),
        code=text_field(row, "canonical_solution"),
        plus=plus,
        suite="mbpp",
        reviewed=True,
    )


def _ask_chat(task: Task) -> str:
    if not task.tests:
        return f"{_CHAT_INSTRUCTION_WITHOUT_TESTS}\n\nTask: {task.text}\n"
    tests = fenced("\n".join(filter(None, (task.setup, *task.tests))))
    return f"{_CHAT_INSTRUCTION}\n\nTask: {task.text}\n\nTests:\n{tests}\n"


def _ask_paper(task: Task, most_tests: int | None = None) -> str:
    tests = "\n".join(task.tests[:most_tests])
    demand = f" Your code should pass these tests:\n\n{tests}" if tests else ""
    return f"You are an expert Python programmer, and here is your task: {task.text}{demand}\n[BEGIN]\n"


def _ask_docstring(task: Task) -> str:
    # MBPP+'s own docstring holds an assert, which must not be shown once `visible_tests` has held any out.
    if task.plus and task.tests and not task.hidden_tests:
        return task.plus.prompt
    return "\n".join(['"""', task.text, *task.tests[:1], '"""\n'])


def _ask_evalplus_chat(task: Task) -> str:
    return f"{EVALPLUS_INSTRUCTION}\n{fenced(_ask_docstring(task))}\n"


def _answer_paper(example: Task) -> str:
    return f"{example.code}\n[DONE]"


def _answer_docstring(example: Task) -> str:
    return tidy(example.code or "")


_BIGCODE_STOP = ("\nclass", "\nassert", '\n"""', "\nprint", "\nif", "\n<|/", "\n```")
PRESETS = {
    "chat": PromptStyle(_ask_chat, answer_in_chat),
    "paper": PromptStyle(_ask_paper, _answer_paper, ("[DONE]",)),
    "lm-eval": PromptStyle(lambda task: _ask_paper(task, 3), _answer_paper, ("[DONE]",)),
    "bigcode": PromptStyle(_ask_docstring, _answer_docstring, _BIGCODE_STOP),
    "evalplus": PromptStyle(_ask_docstring, _answer_docstring, added_stop=('\n"""', "\nassert", *EVALPLUS_STOP)),
}
# For APIs that answer rather than continue. bigcode's stops would end a chat reply where its code block opens.
_CHAT_FORMS = {
    "bigcode": PromptStyle(_ask_docstring, _answer_docstring),
    "evalplus": PromptStyle(_ask_evalplus_chat, answer_in_chat),
}


def style(preset: str, api: Api) -> PromptStyle:
    return PRESETS[preset] if api == "completions" else _CHAT_FORMS.get(preset, PRESETS[preset])


class Mbpp:
    name = "mbpp"
    files: Mapping[str, PublishedFile] = FILES
    bundled: Mapping[str, Path] = {"demo": Path(__file__).with_name("demo.jsonl")}
    splits: Mapping[str, range] = SPLITS
    presets: Sequence[str] = tuple(PRESETS)
    id_forms = FORMS
    example_rule = "those with an id from 1 to 10 or 601 to 974 that have code and are not under test"
    parse_id: Callable[[object], TaskId | None] = staticmethod(parse_any_spelling)
    task_from_row = staticmethod(task_from_row)
    task_to_row = staticmethod(task_to_row)

    def export_id(self, task_id: TaskId) -> str:
        return f"Mbpp/{task_id}"

    def example_candidates(self, dataset: Dataset, load: Callable[[str], Dataset]) -> Iterable[Task]:
        by_id: Mapping[TaskId, Task] = dataset.by_id
        if dataset.name == "mbpp-plus" and not dataset.own:
            # All 378 are left out, so that a short trial has the prompts of the full run.
            by_id = {task.task_id: task for task in load("mbpp").tasks if task.task_id not in by_id}
        return [by_id[task_id] for task_id in _EXAMPLE_ORDER if task_id in by_id]

    def default_preset(self, api: Api) -> str:
        # A base model continues text, so an instruction to answer would be lost on it.
        return "paper" if api == "completions" else "chat"

    def prompt_style(self, task: Task, preset: str, api: Api) -> PromptStyle:
        return style(preset, api)

    def completion_prefix(self, task: Task) -> str:
        return task.plus.prompt if task.plus else ""

    def program(self, task: Task, reply: Reply, extract: Callable[[str], str]) -> str:
        return extract(reply.text) if reply.raw else reply.text
