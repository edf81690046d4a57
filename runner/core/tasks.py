"""A task, its tests, and the limits under which they run."""

import re
from collections.abc import Iterator, KeysView
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from typing import Any, Literal

TaskId = int | str


def id_order(task_id: TaskId) -> tuple[int, int, list[str], str]:
    """A sort key: numbers first, then text in natural order, so that HumanEval/2 comes before HumanEval/10."""
    if isinstance(task_id, int):
        return 0, task_id, [], ""
    return 1, 0, [part.zfill(30) if part.isdigit() else part for part in re.split("([0-9]+)", task_id)], task_id


Conversion = Literal[
    "tuple",
    "list of tuples",
    "tuple of tuples",
    "tuple whose lists are tuples",
    "tuples at every depth",
    "list of sets",
    "dict of tuples",
    "float",
    "complex",
]


@dataclass(frozen=True, slots=True)
class PlusRule:
    """How one task's inputs are rebuilt from JSON, and how its outputs are compared.

    `convert_all` applies to every argument, and `convert_at` to those at the given positions. `oracle` is the source
    of a function `accepts(got, tolerance, *arguments)`, which can accept an answer other than the reference's.
    """

    convert_all: Conversion | None = None
    convert_at: tuple[tuple[int, Conversion], ...] = ()
    compare: Literal["equal", "as_sets", "is_not_none", "oracle_alone"] = "equal"
    oracle: str | None = None
    memory_mb: int = 0
    extra_seconds: int = 0


@dataclass(frozen=True, slots=True)
class PlusTests:
    """Tests in EvalPlus's form: inputs, whose expected outputs come from the reference.

    Inputs stay JSON text, a list of argument lists, until a judge needs them.
    """

    prompt: str
    entry_point: str
    base_inputs: str
    plus_inputs: str
    atol: float
    rule: PlusRule = field(default_factory=PlusRule)


@dataclass(frozen=True, slots=True)
class IoTest:
    """The solution runs as a script with `input` on its standard input, and must print `output`.

    Lines are compared without their trailing blanks. With `lenient`, leading blanks are ignored too, and lines of
    numbers are compared by value, so that 2 equals 2.0; two whole numbers then get no tolerance.
    """

    input: str
    output: str
    lenient: bool = False


@dataclass(frozen=True, slots=True)
class IoTests:
    """Tests of input and output, for a solution that is a script."""

    visible: tuple[IoTest, ...]
    hidden: tuple[IoTest, ...]

    @property
    def all(self) -> tuple[IoTest, ...]:
        return self.visible + self.hidden


@dataclass(frozen=True, slots=True)
class CallTest:
    """The task's `entry_point` is called on `arguments`, a list, and must return `result`. Both are JSON text.

    A returned tuple counts as a list. With `lenient`, as in APPS, `result` may be wrapped in a list of one, the keys
    of a dict may stand for the whole numbers that they spell, and two whole numbers get no tolerance.
    """

    arguments: str
    result: str
    lenient: bool = False


@dataclass(frozen=True, slots=True)
class CallTests:
    """Calls of a function. If the class `Solution` has a method of that name, that is called instead."""

    visible: tuple[CallTest, ...]
    hidden: tuple[CallTest, ...]

    @property
    def all(self) -> tuple[CallTest, ...]:
        return self.visible + self.hidden


@dataclass(frozen=True, slots=True)
class Asserts:
    """Tests that are each a piece of Python, usually one assert. `setup` runs before them."""

    visible: tuple[str, ...]
    hidden: tuple[str, ...]
    setup: str

    @property
    def all(self) -> tuple[str, ...]:
        return self.visible + self.hidden


@dataclass(frozen=True, slots=True)
class ProgramTests:
    """A whole file of tests, all held out: a `check` function, pytest's functions or unittest's classes."""

    source: str
    setup: str


Tests = Asserts | ProgramTests | IoTests | CallTests | PlusTests
# How a script's output is compared: line by line, or word by word without regard to letter case.
Compare = Literal["lines", "tokens"]


@dataclass(frozen=True, slots=True)
class Limits:
    """What one sample may use: the spec's `sandbox` keys.

    Grader(limits=Limits(steps=100_000, memory_mb=256))
    """

    steps: int = 5_000_000
    memory_mb: int = 1024
    cpu_seconds: float = 10


@dataclass(frozen=True, slots=True)
class TaskLimits:
    """The limits that one task sets. None leaves a limit as it is."""

    steps: int | None = None
    memory_mb: int | None = None
    cpu_seconds: float | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


# The names that MBPP's own files give to a task's fields.
_MBPP_FIELDS = {
    "task_id": "task_id",
    "text": "text",
    "code": "code",
    "test_list": "tests",
    "test_setup_code": "setup",
    "challenge_test_list": "hidden_tests",
}


@dataclass(frozen=True, slots=True)
class Task:
    """One problem: its description (`text`), its tests, and its reference solution (`code`).

        task = Task(1, "Add one.", ["assert inc(1) == 2"])
        task["test_list"]  # MBPP's own field names work too, and so does dict(task)

    `tests` are visible: a prompt shows them. `hidden_tests`, `plus` and `test_program` are held out.
    """

    task_id: TaskId
    text: str
    tests: tuple[str, ...]
    setup: str = ""
    code: str | None = None
    hidden_tests: tuple[str, ...] = ()
    plus: PlusTests | None = None
    _: KW_ONLY
    suite: str = "own"
    starter_code: str = ""
    # A whole file of tests. Its `check` is called on `entry_point`, and it can import the solution as `module`.
    test_program: str = ""
    entry_point: str | None = None
    module: str | None = None
    io_tests: tuple[IoTest, ...] = ()
    hidden_io_tests: tuple[IoTest, ...] = ()
    # Functions that `test_program` calls. They come from the task, so a solution cannot redefine them.
    helpers: str = ""
    # Runs before the solution, in its namespace. The tests get what it defines, even if the solution defines it too.
    preamble: str = ""
    call_tests: tuple[CallTest, ...] = ()
    hidden_call_tests: tuple[CallTest, ...] = ()
    compare: Compare = "lines"
    # Numbers in an output or in a call's result may differ by this much, absolutely or relatively.
    tolerance: float = 0
    # Source that defines `accepts(input, expected, got)`. It replaces the comparison of outputs, or of calls' results.
    checker: str = ""
    # `limits` replace the run's. `default_limits` come with a set's layout, and replace only the run's defaults.
    limits: TaskLimits = TaskLimits()
    default_limits: TaskLimits = TaskLimits()
    # Given only where the reference takes too long to measure on every run.
    reference_steps: int | None = None
    # A suite says so if its tests were all read, and only pass plain data in and compare what comes out. The isolated
    # judge then runs them as they are. Any other tests are examined first, and may get the shared judge.
    reviewed: bool = False

    def __post_init__(self) -> None:
        # Callers pass lists too, and a task must be hashable.
        for name in ("tests", "hidden_tests", "io_tests", "hidden_io_tests", "call_tests", "hidden_call_tests"):
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def graded_by(self) -> tuple[Tests, ...]:
        """The tests that decide the verdict, by kind. The asserts beside EvalPlus's inputs only go into prompts."""
        if self.plus:
            return (self.plus,)
        kinds: list[Tests] = []
        if self.tests or self.hidden_tests:
            kinds.append(Asserts(self.tests, self.hidden_tests, self.setup))
        if self.test_program:
            kinds.append(ProgramTests(self.test_program, self.setup))
        if self.is_script:
            kinds.append(IoTests(self.io_tests, self.hidden_io_tests))
        if self.call_tests or self.hidden_call_tests:
            kinds.append(CallTests(self.call_tests, self.hidden_call_tests))
        return tuple(kinds)

    def limits_under(self, run: Limits) -> Limits:
        """The limits for this task, in a run that has the limits `run`."""
        if self.limits == self.default_limits == TaskLimits():
            return run
        chosen = {name: value for name, value in asdict(run).items() if value != getattr(Limits(), name)}
        return replace(run, **self.default_limits.given() | chosen | self.limits.given())

    @property
    def all_io_tests(self) -> tuple[IoTest, ...]:
        return self.io_tests + self.hidden_io_tests

    @property
    def all_call_tests(self) -> tuple[CallTest, ...]:
        return self.call_tests + self.hidden_call_tests

    @property
    def tested_function(self) -> str | None:
        """The entry point, if the task or its plus tests name one."""
        return self.plus.entry_point if self.plus else self.entry_point

    @property
    def is_script(self) -> bool:
        """Whether a solution reads standard input and prints."""
        return bool(self.io_tests or self.hidden_io_tests)

    @property
    def base_failed(self) -> Literal[False] | None:
        """`base_passed` for a sample that ran no test. Only tasks with EvalPlus's inputs have a base score."""
        return False if self.plus else None

    def keys(self) -> KeysView[str]:
        return _MBPP_FIELDS.keys()

    def __iter__(self) -> Iterator[str]:
        return iter(_MBPP_FIELDS)

    def __getitem__(self, key: str) -> Any:
        value = getattr(self, _MBPP_FIELDS[key])
        return list(value) if isinstance(value, tuple) else value

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in _MBPP_FIELDS else default
