"""POST /test_program and /test_program_stdio, as open-instruct's client calls them.

That client scores every HTTP error as 0. So these routes wait in a full queue, and count a test that cannot run as a
failed test.
"""

import base64
import io
import pickle
import pickletools
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, NoReturn

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, Field

from runner.core.bounded_json import TooManyValues, parse_json
from runner.core.errors import InputError
from runner.core.records import Verdict
from runner.core.tasks import IoTest, Limits, Task, TaskLimits
from runner.core.text import well_formed
from runner.judges.choose import judge_for
from runner.judges.problems import problem_with_tests
from runner.judges.stateless import leaves_nothing_behind
from runner.service.grading import (
    MAX_SAMPLE_LIMITS,
    MAX_TESTS,
    MB,
    MOST_EXPANSION,
    PROBLEMS,
    Grading,
    check_source_length,
    json_answer,
    prepare,
)
from runner.service.scheduler import Work
from runner.suites.layouts import LIVECODEBENCH_IMPORTS, STEPS_PER_SECOND

_MAX_OPERATIONS = 2_000_000
_STORING = frozenset({"PUT", "BINPUT", "LONG_BINPUT"})
# Enough for lists, dicts, strings and small constants. None of these imports or calls anything. Tuples are left out,
# because hashing a deeply nested one as a dict's key overflows the interpreter's stack.
_ALLOWED = _STORING | {
    *("PROTO", "FRAME", "STOP", "MARK", "MEMOIZE", "GET", "BINGET", "LONG_BINGET"),
    *("EMPTY_LIST", "LIST", "APPEND", "APPENDS", "EMPTY_DICT", "DICT", "SETITEM", "SETITEMS"),
    *("UNICODE", "BINUNICODE", "SHORT_BINUNICODE", "BINUNICODE8"),
    *("NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "BINFLOAT"),
}

# The clock is only a backstop, and counting steps slows a program down.
_CLOCK_MARGIN = 1.5
_MAX_SECONDS = MAX_SAMPLE_LIMITS.cpu_seconds / _CLOCK_MARGIN
_FAILED = -1.0

# Each test under its place in the request. Those that cannot run are left out.
Tests = dict[int, Any]


class _DataUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError("globals are never loaded")


def decode_tests(text: str, max_bytes: int) -> object:
    """What the text holds, or None if it cannot be decoded."""
    with suppress(ValueError, RecursionError):
        return parse_json(text)
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text), max_bytes + 1)
    except (ValueError, zlib.error):
        return None
    if len(data) > max_bytes:
        raise HTTPException(413, f"The tests may expand to {max_bytes // MB} MB. Send fewer, or raise --max-body-mb.")
    # A damaged pickle can raise almost any exception.
    try:
        tests = _DataUnpickler(io.BytesIO(data)).load() if _holds_only_data(data) else None
        # LiveCodeBench pickles the JSON text of its tests.
        return parse_json(tests) if isinstance(tests, str) else tests
    except TooManyValues:
        raise
    except Exception:
        return None


def _holds_only_data(data: bytes) -> bool:
    for count, (operation, argument, _) in enumerate(pickletools.genops(data)):
        if operation.name not in _ALLOWED or count > _MAX_OPERATIONS:
            return False
        # The unpickler allocates a table as long as the largest index, and an honest pickle counts up from 0.
        if operation.name in _STORING and int(argument or 0) > count:
            return False
    return True


class ProgramRequest(BaseModel):
    program: str
    tests: Annotated[list[Any] | str | None, Field(description="A list, its JSON, or base64 of zlib of its pickle.")]
    max_execution_time: Annotated[float, Field(gt=0, description="Seconds for each test.")] = 1.0


class ProgramAnswer(BaseModel):
    results: Annotated[list[int], Field(description="For each test, 1 if it passed and 0 if not.")]
    runtimes: Annotated[list[float], Field(description="For each test, its steps as seconds, or -1 if it failed.")]


def add_open_instruct_routes(app: FastAPI, grading: Grading) -> None:
    @app.post("/test_program", response_model=ProgramAnswer, responses=PROBLEMS)
    async def test_program(body: ProgramRequest, request: Request) -> Response:
        """Run each test, which is Python source, after the program."""
        return await _answer(grading, request, body, _python_tests)

    @app.post("/test_program_stdio", response_model=ProgramAnswer, responses=PROBLEMS)
    async def test_program_stdio(body: ProgramRequest, request: Request) -> Response:
        """Run the program as a script, once for each test's `input`, and compare what it prints with `output`."""
        return await _answer(grading, request, body, _stdio_tests)


async def _answer(
    grading: Grading, request: Request, body: ProgramRequest, read: Callable[[list[Any], int], Tests]
) -> Response:
    check_source_length(len(body.program), "The program")
    program, limits = well_formed(body.program), _limits(body.max_execution_time)
    # As the task's own, so that a limit which happens to equal the default does not grow.
    hard = TaskLimits(steps=limits.steps, cpu_seconds=limits.cpu_seconds)
    max_bytes = grading.settings.max_decoded_bytes

    def parse() -> tuple[int, Tests, list[Work]]:
        given = decode_tests(body.tests, max_bytes) if isinstance(body.tests, str) else body.tests
        given = given if isinstance(given, list) else []
        if len(given) > MAX_TESTS:
            raise HTTPException(413, f"A request may have {MAX_TESTS:,} tests.")
        tests = read(given, max_bytes)
        groups = [[*tests.values()]] if _can_share_a_process(tests, program) else [[test] for test in tests.values()]
        return (
            len(given),
            tests,
            [Work(replace(_task(*group), limits=hard), program, limits, per_test=True) for group in groups],
        )

    with grading.place_in_queue(1, may_refuse=False):
        # Compressed tests can be large even if the body is small.
        may_expand = isinstance(body.tests, str) and not body.tests.startswith("[")
        size = len(await request.body()) * (MOST_EXPANSION if may_expand else 1)
        count, tests, samples = await prepare(size, parse)
        body.tests = None
        outcomes = await grading.grade(request, samples)
    in_order = (runtime for pair in zip(samples, outcomes, strict=True) for runtime in _runtimes(*pair))
    found = dict(zip(tests, in_order, strict=True))
    runtimes = [found.get(place, _FAILED) for place in range(count)]
    return json_answer({"results": [int(runtime != _FAILED) for runtime in runtimes], "runtimes": runtimes})


def _can_share_a_process(tests: Tests, program: str) -> bool:
    task = _task(*tests.values())
    return bool(task.tests) and leaves_nothing_behind(program, *task.tests) and judge_for(task) == "isolated"


def _runtimes(work: Work, outcome: Verdict | InputError) -> list[float]:
    if not isinstance(outcome, Verdict) or not outcome.tests:
        return [_FAILED] * len((*work.task.tests, *work.task.io_tests))
    steps = zip(outcome.tests, outcome.test_steps or (), strict=True)
    return [used / STEPS_PER_SECOND if passed else _FAILED for passed, used in steps]


def _limits(seconds: float) -> Limits:
    seconds = min(seconds, _MAX_SECONDS)
    return Limits(steps=max(1, round(seconds * STEPS_PER_SECOND)), cpu_seconds=seconds * _CLOCK_MARGIN)


def _task(*tests: str | IoTest) -> Task:
    io_tests = tuple(test for test in tests if isinstance(test, IoTest))
    if io_tests:
        return Task(0, "", (), io_tests=io_tests, preamble=LIVECODEBENCH_IMPORTS)
    return Task(0, "", tuple(test for test in tests if isinstance(test, str)))


def _python_tests(given: list[Any], max_bytes: int) -> Tests:
    tests = {place: test for place, test in enumerate(given) if isinstance(test, str)}
    check_source_length(sum(map(len, tests.values())), "The tests")
    if not problem_with_tests(_task(*tests.values())):
        return tests
    return {place: runnable for place, test in tests.items() if (runnable := _runnable(test))}


def _runnable(test: str) -> str | None:
    """The judge refuses a test that checks nothing, such as `f() == 1`. Here it passes unless it raises."""
    return next((form for form in (test, f"{test}\n\n_ = None") if not problem_with_tests(_task(form))), None)


def _stdio_tests(given: list[Any], max_bytes: int) -> Tests:
    tests: Tests = {}
    size = 0
    for place, test in enumerate(given):
        sides = [_lines(test.get(key)) for key in ("input", "output")] if isinstance(test, dict) else [None, None]
        if sides[0] is None or sides[1] is None:
            continue
        # Counted before the lines are joined, because a short pickle can repeat one long string many times.
        size += sum(len(line) + 1 for line in (*sides[0], *sides[1]))
        if size > max_bytes:
            raise HTTPException(413, f"The tests may have {max_bytes // MB} MB. Send fewer, or raise --max-body-mb.")
        tests[place] = IoTest(well_formed("\n".join(sides[0])), well_formed("\n".join(sides[1])), lenient=True)
    return tests


def _lines(value: object) -> list[str] | None:
    if isinstance(value, str):
        return [value]
    return value if isinstance(value, list) and all(isinstance(line, str) for line in value) else None
