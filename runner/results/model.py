"""The parts of a results file."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from runner.core.records import Environment, Graded, JudgeKind, Prompt
from runner.core.statuses import Status
from runner.core.tasks import TaskId
from runner.suites import SUITES, Suite, suite_of

SCHEMA_VERSION = 3

# Released files depend on what is particular to version 1, so it never changes.
VERSION_1_SCHEMA = "results.v1"
VERSION_1_DATASETS = ("mbpp", "mbpp-sanitized", "mbpp-plus", "demo")
# Its summaries counted only these as truncated.
VERSION_1_OUT_OF_TOKENS = ("length", "max_tokens")


@dataclass(frozen=True, slots=True)
class Protocol:
    """Hashes of what makes runs comparable. `fingerprint` covers the first three."""

    tasks: str
    prompts: str
    grading: str
    fingerprint: str
    runtime: str


@dataclass(frozen=True, slots=True)
class DatasetInfo:
    """Which data was graded. `own_tasks` embeds a user's own rows, so that the results can be verified alone.

    A partial run embeds only the rows that it needs. Then `own_tasks_sha256` is their hash.
    """

    name: str
    sha256: str
    split_tasks: int
    own_tasks: Iterable[dict[str, Any]] | None = None
    own_tasks_sha256: str | None = None


@dataclass(frozen=True, slots=True)
class Tokens:
    prompt: int
    completion: int


@dataclass(frozen=True, slots=True)
class SourceVerdicts:
    """How many samples the samples file itself passes, and on how many we differ from it."""

    passed: int
    differ: int


@dataclass(frozen=True, slots=True)
class Summary:
    """The scores. Maps are keyed by k as text; the `base_` ones exist for MBPP+ and HumanEval+ only.

    `lost` has our statuses for the samples that only the samples file passes. `failed_with_note` counts the failures
    on tasks with a known fault.
    """

    complete: bool
    partial: bool
    tasks: int
    samples: int
    pass_at: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    statuses: dict[Status, int]
    decided_by_clock: int
    near_misses: int
    truncated: int
    tokens: Tokens | None
    base_pass_at: dict[str, float] | None = None
    base_intervals: dict[str, tuple[float, float]] | None = None
    pass_by_turn: list[float] | None = None
    tokens_by_turn: list[Tokens | None] | None = None
    cost: float | None = None
    checks: int | None = None
    source: SourceVerdicts | None = None
    lost: dict[Status, int] | None = None
    failed_with_note: int | None = None


@dataclass(frozen=True, slots=True)
class RegradedFrom:
    """The results whose replies were graded again."""

    digest: str
    grading_rules: int
    pass_at: dict[str, float]


@dataclass(frozen=True, slots=True)
class Head:
    """All of a results file but its tasks. `request` holds the parameters that were sent with every prompt."""

    name: str
    benchmark: str
    created: str
    spec: dict[str, Any]
    dataset: DatasetInfo
    grading_rules: int
    request: dict[str, Any] | None
    protocol: Protocol
    environment: Environment
    summary: Summary
    warnings: tuple[str, ...]
    replies_digest: str
    digest: str
    about: dict[str, Any] | None = None
    regraded_from: RegradedFrom | None = None
    # The ids of the few-shot examples. Version 1 did not record them.
    examples: tuple[TaskId, ...] = ()
    # The warnings that say how the replies were obtained, which grading them again could not find out.
    source_notes: tuple[str, ...] = ()
    # The version of the file that was read. Files are always written in the newest.
    schema_version: int = SCHEMA_VERSION


@dataclass(frozen=True, slots=True)
class TaskResult:
    """One task and its samples. `prompt` is None when the replies were made elsewhere, and `judge` in version 1."""

    task_id: TaskId
    text: str
    tests: tuple[str, ...]
    prompt: Prompt | None
    samples: Iterable[Graded]
    judge: JudgeKind | None = None
    # One line on a known fault of the task.
    note: str | None = None


def suite_of_run(head: Head) -> Suite:
    return SUITES["own"] if head.dataset.own_tasks is not None else suite_of(head.dataset.name)


def agent_kind(head: Head) -> str:
    """One of reference, python, file, command and endpoint."""
    agent = head.spec.get("agent")
    return (
        next((key for key in ("file", "command", "python") if key in agent), "endpoint")
        if isinstance(agent, dict)
        else str(agent)
    )


def from_a_file(head: Head) -> bool:
    """Whether the replies were made elsewhere, so that nothing is known of their prompts."""
    return agent_kind(head) == "file"


def is_reference(head: Head) -> bool:
    return agent_kind(head) == "reference"


def upgraded_head(head: dict[str, Any]) -> dict[str, Any]:
    """A head of version 1, with the fields that version 2 requires. All else that came later is optional."""
    return head | {
        "about": None,
        "regraded_from": None,
        "examples": [],
        "source_notes": [warning for warning in head["warnings"] if warning.startswith("Left out ")],
        "environment": head["environment"] | {"hash_seed": 0},
    }
