"""Reasons, visible in a task's text, for which no solution could be graded fairly on it."""

import ast
import json
import keyword
import math
import sys

from runner.core.records import SOLUTION_LIBRARIES
from runner.core.syntax import NOT_PYTHON, defined_by, excess, mentions, parse_and_check
from runner.core.tasks import CallTest, CallTests, IoTests, Task
from runner.judges.names import uncalled_cases
from runner.judges.task_code import (
    TaskCode,
    asserts_something,
    cached,
    entry_source,
    find_check,
    imported_packages,
    is_pytest_case,
)

# A solution's standard input and output are files, and the sandbox allows 16 MB for one.
_MAX_IO_CHARACTERS = 16_000_000
# A longer result could hold more items than a child may send.
_MAX_RESULT_CHARACTERS = 2_000_000


def problem_with_tests(task: Task) -> str | None:
    """A phrase such as "its setup imports pandas, ...", or None. Nothing is run, and sizes are checked first."""
    if task.plus:
        return None
    if problem := _problem(TaskCode.of(task)):
        return problem
    for tests in task.graded_by:
        match tests:
            case IoTests() if any(max(len(each.input), len(each.output)) > _MAX_IO_CHARACTERS for each in tests.all):
                return f"a test's input or output has more than {_MAX_IO_CHARACTERS:,} characters"
            case CallTests() if not task.entry_point:
                return "its tests are calls, and `entry_point` does not name the function to call"
            case CallTests() if problem := next(filter(None, map(_problem_with_call, tests.all)), None):
                return problem
    compares = task.is_script or task.all_call_tests
    if (task.checker or task.tolerance) and task.graded_by and not compares:
        return f"its `{'checker' if task.checker else 'tolerance'}` applies only to outputs and calls, not to asserts"
    return None if 0 <= task.tolerance < math.inf else "its `tolerance` is not a finite number of 0 or more"


def _problem_with_call(test: CallTest) -> str | None:
    if len(test.arguments) > _MAX_IO_CHARACTERS or len(test.result) > _MAX_RESULT_CHARACTERS:
        return f"a call may have {_MAX_IO_CHARACTERS:,} characters of arguments, {_MAX_RESULT_CHARACTERS:,} of result"
    try:
        arguments, _ = json.loads(test.arguments), json.loads(test.result)
    except (ValueError, RecursionError) as error:
        return f"a call's arguments or result cannot be read as JSON ({error})"
    return None if isinstance(arguments, list) else "a call's `arguments` are not a list"


@cached
def _problem(code: TaskCode) -> str | None:
    if too_much := excess(*code.sources):
        return f"its tests and other code have {too_much}"
    for field, name in (("entry_point", code.entry_point), ("module", code.module)):
        # LeetCode's datasets name a method, as in `Solution().twoSum`.
        parts = (name.replace("().", ".") if field == "entry_point" else name).split(".")
        if name and not all(part.isidentifier() and not keyword.iskeyword(part) for part in parts):
            return f"its `{field}` is not a Python name: {name[:80]!r}"
    entries = {f"its test {number}": entry_source(entry) for number, entry in enumerate(code.entries, 1)}
    others = {"its setup": code.setup, "its test program": code.program, "its preamble": code.preamble}
    others |= {"the code of its helpers": code.helpers, "its checker": code.checker}
    bodies = {}
    for what, source in (entries | others).items():
        try:
            bodies[what] = parse_and_check(source)
        except NOT_PYTHON as error:
            return f"{what} is not valid Python ({str(error) or 'it is nested too deeply'})"
        if absent := _absent_package(bodies[what], code):
            return (
                f"{what} imports {absent}; only the standard library, {', '.join(SOLUTION_LIBRARIES)} and pytest are "
                "there. If that is the solution, name it in `module`"
            )
    if code.checker and not any("accepts" in defined_by(each) for each in bodies["its checker"]):
        return "its checker does not define `accepts(input, expected, got)`"
    everything = [statement for body in bodies.values() for statement in body]
    for what in entries:
        if reason := _why_nothing_is_tested(bodies[what], everything, code):
            return f"{what} {reason}"
    return _problem_with_program(bodies["its test program"], code) if code.program else None


def _absent_package(body: list[ast.stmt], code: TaskCode) -> str | None:
    """Only imports at the top level count: any other may be guarded."""
    present = {*SOLUTION_LIBRARIES, "pytest", *code.module_names}
    imported = set().union(*map(imported_packages, body))
    absent = [name or "a relative module" for name in imported - present if name not in sys.stdlib_module_names]
    return min(absent, default=None)


def _why_nothing_is_tested(entry: list[ast.stmt], everything: list[ast.stmt], code: TaskCode) -> str | None:
    match entry:
        case []:
            return "is empty"
        case [ast.Expr(value=ast.Compare())]:
            return "is a comparison without `assert`, which any answer would pass"
    if not all(_can_be_called(case, code) for case in uncalled_cases(entry, everything)):
        return "defines tests that nothing calls. Give a whole file of tests as `test`"
    return None


def _can_be_called(case: ast.stmt, code: TaskCode) -> bool:
    """Without pytest, which does not collect the entries of `test_list`."""
    if isinstance(case, ast.FunctionDef):
        return len(case.args.args) <= (case.name == "check" and bool(code.entry_point)) and not case.decorator_list
    return isinstance(case, ast.ClassDef) and bool(case.bases)


def _problem_with_program(program: list[ast.stmt], code: TaskCode) -> str | None:
    if any(is_pytest_case(each) or (isinstance(each, ast.ClassDef) and each.bases) for each in program):
        return None
    if not any(map(asserts_something, program)):
        return "its test program has no assert and no test case, so no test would run"
    used = {name for each in program for name in mentions(each).free}
    if find_check(program) and not code.entry_point and "check" not in used:
        return "its test program defines `check`, and `entry_point` does not name the function to call it on"
    return None
