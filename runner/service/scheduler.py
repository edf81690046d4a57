"""Share the workers between requests, so that neither a large batch nor a runaway holds up the others.

Requests take turns, one sample at a time, and none has more samples running than there are main workers.

A sample that is still running after 50 ms stops counting against the cores, so the next one starts beside it, on a
spare worker. When every spare is taken, a sample that has had one for a second is stopped, and waits to start again on
a main worker. Verdicts do not depend on when or where a sample runs, so this changes none.

All of this runs on the event loop, and needs no lock.
"""

import asyncio
import logging
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b

from runner.core.errors import IncompleteError, InputError
from runner.core.records import Verdict
from runner.core.tasks import Limits, Task
from runner.service.metrics import Metrics
from runner.workers.pools import Pool

_log = logging.getLogger(__name__)

_REMEMBERED = 8192
_QUICK_SECONDS = 0.05
_SPARE_SECONDS = 1.0
# Stopping a sample wastes its work. Each spare may be taken back this often in a burst, and then once in so many
# seconds, or a steady stream of slow samples would be graded twice.
_MOVES_IN_A_BURST = 4
_SECONDS_PER_MOVE = 20
_IDLE_SECONDS = 10

VerdictOrFault = Verdict | BaseException


@dataclass(slots=True)
class Work:
    """`key` is equal for identical samples. `dataset` names the task's, if it has one, which saves hashing the task."""

    task: Task
    code: str
    limits: Limits
    per_test: bool
    dataset: str | None = None
    key: bytes = field(init=False)

    def __post_init__(self) -> None:
        task = (self.dataset, self.task.task_id, self.task.preamble) if self.dataset else self.task
        self.key = blake2b(repr((task, self.code, self.limits, self.per_test)).encode(), digest_size=32).digest()


def trial_work(mark: object = "") -> Work:
    """A sample of our own that any working sandbox passes. Another `mark` makes it another program."""
    return Work(Task(0, "", ("assert one() == 1",)), f"one = lambda: 1  # {mark}", Limits(), per_test=False)


class RecentVerdicts:
    """A model often writes the same program for a prompt, and the same program always gets the same verdict."""

    def __init__(self) -> None:
        self._verdicts: OrderedDict[bytes, Verdict] = OrderedDict()

    def get(self, work: Work) -> Verdict | None:
        if verdict := self._verdicts.get(work.key):
            self._verdicts.move_to_end(work.key)
        return verdict

    def add(self, work: Work, verdict: Verdict, seconds: float) -> None:
        # A clock's verdict may not repeat. `failure` describes only the first test that failed, so the time counts too.
        if seconds >= work.limits.cpu_seconds or (verdict.failure and verdict.failure.by_clock):
            return
        self._verdicts[work.key] = verdict
        if len(self._verdicts) > _REMEMBERED:
            self._verdicts.popitem(last=False)


@dataclass(eq=False, slots=True)
class _Batch:
    """The samples of one request."""

    done: asyncio.Future[None]
    waiting: deque["_Job"] = field(default_factory=deque)
    outcomes: dict[bytes, VerdictOrFault] = field(default_factory=dict)
    unanswered: int = 0
    running: int = 0
    has_turn: bool = False


@dataclass(eq=False, slots=True)
class _Job:
    """A sample that one or more batches want. `starter` is the batch whose turn started it."""

    work: Work
    wanted_by: set[_Batch] = field(default_factory=set)
    starter: _Batch | None = None
    started_at: float = 0
    pool: Pool | None = None


class _Allowance:
    """A token bucket."""

    def __init__(self, burst: int, per_second: float) -> None:
        self._burst, self._per_second = burst, per_second
        self._left, self._counted_at = float(burst), time.monotonic()

    def take(self, now: float) -> bool:
        self._left = min(self._burst, self._left + (now - self._counted_at) * self._per_second)
        self._counted_at = now
        if self._left < 1:
            return False
        self._left -= 1
        return True


class Scheduler:
    """Owns `main` and the `spares`, each of which has one worker. `open_spare` replaces one that was stopped.

    `depth` is how many samples `main` is given for each of its workers: more than one hides a cluster's latency.
    """

    def __init__(
        self, main: Pool, spares: list[Pool], open_spare: Callable[[], Pool], metrics: Metrics, depth: int = 1
    ) -> None:
        self._main, self._free_spares, self._open_spare, self._depth = main, spares, open_spare, depth
        self._metrics = metrics
        self._recent = RecentVerdicts()
        self._jobs: dict[bytes, _Job] = {}
        self._turns: deque[_Batch] = deque()
        self._on_main: set[_Job] = set()
        self._on_spares: set[_Job] = set()
        self._quick: set[_Job] = set()
        self._moved: deque[_Job] = deque()
        self._replacements: set[asyncio.Task[None]] = set()
        self._move_allowance = _Allowance(_MOVES_IN_A_BURST * len(spares), len(spares) / _SECONDS_PER_MOVE)
        self._timer: asyncio.TimerHandle | None = None
        self._last_met_a_fault, self._last_finished_at = False, time.monotonic()
        metrics.running.set_function(lambda: len(self._on_main) + len(self._on_spares))

    async def grade(self, samples: Sequence[Work]) -> list[VerdictOrFault]:
        """The outcome of each sample, in order. Cancelling this drops the samples that have not started."""
        batch = _Batch(asyncio.get_running_loop().create_future())
        for work in {work.key: work for work in samples}.values():
            if verdict := self._recent.get(work):
                batch.outcomes[work.key] = verdict
                continue
            job = self._jobs.setdefault(work.key, _Job(work))
            job.wanted_by.add(batch)
            batch.waiting.append(job)
        jobs = list(batch.waiting)
        batch.unanswered = len(jobs)
        self._metrics.repeats.inc(len(samples) - sum(len(job.wanted_by) == 1 for job in jobs))
        try:
            if jobs:
                self._offer_turn(batch)
                self._dispatch()
                await batch.done
            return [batch.outcomes[work.key] for work in samples]
        finally:
            batch.waiting.clear()
            for job in jobs:
                job.wanted_by.discard(batch)
                if not job.wanted_by and job.starter is None:
                    del self._jobs[job.work.key]

    async def can_grade(self) -> bool:
        """Grades a trial sample if the latest one met a fault, or if there has been none for a while."""
        is_idle = not self._jobs and time.monotonic() - self._last_finished_at > _IDLE_SECONDS
        if not (self._last_met_a_fault or is_idle):
            return True
        # A new program each time, so that no remembered verdict answers.
        [outcome] = await self.grade([trial_work(self._last_finished_at)])
        return isinstance(outcome, Verdict)

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._turns.clear()
        self._moved.clear()
        busy = [job.pool for job in self._on_spares if job.pool]
        for job in self._jobs.values():
            job.pool = None
        await asyncio.gather(*self._replacements)
        await asyncio.gather(*(asyncio.to_thread(pool.close) for pool in (self._main, *busy, *self._free_spares)))

    @property
    def _places(self) -> int:
        # A cluster can grow and shrink.
        return self._main.workers * self._depth

    def _offer_turn(self, batch: _Batch) -> None:
        if batch.waiting and not batch.has_turn and batch.running < self._places:
            batch.has_turn = True
            self._turns.append(batch)

    def _dispatch(self) -> None:
        while self._moved and len(self._on_main) < self._places:
            job = self._moved.popleft()
            if job.wanted_by:
                self._start(job, self._main)
            else:
                self._retire(job)
        while self._turns and len(self._quick) < self._places and self._has_free_worker():
            batch = self._turns.popleft()
            batch.has_turn = False
            # Another request may have started the same sample.
            while batch.waiting and batch.waiting[0].starter:
                batch.waiting.popleft()
            if batch.waiting:
                job = batch.waiting.popleft()
                job.starter = batch
                batch.running += 1
                self._quick.add(job)
                self._start(job, self._main if len(self._on_main) < self._places else self._free_spares.pop())
                self._offer_turn(batch)
        if self._jobs and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(_QUICK_SECONDS / 2, self._look_at_ages)

    def _has_free_worker(self) -> bool:
        return len(self._on_main) < self._places or bool(self._free_spares)

    def _start(self, job: _Job, pool: Pool) -> None:
        loop, work = asyncio.get_running_loop(), job.work
        job.pool, job.started_at = pool, time.monotonic()
        (self._on_main if pool is self._main else self._on_spares).add(job)

        def hand_to_the_loop(future: Future[Verdict]) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._finish, job, pool, future)

        pool.submit(work.task, work.code, work.limits, work.per_test).add_done_callback(hand_to_the_loop)

    def _finish(self, job: _Job, pool: Pool, future: Future[Verdict]) -> None:
        if job.pool is not pool:
            return
        self._leave_worker(job)
        if pool is not self._main:
            self._free_spares.append(pool)
        outcome = (
            IncompleteError("Grading was stopped.") if future.cancelled() else future.exception() or future.result()
        )
        self._last_met_a_fault = not isinstance(outcome, Verdict | InputError)
        self._last_finished_at = time.monotonic()
        if isinstance(outcome, Verdict):
            self._recent.add(job.work, outcome, time.monotonic() - job.started_at)
        elif self._last_met_a_fault:
            self._metrics.faults.inc()
            _log.warning("A sample could not be graded: %s", outcome)
        for batch in job.wanted_by:
            batch.outcomes[job.work.key] = outcome
            batch.unanswered -= 1
            if not batch.unanswered and not batch.done.done():
                batch.done.set_result(None)
        self._retire(job)
        self._dispatch()

    def _leave_worker(self, job: _Job) -> None:
        job.pool = None
        for jobs in (self._on_main, self._on_spares, self._quick):
            jobs.discard(job)

    def _retire(self, job: _Job) -> None:
        del self._jobs[job.work.key]
        if batch := job.starter:
            batch.running -= 1
            self._offer_turn(batch)

    def _look_at_ages(self) -> None:
        self._timer, now = None, time.monotonic()
        self._quick = {job for job in self._quick if now - job.started_at < _QUICK_SECONDS}
        if not self._has_free_worker() and (self._turns or not self._replacements):
            long = [job for job in self._on_spares if now - job.started_at > _SPARE_SECONDS]
            if long and self._move_allowance.take(now):
                # The youngest has the least work to lose.
                self._move_to_main(max(long, key=lambda job: job.started_at))
        self._dispatch()

    def _move_to_main(self, job: _Job) -> None:
        assert job.pool
        _log.info("stopping a long sample of task %s, to free a spare worker", job.work.task.task_id)
        replacement = asyncio.create_task(self._replace(job.pool))
        self._replacements.add(replacement)
        replacement.add_done_callback(self._replacements.discard)
        self._leave_worker(job)
        self._moved.append(job)
        self._metrics.moved.inc()

    async def _replace(self, spare: Pool) -> None:
        await asyncio.to_thread(spare.close)
        try:
            self._free_spares.append(await asyncio.to_thread(self._open_spare))
        except Exception as error:
            _log.warning("A spare worker could not be started again: %s", error)
        self._dispatch()
