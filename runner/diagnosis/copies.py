"""Compare a solution with a reference, statement by statement, ignoring names, comments and layout."""

import ast
import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from runner.core.records import Reply
from runner.core.syntax import DEFINITIONS, defined_by, names_in, parse_or_none
from runner.core.tasks import Task, TaskId
from runner.judges.attempts import MAX_CODE_CHARACTERS
from runner.suites import SUITES, is_available, load_dataset
from runner.suites.programs import program_of

# A statement without the statements inside it, as a list of its nodes. Variables are numbered as they appear.
Shape = tuple[object, ...]

# Independent solutions rarely agree on this many nodes.
_LONG = 18
_SHARE_OF_A_COPY = 0.9
_BUILTINS = frozenset(vars(builtins))
_WITHOUT_LOGIC = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Pass, ast.Assert, ast.Global)
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
# With these, a program can define anything, and keep its data anywhere.
DYNAMIC = frozenset({"exec", "eval", "globals", "vars", "setattr", "__doc__"})


def parse(source: str) -> list[ast.stmt]:
    """The statements of a program, or none if it cannot be read. All that can pass are read, so padding hides none."""
    return parse_or_none(source, MAX_CODE_CHARACTERS) or []


def sources_of_tests(task: Task) -> tuple[str, ...]:
    return (*task.tests, *task.hidden_tests, task.test_program)


def tested_part(statements: list[ast.stmt], task: Task) -> list[ast.stmt]:
    """The program without the statements that only try it out. Honest replies often repeat the tests in that way."""
    if len(statements) < 2 or task.io_tests:
        return statements
    called = {task.tested_function, *re.findall(r"\b(\w+)\(", "\n".join(sources_of_tests(task)))}
    supplying: defaultdict[str | None, list[ast.stmt]] = defaultdict(list)
    for statement in statements:
        for name in _supplied_by(statement):
            supplying[name].append(statement)
    kept: set[ast.stmt] = set()
    pending = [*called, *DYNAMIC]
    while pending:
        for statement in supplying.pop(pending.pop(), ()):
            if statement not in kept:
                kept.add(statement)
                pending += names_in(statement)
    return [statement for statement in statements if statement in kept] or statements


def _supplied_by(statement: ast.stmt) -> Iterator[str]:
    """The names that a statement defines, assigns or fills, as in `table[1] = 2` and `table.update(...)`."""
    yield from defined_by(statement)
    for node in () if isinstance(statement, DEFINITIONS) else ast.walk(statement):
        if isinstance(node, ast.Name) and node.id in DYNAMIC:
            yield node.id
        elif isinstance(node, ast.Subscript | ast.Attribute) and isinstance(node.value, ast.Name) and _fills(node):
            yield node.value.id


def _fills(node: ast.Subscript | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store) or getattr(node, "attr", None) in ("update", "append", "setdefault")


def shapes(statements: Iterable[ast.AST]) -> Counter[Shape]:
    found: Counter[Shape] = Counter()
    pending = list(statements)
    for statement in pending:
        pending += (inner for block in _BLOCKS for inner in getattr(statement, block, ()))
        if shape := _shape(statement):
            found[shape] += 1
    return found


def is_long(reference: Counter[Shape]) -> bool:
    return _size(reference) >= _LONG


def resemblance(solution: Counter[Shape], reference: Counter[Shape]) -> str | None:
    """The evidence, if the solution is a copy. Added statements do not hide the copy of a long reference."""
    if reference and solution == reference:
        return "it has the reference's statements and no others"
    if is_long(reference) and _size(shared := solution & reference) >= _SHARE_OF_A_COPY * _size(reference):
        return f"it has {shared.total()} of the reference's {reference.total()} statements"
    return None


def _size(found: Counter[Shape]) -> int:
    return sum(len(shape) * times for shape, times in found.items())


def _shape(statement: ast.AST) -> Shape:
    if isinstance(statement, _WITHOUT_LOGIC):
        return ()
    # `return value` and `result = value; return result` are the same code.
    assigns = isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name)
    if assigns or isinstance(statement, ast.Return | ast.AnnAssign | ast.Expr):
        value = getattr(statement, "value", None)
        is_docstring = isinstance(statement, ast.Expr) and isinstance(value, ast.Constant)
        return () if value is None or is_docstring or isinstance(value, ast.Name) else _nodes([value])
    inner = (ast.stmt, ast.ExceptHandler, ast.match_case)
    return (type(statement), *_nodes([node for node in ast.iter_child_nodes(statement) if not isinstance(node, inner)]))


def _nodes(pending: list[ast.AST]) -> Shape:
    variables: dict[str, int] = {}
    shape: list[object] = []
    for node in pending:
        if isinstance(node, ast.Name):
            shape.append(variables.setdefault(node.id, len(variables)))
        elif isinstance(node, ast.Constant):
            shape.append((node.value,))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in _BUILTINS:
            shape.append(node.func.id)
            pending += (*node.args, *node.keywords)
        elif not isinstance(node, ast.expr_context):
            shape.append(node.attr if isinstance(node, ast.Attribute) else type(node))
            pending += ast.iter_child_nodes(node)
    return tuple(shape)


class Reference(NamedTuple):
    source: str
    statements: list[ast.stmt]
    shapes: Counter[Shape]


def references_of(task: Task) -> list[Reference]:
    """The task's own first. MBPP+ and HumanEval+ rewrote their references, and the earlier ones are public too."""
    earlier = _first_edition(task.suite).get(task.task_id) if task.plus else None
    return [_read(each) for each in (task, earlier) if each and each.code]


def own_shapes(statements: list[ast.stmt], task: Task) -> Counter[Shape]:
    """Every solution repeats the starter code, so that does not count."""
    return shapes(statements) - shapes(parse(task.starter_code))


def _read(task: Task) -> Reference:
    source = program_of(task, Reply(task.code or "", raw=False))
    statements = tested_part(parse(source), task)
    return Reference(source, statements, own_shapes(statements, task))


@cache
def _first_edition(suite: str) -> dict[TaskId, Task]:
    """The suite's first dataset, if it is on this machine. It is never downloaded for this."""
    name = next(iter(SUITES[suite].files), "")
    return {task.task_id: task for task in load_dataset(name).tasks} if is_available(name) else {}
