"""Grade the replies in a results file again: to verify all that it claims, or to write it anew under today's rules."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from runner.core.errors import InputError
from runner.core.log import Progress
from runner.core.records import Graded, Turn, Verdict
from runner.core.source import GraderId, this_grader
from runner.core.tasks import Limits, Task, TaskId
from runner.core.text import counted, one_line
from runner.pipeline.benchmark import Benchmark, verdict_without_answer
from runner.pipeline.consistency import contradictions, stored_benchmark
from runner.pipeline.run import FinishedRun, score
from runner.pipeline.sources import Options, Sample, Source
from runner.pipeline.turns import wrong_feedback
from runner.results import summary
from runner.results.corrections import Correction, corrections_between
from runner.results.expectation import runtime_gaps
from runner.results.model import Head, RegradedFrom, TaskResult
from runner.results.store import InconsistentResults, ResultsFile
from runner.spec.model import FileSpec
from runner.workers.pools import Pool, grade_stream, pool_for_stored_tasks, prepare_expected, self_check

_LISTED = 1000


@dataclass(slots=True)
class Report:
    """`differences` lists the first thousand of `count`. `runtime_gaps` is how this place differs from the run's.

    `corrections` were made after the file's rules, and `pass_rate_today` is the pass@1 of its replies with them.
    `timed_out_differently` counts samples that fail there and here, where a time limit stopped one of the two.
    """

    head: Head
    runtime_gaps: list[str]
    corrections: list[Correction]
    differences: list[str] = field(default_factory=list)
    count: int = 0
    unexplained: int = 0
    by_clock: int = 0
    timed_out_differently: int = 0
    pass_rate_today: float | None = None

    @property
    def same_runtime(self) -> bool:
        return not self.runtime_gaps

    @property
    def same_grader(self) -> bool:
        return not GraderId.of(self.head.environment).differs_from(this_grader())

    @property
    def other_setting(self) -> bool:
        """Whether something here differs that can move a verdict."""
        return bool(self.corrections or self.runtime_gaps or not self.same_grader)

    @property
    def exit_status(self) -> int:
        return 1 if self.unexplained else 4 if self.count else 0

    def add(self, difference: str, *, explained: bool = False, by_clock: bool = False) -> None:
        self.count += 1
        self.by_clock += by_clock
        self.unexplained += not (explained or by_clock)
        if self.count <= _LISTED:
            self.differences.append(one_line(difference))


class _Claim(NamedTuple):
    """What the file says of one program. `counts` marks the program that gives the sample's score today."""

    task_id: TaskId
    where: str
    verdict: Verdict
    counts: bool


def verify_results(path: str | Path, *, pool: Pool, progress: Progress | None = None) -> Report:
    results = ResultsFile(path)
    head = results.head
    benchmark = stored_benchmark(head)
    corrections = corrections_between(benchmark.dataset.suite.name, head.grading_rules, benchmark.rules)
    with pool_for_stored_tasks(head, pool) as pool:
        self_check(pool, benchmark.spec.sandbox)
        report = Report(head, runtime_gaps(head, pool.environment()), corrections)
        # The search for contradictions reports it.
        with suppress(InconsistentResults):
            _Verdicts(benchmark, report).check(results, pool, progress or Progress())
            other_setting = report.other_setting or bool(head.regraded_from)
            for difference, by_clock in wrong_feedback(results, benchmark, pool):
                report.add(difference, explained=other_setting, by_clock=by_clock)
    for contradiction in contradictions(results, benchmark):
        report.add(contradiction)
    return report


class _Verdicts:
    """Extracts and grades every stored reply again."""

    def __init__(self, benchmark: Benchmark, report: Report) -> None:
        self._benchmark, self._report = benchmark, report
        self._samples: Counter[TaskId] = Counter()
        self._passes: Counter[TaskId] = Counter()

    def check(self, results: ResultsFile, pool: Pool, progress: Progress) -> None:
        prepare_expected(pool, self._benchmark.tasks.values(), progress)
        progress.begin(f"Verifying {self._benchmark.name}", results.head.summary.samples)
        jobs = (job for stored in results.tasks() for job in self._jobs(stored))
        for claims, verdict in grade_stream(pool, jobs, self._benchmark.spec.sandbox):
            for claim in claims:
                self._compare(claim, verdict)
            progress.advance(sum(claim.counts for claim in claims))
        if self._samples:
            counts = (summary.Count(samples, self._passes[task_id]) for task_id, samples in self._samples.items())
            self._report.pass_rate_today = summary.score(counts, 1).value

    def _jobs(self, stored: TaskResult) -> Iterator[tuple[list[_Claim], Task, str]]:
        task = self._benchmark.tasks.get(stored.task_id)
        if task is None:
            return
        claims: defaultdict[str, list[_Claim]] = defaultdict(list)
        for index, graded in enumerate(stored.samples):
            where = f"task {task.task_id}, sample {index}"
            programs = [*self._programs(task, where, graded)]
            for number, turn in enumerate(graded.turns[:-1], 1):
                programs += self._programs(task, f"{where}, turn {number}", turn)
            for code, claim in programs:
                claims[code].append(claim)
        for code, claimed in claims.items():
            yield claimed, task, code

    def _programs(self, task: Task, where: str, graded: Graded | Turn) -> Iterator[tuple[str, _Claim]]:
        reply, claim = graded.reply, _Claim(task.task_id, where, graded.verdict, isinstance(graded, Graded))
        code = self._benchmark.code(task, reply)
        if code != graded.code and self._report.corrections and reply.raw and reply.is_answer:
            # Older rules extracted other code. Both programs must then give the stored pass or fail.
            yield graded.code, claim._replace(where=f"{where}, as it was extracted then", counts=False)
        elif code != graded.code:
            # Extraction parses the reply, so it can move with Python's version as well as with ours.
            explained = reply.raw and not (self._report.same_runtime and self._report.same_grader)
            self._report.add(f"{where}: the code is not what the reply holds", explained=explained)
        if reply.is_answer:
            yield code, claim
        else:
            self._compare(claim, verdict_without_answer(task, reply))

    def _compare(self, claim: _Claim, found: Verdict) -> None:
        report, claimed = self._report, claim.verdict
        if claim.counts:
            self._samples[claim.task_id] += 1
            self._passes[claim.task_id] += found.passed
        # A correction may change why a sample fails, so under older rules only passing or failing is compared.
        if _outcome(claimed) == _outcome(found) or (report.corrections and _same_score(claimed, found)):
            return
        if _same_score_despite_timeout(claimed, found):
            report.timed_out_differently += 1
            return
        cause = f" ({found.failure.cause})" if found.failure else ""
        report.add(
            f"{claim.where}: the file says {_outcome(claimed)}, but it is {_outcome(found)}{cause}",
            explained=report.other_setting,
            by_clock=_by_clock(claimed) or _by_clock(found),
        )


def _by_clock(verdict: Verdict) -> bool:
    return bool(verdict.failure and verdict.failure.by_clock)


def _same_score(claimed: Verdict, found: Verdict) -> bool:
    return (claimed.passed, claimed.base_passed) == (found.passed, found.base_passed)


def _same_score_despite_timeout(claimed: Verdict, found: Verdict) -> bool:
    """Both failed, and a time limit stopped at least one. A fast machine reaches the step limit before the clock."""
    timed_out = _by_clock(found) or (_by_clock(claimed) and found.status in ("step_limit", "memory_limit"))
    return timed_out and _same_score(claimed, found)


def _outcome(verdict: Verdict) -> str:
    text = verdict.status + {None: "", True: " (base passed)", False: " (base failed)"}[verdict.base_passed]
    if failure := verdict.failure:
        text += f" as a near miss ({failure.near_miss})" if failure.near_miss else ""
        text += f" at `{failure.test}`" if failure.test else ""
    return text


def regrade(
    path: str | Path, out: Path, *, pool: Pool, progress: Progress, limits: Limits | None = None
) -> FinishedRun:
    """Write `out/results.json`. `limits` replace the file's own."""
    results = ResultsFile(path)
    # The new file would verify, so it must not hide that samples were dropped or prompts edited.
    benchmark = checked_benchmark(results)
    if limits:
        benchmark = Benchmark(replace(benchmark.spec, sandbox=limits), benchmark.dataset)
    with pool_for_stored_tasks(results.head, pool) as pool:
        return score(_StoredReplies(benchmark, results), pool, out, Options(), progress)


def checked_benchmark(results: ResultsFile) -> Benchmark:
    benchmark = stored_benchmark(results.head)
    if problem := next(contradictions(results, benchmark), None):
        raise InputError(
            f"{results.path} contradicts itself, so it is not graded again: {one_line(problem, 400)}. "
            "Use the file as mbpp-runner wrote it; `mbpp-runner verify` lists all that differs."
        )
    return benchmark


class _StoredReplies(Source):
    def __init__(self, benchmark: Benchmark, results: ResultsFile) -> None:
        super().__init__(benchmark)
        head, self._results = results.head, results
        if isinstance(benchmark.spec.agent, FileSpec):
            self.counts = {task.task_id: sum(1 for _ in task.samples) for task in results.tasks()}
            self.cut_short = head.summary.partial
        self.has_all = head.summary.complete
        self.stopped_by = None if self.has_all else "The stored run lacks some replies. Finish it with `run` first."
        self.warnings, self.parameters = list(head.source_notes), head.request
        self.regraded_from = RegradedFrom(head.digest, head.grading_rules, head.summary.pass_at)

    def begin(self, stack: ExitStack, out: Path, pool: Pool, options: Options) -> None:
        # A conversation cannot be held again, so its feedback stays as it was sent.
        if count := sum(1 for _ in wrong_feedback(self._results, self.benchmark, pool)):
            self.warnings.append(
                f"In {counted(count, 'turn')}, the stored feedback is not what the visible tests give here. Other "
                "rules, limits or another runtime can explain that, and so can an edit. The file will not verify."
            )

    def samples(self) -> Iterator[Sample]:
        for task in self._results.tasks():
            for index, graded in enumerate(task.samples):
                yield task.task_id, index, [(turn.reply, turn.feedback) for turn in graded.turns] or graded.reply
