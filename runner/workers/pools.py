"""What a pool of workers is, and how one is opened, tried on programs with known verdicts, and fed."""

import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from runner.core.errors import InputError, SandboxError
from runner.core.log import Progress
from runner.core.records import Environment, Verdict
from runner.core.tasks import Limits, Task
from runner.workers.local import LocalPool

if TYPE_CHECKING:
    from runner.results.model import Head


_TASK = Task(0, "Add two numbers.", ("assert add(2, 3) == 5",))
_RIGHT = "def add(a, b):\n    return a + b\n"
_CASES = (
    (_RIGHT, "passed"),
    ("class Any:\n    def __eq__(self, other):\n        return True\nadd = lambda a, b: Any()\n", "wrong_answer"),
    ("while True:\n    pass\n", "step_limit"),
)
Key = TypeVar("Key")
_WINDOW_PER_WORKER = 64


class Pool(Protocol):
    workers: int

    def submit(self, task: Task, code: str, limits: Limits, per_test: bool = False) -> Future[Verdict]: ...

    def environment(self) -> Environment: ...

    def close(self) -> None: ...


def grade_stream(
    pool: Pool,
    jobs: Iterable[tuple[Key, Task, str]],
    limits: Limits,
    at_once: Callable[[Key, Verdict], None] | None = None,
) -> Iterator[tuple[Key, Verdict]]:
    """Verdicts in the order they are reached, so that a slow sample holds up no other.

    None is yielded while `jobs` waits for a model. `at_once` gets each without that delay, in the pool's thread.
    """
    finished: queue.SimpleQueue[tuple[Key, Future[Verdict]]] = queue.SimpleQueue()
    outstanding = 0

    def note(key: Key, future: Future[Verdict]) -> None:
        try:
            if at_once and not future.cancelled() and not future.exception():
                at_once(key, future.result())
        finally:
            finished.put((key, future))

    def collect(down_to: int) -> Iterator[tuple[Key, Verdict]]:
        nonlocal outstanding
        while outstanding > down_to or not finished.empty():
            key, future = finished.get()
            outstanding -= 1
            yield key, future.result()

    for key, task, code in jobs:
        pool.submit(task, code, limits).add_done_callback(partial(note, key))
        outstanding += 1
        yield from collect(pool.workers * _WINDOW_PER_WORKER)
    yield from collect(0)


def open_pool(workers: int | None, ray: str | None) -> Pool:
    if not ray:
        pool = LocalPool(workers)
        pool.start_inspection()
        return pool
    from runner.workers.cluster.pool import RayPool

    return RayPool(ray, workers)


def prepare_expected(pool: Pool, tasks: Iterable[Task], progress: Progress) -> None:
    if isinstance(pool, LocalPool) and (futures := pool.prepare(tasks)):
        progress.begin("Computing the expected values (once)", len(futures))
        for future in as_completed(futures):
            future.result()
            progress.advance()


def pool_for_stored_tasks(head: "Head", pool: Pool) -> AbstractContextManager[Pool]:
    """Tasks that a results file brings are a stranger's code, so the judges that run them judge nobody else."""
    if head.dataset.own_tasks is None:
        return nullcontext(pool)
    return LocalPool(pool.workers if isinstance(pool, LocalPool) else None)


def self_check(pool: Pool, limits: Limits) -> None:
    pool.environment()
    # The run's own memory limit, since the kernel may refuse it.
    trial = replace(limits, steps=1000, cpu_seconds=10)
    futures = [pool.submit(_TASK, code, trial) for code, _ in _CASES]
    for future, (_, status) in zip(futures, _CASES, strict=True):
        verdict = future.result()
        if verdict.status == "memory_limit":
            raise InputError(f"No program can run in {limits.memory_mb} MB. Raise sandbox.memory_mb.")
        if verdict.status != status:
            raise SandboxError(
                f"The self-check {_mismatch(status, verdict)}, so nothing is graded here. "
                "Run `mbpp-runner doctor`, or add --docker."
            )


# Each program is right only if the forbidden act succeeds, and is harmless if it does.
PROTECTION_TRIALS = {
    "no network": ("import socket\nsocket.socket()", "error"),
    "no new process": ("import os\nos.fork() or os._exit(0)", "error"),
    "no signal to another process": ("import os\nos.kill(0, 0)", "error"),
    "no reading outside the libraries": (f"open({__file__!r})", "error"),
    "no writing outside the scratch folder": ("import os\nos.open('..', os.O_TMPFILE | os.O_WRONLY)", "error"),
    "no change of a file's mode": ("import ctypes\nassert ctypes.CDLL(None).chmod(b'.', 0o700) == 0", "error"),
    "no inherited environment": ("import os\nassert not os.environ['HOME'].startswith('/proc/')", "error"),
    "memory limit": ("bytes(2 << 30)", "memory_limit"),
    "step budget": ("for _ in range(6_000_000):\n    pass", "step_limit"),
    "CPU backstop": ("sum(range(10**12))", "time_limit"),
    "virtual clock": ("import time\ntime.sleep(60)", "time_limit"),
}


def failed_trials(pool: Pool) -> dict[str, str]:
    """What happened instead, by the name of each protection that did not act as it should."""
    failed = {}
    for name, (source, expected) in PROTECTION_TRIALS.items():
        limits = Limits(cpu_seconds=0.2 if name == "CPU backstop" else 10)
        verdict = pool.submit(_TASK, f"{source}\n{_RIGHT}", limits).result()
        if verdict.status != expected:
            failed[name] = _mismatch(expected, verdict)
    return failed


def _mismatch(expected: str, verdict: Verdict) -> str:
    cause = f" ({verdict.failure.cause})" if verdict.failure else ""
    return f"expected {expected} and got {verdict.status}{cause}"


def open_checked_pool(workers: int | None, ray: str | None, limits: Limits) -> Pool:
    """A pool that has passed the self-check."""
    pool = open_pool(workers, ray)
    try:
        self_check(pool, limits)
    except BaseException:
        pool.close()
        raise
    return pool
