"""Rebuild what a results file was run on, and find where the file contradicts itself. Nothing is graded."""

from collections.abc import Iterator
from dataclasses import fields

from runner.core.errors import InputError
from runner.core.records import Graded, Reply, Turn
from runner.core.tasks import Task
from runner.core.text import counted, one_line
from runner.judges.choose import judge_for
from runner.pipeline.benchmark import Benchmark
from runner.results import model
from runner.results.model import Head, TaskResult
from runner.results.store import InconsistentResults, ResultsFile
from runner.results.summary import Tally
from runner.spec.loading import stored_spec
from runner.spec.model import EndpointSpec, FileSpec
from runner.suites import DATASETS, Dataset, content_hash, dataset_from_rows, load_dataset

_PROTECTIONS = ("seccomp", "landlock", "resource_limits", "no_capabilities", "not_root")


def stored_benchmark(head: Head) -> Benchmark:
    spec = stored_spec(head.spec)
    return Benchmark(spec, _dataset(head, spec.challenge_tests))


def _dataset(head: Head, challenge_tests: bool) -> Dataset:
    info = head.dataset
    if info.own_tasks is not None:
        whole_split = info.split_tasks if info.own_tasks_sha256 else None
        return dataset_from_rows(info.name, info.sha256, info.own_tasks, whole_split)
    if info.name not in DATASETS:
        raise InputError(
            f"The results name the unknown dataset {one_line(info.name, 60)}, and do not hold its tasks. "
            "If a newer mbpp-runner wrote them, upgrade."
        )
    return load_dataset(info.name, challenge_tests=challenge_tests)


def contradictions(results: ResultsFile, benchmark: Benchmark) -> Iterator[str]:
    """All that is wrong with the file, apart from its verdicts and its extracted code."""
    head = results.head
    tally = Tally.for_checking(head)
    yield from _in_dataset(head, benchmark)
    yield from _in_settings(head, benchmark)
    try:
        for stored in results.tasks():
            task = benchmark.tasks.get(stored.task_id)
            if task is None:
                yield f"task {stored.task_id} is not among the tasks that the spec chooses"
                continue
            yield from _in_task(head, stored, task, benchmark)
            for index, graded in enumerate(stored.samples):
                tally.add(task.task_id, graded, stored.note)
                problems = _in_sample(graded, task, benchmark)
                yield from (f"task {task.task_id}, sample {index}: {problem}" for problem in problems)
    except InconsistentResults as error:
        yield str(error)
    else:
        yield from _in_figures(head, tally, benchmark)


def _differs(what: str, stated: object, found: object) -> list[str]:
    return [] if stated == found else [f"{what}: the file says {stated}, but it is {found}"]


def _in_dataset(head: Head, benchmark: Benchmark) -> Iterator[str]:
    info, dataset, named = head.dataset, benchmark.dataset, benchmark.spec.dataset
    found = content_hash(dataset.by_id.values()) if dataset.own else dataset.sha256
    key = "own_tasks_sha256" if dataset.own and info.own_tasks_sha256 else "sha256"
    yield from _differs(f"dataset.{key}", getattr(info, key), found)
    if dataset.own and (info.name in DATASETS or isinstance(named, str)):
        # A file of version 1 could give its own tasks the name of a dataset that was added later.
        if head.schema_version > 1 or isinstance(named, str) or info.name in model.VERSION_1_DATASETS:
            yield f"dataset: the file brings its own tasks, but passes them off as {info.name}"
    elif isinstance(named, str):
        yield from _differs("spec.dataset", named, dataset.name)
    yield from _differs("benchmark", head.benchmark, benchmark.name)
    yield from _differs("dataset.split_tasks", info.split_tasks, benchmark.split_size)


def _in_settings(head: Head, benchmark: Benchmark) -> Iterator[str]:
    spec, environment = benchmark.spec, head.environment
    yield from _differs("name", head.name, spec.name)
    yield from _differs("about", head.about, spec.about)
    if head.schema_version > 1:
        yield from _differs("examples", list(head.examples), list(benchmark.example_ids))
    if head.grading_rules < 1 or (head.schema_version == 1 and head.grading_rules != 1):
        yield f"grading_rules: no file of version {head.schema_version} was graded under rules {head.grading_rules}"
    if environment.pinned and not (environment.image and all(map(environment.protections.get, _PROTECTIONS))):
        yield "environment.pinned: the file says so, but names no image or lacks a protection"
    if isinstance(spec.agent, EndpointSpec):
        from runner.agents.http.wire import could_be_sent

        if not could_be_sent(head.request, spec.agent):
            yield "request: these are not the parameters that the spec gives"
    elif head.request is not None and not benchmark.asks:
        yield "request: the file states one, but its spec asks no agent"


def _in_task(head: Head, stored: TaskResult, task: Task, benchmark: Benchmark) -> Iterator[str]:
    if (stored.text, tuple(stored.tests)) != (task.text, task.tests):
        yield f"task {task.task_id}: its text or tests are not the dataset's"
    if stored.prompt != benchmark.prompt_sent(task):
        yield f"task {task.task_id}: the prompt is not the one that the spec gives"
    if head.grading_rules == benchmark.rules:
        yield from _differs(f"task {task.task_id}, judge", stored.judge, judge_for(task))


def _in_sample(graded: Graded, task: Task, benchmark: Benchmark) -> Iterator[str]:
    turns, allowed = graded.turns, benchmark.spec.turns
    if (allowed > 1) != bool(turns) or len(turns) > allowed:
        yield f"it has {counted(len(turns), 'stored turn')}, and the spec has turns: {allowed}"
    if turns and turns[-1] != Turn(graded.reply, graded.code, graded.verdict):
        yield "its own fields are not those of its last turn"
    if not all(turn.feedback and turn.reply.is_answer for turn in turns[:-1]):
        yield "a turn follows one that ended the conversation"
    for answer in turns[:-1]:
        yield from _in_reply(answer.reply, answer.code, task, benchmark)
    yield from _in_reply(graded.reply, graded.code, task, benchmark)


def _in_reply(reply: Reply, code: str, task: Task, benchmark: Benchmark) -> Iterator[str]:
    agent = benchmark.spec.agent
    if benchmark.asks and reply.raw == benchmark.spec.gives_programs:
        yield (
            "an agent's program went through extraction" if reply.raw else "an agent's reply was run without extraction"
        )
    if agent == "reference" and reply.text != task.code:
        yield "the reply is not the reference solution"
    if reply.prompt_too_long and (reply.text or code):
        yield "it has a reply, although its prompt was refused as too long"
    if not reply.is_answer and not benchmark.spec.endpoint:
        yield "it is marked as refused, although no endpoint was asked"


def _in_figures(head: Head, tally: Tally, benchmark: Benchmark) -> Iterator[str]:
    spec, from_file = benchmark.spec, isinstance(benchmark.spec.agent, FileSpec)
    planned = list(tally.counts if from_file else benchmark.tasks)
    full = dict.fromkeys(planned, spec.samples) == {key: count.samples for key, count in tally.counts.items()}
    # Only the results say which samples a samples file had.
    complete = head.summary.complete and bool(planned) if from_file else full
    tasks_unknown = from_file and not complete
    may_be_whole = tasks_unknown and not head.dataset.own_tasks_sha256
    # A samples file may have every task, and still be from a run that was cut short.
    partial = (from_file and head.summary.partial) or (not may_be_whole and benchmark.is_partial(planned))
    protocol = benchmark.protocol(planned, head.grading_rules, head.environment)
    for name in (each.name for each in fields(protocol)):
        if not (tasks_unknown and name in ("tasks", "fingerprint")):
            yield from _differs(f"protocol.{name}", getattr(head.protocol, name), getattr(protocol, name))
    summary = tally.summary(pass_at=spec.pass_at, complete=complete, partial=partial)
    for name in (each.name for each in fields(summary)):
        yield from _differs(f"summary.{name}", getattr(head.summary, name), getattr(summary, name))
    yield from _differs("replies_digest", head.replies_digest, tally.replies_digest())
    yield from _differs("digest", head.digest, tally.digest())
