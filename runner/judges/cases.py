"""Spell a file of tests out as straight runs of statements, for the isolated judge, which has no test framework.

`self.assertEqual(f(1), 2)` becomes `assert f(1) == 2`, and a loop or a `parametrize` over a table is unrolled.
The tests keep the names and the order that their framework would give them.
"""

import ast
import builtins
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from runner.core.syntax import mentions, parse
from runner.judges.task_code import (
    IMPORTS,
    Program,
    asserts_something,
    called_name,
    group_into_tests,
    is_pytest_case,
    text_of,
)

# Stands for a `unittest.TestCase`, in the judge.
CASE = "__case__"
# `self.x` becomes a variable, whose name starts with this.
_SELF = "self__"
# How much longer a file may get by being spelled out.
_MORE_CHARACTERS = 200_000


def _typed(kinds: str) -> str:
    return f"{_SELF} = {{0}}; assert isinstance({_SELF}, {kinds}) and {_SELF} == {{1}}"


_ASSERTIONS = {
    "assertEqual": "assert {0} == {1}",
    "assertNotEqual": "assert {0} != {1}",
    "assertTrue": "assert {0}",
    "assertFalse": "assert not {0}",
    "assertIs": "assert {0} is {1}",
    "assertIsNot": "assert {0} is not {1}",
    "assertIsNone": "assert {0} is None",
    "assertIsNotNone": "assert {0} is not None",
    "assertIn": "assert {0} in {1}",
    "assertIsInstance": "assert isinstance({0}, {1})",
    "assertLess": "assert {0} < {1}",
    "assertLessEqual": "assert {0} <= {1}",
    "assertGreater": "assert {0} > {1}",
    "assertGreaterEqual": "assert {0} >= {1}",
    "assertListEqual": _typed("list"),
    "assertTupleEqual": _typed("tuple"),
    "assertDictEqual": _typed("dict"),
    "assertSetEqual": _typed("(set, frozenset)"),
    "assertMultiLineEqual": _typed("str"),
    "assertCountEqual": f"{CASE}.assertCountEqual(list({{0}}), list({{1}}))",
    "assertAlmostEqual": f"{CASE}.assertAlmostEqual({{all}})",
}


class NeedsSharing(Exception):
    """The tests do something that only the shared judge can run."""


def require(condition: object) -> None:
    if not condition:
        raise NeedsSharing


class Test(NamedTuple):
    """Statements with no name only prepare the tests that follow."""

    name: str | None
    statements: list[ast.stmt]


# Tests that share their variables.
Case = list[Test]


def is_harmless(statement: ast.stmt) -> bool:
    """A docstring, a `pass`, an import from `__future__`, or a `print` that computes nothing."""
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=arguments, keywords=[])):
            return all(isinstance(each, ast.Constant | ast.Name) for each in arguments)
        case ast.Expr(value=ast.Constant()) | ast.Pass() | ast.ImportFrom(module="__future__"):
            return True
    return False


class TestFile:
    """`header` holds the file's imports and assignments. Raises NeedsSharing."""

    def __init__(self, program: Program, source: str) -> None:
        self._source, self._by_pytest = source, program.framework == "pytest"
        self._characters_left = len(source) + _MORE_CHARACTERS
        self.header: list[ast.stmt] = []
        self.cases: list[Case] = []
        self._defined: dict[str, Any] = {}
        self._unused: set[str] = set()
        self._tables: set[str] = set()
        for statement in program.statements:
            self._read(statement)
        if program.has_cases:
            require(not self.cases)
            for name in self._defined if self._by_pytest else sorted(self._defined):
                self.cases += self._collect(self._defined[name])
        require(self.cases and (program.has_cases or not self._unused))
        everything = self.header + [each for case in self.cases for test in case for each in test.statements]
        free = mentions(*everything).free
        require(not free & {*self._defined, *self._tables, "self"} and not any(_SELF in name for name in free))

    def _read(self, statement: ast.stmt) -> None:
        match statement:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                self._defined[name] = statement
                self._unused.add(name)
            case ast.Expr(value=ast.Call(func=ast.Name(id=name), args=given, keywords=[])) if name in self._defined:
                self._unused.discard(name)
                self.cases.append(self._called(self._defined[name], given, statement))
            case ast.Assert():
                self.cases.append([Test(text_of(statement, self._source), self._plain([statement]))])
            case ast.Try(body=body, handlers=[ast.ExceptHandler(body=[ast.Raise()])], orelse=[], finalbody=[]):
                require(not self.cases and all(isinstance(each, IMPORTS) for each in body))
                self.header += body
            case _ if not is_harmless(statement):
                require(not self.cases)
                self.header.append(statement)

    def _called(self, function: Any, given: list[ast.expr], call: ast.stmt) -> Case:
        """Each statement of `check` that asserts is a test. The call of any other function is one test."""
        parameters = _parameters(function)
        require(len(parameters) == len(given) <= 1 and not function.decorator_list and asserts_something(function))
        # HumanEvalPack names the parameter after the function that it is given.
        binding = [] if parameters == list(map(ast.unparse, given)) else self._assigned(parameters, given, call)
        if function.name != "check":
            return [Test(text_of(call, self._source), binding + self._plain(self._copy(function.body)))]
        require(not self.cases)
        tests = [Test(None, binding)]
        for is_test, body in group_into_tests(function.body):
            tests.append(Test(text_of(body[-1], self._source) if is_test else None, self._plain(body)))
        return tests

    def _collect(self, definition: Any) -> Iterator[Case]:
        if isinstance(definition, ast.FunctionDef):
            require(self._by_pytest and is_pytest_case(definition))
            yield from self._function(definition.name, definition, [], [])
            return
        by_unittest = [ast.unparse(base) for base in definition.bases] in (["unittest.TestCase"], ["TestCase"])
        require(by_unittest or (self._by_pytest and is_pytest_case(definition)))
        require(not definition.decorator_list and not definition.keywords)
        body = [each for each in definition.body if not is_harmless(each) and mentions(each).bound != {"maxDiff"}]
        require(all(isinstance(each, ast.FunctionDef) for each in body))
        methods = {each.name: each for each in body}
        set_up = methods.pop("setUp" if by_unittest else "setup_method", None)
        require(set_up is None or (_parameters(set_up) == ["self"] and not set_up.decorator_list))
        # Its own variables would be seen by the test's statements.
        require(set_up is None or mentions(set_up).bound == {"self", set_up.name})
        for name in sorted(methods) if by_unittest else methods:
            require(is_pytest_case(methods[name]) and not (by_unittest and methods[name].decorator_list))
            title = f"{definition.name}{'::' if self._by_pytest else '.'}{name}"
            yield from self._function(title, methods[name], ["self"], set_up.body if set_up else [])

    def _function(self, title: str, function: Any, own: list[str], set_up: list[ast.stmt]) -> Iterator[Case]:
        match function.decorator_list:
            case [ast.Call(args=[listed, table], keywords=[]) as mark]:
                require(ast.unparse(mark.func) == "pytest.mark.parametrize" and not mentions(listed).free)
                names = re.findall(r"\w+", ast.unparse(listed))
                rows = [_items(row) if len(names) > 1 else [row] for row in self._rows(table, [])]
                require(rows and (len(names) > 1 or ast.unparse(listed) == repr("".join(names))))
            case decorators:
                require(not decorators)
                names, rows = [], [[]]
        require(sorted(_parameters(function)) == sorted(own + names))
        for number, row in enumerate(rows):
            body = self._assigned(names, row, function) + self._plain(self._copy(set_up + function.body))
            ids = "-".join(_pytest_id(value, f"{name}{number}") for name, value in zip(names, row, strict=True))
            yield [Test(f"{title}[{ids}]" if names else title, body)]

    def _plain(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        plain: list[ast.stmt] = []
        for statement in statements:
            match statement:
                case ast.Assert():
                    statement.msg = None
                    plain.append(statement)
                case ast.Expr(value=ast.Call(func=ast.Name(id=name)) as call) if name.startswith(f"{_SELF}assert"):
                    plain += [ast.copy_location(each, statement) for each in _as_asserts(call)]
                case ast.With(items=[ast.withitem(context_expr=opened)]) if called_name(opened) == f"{_SELF}subTest":
                    plain += self._plain(statement.body)
                case ast.For(target=target, iter=table, body=body, orelse=[]):
                    names = [ast.unparse(each) for each in getattr(target, "elts", [target])]
                    for row in self._rows(table, plain):
                        plain += self._assigned(names, [row] if isinstance(target, ast.Name) else _items(row), target)
                        plain += self._plain(self._copy(body))
                case _ if not is_harmless(statement):
                    plain.append(statement)
        return plain

    def _rows(self, table: ast.expr, before: list[ast.stmt]) -> list[ast.expr]:
        """A table that has a name is taken away, since it holds expected values. Nothing else may use it."""
        if isinstance(table, ast.Name):
            self._tables.add(table.id)
            place = before if table.id in mentions(*before).bound else self.header
            match [each for each in place if table.id in mentions(each).bound]:
                case [ast.Assign(targets=[ast.Name()], value=table) as assignment]:
                    place.remove(assignment)
        require(mentions(table).free <= vars(builtins).keys())
        return _items(table)

    def _assigned(self, names: list[str], values: list[ast.expr], at: ast.AST) -> list[ast.stmt]:
        require(len(names) == len(values) and all(name.isidentifier() for name in names))
        source = "\n".join(f"{name} = {ast.unparse(value)}" for name, value in zip(names, values, strict=True))
        return [ast.copy_location(each, at) for each in self._parse(source)]

    def _copy(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        self._spend(sum(len(text_of(each, self._source)) for each in statements))
        return [_Copier().visit(each) for each in statements]

    def _parse(self, source: str) -> list[ast.stmt]:
        self._spend(len(source))
        return parse(source)

    def _spend(self, characters: int) -> None:
        """A long table times a long body, or loops in loops, would not fit in memory."""
        self._characters_left -= max(characters, 50)
        require(self._characters_left > 0)


class _Copier(ast.NodeTransformer):
    """Copies a tree, with a variable for each attribute of `self`."""

    def visit(self, node: Any) -> Any:
        match node:
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=context):
                return ast.copy_location(ast.Name(_SELF + name, context), node)
        fields = {name: list(value) if isinstance(value, list) else value for name, value in ast.iter_fields(node)}
        return self.generic_visit(ast.copy_location(type(node)(**fields), node))


def _as_asserts(call: ast.Call) -> list[ast.stmt]:
    template = _ASSERTIONS.get(called_name(call).removeprefix(_SELF), "")
    require(template and len(call.args) > ("{1}" in template))
    arguments = [f"({ast.unparse(each)})" for each in call.args[:3]]
    if template.startswith(_SELF) and not mentions(call.args[0]).free:
        arguments[:2] = arguments[1::-1]
    options = [ast.unparse(each) for each in call.keywords if each.arg != "msg"]
    require(len(call.args) <= 3 and ("{all}" in template or not options))
    return parse(template.format(*arguments, all=", ".join(arguments + options)))


def _parameters(function: ast.stmt) -> list[str]:
    match function:
        case ast.FunctionDef(args=ast.arguments(posonlyargs=[], vararg=None, kwonlyargs=[], kwarg=None, defaults=[])):
            return [each.arg for each in function.args.args]
    raise NeedsSharing


def _items(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.List | ast.Tuple) or any(isinstance(each, ast.Starred) for each in node.elts):
        raise NeedsSharing
    return node.elts


def _pytest_id(value: ast.expr, otherwise: str) -> str:
    if isinstance(value, ast.Constant):
        return str(value.value).encode("unicode_escape").decode()
    return ast.unparse(value) if isinstance(value, ast.UnaryOp) else otherwise
