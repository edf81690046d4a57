"""A warm pool of judges on this machine."""

import contextlib
import gzip
import logging
import os
import sys
import threading
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from functools import lru_cache, partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar

from runner.core.errors import InputError, raise_if_host_fault
from runner.core.records import Environment, Verdict
from runner.core.source import IMAGE_FILE
from runner.core.tasks import Limits, Task
from runner.files.storage import atomic_write, cache_folder, data_folder
from runner.judges.budgets import MEASURE_VERSION
from runner.sandbox.launch import code_paths, plan, require_linux
from runner.version import __version__

T = TypeVar("T")
if TYPE_CHECKING:
    from runner.workers.worker import Worker

_log = logging.getLogger(__name__)
_LOOK_AHEAD = 32


class _Job(NamedTuple):
    future: Future[Any]
    work: Callable[["Worker"], Any]
    task: Task | None


@lru_cache(maxsize=1024)
def _file_name(task: Task) -> str:
    depends_on = (__version__, MEASURE_VERSION, sys.version_info[:2], code_paths(), task.code, task.plus)
    return f"{sha256(repr(depends_on).encode()).hexdigest()[:24]}.json.gz"


class ExpectedValues:
    """Runs at once are safe: each file appears whole, and every run would write the same one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._compressed: dict[str, bytes] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def is_stored(self, task: Task) -> bool:
        return os.path.isfile(self._folder / _file_name(task))

    def has(self, task: Task) -> bool:
        return _file_name(task) in self._compressed or self.is_stored(task)

    def get(self, task: Task, compute: Callable[[], str]) -> bytes:
        name = _file_name(task)
        with self._locks[name]:
            # A damaged file fails its checksum and is made again.
            with contextlib.suppress(OSError, EOFError, zlib.error):
                if values := gzip.decompress(self._compressed.get(name) or (self._folder / name).read_bytes()):
                    return values
            values = compute().encode()
            self._store(name, gzip.compress(values, 6, mtime=0))
            return values

    def _store(self, name: str, compressed: bytes) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._folder / name) as file:
                file.write(compressed)
        except OSError:
            self._compressed[name] = compressed


class LocalPool:
    """Safe to use from several threads. `landlock` caps the Landlock version, to try the fallbacks."""

    def __init__(self, workers: int | None = None, *, landlock: int | None = None) -> None:
        require_linux()
        from runner.workers.machine import cores
        from runner.workers.worker import Worker

        if workers is not None and workers < 1:
            raise InputError(f"workers must be 1 or more, not {workers}.")
        self.workers = workers or cores()
        hidden = [data_folder(), cache_folder(), Path.cwd()]
        self._confinement, judge = plan(never_root=IMAGE_FILE.exists(), hidden=hidden, landlock=landlock)
        self.expected = ExpectedValues(cache_folder() / "expected")
        self._inspection: Future[Environment] | None = None
        self._jobs: deque[_Job] = deque()
        self._changed = threading.Condition()
        # The id of the task that each worker took last.
        self._latest: dict[Worker, int] = {}
        self._closed = False
        # A worker's processes take turns, and do so a fifth faster on one core. Only when every core gets a worker.
        allowed = sorted(os.sched_getaffinity(0))
        places = allowed if len(allowed) == self.workers else [None] * self.workers
        # Each thread has a second worker for tasks with a preamble, which starts when the first such task comes.
        pairs = [[Worker(self._confinement, judge, core, second) for second in (False, True)] for core in places]
        self._workers = [worker for pair in pairs for worker in pair]
        self._threads = [threading.Thread(target=self._serve, args=pair, daemon=True) for pair in pairs]
        try:
            for thread in self._threads:
                thread.start()
        except RuntimeError as error:
            self.close()
            raise_if_host_fault(error)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def submit(self, task: Task, code: str, limits: Limits, per_test: bool = False) -> Future[Verdict]:
        return self._enqueue(lambda worker: self._grade(worker, task, code, limits, per_test), task)

    def prepare(self, tasks: Iterable[Task]) -> list[Future[None]]:
        """Start on the MBPP+ expected values that are missing. Grading would compute them too, unannounced."""
        missing = (task for task in tasks if task.plus and not self.expected.has(task))
        return [self._enqueue(partial(self._compute_expected, task)) for task in missing]

    def measure(self, task: Task) -> Future[int]:
        """The steps that the task's reference takes."""
        return self._enqueue(lambda worker: worker.ask("measure", task), task)

    def start_inspection(self) -> Future[Environment]:
        """Begin the self-check that `environment` waits for, unless it has begun."""
        from runner.workers.machine import inspect

        def job(worker: "Worker") -> Environment:
            return inspect(self._confinement, lambda source: worker.ask("probe", source, Limits(memory_mb=512)))

        inspection = self._inspection = self._inspection or self._enqueue(job)
        return inspection

    def environment(self) -> Environment:
        """Raises SandboxError if the self-check fails. The next call then makes it again."""
        try:
            return self.start_inspection().result()
        except Exception:
            self._inspection = None
            raise

    def close(self) -> None:
        """Work that has not finished is dropped."""
        with self._changed:
            self._closed = True
            for worker in self._workers:
                worker.interrupt()
            self._changed.notify_all()
        # The garbage collector may close a forgotten pool from one of its own threads, which the others may wait for.
        if threading.current_thread() not in self._threads:
            for thread in filter(threading.Thread.is_alive, self._threads):
                thread.join()

    def _enqueue(self, work: Callable[["Worker"], T], task: Task | None = None) -> Future[T]:
        future: Future[T] = Future()
        with self._changed:
            if self._closed:
                raise RuntimeError("the pool is closed")
            self._jobs.append(_Job(future, work, task))
            self._changed.notify()
        return future

    def _next_job(self, worker: "Worker") -> _Job | None:
        """If there is a choice, a task is left to the worker that has already parsed its tests."""
        with self._changed:
            self._changed.wait_for(lambda: self._jobs or self._closed)
            if not self._jobs:
                return None
            taken = {task for other, task in self._latest.items() if other is not worker}
            free = (n for n, job in enumerate(islice(self._jobs, _LOOK_AHEAD)) if id(job.task) not in taken)
            job = self._jobs[place := next(free, 0)]
            del self._jobs[place]
            self._latest[worker] = id(job.task) if job.task else 0
            return job

    def _serve(self, worker: "Worker", for_preambles: "Worker") -> None:
        # Started early to be warm. The first job meets any failure again, and reports it.
        try:
            worker.start()
        except Exception:
            worker.stop()
        while job := self._next_job(worker):
            if self._closed:
                job.future.cancel()
            if job.future.set_running_or_notify_cancel():
                try:
                    job.future.set_result(job.work(for_preambles if job.task and job.task.preamble else worker))
                except Exception as error:
                    job.future.set_exception(error)
        worker.stop()
        for_preambles.stop()

    def _expected_for(self, task: Task, worker: "Worker") -> bytes | None:
        return self.expected.get(task, lambda: worker.ask("expect", task)) if task.plus else None

    def _compute_expected(self, task: Task, worker: "Worker") -> None:
        self._expected_for(task, worker)

    def _grade(self, worker: "Worker", task: Task, code: str, limits: Limits, per_test: bool) -> Verdict:
        from runner.workers.machine import may_be_the_hosts_fault

        grade = partial(worker.grade, task, partial(self._expected_for, task, worker), code, limits, per_test)
        verdict = grade()
        if may_be_the_hosts_fault(worker, task, code, limits, verdict):
            _log.info("grading a sample of task %s again, because the machine was short of something", task.task_id)
            verdict = grade()
        return verdict
