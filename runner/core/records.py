"""The frozen records that cross the boundaries between stages."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from runner.core.statuses import Status
from runner.core.tasks import TaskId

NearMiss = Literal["float_rounding", "order", "container_type"]
_OUT_OF_TOKENS = (
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_length",
    "model_context_window_exceeded",
    "reasoning_deadline_exceeded",
)
JudgeKind = Literal["isolated", "shared"]

# The only third-party packages that a solution can import. sympy needs mpmath.
SOLUTION_LIBRARIES = ("mpmath", "numpy", "scipy", "sortedcontainers", "sympy")
Api = Literal["chat", "completions", "responses", "anthropic", "json"]
Reasoning = Literal["auto", "open"]


@dataclass(frozen=True, slots=True)
class Exchange:
    """An earlier turn of a conversation: what the agent replied, and the feedback that it then got."""

    reply: str
    feedback: str


@dataclass(frozen=True, slots=True)
class Prompt:
    """`added_stop` are stop strings that a preset gained after its release. Hashes leave them out, so they hold."""

    text: str
    system: str | None = None
    stop: tuple[str, ...] = ()
    added_stop: tuple[str, ...] = field(default=(), compare=False)
    history: tuple[Exchange, ...] = ()

    @property
    def all_stop(self) -> tuple[str, ...]:
        return self.stop + self.added_stop


@dataclass(frozen=True, slots=True)
class Request:
    """One sample to ask for. `index` counts the samples of a task from 0.

    `preset_stop` says that the prompt's stop strings are a preset's, not ones that the user asked to send.
    """

    task_id: TaskId
    index: int
    prompt: Prompt
    seed: int
    preset_stop: bool = False

    @property
    def turn(self) -> int:
        return len(self.prompt.history) + 1


@dataclass(frozen=True, slots=True)
class Reply:
    """What an agent answered. `raw` text goes through extraction; other text is a program, run as it is.

    `refusal` is why the provider would not give this sample, which then counts as not passed. `log` is the end of a
    command's output, and `checks` is how often the agent called `env.check`. `source_passed` is the verdict that a
    samples file stated, which enters no score and no digest.
    """

    text: str
    raw: bool = True
    prompt_too_long: bool = False
    finish_reason: str | None = None
    model: str | None = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning: str | None = None
    refusal: str | None = None
    cost: float | None = None
    transcript: str | None = None
    log: str | None = None
    checks: int | None = None
    source_passed: bool | None = None

    @property
    def is_answer(self) -> bool:
        """False if the provider gave no text to grade."""
        return not self.prompt_too_long and self.refusal is None

    @property
    def truncated(self) -> bool:
        """Whether a limit on tokens cut the reply off."""
        return self.finish_reason in _OUT_OF_TOKENS


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a sample failed. `cause` is a sentence, and `test` is the first test that failed, shortened.

    if failure := verdict.failure:
        print(failure.test, failure.got, failure.expected)
    """

    cause: str
    test: str | None = None
    got: str | None = None
    expected: str | None = None
    exception: str | None = None
    line: int | None = None
    near_miss: NearMiss | None = None
    by_clock: bool = False


@dataclass(frozen=True, slots=True)
class Verdict:
    """The grade of one sample.

        verdict.passed, verdict.status  # (False, "wrong_answer")

    `base_passed` is set for MBPP+ and HumanEval+. `tests` is set by `per_test=True`, and says which tests passed;
    `test_steps` then has the steps that each took.
    """

    status: Status
    failure: Failure | None = None
    base_passed: bool | None = None
    tests: list[bool] | None = field(default=None, hash=False)
    test_steps: list[int] | None = field(default=None, hash=False, compare=False)
    # A pass used over a third of a real clock's limit. That varies between runs, so no sample stores it.
    near_clock: bool = field(default=False, compare=False)

    @property
    def passed(self) -> bool:
        return self.status == "passed"


@dataclass(frozen=True, slots=True)
class Turn:
    """One reply of a conversation. `verdict` is on all the tests; `feedback` is None if the conversation ended."""

    reply: Reply
    code: str
    verdict: Verdict
    feedback: str | None = None


@dataclass(frozen=True, slots=True)
class Graded:
    """A sample as results hold it. In a run with several turns, its own fields are the last turn's."""

    reply: Reply
    code: str
    verdict: Verdict
    turns: tuple[Turn, ...] = ()


@dataclass(frozen=True, slots=True)
class Environment:
    """Where grading ran. `behaviour` is a hash of probes of the interpreter: float functions, set order.

    `source` is the hash of the grader's source, and `commit` its git commit. Results before version 3 have neither.
    """

    pinned: bool
    image: dict[str, str] | None
    runner: str
    python: str
    libraries: dict[str, str]
    architecture: str
    protections: dict[str, bool | int]
    behaviour: str
    hash_seed: int = 0
    source: str | None = None
    commit: str | None = None


_FAILURE_DEFAULTS = {field.name: field.default for field in fields(Failure)}


def verdict_to_json(verdict: Verdict) -> dict[str, Any]:
    """Fields that hold their default are left out."""
    data: dict[str, Any] = {"passed": verdict.passed, "status": verdict.status}
    if verdict.base_passed is not None:
        data["base_passed"] = verdict.base_passed
    if failure := verdict.failure:
        data["failure"] = {
            name: value for name, default in _FAILURE_DEFAULTS.items() if (value := getattr(failure, name)) != default
        }
    if verdict.tests is not None:
        data["tests"] = verdict.tests
    if verdict.test_steps is not None:
        data["test_steps"] = verdict.test_steps
    return data


def verdict_from_json(data: dict[str, Any]) -> Verdict:
    """`data` may hold other keys too, as a sample of a results file does."""
    failure = Failure(**data["failure"]) if "failure" in data else None
    return Verdict(data["status"], failure, data.get("base_passed"), data.get("tests"), data.get("test_steps"))
