"""Grade one solution on a task's tests, with the judge that the task gets and the budget that its reference earns."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

from runner.core.records import Failure, Verdict
from runner.core.syntax import NOT_PYTHON, mentions
from runner.core.tasks import Limits, Task
from runner.judges.attempts import PASSED, Attempt, Outcomes, Sources, in_scope, preamble_sources, solution_sources
from runner.judges.budgets import REFERENCE_LIMITS, Budgets, counting_items, ran_out, ran_out_after_a_pass
from runner.judges.calls import run_call_tests
from runner.judges.explain import stopped_verdict, with_note
from runner.judges.isolated import run_isolated
from runner.judges.isolated_code import IsolatedPlan, isolated_plan
from runner.judges.names import helpers_of, keeping, owners, required_names, top_level
from runner.judges.problems import problem_with_tests
from runner.judges.shared import run_shared, shared_plan
from runner.judges.stateless import loops_can_be_watched
from runner.judges.stdio import run_io_tests
from runner.judges.task_code import BrokenTask, TaskCode, all_imported_packages, entry_source
from runner.sandbox import imports
from runner.sandbox.client import Sandbox, Stopped
from runner.sandbox.protocol import SETUP, SharedTests
from runner.sandbox.steps import for_child

T = TypeVar("T")

# A setup that uses one of these may reach the solution without naming it.
_INDIRECT = frozenset({"eval", "exec", "globals", "locals", "vars", "dir", "open", "sys", "__import__"})
_REMEMBERED_TASKS = 4096
# Has every name, so that a test program can be imported and its cases counted where there is no solution to load.
_STAND_IN = """
def __getattr__(name):
    if name.startswith("_") or name.startswith(("pytest", "setUp", "tearDown")):
        raise AttributeError(name)
    return StandIn

class StandIn(Exception):
    __getattr__ = staticmethod(__getattr__)
"""


class _Tried(NamedTuple):
    """The outcomes of the tests that are Python code, of those of input and output, and of the calls."""

    of_code: Outcomes
    of_io: Outcomes
    of_calls: Outcomes

    def failures(self) -> list[Verdict]:
        return [failure for outcomes in self for failure in outcomes.failures()]


class Judge:
    def __init__(self, sandbox: Sandbox, test_libraries: dict[str, str]) -> None:
        self._sandbox, self._test_libraries = sandbox, test_libraries
        # The isolated judge compares with `pytest.approx` itself.
        imports.install(test_libraries, {})
        self._facts: dict[bytes, Any] = {}
        self._checked: Task | None = None

    def grade(self, task: Task, source: str, limits: Limits, per_test: bool = False) -> Verdict:
        """Raises BrokenTask if the task itself is at fault."""
        if not task.reviewed and task is not self._checked:
            if problem := problem_with_tests(task):
                raise BrokenTask(problem)
            self._checked = task
        try:
            sources = solution_sources(task.preamble, source, loops_can_be_watched(task, source))
        except Stopped as stopped:
            tried = _Tried(Outcomes(outside=stopped_verdict(stopped, None)), Outcomes(), Outcomes())
        else:
            tried = self._try_within_budget(task, source, sources, limits, per_test)
        failures = tried.failures()
        verdict = self._with_blame(task, failures[0], limits) if failures else PASSED
        if not per_test:
            return verdict
        code_tests = len(tried.of_code.verdicts) if not tried.of_code.outside else self._count_tests(task, limits)
        others = len(task.all_io_tests), len(task.all_call_tests)
        parts = list(zip(tried, (max(code_tests, len(tried.of_code.verdicts)), *others), strict=True))
        return replace(
            verdict,
            tests=[passed for outcomes, count in parts for passed in outcomes.passes(count)],
            test_steps=[outcomes.steps.get(number, 0) for outcomes, count in parts for number in range(count)],
        )

    def measure(self, task: Task) -> int:
        """The steps that the task's reference takes; 0 if there is none that passes."""
        # The usual limits come first, so that a test that never ends is not waited for at length.
        task = replace(task, limits=replace(task.limits, steps=None, cpu_seconds=None))
        tried = self._try_reference(task, Limits(), summed=True)
        if tried and [each.status for each in tried.failures()] == ["step_limit"]:
            tried = self._try_reference(task, REFERENCE_LIMITS, summed=True)
        if tried is None or tried.failures():
            return 0
        return max((steps for outcomes in tried for steps in outcomes.steps.values()), default=0)

    def _try_within_budget(self, task: Task, source: str, sources: Sources, limits: Limits, per_test: bool) -> _Tried:
        steps = task.reference_steps or 0
        attempt = self._attempt(task, sources, limits, steps, per_test)
        tried = self._try(task, source, attempt)
        # The reference matters only to a sample that ran out, so it is measured only then.
        short = list(filter(_needs_more_budget, tried.failures()))
        if task.code and task.reference_steps is None and short:
            steps = self._remembered(("steps", task), lambda: self.measure(task))
            larger = self._attempt(task, sources, limits, steps, per_test)
            if any(larger.budget(when) != attempt.budget(when) for when in map(ran_out_after_a_pass, short)):
                tried = self._try(task, source, larger)
        if unplaced := tried.of_code.outside or tried.of_calls.outside or next(iter(tried.of_io.failures()), None):
            self.check_without_solution(task, unplaced, limits, steps)
        return tried

    def _attempt(
        self, task: Task, sources: Sources, limits: Limits, reference_steps: int = 0, per_test: bool = False
    ) -> Attempt:
        budgets = Budgets.of(task, limits)
        first, later = budgets.for_test(False, reference_steps), budgets.for_test(True, reference_steps)
        memory_mb = budgets.limits.memory_mb
        return Attempt(self._sandbox, task, sources, first, later, memory_mb, per_test, count_steps=per_test)

    def _try(self, task: Task, source: str, attempt: Attempt) -> _Tried:
        code = TaskCode.of(task)
        tried = _Tried(Outcomes(), Outcomes(), Outcomes())
        if code.entries or code.program or not (task.is_script or task.all_call_tests):
            tried = tried._replace(of_code=self._run_code(code, source, attempt))
        if task.is_script and (attempt.per_test or not tried.failures()):
            tried = tried._replace(of_io=run_io_tests(attempt))
        if task.all_call_tests and (attempt.per_test or not tried.failures()):
            tried = tried._replace(of_calls=run_call_tests(attempt))
        return tried

    def _run_code(self, code: TaskCode, source: str, attempt: Attempt) -> Outcomes:
        plan = _plan(code)
        if kept := helpers_of(code).kept:
            preamble = preamble_sources(keeping(code.preamble, kept))
            attempt = replace(attempt, sources=[*preamble, attempt.sources[-1], in_scope("lend_order()")])
        if isinstance(plan, IsolatedPlan):
            return run_isolated(plan, self._test_libraries, attempt)
        return run_shared(plan, source, self._test_libraries, attempt)

    def _try_reference(self, task: Task, limits: Limits, summed: bool = False) -> _Tried | None:
        try:
            sources = solution_sources(task.preamble, counting_items(task.code or ""))
        except Stopped:
            return None
        attempt = replace(self._attempt(task, sources, limits), count_steps=True, summed=summed)
        return self._try(task, task.code or "", attempt)

    def _remembered(self, question: tuple[Any, ...], find: Callable[[], T]) -> T:
        key = sha256(repr(question).encode()).digest()
        if key not in self._facts:
            if len(self._facts) >= _REMEMBERED_TASKS:
                del self._facts[next(iter(self._facts))]
            self._facts[key] = find()
        return self._facts[key]  # type: ignore[no-any-return]

    def _count_tests(self, task: Task, limits: Limits) -> int:
        """How many tests of Python code the task has, for a solution with which they did not all start."""
        code = TaskCode.of(task)
        if not code.program:
            return len(code.entries)
        if isinstance(plan := _plan(code), IsolatedPlan):
            return sum(step.test is not None for step in plan.steps)

        def count() -> int:
            names = {name.partition("(")[0].partition(".")[0] for name in required_names(task)}
            stand_in = _STAND_IN + "".join(f"{name} = StandIn\n" for name in sorted(names))
            for source in (stand_in, task.code or ""):
                with contextlib.suppress(Stopped):
                    attempt = self._attempt(task, solution_sources(task.preamble, source), limits, per_test=True)
                    if not (outcomes := self._run_code(code, source, attempt)).outside:
                        return len(outcomes.verdicts)
            return 0

        return max(self._remembered(("tests", task, limits), count), len(code.entries) + 1)

    def check_without_solution(self, task: Task, verdict: Verdict, limits: Limits, reference_steps: int = 0) -> None:
        """Raises BrokenTask if the preamble or the setup, run by itself, fails just as the sample did."""
        if not verdict.failure or verdict.failure.line:
            return
        attempt = self._attempt(task, [], limits, reference_steps)

        def failure(sources: Sources) -> Failure | None:
            try:
                with attempt.start(sources) as session:
                    session.answer()
            except Stopped as stopped:
                return stopped_verdict(stopped, None).failure
            return None

        preamble = preamble_sources(task.preamble)
        trials = {"preamble": preamble} if preamble else {}
        if task.setup and _setup_stands_alone(TaskCode.of(task)):
            trials["setup"] = [*preamble, (SETUP, for_child(task.setup, SETUP))]
        budget = (attempt.first, attempt.memory_mb)
        for part, sources in trials.items():
            alone = self._remembered((part, task.preamble, task.setup, budget), partial(failure, sources))
            if alone and alone.cause == verdict.failure.cause:
                raise BrokenTask(f"its {part} fails even without a solution ({alone.cause})")

    def _with_blame(self, task: Task, verdict: Verdict, limits: Limits) -> Verdict:
        """Say so where a limit may have been reached by the test's own code, which only the shared judge runs."""
        failure = verdict.failure
        if not failure or not ran_out(verdict) or isinstance(_plan(TaskCode.of(task)), IsolatedPlan):
            return verdict

        def reference_is_stopped() -> bool:
            tried = self._try_reference(task, limits)
            return tried is not None and any(map(ran_out, tried.failures()))

        has_budget = _needs_more_budget(verdict) and self._remembered(("steps", task), lambda: self.measure(task))
        if task.code and not has_budget and self._remembered(("stopped", task, limits), reference_is_stopped):
            note = "the task's reference is stopped too, so the test may be at fault"
        elif verdict.status == "step_limit" and failure.line is None:
            note = "the last of them was in the test's own code"
        elif failure.by_clock and not task.code:
            note = "either the solution or the test may be at fault"
        else:
            return verdict
        return with_note(verdict, f"; {note}")


def _plan(code: TaskCode) -> IsolatedPlan | SharedTests:
    try:
        return isolated_plan(code) or shared_plan(code)
    except NOT_PYTHON as error:
        raise BrokenTask(f"its tests cannot be compiled ({str(error) or 'they are nested too deeply'})") from None


def _needs_more_budget(verdict: Verdict) -> bool:
    """A larger budget is for computing. It would not end a wait."""
    waited = verdict.failure is not None and verdict.failure.cause.startswith("was blocked")
    return ran_out(verdict) and not waited


def _setup_stands_alone(code: TaskCode) -> bool:
    setup = top_level(code.setup)
    tests = [each for entry in code.entries for each in top_level(entry_source(entry))]
    owned = owners(tests, setup, code)
    needs = set().union(*(mentions(each).free for each in setup)) & (owned.solution | owned.modules | _INDIRECT)
    return not needs and not all_imported_packages(setup) & {"pytest", *code.module_names}
