"""Which judge a task gets. The task's text alone decides, or a solution could pick the weaker one."""

import ast
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from runner.core.records import JudgeKind
from runner.core.syntax import NOT_PYTHON, defined_by, excess, mentions, parse
from runner.core.tasks import Task
from runner.judges.cases import CASE, Case, NeedsSharing, Test, TestFile, is_harmless, require
from runner.judges.names import Owners, defined_in, helpers_of, owners, preamble_of, top_level
from runner.judges.shapes import Shapes
from runner.judges.task_code import (
    IMPORTS,
    Program,
    TaskCode,
    cached,
    entry_source,
    find_check,
    group_into_tests,
    imported_packages,
    read_program,
    text_of,
)
from runner.sandbox.testing.scope import SCOPE

# The child of the isolated judge runs no test framework, and so does not import one.
_FRAMEWORKS = frozenset({"pytest", "unittest"})
_IMMUTABLE = (ast.Constant, ast.Tuple, ast.UnaryOp, ast.BinOp, ast.unaryop, ast.operator, ast.Load)


def judge_for(task: Task) -> JudgeKind:
    """`isolated` if every test only passes plain data in and compares plain data that comes out."""
    return "isolated" if task.plus or _is_isolated(TaskCode.of(task)) else "shared"


@cached
def _is_isolated(code: TaskCode) -> bool:
    with suppress(MemoryError):
        return isolate(code) is not None
    return False


class Line(NamedTuple):
    """A statement of a test, what its names mean, and who runs it. For an assert, the judge asks the child."""

    statement: ast.stmt
    shapes: Shapes
    in_judge: bool = True
    in_child: bool = False


@dataclass(frozen=True, slots=True)
class Isolated:
    """A task's tests, by name, parsed and known to suit the isolated judge.

    `setup` is for the child. `expected` are assignments of expected values, which the judge runs. `candidate` is the
    parameter of a reviewed `check`.
    """

    tests: list[tuple[str | None, list[Line]]]
    setup: list[ast.stmt]
    expected: list[ast.stmt]
    shapes: Shapes
    owned: Owners
    candidate: str = ""
    imports_solution: bool = False
    uses_pytest: bool = False


def isolate(code: TaskCode) -> Isolated | None:
    """None if any test or setup statement is not of a shape that is known to be exact."""
    try:
        require(not excess(*code.sources) and not (code.program and code.entries))
        return _reviewed_check(code) if code.reviewed and code.program else _isolate(code)
    except MemoryError:
        # A judge that is short of memory must not fall back on the shared judge, which the task's label would hide.
        raise
    except (NeedsSharing, *NOT_PYTHON):
        return None


def _reviewed_check(code: TaskCode) -> Isolated:
    """It is known to call the solution on plain data only, so its loops and variables may run in the judge."""
    check, setup = find_check(parse(code.program)), parse(code.setup)
    if not (check and len(check.args.args) == 1 and not check.decorator_list and code.entry_point.isidentifier()):
        raise NeedsSharing
    owned, candidate = owners(check.body, setup, code), check.args.args[0].arg
    shapes = _shapes(code, owned, setup)
    shapes = replace(shapes, roots=shapes.roots | {candidate})
    require(owned.modules <= {"math", "sys"} and all(_is_plain_setup(each, shapes) for each in setup))
    tests = [
        (text_of(body[-1], code.program) if is_test else None, [Line(each, shapes) for each in body])
        for is_test, body in group_into_tests(check.body)
    ]
    return Isolated(tests, setup, [], shapes, owned, candidate)


def _isolate(code: TaskCode) -> Isolated:
    setup, program = parse(code.setup), read_program(code) if code.program else Program([], "", False, False)
    require(not any(imported_packages(each) & code.module_names for each in setup))
    if code.program:
        file = TestFile(program, code.program)
        header, cases = file.header, file.cases
        require(not program.imports_solution or all(isinstance(each, IMPORTS) for each in setup))
    else:
        header, cases = [], [[Test(source, parse(source))] for source in map(entry_source, code.entries)]
    before = setup + header
    tests = [each for case in cases for test in case for each in test.statements]
    owned = owners(tests, before, code)
    shapes = _shapes(code, owned, before)
    if expected := _expected_values(tests, before, shapes):
        shapes = _with(shapes, expected)
        setup, before = ([each for each in part if each not in expected] for part in (setup, before))
    require(owned.modules <= {"math", "sys"} and all(_is_plain_setup(each, shapes) for each in before))
    require(not (":=" in "".join((*code.entries, code.program, code.setup)) and _has_walrus(tests + before)))
    if code.reviewed:
        require(all(isinstance(each, ast.Assert) and shapes.is_exact(each.test) for each in tests))
        named = [(test.name, [Line(each, shapes) for each in test.statements]) for (test,) in cases]
        return Isolated(named, before, expected, shapes, owned)
    require(not (cases and _needs_more_than_data(code, cases, tests, before)))
    if program.imports_solution and not any("*" in defined_by(each) for each in header):
        require(not owned.solution)
    frameworks = [each for each in before + tests if imported_packages(each) & _FRAMEWORKS]
    named = [test for case in cases for test in _placed(case, shapes, defined_in(frameworks))]
    lines = [line for _, each in named for line in each]
    # The variables of an entry of `test_list` are globals, which the solution can see.
    require(code.program or all(isinstance(line.statement, (ast.Assert, *IMPORTS)) for line in lines))
    require(not _asks_the_solution_to_compare(lines, shapes.roots - {code.entry_name}, defined_in(before, ast.Assign)))
    before = [each for each in before if each not in frameworks]
    if program.imports_solution:
        named.insert(0, (None, [Line(each, shapes, False, True) for each in before]))
        before = [each for each in setup if each not in frameworks]
    imports = [*frameworks, *preamble_of(code.preamble)]
    uses_pytest = program.framework == "pytest" or any("pytest" in imported_packages(each) for each in imports)
    expected = _preambles_numbers(code, shapes) + expected
    return Isolated(named, before, expected, shapes, owned, "", program.imports_solution, uses_pytest)


def _needs_more_than_data(code: TaskCode, cases: list[Case], tests: list[ast.stmt], setup: list[ast.stmt]) -> bool:
    if "__eq__" in code.reference or "__eq__" in code.starter_code or helpers_of(code).names & mentions(*setup).free:
        return True
    # One case's variable outlives it in the child, and must not hide a name that another case reads.
    hidden = defined_in([each for each in tests if not isinstance(each, ast.Assert)])
    hidden |= defined_in(top_level(code.helpers)) - {code.entry_point, "math"}
    return bool(hidden) and any(hidden & _read_before_bound(case) for case in cases)


def _read_before_bound(case: Case) -> set[str]:
    read: set[str] = set()
    for statement in reversed([each for test in case for each in test.statements]):
        seen = mentions(statement)
        read = read - seen.bound | seen.free | mentions(getattr(statement, "value", ast.Pass())).free
    return read


def _shapes(code: TaskCode, owned: Owners, setup: list[ast.stmt]) -> Shapes:
    imported = {"math": "math"} if "math" in owned.modules else {}
    shapes = Shapes(owned.solution, owned.builtins, imported, frozenset(), code.module_names, code.reviewed)
    if not code.reviewed:
        functions = frozenset(defined_in(top_level(code.reference), ast.FunctionDef))
        preamble = preamble_of(code.preamble)
        plain = replace(shapes, roots=frozenset(), builtins=owned.builtins | {"float"})
        given = _with(plain, preamble)
        numbers = given.numbers & helpers_of(code).names
        # What the preamble supplies may well compare, as `numpy.allclose` does.
        roots = owned.solution - (defined_in(preamble) - functions) | {SCOPE}
        imported = {name: member for name, member in given.imported.items() if name not in roots}
        imported |= {CASE: "unittest.TestCase()"}
        shapes = replace(
            shapes, roots=roots, imported=imported, functions=functions, constants=numbers, numbers=numbers
        )
    shapes = replace(shapes, roots=shapes.roots | {code.entry_name})
    for statement in setup:
        shapes = shapes.after(statement)
        if isinstance(statement, ast.Assign):
            # The solution may read and change the setup's variables, so they are all results.
            names = defined_by(statement)
            shapes = replace(
                shapes, roots=shapes.roots | names, constants=shapes.constants - names, numbers=shapes.numbers - names
            )
    return shapes


def _with(shapes: Shapes, statements: list[ast.stmt]) -> Shapes:
    for statement in statements:
        shapes = shapes.after(statement)
    return shapes


def _preambles_numbers(code: TaskCode, shapes: Shapes) -> list[ast.stmt]:
    """Assignments such as `inf = float("inf")`, for the judge to run too."""
    wanted = shapes.numbers & helpers_of(code).names
    found = [each for each in preamble_of(code.preamble) if defined_by(each) & wanted] if wanted else []
    found = [each for each in found if not isinstance(each, IMPORTS)]
    require(all(mentions(each).free <= {"float", *wanted, *shapes.imported} for each in found))
    require(all(replace(shapes, builtins=frozenset({"float"})).assigns_constant(each) for each in found))
    return found


def _placed(case: Case, shapes: Shapes, absent: set[str]) -> list[tuple[str | None, list[Line]]]:
    """Each statement of a case, and who runs it. The child lacks the names in `absent`."""
    placed: list[tuple[str | None, list[Line]]] = []
    for test in case:
        placed.append((test.name, []))
        for statement in test.statements:
            placed[-1][1].append(_line(statement, shapes))
            shapes = shapes.after(statement) if isinstance(statement, (*IMPORTS, ast.Assign)) else shapes
    # From the end, so that a constant goes only to the side that uses it: the child never gets an expected value.
    childs: set[str] = set()
    judges: set[str] = set()
    for _, lines in reversed(placed):
        for index, line in reversed(list(enumerate(lines))):
            statement = line.statement
            read: ast.AST = statement.test if isinstance(statement, ast.Assert) else statement
            if isinstance(statement, ast.Assign) and line.shapes.assigns_constant(statement):
                names, read = defined_by(statement), statement.value
                lines[index] = line = Line(statement, line.shapes, bool(names & judges), bool(names & childs))
                require(not (line.in_judge and line.in_child) or _is_immutable(statement, line.shapes))
                childs, judges = childs - names, judges - names
            for is_result, part in line.shapes.parts(read) if line.in_judge else ():
                (childs if is_result else judges).update(mentions(part).free)
            childs |= mentions(read).free if line.in_child else set()
    require(not childs & absent)
    return placed


def _line(statement: ast.stmt, shapes: Shapes) -> Line:
    match statement:
        case ast.Assert(test=condition):
            require(shapes.is_exact(condition))
            return Line(statement, shapes)
        case ast.Expr(value=call) if ".assert" in (shapes.comparer(call) or ""):
            return _line(ast.copy_location(ast.Assert(call, None), statement), shapes)
        case ast.Expr(value=ast.Call() as call):
            require(shapes.is_result(call))
        case ast.Assign(value=value):
            # Anything else must only build an input. It could compare a result, or assert something about it.
            require(shapes.is_result(value) or not mentions(value).free & shapes.roots)
        case ast.Import() | ast.ImportFrom():
            return Line(statement, shapes, False, not imported_packages(statement) & _FRAMEWORKS)
        case _:
            raise NeedsSharing
    return Line(statement, shapes, False, True)


def _is_immutable(assignment: ast.Assign, shapes: Shapes) -> bool:
    """Only then can the judge keep a copy of what the solution is given."""
    is_number = defined_by(assignment) <= shapes.after(assignment).numbers
    return is_number or all(isinstance(node, _IMMUTABLE) for node in ast.walk(assignment.value))


def _asks_the_solution_to_compare(lines: list[Line], solutions: frozenset[str], inputs: set[str]) -> bool:
    """As `assert same(f(1), 2)` does, where the solution supplies `same` and no other assert tests it."""
    trusted: set[str] = set()
    tested: set[str] = set()
    for statement, shapes, *_ in lines:
        match condition := getattr(statement, "test", None):
            case ast.Compare(left=condition, ops=[ast.Eq() | ast.Is()], comparators=[ast.Constant(value=True)]):
                pass
        match condition:
            case ast.Call(func=function, args=[_, _, *_] as arguments) if shapes.is_result(function):
                own = mentions(function).free
                if mentions(*filter(shapes.is_data, arguments)).free & shapes.roots - own - inputs:
                    trusted |= own
                    continue
        tested |= mentions(condition).free if condition else set()
    return bool(trusted & solutions - inputs - tested)


def _expected_values(tests: list[ast.stmt], setup: list[ast.stmt], shapes: Shapes) -> list[ast.stmt]:
    """Assignments such as `expected = [1, 2]`, whose name is used only as the right side of comparisons."""
    assignments = {}
    for statement in setup:
        match statement:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if shapes.is_constant(value):
                assignments[name] = statement
    if not assignments:
        return []
    uses = Counter(node.id for each in tests + setup for node in ast.walk(each) if isinstance(node, ast.Name))
    compared = Counter[str]()
    for test in tests:
        match test:
            case ast.Assert(test=ast.Compare(comparators=[ast.Name(id=name)]) | ast.Call(args=[_, ast.Name(id=name)])):
                compared[name] += not shapes.is_result(test.test)
    return [statement for name, statement in assignments.items() if 0 < compared[name] == uses[name] - 1]


def _is_plain_setup(statement: ast.stmt, shapes: Shapes) -> bool:
    """An import, or an assignment that only builds an input."""
    match statement:
        case ast.ImportFrom(names=[ast.alias(name="*")]):
            return imported_packages(statement) <= {"math", "typing", *shapes.modules}
        case ast.Assign(targets=targets, value=value):
            return all(map(shapes.is_result, targets)) and (shapes.is_constant(value) or shapes.is_result(value))
    return isinstance(statement, IMPORTS) or is_harmless(statement)


def _has_walrus(statements: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.NamedExpr) for statement in statements for node in ast.walk(statement))
