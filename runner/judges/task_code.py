"""Read the Python text of a task, as both judges run it. Whatever is planned from it is cached by it."""

import ast
import re
import textwrap
from collections.abc import Callable, Iterator, Set
from functools import lru_cache, wraps
from typing import NamedTuple, TypeVar

from runner.core.syntax import DEFINITIONS, defined_by, mentions, parse
from runner.core.tasks import Task
from runner.sandbox.testing.scope import SCOPE

T = TypeVar("T")

# A plan takes about 50 bytes for each character.
_SMALL, _LARGE = 1_000, 20_000

IMPORTS = (ast.Import, ast.ImportFrom)
_STARTS_A_FRAMEWORK = re.compile(r"(sys\.exit\()?(unittest|pytest)\.main\(")


class BrokenTask(BaseException):
    """No solution could pass, so none is scored."""


class TaskCode(NamedTuple):
    """`entries` are the visible and the hidden tests."""

    entries: tuple[str, ...]
    setup: str
    program: str
    helpers: str
    preamble: str
    reference: str
    starter_code: str
    entry_point: str
    module: str
    reviewed: bool
    checker: str

    @classmethod
    def of(cls, task: Task) -> "TaskCode":
        return cls(
            task.tests + task.hidden_tests,
            task.setup,
            task.test_program,
            task.helpers,
            task.preamble,
            task.code or "",
            task.starter_code,
            task.entry_point or "",
            task.module or "solution",
            task.reviewed,
            task.checker,
        )

    @property
    def module_names(self) -> frozenset[str]:
        """An import of one of these is an import of the solution."""
        return frozenset({"solution", self.module.partition(".")[0]})

    @property
    def entry_name(self) -> str:
        """What the solution must define for the entry point: `Solution`, for `Solution().add`."""
        return self.entry_point.partition("(")[0].partition(".")[0]

    @property
    def sources(self) -> tuple[str, ...]:
        others = (self.helpers, self.preamble, self.reference, self.starter_code, self.checker)
        return (*self.entries, self.setup, self.program, *others)

    @property
    def size(self) -> int:
        return sum(map(len, self.sources))


def cached(function: Callable[[TaskCode], T]) -> Callable[[TaskCode], T]:
    """Keeps many small tasks and a few large ones, so that a service that sees ever new tasks does not grow."""
    caches = [lru_cache(maxsize=count)(function) for count in (1024, 192, 4)]
    return wraps(function)(lambda code: caches[(code.size >= _SMALL) + (code.size >= _LARGE)](code))


def entry_source(entry: str) -> str:
    """A test may be indented as a whole."""
    return textwrap.dedent(entry).strip() if entry.lstrip("\r\n")[:1].isspace() else entry.strip()


def text_of(node: ast.stmt, source: str) -> str:
    """The statement as its author wrote it."""
    lines = _lines(source)[node.lineno - 1 : node.end_lineno]
    return textwrap.dedent("\n".join(lines)).strip()


@lru_cache(maxsize=1)
def _lines(source: str) -> list[str]:
    return re.split(r"\r\n?|\n", source)


def called_name(node: ast.AST) -> str:
    """The last part of the name that a call calls: `isclose` for `math.isclose(a, b)`. Empty for any other node."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def asserts_something(statement: ast.stmt, functions: Set[str] = frozenset()) -> bool:
    """`functions` are those of the tests that assert something themselves."""
    for node in ast.walk(statement):
        name = called_name(node)
        if isinstance(node, ast.Assert | ast.Raise) or name.startswith(("assert", "raises")) or name in functions:
            return True
    return False


def asserting_functions(program: list[ast.stmt]) -> frozenset[str]:
    """The program's functions that assert, themselves or through one another."""
    functions = [each for each in program if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
    found = frozenset[str]()
    while more := {each.name for each in functions if each.name not in found and asserts_something(each, found)}:
        found |= more
    return found


def is_declaration(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    is_guarded_import = isinstance(statement, ast.Try) and all(isinstance(each, IMPORTS) for each in statement.body)
    return (
        is_docstring
        or is_guarded_import
        or isinstance(statement, (*DEFINITIONS, *IMPORTS, ast.Global, ast.Nonlocal, ast.Pass))
    )


def group_into_tests(body: list[ast.stmt], functions: Set[str] = frozenset()) -> Iterator[tuple[bool, list[ast.stmt]]]:
    """Runs of statements, and whether each is a test: a statement that asserts, with those that lead up to it."""
    pending: list[ast.stmt] = []
    for statement in body:
        pending.append(statement)
        if is_declaration(statement) or asserts_something(statement, functions):
            yield not is_declaration(statement), pending
            pending = []
    if pending:
        yield False, pending


def find_check(program: list[ast.stmt]) -> ast.FunctionDef | None:
    found = [each for each in program if isinstance(each, ast.FunctionDef) and each.name == "check"]
    return found[-1] if found else None


def calls_check(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and called_name(statement.value) == "check"


def is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def imported_packages(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Import):
        return {alias.name.partition(".")[0] for alias in node.names}
    return {(node.module or "").partition(".")[0]} if isinstance(node, ast.ImportFrom) else set()


def all_imported_packages(statements: list[ast.stmt]) -> set[str]:
    return {name for statement in statements for node in ast.walk(statement) for name in imported_packages(node)}


def is_pytest_case(statement: ast.stmt) -> bool:
    """A function or a class that pytest would collect and unittest would not."""
    if isinstance(statement, ast.ClassDef):
        return statement.name.startswith("Test") and not statement.bases and has_test_methods(statement)
    return isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef) and statement.name.startswith("test")


def has_test_methods(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ClassDef) and any(map(is_pytest_case, statement.body))


class Program(NamedTuple):
    """`framework` runs its cases: "unittest", "pytest" or "". One that imports the solution is a module of its own."""

    statements: list[ast.stmt]
    framework: str
    has_cases: bool
    imports_solution: bool


def read_program(code: TaskCode) -> Program:
    program = parse(code.program)
    imported = all_imported_packages(program) if "import" in code.program else set()
    framework, check = _framework(program, imported), find_check(program)
    has_cases = bool(framework) and any(is_pytest_case(each) or has_test_methods(each) for each in program)

    def lacks_call() -> bool:
        return bool(code.entry_point) and "check" not in _called_in([each for each in program if each is not check])

    if has_cases or (check and lacks_call()):
        program = [each for each in program if not is_main_guard(each)]
    program = as_script(program)
    if check and lacks_call():
        program += call_of(check, code)
    return Program(program, framework, has_cases, bool(imported & code.module_names))


def _framework(program: list[ast.stmt], imported: set[str]) -> str:
    cases = list(filter(is_pytest_case, program))
    # A `test_sum(candidate)` that the program itself calls is a helper, and pytest would look for a fixture.
    called = _called_in([each for each in program if not is_main_guard(each)]) if cases else set()
    if any(not defined_by(each) & called for each in cases) or "pytest" in imported:
        return "pytest"
    return "unittest" if "unittest" in imported and any(isinstance(each, ast.ClassDef) for each in program) else ""


def call_of(function: ast.FunctionDef, code: TaskCode) -> list[ast.stmt]:
    candidate = f"{SCOPE}.in_solution({code.entry_point!r})" if function.args.args else ""
    return parse(f"{function.name}({candidate})")


def as_script(statements: list[ast.stmt]) -> list[ast.stmt]:
    """With its main guard open, and without what would end the process."""
    script: list[ast.stmt] = []
    for statement in statements:
        match statement:
            case ast.If(body=body) if is_main_guard(statement):
                script += as_script(body)
            case ast.Expr(value=ast.Call()) if _STARTS_A_FRAMEWORK.match(ast.unparse(statement)):
                pass
            case ast.Expr(value=ast.Call(args=[status]) as call) if ast.unparse(call.func) in ("sys.exit", "exit"):
                script.append(ast.copy_location(ast.Assert(ast.UnaryOp(ast.Not(), status)), statement))
            case _:
                script.append(statement)
    return script


def _called_in(statements: list[ast.stmt]) -> set[str]:
    return set(mentions(*statements).called)
