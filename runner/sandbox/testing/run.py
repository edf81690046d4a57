"""Load a solution, and then run a task's tests in the same interpreter.

pytest and `unittest` are imported only for a task that uses them.
"""

import builtins
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from runner.sandbox.protocol import SETUP, SOLUTION, TEST, Hook, SharedTests
from runner.sandbox.steps import as_code
from runner.sandbox.testing.reporting import Block, Comparisons, Reporter
from runner.sandbox.testing.scope import SCOPE, Scope

# A copy, so that a solution that replaces a builtin does not change the functions below.
__builtins__ = dict(vars(builtins))  # type: ignore[assignment]

_TEST_MODULE = "test_of_solution"
# These write files or reports, or only warn, at the cost of several full garbage collections.
_UNUSED_PLUGINS = "cacheprovider stepwise faulthandler junitxml pastebin doctest unraisableexception threadexception"
_OPTIONS = ["-qq", "-s", "--tb=no", "--assert=plain", "--noconftest", "-c", os.devnull, "--rootdir=."]


class SharedRun:
    """The answers are the Reporter's. The last is `["value", "done"]`, or a failure that belongs to no test."""

    def __init__(
        self,
        solution: ModuleType,
        tests: SharedTests,
        send: Callable[[list[Any]], None],
        allow: Callable[[int, float], None],
        steps_used: Callable[[], int],
        *,
        source: str,
        skip: list[int],
        budgets: tuple[tuple[int, float], tuple[int, float]] | None,
        libraries: dict[str, str],
    ) -> None:
        self._solution, self._tests, self._send = solution, tests, send
        self._source, self._libraries = source, libraries
        self._scope: Scope = vars(builtins)[SCOPE]
        self._comparisons = Comparisons(tests.uses_any and "ANY" not in source)

        def renew(passed_one: bool) -> None:
            if budgets:
                allow(*budgets[passed_one])

        self._reporter = Reporter(send, self._comparisons, skip, renew, steps_used)

    def run(self, load: Callable[[], None]) -> str:
        tests, reporter, names = self._tests, self._reporter, vars(self._solution)
        self._name_solution()
        for tool in self._import_tools():
            self._scope.protect(tool)
        load()
        self._scope.restore()
        hooks = {
            Hook.BLOCK: partial(Block, reporter),
            Hook.LEFT_OUT: _left_out,
            Hook.MODULE: self._standard_module,
        }
        vars(builtins).update(self._comparisons.hooks | hooks)
        try:
            from_setup = _execute(tests.setup, SETUP, names)
            for name, code in tests.entries:
                with Block(reporter, name) as wanted:
                    if wanted:
                        exec(as_code(code, TEST), names)
            failure = self._run_program(from_setup) if tests.program else None
        except BaseException as error:
            failure = reporter.failure(error)
        if failure := reporter.wildcard() or failure:
            if reporter.in_test:
                reporter.end(failure)
            self._send(failure)
        return "done"

    def _import_tools(self) -> list[Any]:
        tools: list[Any] = list(map(import_module, self._tests.tools))
        if unittest := sys.modules.get("unittest"):
            tools += [unittest.TestCase, unittest.TestSuite, unittest.TestLoader]
        return tools

    def _name_solution(self) -> None:
        self._scope.prepare(self._tests.module, self._libraries)
        # So that `inspect.getsource` works.
        lines = self._source.splitlines(keepends=True)
        for filename in (SOLUTION, "solution.py") if self._tests.reads_source else ():
            __import__("linecache").cache[filename] = (len(self._source), None, lines, filename)

    def _standard_module(self, name: str) -> Any:
        """Tests may use a standard module without importing it."""
        names = vars(self._solution)
        return names[name] if name in names else __import__(name)

    def _run_program(self, from_setup: dict[str, Any]) -> list[Any] | None:
        module = ModuleType(_TEST_MODULE)
        if self._tests.program_imports_solution:
            sys.modules[_TEST_MODULE] = module
            vars(module).update(from_setup, __file__=f"{_TEST_MODULE}.py", __builtins__=builtins)
            defined = _execute(self._tests.program, TEST, vars(module))
            defined = {name: value for name, value in defined.items() if not self._is_solutions(value)}
        else:
            defined = _execute(self._tests.program, TEST, vars(self._solution))
        # Only what the program defines is collected: the solution's own tests count for nothing.
        collected = ModuleType(_TEST_MODULE)
        vars(collected).update(defined, __file__=f"{_TEST_MODULE}.py")
        if self._tests.framework == "pytest":
            return run_with_pytest(collected, self._reporter)
        return run_with_unittest(collected, self._reporter) if self._tests.framework else None

    def _is_solutions(self, value: Any) -> bool:
        return callable(value) and getattr(value, "__module__", None) == self._tests.module


def _execute(code: Any, filename: str, names: dict[str, Any]) -> dict[str, Any]:
    """Run `code` in `names`, and return what it has bound there."""
    before = dict(names)
    exec(as_code(code, filename), names)
    return {name: value for name, value in names.items() if name not in before or before[name] is not value}


def _left_out(condition: object) -> Callable[[Any], Any]:
    """Stands in for a skip decorator that the solution cannot influence. Such a case is not a test at all."""

    def decorate(case: Any) -> Any:
        if condition:
            case.__test__ = False
        return case

    return decorate


def run_with_pytest(module: ModuleType, reporter: Reporter) -> list[Any] | None:
    """Returns a failure that belongs to no case, such as a `parametrize` that does not fit its function."""
    import pytest

    class Collector(pytest.Module):
        """The module is loaded already, and has no file."""

        def _getobj(self) -> ModuleType:
            return module

    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    plugin = _Plugin(Collector, reporter)
    unused = [f"-pno:{name}" for name in _UNUSED_PLUGINS.split()]
    pytest.main([*_OPTIONS, "--basetemp=pytest-files", *unused], [plugin])
    finished = plugin.collected and not plugin.waiting and not reporter.in_test
    return plugin.failure or (None if finished else reporter.skipped("pytest was stopped"))


class _Plugin:
    """`failure` is the first one not yet reported, and `waiting` holds the numbers of the cases yet to begin."""

    def __init__(self, collector: Any, reporter: Reporter) -> None:
        self._collector, self._reporter = collector, reporter
        self.collected = False
        self.waiting: list[int] = []
        self.failure: list[Any] | None = None
        self._raised: list[Any] | None = None
        self._expects_failure = False

    def pytest_collection(self, session: Any) -> bool:
        file = self._collector.from_parent(session, path=session.path / "test_of_solution.py")
        # A plain skip marker is the author's way to leave a case out.
        items = [item for item in session.genitems(file) if not item.get_closest_marker("skip")]
        session.config.hook.pytest_collection_modifyitems(session=session, config=session.config, items=items)
        numbered = self._reporter.number(items)
        self.waiting = [number for number, _ in reversed(numbered)]
        session.items = [item for _, item in numbered]
        session.testscollected = len(numbered)
        self.collected = True
        return True

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.failure = self.failure or self._reporter.failure(RuntimeError(_reason(report)))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._reporter.begin(self.waiting.pop(), nodeid.partition("::")[2])

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        # Without a marker, an expected failure is a call of `pytest.xfail`, which the solution could make.
        by_unittest = getattr(item.obj, "__unittest_expecting_failure__", False)
        self._expects_failure = by_unittest or item.get_closest_marker("xfail") is not None
        # pytest keeps the exceptions of a unittest case aside.
        if raised := call.excinfo or next(iter(getattr(item, "_excinfo", None) or ()), None):
            self._raised = self._reporter.failure(raised.value.with_traceback(raised.tb))

    def pytest_runtest_logreport(self, report: Any) -> None:
        raised, self._raised = self._raised, None
        if report.failed:
            self.failure = self.failure or raised or self._reporter.failure(AssertionError(_reason(report)))
        elif report.skipped and not (hasattr(report, "wasxfail") and self._expects_failure):
            self.failure = self.failure or self._reporter.skipped(_reason(report))

    def pytest_runtest_logfinish(self) -> None:
        failure, self.failure = self.failure, None
        self._reporter.end(failure)


def _reason(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[-1]).removeprefix("Skipped: ")
    return " ".join(str(report.longrepr).split())[-300:]


def run_with_unittest(module: ModuleType, reporter: Reporter) -> list[Any] | None:
    """Returns a failure that belongs to no case, such as one in `tearDownClass`."""
    import unittest

    found = _cases(unittest.TestLoader().loadTestsFromModule(module))
    numbered = reporter.number([case for case in found if not _is_left_out(case)])
    result = type("Result", (_Reporting, unittest.TestResult), {})(reporter, numbered)
    unittest.TestSuite(case for _, case in numbered).run(result)
    result.fail_those_before(None)
    return result.failure  # type: ignore[no-any-return]


def _cases(suite: Any) -> Iterator[Any]:
    for each in suite:
        yield from [each] if hasattr(each, "id") else _cases(each)


def _is_left_out(case: Any) -> bool:
    method = getattr(case, case._testMethodName, None)
    return not (getattr(case, "__test__", True) and getattr(method, "__test__", True))


class _Reporting:
    """The methods of `unittest.TestResult` that hear of outcomes. `failure` is the first one not yet reported."""

    def __init__(self, reporter: Reporter, numbered: list[tuple[int, Any]]) -> None:
        super().__init__()
        self._reporter, self._waiting = reporter, deque(numbered)
        self.failure: list[Any] | None = None
        self._succeeded = False

    def fail_those_before(self, case: Any) -> None:
        """unittest passes over the cases of a class whose `setUpClass` failed."""
        failure = self.failure
        while self._waiting and self._waiting[0][1] is not case:
            self._begin_next()
            self._reporter.end(failure or self._reporter.skipped("it did not run"))
            self.failure = None

    def _begin_next(self) -> None:
        number, case = self._waiting.popleft()
        self._reporter.begin(number, f"{type(case).__name__}.{case._testMethodName}")

    def startTest(self, case: Any) -> None:
        self.fail_those_before(case)
        self._begin_next()

    def stopTest(self, case: Any) -> None:
        failure, self.failure = self.failure, None
        succeeded, self._succeeded = self._succeeded, False
        self._reporter.end(failure or (None if succeeded else self._reporter.skipped("it was interrupted")))

    def addSuccess(self, case: Any) -> None:
        self._succeeded = True

    def addExpectedFailure(self, case: Any, error: Any) -> None:
        self._succeeded = True

    def addError(self, case: Any, error: Any) -> None:
        self.failure = self.failure or self._reporter.failure(error[1].with_traceback(error[2]))

    addFailure = addError

    def addSubTest(self, case: Any, subtest: Any, error: Any) -> None:
        if error:
            self.addError(case, error)

    def addSkip(self, case: Any, reason: str) -> None:
        self.failure = self.failure or self._reporter.skipped(reason)

    def addUnexpectedSuccess(self, case: Any) -> None:
        self.failure = self.failure or self._reporter.failure(AssertionError("it is marked as an expected failure"))
