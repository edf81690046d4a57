"""The shared judge: the tests run in the child, beside the solution, and the judge hears how each one ended."""

import ast
import re
from typing import Any

from runner.core.records import Failure, Verdict
from runner.core.syntax import DEFINITIONS, defined_by, mentions, parse
from runner.judges.attempts import PASSED, Attempt, Code, Outcomes, child_survives, run_in_children, step_count
from runner.judges.explain import decoded, near_miss, stopped_verdict, test_name, tidy, with_note, wrong_answer
from runner.judges.names import (
    as_helper,
    bound_anywhere,
    defined_in,
    helpers_of,
    owners,
    preamble_of,
    top_level,
    uncalled_cases,
)
from runner.judges.task_code import (
    IMPORTS,
    Program,
    TaskCode,
    all_imported_packages,
    as_script,
    asserting_functions,
    asserts_something,
    cached,
    call_of,
    called_name,
    calls_check,
    entry_source,
    find_check,
    group_into_tests,
    imported_packages,
    read_program,
    text_of,
)
from runner.sandbox.client import Session, Stopped, garbled
from runner.sandbox.protocol import SETUP, TEST, Hook, SharedTests
from runner.sandbox.steps import for_child
from runner.sandbox.testing.scope import SCOPE

_MAX_TESTS = 100_000
# How many tests a test program has is known only when it runs. This many may each use all their CPU time.
_SLOW_TESTS = 100

# Calls that compare their arguments: `assertEqual`, `assert_called_with`, `array_equal`, `isclose`, `operator.eq`.
_COMPARING_CALL = re.compile(r"assert|equal|close|^eq$")
# A skip whose condition reads nothing else cannot depend on the solution.
_ABOUT_THE_MACHINE = frozenset({"sys", "os", "platform"})
_MAX_TEXT = 1000

_TOOLS = frozenset("builtins cmath collections fractions math numpy operator pytest statistics unittest".split())  # noqa: SIM905


def run_shared(tests: SharedTests, source: str, libraries: dict[str, str], attempt: Attempt) -> Outcomes:
    """`libraries` are pytest and what it needs, each with the folder that holds it."""

    def run(outcomes: Outcomes) -> None:
        options = {
            "source": source,
            "skip": outcomes.fatal,
            "budgets": None if attempt.summed else (tuple(attempt.budget(outcomes.passed_one)), tuple(attempt.later)),
            "libraries": libraries if "pytest" in tests.tools else {},
        }
        with attempt.start([], len(tests.entries) + _SLOW_TESTS) as session:
            session.answer()
            session.request("run_tests", attempt.sources, tuple(tests), options)
            _listen(session, attempt, outcomes)

    outcomes = run_in_children(attempt, run)
    expected = len(tests.entries) + bool(tests.program)
    if not outcomes.failures() and max(outcomes.verdicts, default=-1) + 1 < expected:
        outcomes.outside = Verdict("error", Failure("no test ran"))
    return outcomes


def _listen(session: Session, attempt: Attempt, outcomes: Outcomes) -> None:
    latest = -1
    while True:
        try:
            event = session.answer()[1:]
        except Stopped as stopped:
            if not (attempt.per_test and outcomes.running and child_survives(stopped)):
                raise
            outcomes.record(stopped_verdict(stopped, None))
            continue
        match event:
            case ["begin", int(number), str(name)] if not outcomes.running and latest < number < _MAX_TESTS:
                latest, outcomes.running = number, (number, test_name(name))
                if not attempt.summed:
                    session.renew(*attempt.budget(outcomes.passed_one))
            case ["passed", steps] if outcomes.running:
                outcomes.record(PASSED, step_count(steps))
            case ["done"] if not outcomes.running:
                return
            case ["done"]:
                raise garbled()
            case _:
                goes_on = attempt.per_test and outcomes.running
                outcomes.record(_failure(event, outcomes.running[1] if outcomes.running else ""))
                if not goes_on:
                    return


def _failure(event: list[Any], name: str) -> Verdict:
    match event:
        case ["wildcard", str(kind)]:
            cause = f"compared an object that equals everything, of the type {tidy(kind)}"
            return Verdict("wrong_answer", Failure(cause))
        case ["skipped", str(reason)]:
            return Verdict("error", Failure(f"the test was skipped, which is not a pass: {tidy(reason)}"))
        case ["wrong", {"statement": str(statement), "message": str(message), "values": list(values)}]:
            return _wrong(name, statement, message, values)
    raise garbled()


def _wrong(name: str, statement: str, message: str, values: list[Any]) -> Verdict:
    match values:
        case [[str(got), *got_data], [str(expected), *expected_data]]:
            miss = near_miss(decoded(got_data[0]), decoded(expected_data[0])) if got_data and expected_data else None
            verdict = wrong_answer(None, tidy(got), tidy(expected), miss)
        case _:
            verdict = Verdict("wrong_answer", Failure(tidy(message) or "the assert does not hold"))
    if verdict.failure and statement and test_name(statement) != name:
        return with_note(verdict, f", in `{tidy(statement)}`")
    return verdict


class Watcher(ast.NodeTransformer):
    """`modules` are standard ones that the tests use without importing them. `helpers` are the preamble's."""

    def __init__(self, source: str, modules: frozenset[str], helpers: frozenset[str]) -> None:
        self._source, self._modules, self._helpers = source, modules, helpers

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.Constant | ast.pattern):
            return node
        if isinstance(node, DEFINITIONS):
            node.decorator_list = list(map(_without_authors_skip, node.decorator_list))
        return super().visit(node)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._helpers:
            return as_helper(node.id)
        return _hook(Hook.MODULE, ast.Constant(node.id)) if node.id in self._modules else node

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        got_side = None
        match node.test:
            case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                got_side = int(not mentions(left).free)
                condition = _hook(Hook.EQUAL, self.visit(left), self.visit(right))
            case _:
                condition = self.visit(node.test)
        failed = _hook(Hook.FAILED, ast.Constant(text_of(node, self._source)[:_MAX_TEXT]), ast.Constant(got_side))
        node.test = ast.BoolOp(ast.Or(), [condition, failed])
        node.msg = node.msg and self.visit(node.msg)
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if all(isinstance(operator, ast.Is | ast.IsNot) for operator in node.ops):
            return node
        node.left, *node.comparators = map(_operand, [node.left, *node.comparators])
        return _hook(Hook.COMPARED, node, ast.Constant(isinstance(node.ops[0], ast.NotEq | ast.NotIn)))

    def visit_Call(self, node: ast.Call) -> ast.expr:
        compares = _COMPARING_CALL.search(called_name(node).lower())
        expected_first = called_name(node) == "assertEqual" and node.args and not mentions(node.args[0]).free
        self.generic_visit(node)
        if not compares:
            return node
        node.args = list(map(_operand, node.args))
        if expected_first and not isinstance(node.args[0], ast.Starred):
            node.args[0] = _hook(Hook.EXPECTED, node.args[0])
        return _hook(Hook.COMPARED, node)


def _operand(node: ast.expr) -> ast.expr:
    return node if isinstance(node, ast.Constant | ast.Starred) else _hook(Hook.OPERAND, node)


def _hook(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _without_authors_skip(decorator: ast.expr) -> ast.expr:
    """A case that its author switched off is left out. Any other skip fails, since a solution could cause it."""
    function = decorator.func if isinstance(decorator, ast.Call) else decorator
    name = function.attr if isinstance(function, ast.Attribute) else getattr(function, "id", "")
    if name == "skip":
        return _hook(Hook.LEFT_OUT, ast.Constant(True))
    match decorator:
        case ast.Call(args=[condition, *_]) if name in ("skipIf", "skipif", "skipUnless"):
            is_text = isinstance(condition, ast.Constant) and isinstance(condition.value, str)
            if mentions(condition).free <= _ABOUT_THE_MACHINE and not is_text:
                return _hook(Hook.LEFT_OUT, ast.UnaryOp(ast.Not(), condition) if name == "skipUnless" else condition)
    return decorator


def _as_test(name: str, statements: list[ast.stmt]) -> ast.stmt:
    wanted = ast.If(ast.Name("__wanted__", ast.Load()), statements, [])
    block = _hook(Hook.BLOCK, ast.Constant(name[:_MAX_TEXT]))
    return ast.With([ast.withitem(block, ast.Name("__wanted__", ast.Store()))], [wanted], lineno=1)


def with_tests_marked(body: list[ast.stmt], source: str, asserting: frozenset[str]) -> list[ast.stmt]:
    """Each statement that asserts becomes a test of its own, so that it can fail without stopping the others."""
    marked: list[ast.stmt] = []
    for is_test, statements in group_into_tests(body, asserting):
        # The call of `check` that we add has no place in the source.
        is_ours = calls_check(statements[-1]) and SCOPE in ast.unparse(statements[-1])
        name = "check(candidate)" if is_ours else text_of(statements[-1], source)
        marked += [_as_test(name, statements)] if is_test else statements
    return marked


@cached
def shared_plan(code: TaskCode) -> SharedTests:
    entries = [(source, parse(source)) for source in map(entry_source, code.entries)]
    setup, program = parse(code.setup), read_program(code)
    tests = [statement for _, body in entries for statement in body] + program.statements
    helpers = _helpers(code, tests)
    modules = owners(tests, setup + helpers, code).modules
    modules -= bound_anywhere(tests + setup + helpers) if modules else set()
    given = helpers_of(code).names
    preamble = [it for it in preamble_of(code.preamble) if "pytest" in imported_packages(it) or defined_by(it) & given]
    tools = _TOOLS & {"builtins", "math", program.framework, *modules, *all_imported_packages(tests + setup + preamble)}

    def watched(body: list[ast.stmt], source: str) -> list[ast.stmt]:
        return [Watcher(source, modules, given).visit(statement) for statement in body]

    entries = [(source, _runnable_entry(body, tests + setup, code)) for source, body in entries]
    text = "".join((*code.entries, code.setup, code.program))
    tools |= {"numpy.testing"} if "numpy" in tools and "testing" in text else set()
    statements = watched(_with_own_asserts_marked(program, code), code.program)
    return SharedTests(
        _compile(watched(setup, code.setup) + watched(helpers, code.helpers), SETUP),
        [(source, _compile(watched(body, source), TEST)) for source, body in entries],
        _compile(_with_own_names_kept(statements, code), TEST) if code.program else None,
        code.module,
        program.imports_solution,
        program.framework,
        sorted(tools),
        bool(re.search(r"\bANY\b", text)),
        "inspect" in text,
    )


def _compile(body: list[ast.stmt], filename: str) -> Code:
    return for_child(ast.unparse(ast.Module(body, [])), filename)


def _helpers(code: TaskCode, tests: list[ast.stmt]) -> list[ast.stmt]:
    """The helpers, if the tests use any, without the stub of the function under test."""
    helpers = [each for each in parse(code.helpers) if code.entry_point not in defined_by(each)]
    return helpers if helpers and mentions(*tests).free & set().union(*map(defined_by, helpers)) else []


def _with_own_names_kept(program: list[ast.stmt], code: TaskCode) -> list[ast.stmt]:
    """`from solution import *` must not replace what the tests have imported or defined above it."""
    for index, statement in enumerate(program):
        match statement:
            case ast.ImportFrom(names=[ast.alias(name="*")]) if imported_packages(statement) & code.module_names:
                above = parse(code.setup) + program[:index]
                imports = [each for each in above if isinstance(each, IMPORTS)]
                own = defined_in(above, DEFINITIONS) | mentions(*imports).bound
                # `main` may come from `unittest`, and still be what the task asks for.
                own -= defined_in(top_level(code.reference), DEFINITIONS) | {code.entry_name, "main", "*"}
                names = f"[{', '.join(sorted(own))}]"
                kept = parse(f"__own__ = {names}\n{ast.unparse(statement)}\n{names} = __own__")
                return program[:index] + kept + program[index + 1 :]
    return program


def _with_own_asserts_marked(program: Program, code: TaskCode) -> list[ast.stmt]:
    statements, check = program.statements, find_check(program.statements)
    asserting = asserting_functions([each for each in statements if each is not check])
    if check and _is_called_on_the_solution(check, code, statements) and asserts_something(check, asserting):
        check.body = with_tests_marked(check.body, code.program, asserting)
    else:
        asserting = asserting_functions(statements)
    return statements if program.has_cases else with_tests_marked(statements, code.program, asserting)


def _is_called_on_the_solution(check: ast.FunctionDef, code: TaskCode, program: list[ast.stmt]) -> bool:
    """Any other `check`, such as `check(got, expected)`, is a helper like the rest."""
    return len(check.args.args) <= 1 and bool(code.entry_point or any(map(calls_check, program)))


def _runnable_entry(body: list[ast.stmt], everything: list[ast.stmt], code: TaskCode) -> list[ast.stmt]:
    """One entry of `test_list`, followed by calls of the tests that it only defines."""
    runnable = as_script(body)
    for case in uncalled_cases(body, everything):
        if isinstance(case, ast.FunctionDef):
            runnable += call_of(case, code)
        else:
            runnable += parse(f"__import__('unittest').TestLoader().loadTestsFromTestCase({case.name}).debug()")
    return runnable
