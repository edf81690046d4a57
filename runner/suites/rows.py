"""The one reader of rows, for files, `Grader`, `Reward` and the service."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from math import isnan
from typing import Any, NamedTuple

from runner.core.errors import InputError
from runner.core.tasks import Task
from runner.core.text import one_line, suggestion
from runner.suites import own
from runner.suites.fields import Row, decoded, is_blank, plain
from runner.suites.ground_truth import as_fields, holds_tests, is_call, unpacked
from runner.suites.layouts import LAYOUTS, Layout, rules_for
from runner.suites.protocol import BadRow

MAX_UNPACKED_BYTES = 256 << 20

OWN_TESTS = ("test_list", "test", "tests")
_IDS = ("task_id", "problem_id", "question_id", "id")
_DESCRIPTIONS = ("text", "prompt", "question", "question_content", "problem", "description")
_COMPARISON = ("compare", "tolerance", "checker")
_TEXT_FIELDS = (
    *("task_id", "text", "prompt", "starter_code", "code", "solution", "canonical_solution"),
    *("test", "entry_point", "module", "test_setup_code", "preamble", *_COMPARISON),
)
_LIST_FIELDS = ("test_list", "challenge_test_list", "test_imports", "tests", "limits")
# For tables: the columns to look for, and those whose cells hold lists.
TEXT_COLUMNS = (*_TEXT_FIELDS, *_IDS, *_DESCRIPTIONS)
LIST_COLUMNS = (
    *(*_LIST_FIELDS, "reward_model", "solutions", "test_case_list"),
    *(column for layout in LAYOUTS for column in layout.tests if column != "test"),
)
_KNOWN = frozenset({*TEXT_COLUMNS, *_LIST_FIELDS, "solutions", "base_input", "plus_input", "assertion"})
_NAMES_TESTS = re.compile(r"(?:^|[^a-z]|unit)tests$|test.?(?:case|list)", re.IGNORECASE)
_MAY_NAME_TESTS = re.compile("test|assert|check|verif|truth", re.IGNORECASE)
_OTHER_LAYOUT = "Rename it to `test_list`, `test` or `tests`, or in a spec map it with `dataset.fields`."


class Reading(NamedTuple):
    """`layout` names the set whose layout the row has, if any. `warnings` name what in it is not graded."""

    task: Task
    has_id: bool
    layout: str
    warnings: tuple[str, ...]


def read_row(given: object, *, number: int = 0, max_bytes: int = MAX_UNPACKED_BYTES) -> Reading:
    """The task in a row of any known layout. It needs only tests, and without an id it gets `number`. Raises BadRow.

    No test is parsed here, so sizes can be checked before `checking.problem_of` does that.
    """
    row = tidied(given)
    layout = layout_of(row)
    unread = [f"`{one_line(column, 80)}` seems to hold tests" for column in unread_tests(row, layout)]
    if not layout and not has_own_tests(row) and unread:
        raise BadRow(f"{unread[0]}, but that is no column that we know. {_OTHER_LAYOUT}")
    fields = _from_layout(row, layout, max_bytes) if layout else _from_own_columns(row, max_bytes)
    given_id = next((row[key] for key in _IDS if not is_blank(row.get(key))), None)
    task_id = own.parse_task_id(given_id)
    task = own.task_with_id(number if task_id is None else task_id, _with_description(fields))
    warnings = [f"{each}, which are not graded. {_OTHER_LAYOUT}" for each in unread]
    if task.tests and not task.plus and not all(is_blank(fields.get(key)) for key in ("test", "tests")):
        warnings.append("a task with a `test_list` is graded by it alone, not by `test` or `tests`.")
    if (task.tests or task.test_program) and (row.get("tolerance") or row.get("checker")):
        warnings.append("`tolerance` and `checker` go with `tests`, and do nothing for `test_list` or `test`.")
    return Reading(task, task_id is not None, layout.name if layout else "", tuple(warnings))


def with_preamble(task: Task, preamble: str) -> Task:
    """A run's preamble comes first, so that the task's own helpers keep their names."""
    if not preamble:
        return task
    return replace(task, preamble=f"{preamble}\n{task.preamble}" if task.preamble else preamble)


def tidied(given: object) -> Row:
    """The row without its empty cells, and with verl's ground truth at the top."""
    if not isinstance(given, Mapping):
        raise BadRow("a task is a JSON object with task_id, text and its tests.")
    row = _filled_cells(given)
    if isinstance(row.get("reward_model"), Mapping):
        row = _filled_cells(row.pop("reward_model")) | row
    # A maths answer can begin like JSON too.
    with suppress(BadRow):
        if "ground_truth" in row:
            row["ground_truth"] = decoded(row["ground_truth"], "ground_truth")
    if isinstance(truth := row.get("ground_truth"), Mapping) and (has_own_tests(truth) or not holds_tests(truth)):
        row |= _filled_cells(row.pop("ground_truth"))
    return row


def _filled_cells(row: Mapping[Any, Any]) -> Row:
    return {str(key): plain(value) for key, value in row.items() if not _is_missing(plain(value))}


def _is_missing(cell: object) -> bool:
    """A data frame has NaN for an empty cell, and `datasets` can have an object whose fields are all None."""
    if isinstance(cell, Mapping) and cell:
        return all(item is None for item in cell.values())
    return cell is None or (type(cell) is float and isnan(cell))


def has_own_tests(row: Mapping[str, Any]) -> bool:
    return "plus_input" in row or not all(is_blank(row.get(key)) for key in OWN_TESTS)


def layout_of(row: Row) -> Layout | None:
    """Our own columns of tests come first, so a row that was converted by adding one is read as its author meant."""
    ours = {key for key in OWN_TESTS if not is_blank(row.get(key))}
    fitting = (each for each in LAYOUTS if each.fits(row) and ours <= set(each.tests or ["test"]))
    # Sets that were joined have each other's columns, left blank.
    return min(fitting, key=lambda each: all(is_blank(row.get(key)) for key in each.tests or ["test"]), default=None)


def unread_tests(row: Row, layout: Layout | None) -> list[str]:
    """The columns that seem to hold tests, and that neither we nor the layout know."""
    read = (*layout.tests, *layout.other_tests) if layout else ()
    return [key for key, value in row.items() if key not in _KNOWN and key not in read and _are_tests(key, value)]


def adds_to_published(given: object) -> bool:
    """Whether the row has tests or rules that no published dataset has, and that reading it as one would drop."""
    row = tidied(given) if isinstance(given, dict) else {}
    further = ("tests", "preamble", "limits", *(["test"] if "test_list" in row else []))
    return bool(layout_of(row) or unread_tests(row, None)) or not all(is_blank(row.get(key)) for key in further)


def _are_tests(column: str, value: object) -> bool:
    if _NAMES_TESTS.search(column) and isinstance(value, list | tuple | Mapping):
        return not all(isinstance(item, int | float) for item in value)
    return holds_tests(value, or_source=bool(_MAY_NAME_TESTS.search(column)))


def _from_own_columns(row: Row, max_bytes: int) -> Row:
    """`tests` can have another set's shape, and LiveCodeBench's calls look just like tests of standard input."""
    if is_blank(row.get("tests")) or not is_blank(row.get("test_list")):
        return row
    tests = unpacked(row["tests"], "tests", max_bytes)
    if isinstance(tests, list | tuple) and all(isinstance(test, Mapping) and not is_call(test) for test in tests):
        return row | {"tests": tests}
    if not is_blank(row.get("test")):
        return row
    return _from_layout(row | {"tests": tests}, Layout("", bool, ("tests",)), max_bytes)


def _from_layout(row: Row, layout: Layout, max_bytes: int) -> Row:
    fields: Row = {}
    rules = None
    for column in layout.tests:
        tests = unpacked(row.get(column), column, max_bytes)
        found = {key: value for key, value in as_fields(tests, column, row).items() if not is_blank(value)}
        rules = rules or rules_for(row.get("data_source"), tests if len(layout.tests) == 1 else None)
        if fields and found and fields.keys() != found.keys():
            raise BadRow(f"`{column}` has another kind of test than `{layout.tests[0]}`. Keep one kind.")
        # A prompt shows the public tests. Of a set that has no such column, it shows the first test.
        shown = 0 if column != layout.tests[0] else 1 if len(layout.tests) == 1 else None
        if "tests" in found and shown is not None:
            found["tests"][shown:] = [{**test, "held_out": True} for test in found["tests"][shown:]]
        for key, value in found.items():
            fields[key] = fields.get(key, []) + value if isinstance(value, list) else value
    if rules := rules or layout.rules:
        fields = replace(rules, imports=layout.imports or rules.imports).applied_to(fields)
    fields |= layout.other_fields(row)
    # What the row says in our own columns comes before what its layout brings.
    said = {key: row[key] for key in ("text", *_COMPARISON) if not is_blank(row.get(key))}
    if any(isinstance(row.get(key), str) and row[key].strip() for key in ("code", "solution", "canonical_solution")):
        fields.pop("code", None)
    if isinstance(row.get("preamble"), str) and fields.get("preamble"):
        said["preamble"] = f"{fields['preamble']}\n{row['preamble']}"
    others = {key: value for key, value in row.items() if key not in layout.tests}
    return others | {key: value for key, value in fields.items() if value} | said


def _with_description(row: Row) -> Row:
    """A trainer's `prompt` is often a conversation."""
    if not isinstance(prompt := row.get("prompt"), str):
        turns = prompt if isinstance(prompt, list | tuple) else ()
        asked = [turn.get("content") for turn in turns if isinstance(turn, Mapping) and turn.get("role") == "user"]
        row = row | {"prompt": asked[-1] if asked and isinstance(asked[-1], str) else None}
    texts = (row.get(key) for key in _DESCRIPTIONS)
    return row | {"text": next((text for text in texts if isinstance(text, str) and text.strip()), "")}


class FieldMap:
    """For a layout that we do not know: each field of a task, and the JMESPath expression that finds it in a row."""

    def __init__(self, fields: Iterable[tuple[str, str]]) -> None:
        self._expressions: dict[str, Any] = {}
        self.columns: tuple[str, ...] = ()
        self.list_columns: tuple[str, ...] = ()
        for name, expression in fields:
            self._expressions[name] = _compiled(name, expression)
            words = tuple(quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\w+)', expression))
            self.columns += words
            self.list_columns += words if name in _LIST_FIELDS or len(words) > 1 else ()

    def applied_to(self, row: object) -> object:
        if not self._expressions or not isinstance(row, dict):
            return row
        data = dict(row)
        for column in row.keys() & self.list_columns:
            with suppress(BadRow):
                data[column] = decoded(row[column], column)
        found = {}
        for name, expression in self._expressions.items():
            try:
                found[name] = expression.search(data)
            except (ValueError, TypeError) as error:
                raise BadRow(f"the expression for `{name}` fails: {one_line(str(error), 200)}.") from None
        for needed in (["task_id"], ["text"], OWN_TESTS):
            if (mapped := [name for name in needed if name in found]) and all(found[name] is None for name in mapped):
                columns = one_line(", ".join(row), 200)
                raise BadRow(f"the expression for `{mapped[0]}` finds nothing. The row's columns are {columns}.")
        # A column that was mapped has been read, and must not pass for a further kind of test.
        used = {*self.columns} - _KNOWN | {*self.columns} & {*OWN_TESTS}
        return {key: value for key, value in row.items() if key not in used or not found.keys() & OWN_TESTS} | found


def _compiled(name: str, expression: str) -> Any:
    import jmespath

    if name not in (fields := (*_TEXT_FIELDS, *_LIST_FIELDS)):
        raise InputError(f"A task has no field {one_line(name, 60)!r}: {suggestion(name, fields)}")
    try:
        return jmespath.compile(expression)
    except (ValueError, RecursionError):
        raise InputError(
            f"The expression for `{name}` is not JMESPath: {one_line(expression, 80)}. "
            'Put a name that has spaces or dashes in double quotes, as in "unit tests".'
        ) from None
