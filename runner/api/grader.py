"""Grade from Python on warm sandboxes, for training loops."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from dataclasses import asdict
from pathlib import Path
from typing import Protocol, Self

from runner.api.lookup import Screening, TaskLookup
from runner.api.lookup import TaskLike as TaskLike
from runner.core.errors import InputError
from runner.core.records import Reasoning, Verdict
from runner.core.tasks import Limits
from runner.core.text import well_formed
from runner.spec.loading import parse_spec


class _Grading(Protocol):
    def start(self) -> object: ...

    def submit(
        self, pairs: Sequence[tuple[object, str]], extract: bool, per_test: bool, screening: Screening
    ) -> list[Future[Verdict]]: ...

    def close(self) -> None: ...


class Grader:
    """Grades batches of (task, code). It is safe to call from several threads; make one in each process.

        with Grader() as grader:
            [verdict] = grader.grade([({"test_list": ["assert inc(1) == 2"]}, "inc = lambda n: n + 1")])

    A task is a `Task`, the id of one in `dataset`, or a mapping with tests. `workers` is how many samples are graded at
    once (default: one for each core), here or on the Ray cluster at `ray`.

    With `url`, `mbpp-runner serve` grades instead, so this works on macOS and Windows too. Its `token` defaults to
    the URL's password, then to MBPP_RUNNER_TOKEN. A request that meets a fault is sent `retries` more times.

    `reasoning="open"` says that raw replies begin inside their reasoning. `preamble` runs before every solution.
    """

    def __init__(
        self,
        workers: int | None = None,
        *,
        dataset: str | Path = "mbpp",
        limits: Limits | None = None,
        ray: str | None = None,
        url: str | None = None,
        token: str | None = None,
        retries: int = 4,
        reasoning: Reasoning = "auto",
        preamble: str = "",
    ) -> None:
        settings = {"sandbox": asdict(limits or Limits()), "reasoning": reasoning, "preamble": preamble}
        spec = parse_spec(settings | {"agent": "reference"}, source="Grader")
        self._lookup, self._screening = TaskLookup(dataset), Screening(spec.preamble)
        self._owner = os.getpid()
        self._grading: _Grading
        if url is None:
            from runner.api.local import LocalGrading

            self._grading = LocalGrading(workers, ray, self._lookup, spec.sandbox, spec.reasoning)
        elif workers or ray:
            raise InputError("With url, the server grades. Give workers and ray to `mbpp-runner serve` instead.")
        else:
            from runner.api.remote import RemoteGrading

            self._grading = RemoteGrading(url, token, retries, self._lookup, spec.sandbox, spec.reasoning)

    def __enter__(self) -> Self:
        self._own_grading().start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """End the workers, as leaving a `with` block does. The next call to `grade` starts them again."""
        if self._owner == os.getpid():
            self._grading.close()

    def grade(
        self, batch: Iterable[tuple[TaskLike, str]], *, extract: bool = False, per_test: bool = False
    ) -> list[Verdict]:
        """One verdict for each pair, in order. A fault of ours is raised, never returned as a verdict.

            [verdict] = grader.grade([(602, reply)], extract=True, per_test=True)
            verdict.status, verdict.tests  # ("wrong_answer", [True, False, True])

        With `extract`, each text is a raw reply, not a program. With `per_test`, a failure does not stop the
        other tests.
        """
        futures = self._submit(batch, extract, per_test)
        try:
            return [future.result() for future in futures]
        finally:
            for future in futures:
                future.cancel()

    async def agrade(
        self, batch: Iterable[tuple[TaskLike, str]], *, extract: bool = False, per_test: bool = False
    ) -> list[Verdict]:
        """`grade`, without blocking the event loop. Cancelling it drops the samples that have not started.

        verdicts = await grader.agrade([(602, code), (603, other_code)])
        """
        import asyncio

        # Reading a dataset, extracting code and starting the workers all take time.
        submitting = asyncio.ensure_future(asyncio.to_thread(self._submit, list(batch), extract, per_test))
        try:
            futures = await asyncio.shield(submitting)
            return [await asyncio.wrap_future(future) for future in futures]
        finally:
            submitting.add_done_callback(
                lambda done: done.cancelled() or done.exception() or [future.cancel() for future in done.result()]
            )

    def _submit(
        self, batch: Iterable[object], extract: bool, per_test: bool, screening: Screening | None = None
    ) -> list[Future[Verdict]]:
        pairs = [_pair(each) for each in batch]
        return self._own_grading().submit(pairs, extract, per_test, screening or self._screening)

    def _own_grading(self) -> _Grading:
        if self._owner != os.getpid():
            raise InputError("This Grader was made before a fork. Make one in each process, or use Reward.")
        return self._grading


def _pair(pair: object) -> tuple[object, str]:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[1], str | None):
        raise InputError("grade() takes a list of (task, code) pairs, with the code as text.")
    return pair[0], well_formed(pair[1] or "")
