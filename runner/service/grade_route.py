"""POST /v1/grade."""

import time
from dataclasses import fields, replace
from itertools import islice
from typing import Annotated, Any, Self

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from runner.api.lookup import Screening, TaskLookup, UnusableTask, read_task, source_length
from runner.core.errors import InputError
from runner.core.records import Failure, Reasoning, Reply, verdict_to_json
from runner.core.statuses import Status
from runner.core.tasks import Limits, Task
from runner.core.text import shorten, well_formed
from runner.service.grading import (
    MAX_SAMPLE_LIMITS,
    MAX_TESTS,
    MOST_EXPANSION,
    PROBLEMS,
    Grading,
    check_source_length,
    json_answer,
    prepare,
)
from runner.service.scheduler import Work
from runner.suites.programs import program_of

_DEFAULT, _MOST = Limits(), MAX_SAMPLE_LIMITS
_EXAMPLE: dict[str, Any] = {
    "samples": [{"task": {"test_list": ["assert inc(1) == 2"]}, "solution": "inc = lambda n: n + 1"}]
}
_MAX_KEYS = 100
_KEYS_NAMED = 10
_WARNING_CHARACTERS = 400
# Of processor time, in which a request's rows are unpacked. No Python is parsed in it.
_READING_SECONDS = 3
_RECORD = TypeAdapter(Task)


class _KnownKeys(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_few_keys(cls, given: object) -> object:
        # Each unknown key would become an error of its own.
        if isinstance(given, dict) and len(given) > _MAX_KEYS:
            raise ValueError(f"the keys are {', '.join(cls.model_fields)}")
        return given


class SampleLimits(_KnownKeys):
    """What each sample may use."""

    model_config = ConfigDict(strict=True, frozen=True)

    steps: int = Field(default=_DEFAULT.steps, ge=1, le=_MOST.steps)
    memory_mb: int = Field(default=_DEFAULT.memory_mb, ge=32, le=_MOST.memory_mb)
    cpu_seconds: float = Field(default=_DEFAULT.cpu_seconds, gt=0, le=_MOST.cpu_seconds)


class Sample(BaseModel):
    """One of `task_id`, `task` and `record`, with either `response` or `solution`. Other keys get a warning."""

    model_config = ConfigDict(extra="allow")

    task_id: Annotated[StrictInt | StrictFloat | StrictStr | None, Field(description="A task of the dataset.")] = None
    task: Annotated[dict[str, Any] | None, Field(max_length=1000, description="A row of your own tasks.")] = None
    record: Annotated[dict[str, Any] | None, Field(description="For the Python client: the fields of a Task.")] = None
    dataset: Annotated[str | None, Field(description="Replaces the request's dataset for this sample.")] = None
    limits: Annotated[SampleLimits | None, Field(description="Replace the request's limits for this sample.")] = None
    response: Annotated[str | None, Field(description="A raw reply, from which the code is extracted.")] = None
    solution: Annotated[str | None, Field(description="A program, run as it is.")] = None

    @property
    def text(self) -> str:
        return self.response or self.solution or ""

    @model_validator(mode="after")
    def _has_one_task_and_one_text(self) -> Self:
        if sum(given is not None for given in (self.task_id, self.task, self.record)) != 1:
            raise ValueError("give either task_id or task")
        if (self.response is None) == (self.solution is None):
            raise ValueError("give either response (a raw reply) or solution (a program)")
        return self


class GradeRequest(_KnownKeys):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    samples: Annotated[list[Sample], Field(fail_fast=True)]
    dataset: Annotated[str | None, Field(description="Where ids are looked up. Default: the server's.")] = None
    per_test: Annotated[StrictBool, Field(description="Run every test, also after a failure.")] = False
    reasoning: Annotated[Reasoning, Field(description="open: replies begin inside their reasoning.")] = "auto"
    limits: SampleLimits = SampleLimits()
    preamble: Annotated[StrictStr, Field(description="Code that runs before every solution.")] = ""
    skip_unusable: Annotated[StrictBool, Field(description="A task that cannot be graded gets null.")] = False
    isolated_only: Annotated[StrictBool, Field(description="A task that needs the shared judge is unusable.")] = False


class SampleVerdict(BaseModel):
    passed: bool
    status: Status
    failure: Failure | None = None
    base_passed: Annotated[bool | None, Field(description="For MBPP+ and HumanEval+: the original tests.")] = None
    tests: Annotated[list[bool] | None, Field(description="With per_test: whether each test passed.")] = None
    test_steps: Annotated[list[int] | None, Field(description="With per_test: the steps that each test took.")] = None


class GradeAnswer(BaseModel):
    verdicts: Annotated[list[SampleVerdict | None], Field(description="One for each sample, in order.")]
    warnings: Annotated[list[str], Field(description="What was skipped or not read, if anything.")] = []


def add_grade_route(app: FastAPI, grading: Grading) -> None:
    # A larger batch could never enter the queue.
    max_batch = min(grading.settings.max_batch, grading.settings.max_queue)

    async def refuse_a_large_batch(request: Request) -> None:
        """FastAPI calls this before it validates the samples."""
        body = await request.json() if await request.body() else None
        if isinstance(body, dict) and isinstance(body.get("samples"), list) and len(body["samples"]) > max_batch:
            raise HTTPException(413, f"A batch may have {max_batch:,} samples. Split it, or raise --max-batch.")

    @app.post("/v1/grade", response_model=GradeAnswer, responses=PROBLEMS, dependencies=[Depends(refuse_a_large_batch)])
    async def grade(body: GradeRequest, request: Request) -> Response:
        """Grade a batch of samples."""
        with grading.place_in_queue(len(body.samples), may_refuse=True):
            names = {sample.dataset or body.dataset for sample in body.samples if sample.task_id is not None}
            datasets = {name: await grading.datasets.open(name) for name in names}
            batch = _Batch(body, datasets, grading.settings.max_decoded_bytes)
            work = await prepare(_size_once_read(body, await request.body()), batch.work)
            verdicts: list[object] = [None] * len(body.samples)
            body.samples.clear()
            outcomes = await grading.grade(request, list(work.values()))
        for number, outcome in zip(work, outcomes, strict=True):
            if isinstance(outcome, InputError):
                batch.skip(number, outcome)
            else:
                verdicts[number] = verdict_to_json(outcome)
        return json_answer({"verdicts": verdicts} | ({"warnings": batch.warnings} if batch.warnings else {}))


def _size_once_read(body: GradeRequest, text: bytes) -> int:
    # LiveCodeBench's packed tests begin with these letters.
    return len(text) * (MOST_EXPANSION if b'"eJ' in text else 1) + len(body.preamble) * len(body.samples)


class _Batch:
    """Turns one request's samples into work, and gathers the warnings."""

    def __init__(self, body: GradeRequest, datasets: dict[str | None, tuple[str, TaskLookup]], max_bytes: int) -> None:
        self._body, self._datasets, self._max_bytes = body, datasets, max_bytes
        self._screening = Screening(body.preamble, body.isolated_only)
        self.warnings: list[str] = []

    def work(self) -> dict[int, Work]:
        """By the sample's place in the request. Every size is checked before any Python is parsed."""
        check_source_length(len(self._body.preamble), "The preamble")
        self._warn_of_unknown_keys()
        work = {}
        for number, (dataset, task) in self._tasks().items():
            try:
                work[number] = self._work_of(self._body.samples[number], dataset, self._screening.admit(task))
            except UnusableTask as error:
                self.skip(number, error)
        return work

    def skip(self, number: int, error: InputError) -> None:
        if not self._body.skip_unusable:
            cause = shorten(str(error), _WARNING_CHARACTERS)
            raise InputError(f"samples[{number}]: {cause} With skip_unusable, the other samples are graded.")
        self._warn(number, str(error))

    def _warn(self, number: int, text: str) -> None:
        self.warnings.append(f"samples[{number}]: {shorten(text, _WARNING_CHARACTERS)}")

    def _warn_of_unknown_keys(self) -> None:
        keys = dict.fromkeys(key for each in self._body.samples for key in islice(each.model_extra or (), _KEYS_NAMED))
        if named := ", ".join(shorten(key, 30) for key in islice(keys, _KEYS_NAMED)):
            self.warnings.append(f"These keys of a sample are not read: {named}. Tests and their settings go in task.")

    def _tasks(self) -> dict[int, tuple[str | None, Task]]:
        """Each with the name of its dataset, if it has one."""
        samples, size, deadline = self._body.samples, 0, time.thread_time() + _READING_SECONDS
        tasks: dict[int, tuple[str | None, Task]] = {}
        for number, sample in enumerate(samples):
            check_source_length(len(sample.text), f"The text of samples[{number}]")
            size += len(self._body.preamble)
            if number and (size > self._max_bytes or time.thread_time() > deadline):
                raise HTTPException(413, "The tasks of this batch are too large to read at once. Send fewer.")
            try:
                if sample.task_id is not None:
                    dataset, lookup = self._datasets[sample.dataset or self._body.dataset]
                    tasks[number] = dataset, lookup.find(sample.task_id)
                elif number - 1 in tasks and sample.task and _is_same(sample.task, samples[number - 1].task):
                    tasks[number] = tasks[number - 1]
                else:
                    tasks[number] = None, self._own_task(sample, number)
                    size += len(repr(tasks[number]))
            except UnusableTask as error:
                self.skip(number, error)
        return tasks

    def _work_of(self, sample: Sample, dataset: str | None, task: Task) -> Work:
        body, reply = self._body, Reply(well_formed(sample.text), raw=sample.response is not None)
        own_limits = sample.limits.model_dump(exclude_unset=True) if sample.limits else {}
        limits = Limits(**body.limits.model_dump() | own_limits)
        if dataset is None:
            _check_limits(task, limits)
        return Work(task, program_of(task, reply, reasoning=body.reasoning), limits, body.per_test, dataset)

    def _own_task(self, sample: Sample, number: int) -> Task:
        what = f"The task of samples[{number}]"
        if sample.record is not None:
            task = _from_record(sample.record, what)
        else:
            reading = read_task(sample.task or {}, max_bytes=self._max_bytes)
            task = reading.task
            for warning in reading.warnings:
                self._warn(number, warning)
        check_source_length(source_length(task), what)
        _check_test_count(sum(len(getattr(kind, "all", ())) for kind in task.graded_by), what)
        return task


def _is_same(row: object, other: object) -> bool:
    """A trainer repeats a task for each of its completions. Equality alone would take 1 for 1.0 and for true."""
    return row == other and repr(row) == repr(other)


def _from_record(record: dict[str, Any], what: str) -> Task:
    if record.get("plus"):
        raise UnusableTask("EvalPlus's tasks are graded only as published. Give `dataset` and `task_id`.")
    if unknown := record.keys() - {each.name for each in fields(Task)}:
        raise InputError(f"{what} has the unknown field {shorten(min(unknown), 30)}. Upgrade the server.")
    _check_test_count(sum(len(value) for value in record.values() if isinstance(value, list)), what)
    try:
        # The judge trusts the tests of a reviewed task, and a client's must never pass for those.
        return replace(_RECORD.validate_python(record), suite="own", reviewed=False)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{what}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def _check_test_count(count: int, what: str) -> None:
    if count > MAX_TESTS:
        raise HTTPException(413, f"{what} may have {MAX_TESTS:,} tests.")


def _check_limits(task: Task, limits: Limits) -> None:
    if not 0 <= (task.reference_steps or 0) <= _MOST.steps:
        raise UnusableTask(f"reference_steps must be from 0 to {_MOST.steps:,}.")
    wanted = task.limits_under(limits)
    for name in ("steps", "memory_mb", "cpu_seconds"):
        if not 0 < getattr(wanted, name) <= getattr(_MOST, name):
            raise UnusableTask(f"On a server, limits.{name} must be above 0 and at most {getattr(_MOST, name):,}.")
