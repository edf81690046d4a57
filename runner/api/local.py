"""The half of `Grader` that grades on this machine, or on a Ray cluster."""

import os
import threading
import warnings
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future

from runner.api.lookup import Screening, TaskLookup, failed
from runner.core.records import Reasoning, Reply, Verdict
from runner.core.tasks import Limits, Task
from runner.suites.programs import program_of
from runner.workers.pools import Pool, open_checked_pool


class LocalGrading:
    def __init__(
        self, workers: int | None, ray: str | None, lookup: TaskLookup, limits: Limits, reasoning: Reasoning
    ) -> None:
        self._workers, self._ray, self._limits, self._reasoning = workers, ray, limits, reasoning
        self._lookup = lookup
        self._known_references: set[int] = set()
        self._pool: Pool | None = None
        self._release: Callable[[], object] = object
        self._lock = threading.Lock()

    def start(self) -> Pool:
        with self._lock:
            if self._pool is None:
                self._pool = open_checked_pool(self._workers, self._ray, self._limits)
                self._release = weakref.finalize(self, _close_in, os.getpid(), self._pool)
            return self._pool

    def close(self) -> None:
        with self._lock:
            if self._pool:
                self._pool = None
                self._release()

    def submit(
        self, pairs: Sequence[tuple[object, str]], extract: bool, per_test: bool, screening: Screening
    ) -> list[Future[Verdict]]:
        tasks = self._lookup.find_all([given for given, _ in pairs], screening.admit, screening.skip_unusable)
        jobs = [
            (task, program_of(task, Reply(text, raw=extract), reasoning=self._reasoning))
            for task, (_, text) in zip(tasks, pairs, strict=True)
            if isinstance(task, Task)
        ]
        pool = self.start()
        references = {
            task: pool.submit(task, task.code, self._limits) for task, _ in jobs if task.code and self._is_new(task)
        }
        futures = {job: pool.submit(*job, self._limits, per_test) for job in dict.fromkeys(jobs)}
        for task, future in references.items():
            if not future.exception() and (failure := future.result().failure):
                message = f"The reference of task {task.task_id} fails its own tests ({failure.cause}). Check the task."
                warnings.warn(message, stacklevel=4)
        in_order = (futures[job] for job in jobs)
        return [next(in_order) if isinstance(task, Task) else failed(task) for task in tasks]

    def _is_new(self, task: Task) -> bool:
        """True the first time that it is asked about one of the user's own tasks."""
        with self._lock:
            if task.reviewed or hash(task) in self._known_references:
                return False
            self._known_references.add(hash(task))
            return True


def _close_in(owner: int, pool: Pool) -> None:
    # A fork shares the workers' sockets, and must leave them to the process that made them.
    if os.getpid() == owner:
        pool.close()
