"""Tasks that a user brings. Those with numbers for ids have MBPP's splits."""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from runner.core.records import Api, Reply
from runner.core.source import schema
from runner.core.syntax import parse_or_none
from runner.core.tasks import CallTest, Compare, IoTest, Task, TaskId, TaskLimits
from runner.suites import humaneval, mbpp
from runner.suites.fields import (
    LONGEST_PARSED,
    NO_TESTS,
    Row,
    decoded,
    is_blank,
    json_text,
    list_field,
    plain,
    statements_field,
    text_field,
)
from runner.suites.humaneval import is_body, whole_program, with_body
from runner.suites.mbpp import Mbpp
from runner.suites.protocol import BadRow, Dataset, PromptStyle, PublishedFile, fenced, shown_tests

MAX_ID_CHARACTERS = 200
ID_FORMS = f"a whole number, or one line of text of at most {MAX_ID_CHARACTERS} characters"

PRESETS = tuple(mbpp.PRESETS | humaneval.PRESETS)
# What stands in for a preset that only the other suite has.
_FOR_HUMANEVAL = {"paper": "completion"}
_FOR_MBPP = {"completion": "paper", "inspect": "chat"}
_SCRIPT_TEST = '{"input": "1 2\\n", "output": "3\\n"}'
_CALL_TEST = '{"arguments": [1, 2], "result": 3}'


def parse_task_id(value: object) -> TaskId | None:
    """A number wherever MBPP's spellings give one, so 11, "11" and "Mbpp/11" are one id. Other text stays text."""
    number = mbpp.parse_task_id(value)
    if number is not None or not isinstance(value, str):
        return number
    text = value.strip()
    return text if 0 < len(text) <= MAX_ID_CHARACTERS and text.isprintable() else None


def task_from_row(row: Row) -> Task:
    task_id = parse_task_id(row.get("task_id"))
    if task_id is None:
        raise BadRow(f"task_id must be {ID_FORMS}." if "task_id" in row else "task_id is missing.")
    task = task_with_id(task_id, row)
    if not task.text:
        raise BadRow(f"task {task_id} has no text. Put the task's description in `text`.")
    return task


def task_with_id(task_id: TaskId, row: Row) -> Task:
    """A task from a row that needs only tests."""
    if "plus_input" in row:
        if isinstance(task_id, str):
            return humaneval.task_from_row(row)
        return replace(mbpp.task_from_row(row), suite="own", reviewed=False)
    task = Task(
        task_id=task_id,
        text=text_field(row, "text", "prompt"),
        tests=statements_field(row, "test_list"),
        setup=mbpp.setup_of(row),
        hidden_tests=statements_field(row, "challenge_test_list"),
        starter_code=text_field(row, "starter_code"),
        preamble=text_field(row, "preamble"),
        limits=_limits(row, "limits"),
        default_limits=_limits(row, "default_limits"),
    )
    # `test_list` comes first: rows that have it, such as the Hub's MBPP+, often have a `test` with another meaning.
    if not task.tests:
        task = _with_other_tests(task, row)
    reference = text_field(row, "code", "solution", "canonical_solution")
    return mbpp.with_known_steps(replace(task, code=program(task, reference) or None))


def task_to_row(task: Task) -> Row:
    """MBPP's fields, and then only those that the task uses, so that a new field changes no older task's hash."""
    further = {
        "starter_code": "" if task.helpers else task.starter_code,
        "test": task.test_program,
        "entry_point": task.entry_point,
        "module": task.module,
        "tests": [
            *(_test_to_row(test, False) for test in task.io_tests + task.call_tests),
            *(_test_to_row(test, True) for test in task.hidden_io_tests + task.hidden_call_tests),
        ],
        "preamble": task.preamble,
        "compare": "" if task.compare == "lines" else task.compare,
        "tolerance": task.tolerance,
        "checker": task.checker,
        "limits": task.limits.given(),
        "default_limits": task.default_limits.given(),
    }
    return mbpp.task_to_row(task) | {key: value for key, value in further.items() if value}


def _test_to_row(test: IoTest | CallTest, held_out: bool) -> Row:
    """A call stays JSON text, since results cannot hold every JSON value, such as NaN."""
    row: Row
    if isinstance(test, IoTest):
        row = {"input": test.input, "output": test.output}
    else:
        row = {"arguments": test.arguments, "result": test.result}
    if test.lenient:
        row["lenient"] = True
    if held_out:
        row["held_out"] = True
    return row


def program(task: Task, code: str) -> str:
    """The whole program, where `code` may be only the body of the function that the task begins."""
    if task.helpers:
        return whole_program(task.helpers, task.entry_point or "", code)
    if task.starter_code and is_body(code):
        return with_body(task.starter_code, code)
    return code


def _with_other_tests(task: Task, row: Row) -> Task:
    name = f"task {task.task_id}"
    test_program, tests = text_field(row, "test"), list_field(row, "tests")
    if not test_program and not tests:
        raise BadRow(f"{name} {NO_TESTS}")
    if test_program and tests:
        raise BadRow(f"{name} has both `test` and `tests`. Keep one kind of test.")
    if task.hidden_tests:
        raise BadRow(f"{name} has a `challenge_test_list`, which goes only with a `test_list`.")
    entry_point = text_field(row, "entry_point").strip() or None
    if tests:
        if task.setup:
            raise BadRow(f"{name} has setup code, which does not go with `tests`. Make it the `preamble`.")
        task = _with_comparison(_with_data_tests(task, tests, entry_point), row)
    else:
        module = text_field(row, "module").strip().removesuffix(".py") or None
        task = replace(task, test_program=test_program, entry_point=entry_point, module=module)
    # A `prompt` that begins the function comes before a `text` that describes it, as in HumanEvalPack.
    for text in (row.get("prompt"), task.text):
        if isinstance(text, str) and task.starter_code in ("", text) and _begins_the_function(text, task.entry_point):
            return replace(task, text=text, starter_code=text, helpers=text)
    return task


def _begins_the_function(text: str, entry_point: str | None) -> bool:
    """Whether the task has HumanEval's shape: its text is code that ends in the function to be written."""
    body = parse_or_none(text, LONGEST_PARSED) if entry_point and entry_point in text else None
    last = body[-1] if body else None
    return isinstance(last, ast.FunctionDef | ast.AsyncFunctionDef) and last.name == entry_point


def _with_data_tests(task: Task, tests: Any, entry_point: str | None) -> Task:
    if not isinstance(tests, list | tuple) or not all(isinstance(test, Mapping) for test in tests):
        raise BadRow(f"`tests` must be a list of objects such as {_SCRIPT_TEST} or {_CALL_TEST}.")
    are_calls = tests[0].get("arguments") is not None
    visible: list[Any] = []
    hidden: list[Any] = []
    for number, test in enumerate(tests, 1):
        (hidden if test.get("held_out") else visible).append((_call if are_calls else _script_test)(test, number))
    if not are_calls:
        return replace(task, io_tests=tuple(visible), hidden_io_tests=tuple(hidden))
    if not entry_point:
        raise BadRow(f"task {task.task_id} has `tests` that call a function. Put its name in `entry_point`.")
    return replace(task, call_tests=tuple(visible), hidden_call_tests=tuple(hidden), entry_point=entry_point)


def _script_test(test: Mapping[str, Any], number: int) -> IoTest:
    given, wanted = test.get("input"), test.get("output")
    if not isinstance(given, str) or not isinstance(wanted, str):
        raise BadRow(f"item {number} of `tests` needs an `input` and an `output` that are strings: {_SCRIPT_TEST}.")
    return IoTest(given, wanted, bool(test.get("lenient")))


def _call(test: Mapping[str, Any], number: int) -> CallTest:
    """Parquet cannot mix types in a list, so `arguments` may be JSON text. Then `result` is too."""
    arguments, result, lenient = plain(test.get("arguments")), test.get("result"), bool(test.get("lenient"))
    if isinstance(arguments, list | tuple) and "result" in test:
        return CallTest(json_text(arguments), json_text(result), lenient)
    if isinstance(arguments, str) and isinstance(result, str):
        return CallTest(arguments, result, lenient)
    raise BadRow(f"item {number} of `tests` needs a list of `arguments` and a `result`: {_CALL_TEST}.")


def _with_comparison(task: Task, row: Row) -> Task:
    compare: Any = text_field(row, "compare").strip().lower() or "lines"
    if compare not in get_args(Compare):
        raise BadRow(f"`compare` must be {' or '.join(get_args(Compare))}.")
    tolerance = 0 if is_blank(row.get("tolerance")) else _number(row["tolerance"], "tolerance", 0, 1)
    compare = compare if task.is_script else "lines"
    return replace(task, compare=compare, tolerance=tolerance, checker=text_field(row, "checker"))


def _limits(row: Row, key: str) -> TaskLimits:
    if is_blank(given := decoded(row.get(key), key)):
        return TaskLimits()
    bounds = schema("spec")["properties"]["sandbox"]["properties"]
    if not isinstance(given, Mapping) or not given.keys() <= bounds.keys():
        raise BadRow(f"`{key}` must be an object with any of {', '.join(bounds)}.")
    limits: dict[str, Any] = {}
    for name, bound in bounds.items():
        if not is_blank(given.get(name)):
            number = _number(given[name], f"{key}.{name}", bound.get("minimum", 0.001), bound["maximum"])
            limits[name] = round(number) if bound["type"] == "integer" else number
    return TaskLimits(**limits)


def _number(value: Any, key: str, least: float, most: float) -> float:
    """A table's cells are text."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and least <= float(value) <= most:
            return float(value)
    raise BadRow(f"`{key}` must be a number from {least:,} to {most:,}.")


def style(task: Task, preset: str, api: Api) -> PromptStyle:
    if task.helpers:
        return humaneval.style(_FOR_HUMANEVAL.get(preset, preset), api)
    usual = mbpp.style(_FOR_MBPP.get(preset, preset), api)
    ours = replace(usual, ask=lambda each: usual.ask(replace(each, text=_description(each))))
    if task.test_program or task.is_script or task.all_call_tests:
        return replace(ours, stop=_without_statements(ours.stop), added_stop=_without_statements(ours.added_stop))
    return ours


def _description(task: Task) -> str:
    """The task's text, and then what else a model needs to know that MBPP's prompts have no place for."""
    parts = []
    if task.starter_code:
        parts.append(f"Start from this code, and keep its names:\n{fenced(task.starter_code)}")
    elif task.entry_point:
        parts.append(f"The tests call `{task.entry_point}`.")
    if task.is_script:
        parts += ["The program reads standard input, and prints to standard output.", *shown_tests(task)]
    elif task.call_tests:
        parts.append("\n".join(shown_tests(task)))
    return "\n\n".join([task.text.rstrip(), *filter(None, parts)]) if parts else task.text


def _without_statements(stop: tuple[str, ...]) -> tuple[str, ...]:
    """Stops such as "\\nclass" and "\\nprint" suit MBPP's single functions, and would cut a longer program short."""
    return tuple(text for text in stop if not (text[0] == "\n" and text[1].isalpha()))


class OwnTasks(Mbpp):
    name = "own"
    files: Mapping[str, PublishedFile] = {}
    bundled: Mapping[str, Path] = {}
    presets: Sequence[str] = PRESETS
    id_forms = ID_FORMS
    example_rule = "those that have a reference solution and are not under test"
    parse_id = staticmethod(parse_task_id)
    task_from_row = staticmethod(task_from_row)
    task_to_row = staticmethod(task_to_row)

    def export_id(self, task_id: TaskId) -> str:
        return task_id if isinstance(task_id, str) else super().export_id(task_id)

    def example_candidates(self, dataset: Dataset, load: Callable[[str], Dataset]) -> Iterable[Task]:
        as_for_mbpp = (task.task_id for task in super().example_candidates(dataset, load))
        return dataset.by_id.only((*as_for_mbpp, *dataset.by_id)).values()

    def prompt_style(self, task: Task, preset: str, api: Api) -> PromptStyle:
        return style(task, preset, api)

    def completion_prefix(self, task: Task) -> str:
        return task.helpers

    def program(self, task: Task, reply: Reply, extract: Callable[[str], str]) -> str:
        return extract(reply.text) if reply.raw else program(task, reply.text)
