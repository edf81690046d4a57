"""Get replies, grade them, and write the results. `run`, `grade`, `regrade` and `Harness` all come through here."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from runner.agents.protocol import Agent
from runner.core.errors import IncompleteError, InputError
from runner.core.log import Progress
from runner.core.records import Reply, Verdict
from runner.core.tasks import Task, TaskId, id_order
from runner.core.text import counted, one_line
from runner.diagnosis import Diagnosis
from runner.files.spilled import SpilledList
from runner.judges.choose import judge_for
from runner.pipeline.benchmark import Benchmark, verdict_without_answer
from runner.pipeline.sources import Options as Options
from runner.pipeline.sources import References, SamplesFile, Source
from runner.results import folder, store
from runner.results.folder import JOURNAL_FILE
from runner.results.model import DatasetInfo, Head, TaskResult, agent_kind
from runner.results.progress import Answer, Spool, SpoolPosition, Tracker, open_spool, progress_file
from runner.results.summary import USUAL_KS, Tally
from runner.spec.loading import public_spec
from runner.spec.model import FileSpec, Spec
from runner.suites import Dataset, content_hash
from runner.suites.registry import note_on
from runner.workers.pools import Pool, grade_stream, open_pool, prepare_expected, self_check

_NAMED = 20

NO_LANDLOCK = (
    "This kernel has no Landlock, so solutions cannot write files, and one that calls the C library could read "
    "yours. The run is recorded as not pinned."
)

_NEAR_CLOCK = "{} used over a third of the time limit, and may fail on a slower machine. Raise sandbox.cpu_seconds."
_log = logging.getLogger(__name__)


def grade_references(benchmark: Benchmark, pool: Pool, task_ids: Iterable[TaskId]) -> Iterable[tuple[TaskId, Verdict]]:
    tasks = (benchmark.tasks[task_id] for task_id in task_ids)
    jobs = ((task.task_id, task, benchmark.code(task, Reply(task.code, raw=False))) for task in tasks if task.code)
    return grade_stream(pool, jobs, benchmark.spec.sandbox)


def reference_warnings(verdicts: Iterable[tuple[TaskId, Verdict]]) -> list[str]:
    causes = {task_id: verdict.failure.cause for task_id, verdict in verdicts if verdict.failure}
    if not causes:
        return []
    ids = sorted(causes, key=id_order)
    named = ", ".join(f"task {one_line(str(task_id), 30)}" for task_id in ids[:_NAMED]) + ", ..." * (len(ids) > _NAMED)
    return [
        f"The reference solution fails its own tests in {counted(len(ids), 'task')}, so right solutions may fail there "
        f"too: {named}. The first: {one_line(causes[ids[0]], 150)}. Correct the tests or the reference."
    ]


def summarise(source: Source, spool: Spool, pool: Pool, warnings: list[str], *, usual_k: bool) -> Head:
    benchmark, environment = source.benchmark, pool.environment()
    spec, dataset = benchmark.spec, benchmark.dataset
    protocol = benchmark.protocol(list(source.counts), benchmark.rules, environment)
    tally, diagnosis = Tally(protocol.fingerprint, spec.turns), Diagnosis(spec, pool)
    for task_id, samples in spool.tasks():
        task = benchmark.tasks[task_id]
        prompt = benchmark.prompt_sent(task)
        for graded in samples:
            tally.add(task_id, graded, note_on(dataset, task_id))
            diagnosis.see(task, prompt, graded)
    usual = [k for k in USUAL_KS if usual_k and k <= min(source.counts.values())]
    pass_at = sorted({*spec.pass_at, *usual})
    graded_counts = {task_id: count.samples for task_id, count in tally.counts.items()}
    complete = source.has_all and graded_counts == source.counts
    is_partial = source.cut_short or benchmark.is_partial(source.counts)
    unconfined = [] if environment.protections["landlock"] else [NO_LANDLOCK]
    return Head(
        name=spec.name,
        benchmark=benchmark.name,
        created=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        spec=public_spec(spec) | {"pass_at": pass_at},
        dataset=_dataset_info(benchmark, source.counts),
        grading_rules=benchmark.rules,
        request=source.parameters,
        protocol=protocol,
        environment=environment,
        summary=tally.summary(pass_at=pass_at, complete=complete, partial=is_partial),
        warnings=(*source.warnings, *warnings, *diagnosis.warnings(), *unconfined),
        replies_digest=tally.replies_digest(),
        digest=tally.digest(),
        about=spec.about,
        regraded_from=source.regraded_from,
        examples=benchmark.example_ids,
        source_notes=tuple(source.warnings),
    )


def _described(benchmark: Benchmark, task_id: TaskId) -> TaskResult:
    task = benchmark.tasks[task_id]
    return TaskResult(task_id, task.text, task.tests, None, (), note=note_on(benchmark.dataset, task_id))


def _dataset_info(benchmark: Benchmark, task_ids: Iterable[TaskId]) -> DatasetInfo:
    dataset = benchmark.dataset
    if not dataset.own:
        return DatasetInfo(dataset.name, dataset.sha256, benchmark.split_size)
    tasks = benchmark.tasks_to_store(task_ids)
    rows = SpilledList(map(dataset.suite.task_to_row, tasks.values()))
    is_whole = dataset.whole_split is None and len(tasks) == len(dataset.by_id)
    part_hash = None if is_whole else content_hash(tasks.values())
    return DatasetInfo(dataset.name, dataset.sha256, benchmark.split_size, rows, part_hash)


def write(out: Path, head: Head, source: Source, spool: Spool) -> Path | None:
    """Returns where the folder's earlier results are kept, if they had to be."""
    benchmark = source.benchmark

    def tasks() -> Iterator[TaskResult]:
        for task_id, samples in spool.tasks():
            task = benchmark.tasks[task_id]
            prompt, judge = benchmark.prompt_sent(task), judge_for(task)
            yield replace(_described(benchmark, task_id), prompt=prompt, samples=samples, judge=judge)

    path, finished = out / store.FILE_NAME, out / f".{store.FILE_NAME}.new.tmp"
    try:
        store.write_results(finished, head, tasks())
        kept = None if _can_replace(path, head, source.resumed) else folder.set_aside(out, (store.FILE_NAME,))
        finished.replace(path)
    except OSError as error:
        raise folder.write_failure(path, error) from None
    return kept


def _can_replace(path: Path, new: Head, resumed: int) -> bool:
    """Whether the new results hold all that the file does: it has the same input, or this run resumed it."""
    try:
        old = store.ResultsFile(path).head
    except InputError:
        return False
    if _identity(old) != _identity(new):
        return False
    was_resumed = not old.summary.complete and old.summary.samples <= min(resumed, new.summary.samples)
    return was_resumed or (old.digest, old.request) == (new.digest, new.request)


def _identity(head: Head) -> tuple[object, ...]:
    return head.name, agent_kind(head), head.protocol, head.environment.pinned, head.regraded_from


@dataclass(frozen=True, slots=True)
class FinishedRun:
    """`stopped_by` says why a run is incomplete. `kept` is where the folder's earlier results were moved."""

    path: Path
    head: Head
    stopped_by: str | None
    kept: Path | None = None


def run(
    spec: Spec,
    out: Path,
    options: Options,
    progress: Progress,
    *,
    agent: Agent | None = None,
    dataset: Dataset | None = None,
) -> FinishedRun:
    """Generate, grade and write `out/results.json`. `agent` serves a spec whose agent is in Python."""
    with ExitStack() as stack:
        # First, so that the workers start while the inputs are read.
        pool = stack.enter_context(closing(open_pool(options.workers, spec.ray)))
        source = _open_source(stack, Benchmark(spec, dataset), agent, progress)
        return score(source, pool, out, options, progress)


def score(source: Source, pool: Pool, out: Path, options: Options, progress: Progress) -> FinishedRun:
    """Grade all that `source` gives, and write `out/results.json`."""
    benchmark = source.benchmark
    self_check(pool, benchmark.spec.sandbox)
    _log.info("grading %s under rules %d on %d workers", benchmark.name, benchmark.rules, pool.workers)
    if layouts := benchmark.dataset.layouts:
        progress.say(f"Reading {benchmark.dataset.name} in the layout of {' and '.join(layouts)}.")
    source.warnings += benchmark.dataset.warnings
    if not pool.environment().protections["landlock"]:
        progress.say(f"Warning: {NO_LANDLOCK}")
    with ExitStack() as stack:
        stack.enter_context(folder.hold(out))
        if options.fresh and (old := folder.set_aside(out, (JOURNAL_FILE, store.FILE_NAME))):
            progress.say(f"The earlier run is kept as {old}.")
        # Before any request, since wrong tests would waste them all.
        by_references = benchmark.spec.agent == "reference"
        to_check = source.counts if benchmark.dataset.own and not by_references else ()
        warnings = reference_warnings(grade_references(benchmark, pool, to_check))
        if warnings and benchmark.asks:
            progress.say(f"Warning: {warnings[0]}")
        source.begin(stack, out, pool, options)
        spool = stack.enter_context(open_spool(out, benchmark.tasks, keep_turns=benchmark.spec.turns > 1))
        so_far = None
        if benchmark.asks:
            empty = summarise(source, spool, pool, warnings, usual_k=False)
            so_far = stack.enter_context(progress_file(out, empty, partial(_described, benchmark)))
        else:
            (out / folder.PROGRESS_FILE).unlink(missing_ok=True)
        prepare_expected(pool, (benchmark.tasks[task_id] for task_id in source.counts), progress)
        try:
            progress.begin(benchmark.name, sum(source.counts.values()))
            warnings += _grade(pool, source, spool, Tracker(progress, so_far))
        except IncompleteError as error:
            source.stopped_by = str(error)
        if benchmark.dataset.own and by_references:
            warnings += reference_warnings((key, each.verdict) for key, samples in spool.tasks() for each in samples)
        head = summarise(source, spool, pool, warnings, usual_k=options.usual_k)
        kept = write(out, head, source, spool)
        _log.info("wrote %d samples to %s", head.summary.samples, out / store.FILE_NAME)
        return FinishedRun(out / store.FILE_NAME, head, None if head.summary.complete else source.stopped_by, kept)


def _open_source(stack: ExitStack, benchmark: Benchmark, agent: Agent | None, progress: Progress) -> Source:
    wanted = benchmark.spec.agent
    if isinstance(wanted, FileSpec):
        return SamplesFile(benchmark, wanted)
    if wanted == "reference":
        return References(benchmark)
    from runner.pipeline.agent_source import AgentSource, open_agent

    return AgentSource(benchmark, stack.enter_context(agent or open_agent(benchmark.spec)), progress)


def _grade(pool: Pool, source: Source, spool: Spool, tracker: Tracker) -> list[str]:
    """Returns its warnings."""
    benchmark, near_clock = source.benchmark, 0

    def new_programs() -> Iterator[tuple[int, Task, str]]:
        """Each program that needs a verdict, by its number in the spool."""
        for task_id, index, answer in source.samples():
            task, answers = benchmark.tasks[task_id], []
            turns = [(answer, None)] if isinstance(answer, Reply) else answer
            for turn, (reply, feedback) in enumerate(turns, 1):
                code = benchmark.code(task, reply)
                number, is_new = spool.put(SpoolPosition(task_id, index, turn, len(turns)), reply, code, feedback)
                answers.append(Answer(number, reply, code, feedback))
                if is_new and reply.is_answer:
                    yield number, task, code
                elif is_new:
                    spool.settle(number, verdict := verdict_without_answer(task, reply))
                    tracker.settle(number, verdict)
            tracker.add(task_id, index, answers)

    for number, verdict in grade_stream(pool, new_programs(), benchmark.spec.sandbox, tracker.settle):
        spool.settle(number, verdict)
        near_clock += verdict.near_clock
    return [_NEAR_CLOCK.format(counted(near_clock, "passing solution"))] if near_clock else []
