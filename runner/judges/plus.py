"""Grade one solution on a task's inputs in MBPP+ or HumanEval+, and compute the expected values from its reference."""

import cmath
import json
import marshal
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

from runner.core.records import Verdict
from runner.core.tasks import Conversion, Limits, PlusRule, PlusTests, Task
from runner.judges.attempts import Sources, child_survives, solution_sources
from runner.judges.budgets import REFERENCE_FACTOR, REFERENCE_LIMITS, Budget, Budgets, counting_items
from runner.judges.explain import after_a_pass, call_text, decoded, near_miss, show, stopped_verdict, wrong_answer
from runner.sandbox.client import Allowance, Sandbox, Session, Stopped
from runner.sandbox.protocol import Form

FLOAT_TOLERANCE = 1e-6
RELATIVE_TOLERANCE = 1e-7


def _deep_tuple(item: Any) -> Any:
    return tuple(map(_deep_tuple, item)) if isinstance(item, list) else item


_CONVERTERS: dict[Conversion, Callable[[Any], Any]] = {
    "tuple": tuple,
    "list of tuples": lambda items: list(map(tuple, items)),
    "tuple of tuples": lambda items: tuple(map(tuple, items)),
    "tuple whose lists are tuples": lambda items: tuple(tuple(it) if isinstance(it, list) else it for it in items),
    "tuples at every depth": _deep_tuple,
    # As in EvalPlus, anything but a list with items becomes an empty dict.
    "list of sets": lambda items: [set(item) if isinstance(item, list) and item else {} for item in items],
    "dict of tuples": lambda mapping: {key: tuple(value) for key, value in mapping.items()},
    "float": float,
    "complex": complex,
}


def convert(rule: PlusRule, arguments: list[Any]) -> list[Any]:
    """Rebuild the arguments that JSON cannot hold, such as tuples, sets and complex numbers."""
    if not (rule.convert_at or rule.convert_all):
        return arguments
    at = dict(rule.convert_at)
    names = (at.get(position, rule.convert_all) for position in range(len(arguments)))
    return [_CONVERTERS[name](value) if name else value for name, value in zip(names, arguments, strict=True)]


def is_floats(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, float) for item in value)
    return isinstance(value, float)


def accepts(
    rule: PlusRule, got: Any, expected: Any, arguments: list[Any], tolerance: float, builtin: bool = True
) -> bool:
    """`builtin` is False if `got` is the copy of a subclass or a numpy scalar, which EvalPlus's type checks reject."""
    try:
        if rule.compare == "oracle_alone":
            return bool(_oracle(rule.oracle)(got, tolerance, *arguments))
        if rule.compare == "is_not_none":
            return (got if builtin and isinstance(got, bool) else got is not None) == (expected is not None)
        if rule.compare == "as_sets":
            return set(got) == set(expected)
        if got == expected or (rule.oracle and _oracle(rule.oracle)(got, tolerance, *arguments)):
            return True
        return bool(tolerance) and builtin and type(got) is type(expected) and _all_close(got, expected, tolerance)
    except Exception:
        # Whatever the comparison of an odd value raises, EvalPlus counts as a failure.
        return False


@lru_cache(maxsize=8)
def _oracle(source: str) -> Any:
    names: dict[str, Any] = {}
    exec(source, names)
    return names["accepts"]


def _all_close(got: Any, expected: Any, tolerance: float) -> bool:
    """numpy's `allclose` on nested sequences of one shape."""
    if isinstance(expected, list | tuple):
        if not isinstance(got, list | tuple) or len(got) != len(expected):
            return False
        return all(_all_close(mine, theirs, tolerance) for mine, theirs in zip(got, expected, strict=True))
    if not isinstance(got, int | float | complex) or not isinstance(expected, int | float | complex):
        return False
    if not (cmath.isfinite(got) and cmath.isfinite(expected)):
        return got == expected
    return abs(got - expected) <= tolerance + RELATIVE_TOLERANCE * abs(expected)


class _Expected(NamedTuple):
    """For one set of inputs: the reference's answers as the child sent them, and where the float tolerance starts."""

    answers: list[list[Any]]
    first_float: int


@lru_cache(maxsize=8)
def _inputs(rule: PlusRule, text: str) -> list[list[Any]]:
    return [convert(rule, arguments) for arguments in json.loads(text)]


@lru_cache(maxsize=12)
def _packed(rule: PlusRule, text: str, first: int, end: int) -> bytes:
    return marshal.dumps(_inputs(rule, text)[first:end])


@lru_cache(maxsize=4)
def _expected(text: bytes) -> list[_Expected]:
    return [_Expected(*suite) for suite in json.loads(text, parse_constant=float)]


class _InputSet:
    """The base or the plus inputs of one task. Each set gets a child of its own, as in EvalPlus."""

    def __init__(self, plus: PlusTests, text: str) -> None:
        self.rule = plus.rule
        self._plus = plus
        self._text, self._inputs = text, _inputs(plus.rule, text)

    def __len__(self) -> int:
        return len(self._inputs)

    def _start(self, sandbox: Sandbox, sources: Sources, budgets: Budgets, most_steps: int) -> Session:
        """`most_steps` is what the reference takes on its heaviest input."""
        total = (len(self) + 1) * (budgets.for_test(True, most_steps).seconds + self.rule.extra_seconds)
        memory = max(budgets.limits.memory_mb, self.rule.memory_mb)
        return sandbox.start(sources, Allowance(*budgets.for_test(False), memory, total))

    def _call_each(self, session: Session, first: int, forms: bytes, allowed: list[Budget]) -> list[Budget]:
        """Ask for as many inputs as there are `forms`. Returns their budgets, with the task's extra time."""
        if extra := self.rule.extra_seconds:
            allowed = [Budget(steps, seconds + extra) for steps, seconds in allowed]
        packed = _packed(self.rule, self._text, first, first + len(forms))
        session.request("call_each", self._plus.entry_point, packed, forms, *zip(*allowed, strict=True))
        return allowed

    def expect(self, sandbox: Sandbox, reference: Sources) -> _Expected:
        count, budgets = len(self), Budgets(REFERENCE_LIMITS, REFERENCE_LIMITS)
        with self._start(sandbox, reference, budgets, 0) as session:
            if count:
                self._call_each(session, 0, bytes([Form.REFERENCE]) * count, [budgets.for_test(False)] * count)
            session.answer()
            answers = [session.answer() for _ in range(count)]
        floats = (index for index, each in enumerate(answers) if each[0] == "value" and is_floats(decoded(each[1])))
        return _Expected(answers, next(floats, count))

    def failures(
        self, sandbox: Sandbox, sources: Sources, budgets: Budgets, expected: _Expected, passed_one: bool
    ) -> Generator[tuple[int | None, Verdict], None, None]:
        """Each input that fails, or None if loading does. After an input that ends the child, a new one goes on."""
        small = Form.MEMBERS if self.rule.compare == "as_sets" else Form.TYPED
        forms = bytes(Form.DIGEST if kind == "digest" else small for kind, _, _ in expected.answers)
        # A reference that is too light to change a budget counts as none, so that few budgets are worked out.
        light = budgets.limits.steps // REFERENCE_FACTOR
        steps = [taken if taken > light else 0 for _, _, taken in expected.answers]
        budget_of, first = cache(budgets.for_test), 0
        while True:
            index = None
            with self._start(sandbox, sources, budgets, max(steps, default=0)) as session:
                try:
                    session.answer()
                    while first < len(self):
                        # One input at a time until one has passed, since that changes the budget of the rest.
                        end = len(self) if passed_one else first + 1
                        allowed = [budget_of(passed_one, taken) for taken in steps[first:end]]
                        allowed = self._call_each(session, first, forms[first:end], allowed)
                        for index, budget in enumerate(allowed, first):
                            session.renew(*budget)
                            if failed := self._examine(index, session, expected):
                                yield index, failed
                            passed_one = passed_one or not failed
                        first = end
                    return
                except Stopped as stopped:
                    verdict = stopped_verdict(stopped, None if index is None else self._call(index))
                    yield index, after_a_pass(verdict) if passed_one else verdict
            if index is None or (first := index + 1) == len(self):
                return

    def _examine(self, index: int, session: Session, expected: _Expected) -> Verdict | None:
        try:
            answer = session.answer()
        except Stopped as stopped:
            if not child_survives(stopped):
                raise
            return stopped_verdict(stopped, self._call(index))
        kind, data, _ = expected.answers[index]
        # Equal encodings of plain data are equal values, and need no decoding.
        if answer[0] == kind and answer[1] == data:
            return None
        if kind == "digest" or answer[0] == "digest":
            return wrong_answer(self._call(index), "another value", "a large value, compared by its digest")
        got, wanted = decoded(answer[1]), decoded(data)
        tolerance = self._plus.atol or (FLOAT_TOLERANCE if index >= expected.first_float else 0)
        if accepts(self.rule, got, wanted, self._inputs[index], tolerance, builtin=answer[2:] != [False]):
            return None
        if self.rule.compare == "is_not_none":
            return wrong_answer(self._call(index), show(got), str(wanted is not None))
        if self.rule.compare == "oracle_alone":
            return wrong_answer(self._call(index), show(got), f"an answer such as {show(wanted)}")
        return wrong_answer(self._call(index), show(got), show(wanted), near_miss(got, wanted))

    def _call(self, index: int) -> str:
        return call_text(self._plus.entry_point, self._inputs[index])


def _input_set(task: Task, which: int) -> _InputSet:
    assert task.plus
    return _InputSet(task.plus, (task.plus.base_inputs, task.plus.plus_inputs)[which])


def compute_expected(sandbox: Sandbox, task: Task) -> str:
    """JSON text for `grade_plus`. Raises Stopped if the reference fails, which runs without the preamble."""
    reference = solution_sources("", counting_items(task.code or ""))
    return json.dumps([_input_set(task, which).expect(sandbox, reference) for which in (0, 1)], separators=(",", ":"))


def grade_plus(sandbox: Sandbox, task: Task, source: str, limits: Limits, expected: bytes, per_test: bool) -> Verdict:
    answers = _expected(expected)
    try:
        sources = solution_sources(task.preamble, source)
    except Stopped as stopped:
        none = [False] * sum(len(each.answers) for each in answers)
        return replace(stopped_verdict(stopped, None), base_passed=False, tests=none if per_test else None)
    verdict, budgets = Verdict("passed", base_passed=True), Budgets.of(task, limits)
    passes: list[bool] = []
    for which, each in enumerate(answers):
        passed = [True] * len(each.answers)
        with closing(_input_set(task, which).failures(sandbox, sources, budgets, each, any(passes))) as failures:
            for index, failed in failures:
                verdict = replace(failed, base_passed=bool(which)) if verdict.passed else verdict
                if not per_test:
                    return verdict
                if index is None:
                    passed = [False] * len(passed)
                else:
                    passed[index] = False
        passes += passed
    return replace(verdict, tests=passes) if per_test else verdict
