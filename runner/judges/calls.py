"""Tests that are calls: the child gets the arguments, many at a time, and never sees the expected results."""

import json
import marshal
import re
from bisect import bisect_right
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from typing import Any

from runner.core.records import Verdict
from runner.core.tasks import CallTest
from runner.judges.attempts import PASSED, Attempt, Outcomes, Sources, child_survives, in_scope, step_count
from runner.judges.comparison import check_result, compare_result
from runner.judges.explain import call_text, decoded, stopped_verdict
from runner.judges.task_code import BrokenTask
from runner.sandbox.client import Session, Stopped
from runner.sandbox.protocol import Form
from runner.sandbox.testing.scope import ENTRY_POINT
from runner.sandbox.values import Encoder, TooLarge

# A batch of arguments is in the child's memory all at once.
_BATCH_CHARACTERS = 200_000
_WHOLE_NUMBER = re.compile("-?[0-9]{1,100}")


def run_call_tests(attempt: Attempt) -> Outcomes:
    """After a call that ends the child, a new child goes on with the next."""
    calls = _Calls(attempt)
    while not calls.are_over():
        with attempt.start(_sources(attempt), len(calls.tests)) as session:
            try:
                session.answer()
                returned = calls.run(session)
            except Stopped as stopped:
                calls.record(stopped_verdict(stopped, None))
                continue
        if returned:
            test, got, steps = returned
            calls.record(check_result(attempt, _arguments(test), json.loads(test.result), got), steps)
    return calls.outcomes


def _sources(attempt: Attempt) -> Sources:
    *preamble, solution = attempt.sources
    name = attempt.task.entry_point
    return [*preamble, in_scope(f"set_aside({name!r})"), solution, in_scope(f"find_entry_point({name!r})")]


def _arguments(test: CallTest) -> list[Any]:
    arguments: list[Any] = json.loads(test.arguments)
    return list(map(_with_number_keys, arguments)) if test.lenient else arguments


def _with_number_keys(value: Any) -> Any:
    is_numbered = isinstance(value, dict) and all(map(_WHOLE_NUMBER.fullmatch, value))
    return {int(key): item for key, item in value.items()} if is_numbered else value


@lru_cache(maxsize=16)
def _prepared(batch: tuple[CallTest, ...]) -> tuple[bytes, list[Any]]:
    """The arguments as the child takes them, and the expected results as it would send them."""
    try:
        results = [Encoder().encode(json.loads(test.result)) for test in batch]
    except TooLarge:
        raise BrokenTask("a call's result is nested more deeply than a solution's may be") from None
    return marshal.dumps(list(map(_arguments, batch))), results


class _Calls:
    def __init__(self, attempt: Attempt) -> None:
        self._task, self._attempt = attempt.task, attempt
        self.tests = attempt.task.all_call_tests
        self.outcomes = Outcomes()
        self._failed = False

    def are_over(self) -> bool:
        gives_up = self._failed and (self.outcomes.outside is not None or not self._attempt.per_test)
        return gives_up or len(self.outcomes.verdicts) == len(self.tests)

    def run(self, session: Session) -> tuple[CallTest, Any, int] | None:
        """Returns early with a result that the checker must see, because a sandbox has one child at a time."""
        while not self.are_over():
            (batch, size), budget = self._next_batch(), self._attempt.budget(self.outcomes.passed_one)
            packed, results = (_prepared if size <= _BATCH_CHARACTERS else _prepared.__wrapped__)(batch)
            forms = bytes([Form.COUNTED if self._attempt.count_steps else Form.VALUE]) * len(batch)
            session.request("call_each", ENTRY_POINT, packed, forms, *([each] * len(batch) for each in budget))
            for test, result in zip(batch, results, strict=True):
                self.outcomes.running = (len(self.outcomes.verdicts), "")
                session.renew(*budget)
                try:
                    answer = session.answer()
                except Stopped as stopped:
                    if not child_survives(stopped):
                        raise
                    self.record(stopped_verdict(stopped, None))
                else:
                    steps = step_count(answer[-1]) if self._attempt.count_steps else 0
                    if self._task.checker:
                        return test, decoded(answer[1]), steps
                    # Equal encodings of plain data are equal values, and need no decoding.
                    self.record(PASSED if answer[1] == result else self._compare(test, decoded(answer[1])), steps)
                if self.are_over():
                    break
        return None

    def _compare(self, test: CallTest, got: Any) -> Verdict:
        return compare_result(json.loads(test.result), got, self._task.tolerance, test.lenient)

    def _next_batch(self) -> tuple[tuple[CallTest, ...], int]:
        """The calls, and their characters. One at a time until one has passed, which changes the budget of the rest."""
        rest = self.tests[len(self.outcomes.verdicts) :]
        rest = rest if self.outcomes.passed_one and not self._task.checker else rest[:1]
        sizes = list(accumulate(len(test.arguments) + len(test.result) for test in rest))
        count = max(1, bisect_right(sizes, _BATCH_CHARACTERS))
        return rest[:count], sizes[count - 1]

    def record(self, verdict: Verdict, steps: int = 0) -> None:
        # Only the first failure is shown, so no other call is put into words.
        if verdict.failure and self.outcomes.running and not self._failed:
            call = call_text(self._task.entry_point or "", _arguments(self.tests[self.outcomes.running[0]]))
            verdict = replace(verdict, failure=replace(verdict.failure, test=call))
        self._failed |= not verdict.passed
        self.outcomes.record(verdict, steps if verdict.passed else 0)
