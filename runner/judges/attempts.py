"""One attempt to grade a solution: the code that a child loads, its budget, and how its outcomes are gathered."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from types import CodeType

from runner.core.records import Verdict
from runner.core.syntax import NOT_PYTHON
from runner.core.tasks import Task
from runner.judges.budgets import REFERENCE_LIMITS, Budget
from runner.judges.explain import after_a_pass, stopped_verdict
from runner.judges.task_code import BrokenTask
from runner.sandbox.client import Allowance, Sandbox, Session, Stopped
from runner.sandbox.protocol import PREAMBLE, SETUP, SOLUTION
from runner.sandbox.steps import for_child
from runner.sandbox.testing.scope import SCOPE

Code = CodeType | str
Sources = list[tuple[str, Code]]

# About 5,000 lines. Compiling takes up to 400 bytes for each character, outside the solution's own memory limit.
MAX_CODE_CHARACTERS = 200_000

PASSED = Verdict("passed")


def compile_solution(source: str, watched: bool) -> Code:
    """Compiled in the judge, where the compiler is warm. Raises Stopped."""
    if not source.strip():
        raise Stopped("no_code", "the reply holds no code")
    if len(source) > MAX_CODE_CHARACTERS:
        cause = f"the code has {len(source):,} characters, and at most {MAX_CODE_CHARACTERS:,} are compiled"
        raise Stopped("syntax_error", cause)
    try:
        return for_child(source, SOLUTION, watched=watched)
    except SyntaxError as error:
        kind = type(error).__name__
        raise Stopped("syntax_error", f"{kind}: {error.msg}", kind, error.lineno or None) from None
    except (ValueError, OverflowError, SystemError) as error:
        raise Stopped("syntax_error", f"SyntaxError: {error}", "SyntaxError") from None
    except (RecursionError, MemoryError):
        raise Stopped("syntax_error", "SyntaxError: too large or too deeply nested to compile", "SyntaxError") from None


@lru_cache(maxsize=8)
def preamble_sources(preamble: str) -> Sources:
    """Compiled apart from the solution, which so keeps its line numbers and may start with `from __future__`."""
    try:
        return [(PREAMBLE, for_child(preamble, PREAMBLE))] if preamble else []
    except NOT_PYTHON as error:
        raise BrokenTask(f"its preamble cannot be compiled ({str(error) or 'that takes too much memory'})") from None


def solution_sources(preamble: str, source: str, watched: bool = False) -> Sources:
    if len(preamble) > MAX_CODE_CHARACTERS:
        raise BrokenTask(f"its preamble has more than {MAX_CODE_CHARACTERS:,} characters")
    return [*preamble_sources(preamble), (SOLUTION, compile_solution(source, watched))]


@lru_cache(maxsize=256)
def in_scope(call: str) -> tuple[str, Code]:
    """A source that calls a method of the child's `Scope`."""
    return SETUP, compile(f"{SCOPE}.{call}", SETUP, "exec", dont_inherit=True)


@dataclass(frozen=True, slots=True)
class Attempt:
    """Loading gets the budget `first`, and so does each test until one has passed; the rest each get `later`.

    With `per_test`, a failure does not stop the rest. With `summed`, as when a reference is measured, the steps of
    loading and of all the tests of Python code are counted together.
    """

    sandbox: Sandbox
    task: Task
    sources: Sources
    first: Budget
    later: Budget
    memory_mb: int
    per_test: bool
    count_steps: bool
    summed: bool = False

    def budget(self, passed_one: bool) -> Budget:
        return self.later if passed_one else self.first

    def start(self, sources: Sources, tests: int = 0, passed_one: bool = False) -> Session:
        total = self.later.seconds * (tests + 1)
        return self.sandbox.start(sources, Allowance(*self.budget(passed_one), self.memory_mb, total))


def step_count(reported: object) -> int:
    """A child can report anything."""
    return max(0, min(reported, REFERENCE_LIMITS.steps)) if type(reported) is int else 0


@dataclass(slots=True)
class Outcomes:
    """Verdicts by the number of the test. `outside` is a failure that belongs to no test, as when loading fails."""

    verdicts: dict[int, Verdict] = field(default_factory=dict)
    steps: dict[int, int] = field(default_factory=dict)
    outside: Verdict | None = None
    # The test that is under way, and those that ended a child.
    running: tuple[int, str] | None = None
    fatal: list[int] = field(default_factory=list)
    passed_one: bool = False

    def record(self, verdict: Verdict, steps: int = 0, is_trivial: bool = False) -> None:
        """End the running test. If a second child repeats a test, the first outcome stands.

        A trivial test, such as `assert True`, says nothing about the solution.
        """
        if self.passed_one and verdict.failure:
            verdict = after_a_pass(verdict)
        self.passed_one |= verdict.passed and not is_trivial
        if self.running is None:
            self.outside = verdict
            return
        (number, name), self.running = self.running, None
        if verdict.failure and verdict.failure.test is None:
            verdict = replace(verdict, failure=replace(verdict.failure, test=name))
        self.verdicts.setdefault(number, verdict)
        self.steps.setdefault(number, steps)

    def failures(self) -> list[Verdict]:
        failed = [verdict for _, verdict in sorted(self.verdicts.items()) if not verdict.passed]
        return [*failed, self.outside] if self.outside else failed

    def passes(self, count: int) -> list[bool]:
        passed = [number in self.verdicts and self.verdicts[number].passed for number in range(count)]
        if self.outside and passed and all(passed):
            passed[-1] = False
        return passed


def child_survives(stopped: Stopped) -> bool:
    """After an exception the child can go on to the next test. A limit or a crash is its end."""
    return stopped.exception is not None


def run_in_children(attempt: Attempt, run: Callable[[Outcomes], None]) -> Outcomes:
    """`run` starts a child and runs the tests. If one ends the child, a new child runs all the tests but that one."""
    outcomes = Outcomes()
    while True:
        try:
            run(outcomes)
        except Stopped as stopped:
            running = outcomes.running
            outcomes.record(stopped_verdict(stopped, None))
            if attempt.per_test and running and running[0] not in outcomes.fatal:
                outcomes.fatal.append(running[0])
                continue
        return outcomes
