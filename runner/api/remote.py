"""The half of `Grader` that asks `mbpp-runner serve`. It needs no sandbox, so it works on any system."""

import json
import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import httpx2
import tenacity

from runner.api.lookup import Screening, TaskLookup, UnusableTask, failed
from runner.core.addresses import TOKEN_VARIABLE, is_loopback, parse_address
from runner.core.errors import IncompleteError, InputError
from runner.core.records import Reasoning, Verdict, verdict_from_json
from runner.core.tasks import Limits, Task
from runner.core.text import shorten
from runner.suites import SUITES, BadRow, dataset_name, is_available, load_dataset, own
from runner.suites.fields import plain

_log = logging.getLogger(__name__)

_SAMPLES_IN_A_REQUEST = 256
_REQUESTS_AT_ONCE = 64
# Enough to keep the server busy, and few enough that one batch does not fill its queue.
_REQUESTS_OF_A_BATCH = 4
_ANSWER_SECONDS = 3600
_FULL_QUEUE_SECONDS = 600

_Sample = tuple[dict[str, Any], Future[Verdict]]


class _Unavailable(IncompleteError):
    """The server did not answer, or answered with a fault of its own."""


class _QueueFull(IncompleteError):
    """The server answered 429."""


class _TooLarge(UnusableTask):
    """The server answered 413. The batch is halved, so a caller sees this only for one sample that is too large."""


class RemoteGrading:
    def __init__(
        self, url: str, token: str | None, retries: int, lookup: TaskLookup, limits: Limits, reasoning: Reasoning
    ) -> None:
        self._url, self._headers = parse_address(url, token)
        self._retries = retries
        self._settings: dict[str, Any] = {"limits": asdict(limits), "reasoning": reasoning}
        self._lookup, dataset = lookup, lookup.source
        # The server looks ids up, unless the dataset is a file on this machine.
        self._server_has_dataset = isinstance(dataset, str) and bool(
            dataset_name(dataset) or not os.path.isfile(dataset)
        )
        if self._server_has_dataset:
            self._settings["dataset"] = dataset
        self._published: dict[str, frozenset[Task]] = {}
        self._connection: tuple[httpx2.Client, ThreadPoolExecutor] | None = None
        self._lock = threading.Lock()

    def start(self) -> tuple[httpx2.Client, ThreadPoolExecutor]:
        with self._lock:
            if self._connection is None:
                client = httpx2.Client(
                    headers=self._headers,
                    timeout=httpx2.Timeout(_ANSWER_SECONDS, connect=10),
                    limits=httpx2.Limits(max_connections=None, max_keepalive_connections=_REQUESTS_AT_ONCE),
                    # A proxy in the environment cannot reach this machine's loopback.
                    trust_env=not is_loopback(httpx2.URL(self._url).host),
                )
                self._connection = client, ThreadPoolExecutor(_REQUESTS_AT_ONCE, "mbpp-runner")
            return self._connection

    def close(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
        if connection:
            client, threads = connection
            threads.shutdown(wait=False)
            client.close()

    def submit(
        self, pairs: Sequence[tuple[object, str]], extract: bool, per_test: bool, screening: Screening
    ) -> list[Future[Verdict]]:
        given = [task for task, _ in pairs if not self._is_known_there(task)]
        skip = screening.skip_unusable
        tasks = iter(self._lookup.find_all(given, lambda task: self._sendable(screening.for_server(task)), skip))
        samples: list[_Sample] = []
        futures: list[Future[Verdict]] = []
        for task, text in pairs:
            found = None if self._is_known_there(task) else next(tasks)
            futures.append(failed(found) if isinstance(found, UnusableTask) else Future())
            if not isinstance(found, UnusableTask):
                keys = self._describe(found) if found else {"task_id": plain(task)}
                samples.append((keys | {"response" if extract else "solution": text}, futures[-1]))
        options: dict[str, Any] = {"per_test": per_test}
        options |= {key: True for key in ("skip_unusable", "isolated_only") if getattr(screening, key)}
        # An older server would ignore a task's newer fields. It refuses a request that has this key.
        if screening.preamble or any("task_id" not in sample for sample, _ in samples):
            options["preamble"] = screening.preamble
        client, threads = self.start()
        parts = [samples[at : at + _SAMPLES_IN_A_REQUEST] for at in range(0, len(samples), _SAMPLES_IN_A_REQUEST)]
        for first in range(min(len(parts), _REQUESTS_OF_A_BATCH)):
            threads.submit(self._settle_in_turn, client, parts[first::_REQUESTS_OF_A_BATCH], options)
        return futures

    def _is_known_there(self, given: object) -> bool:
        is_id = isinstance(plain(given), int | float | str) and not isinstance(plain(given), bool)
        return self._server_has_dataset and is_id

    def _sendable(self, task: Task) -> Task:
        if task.plus and not self._dataset_of(task):
            raise UnusableTask(f"A server grades EvalPlus's tasks only as published. Give task {task.task_id} by id.")
        return task

    def _describe(self, task: Task) -> dict[str, Any]:
        """The keys of a sample that tell the server its task."""
        # A server judges any row as a user's own task, so a published task goes by its id.
        if name := self._dataset_of(task):
            return {"dataset": name, "task_id": task.task_id}
        # A Task made in Python can have what no row says, such as two kinds of test.
        row = own.task_to_row(task)
        with suppress(BadRow):
            if own.task_with_id(own.parse_task_id(task.task_id) or 0, row) == task:
                return {"task": row}
        return {"record": asdict(task)}

    def _dataset_of(self, task: Task) -> str | None:
        """The published dataset on this machine that holds exactly this task, if any does."""
        for name, file in SUITES[task.suite].files.items():
            if file.plus == bool(task.plus):
                if name not in self._published:
                    self._published[name] = frozenset(load_dataset(name).tasks if is_available(name) else ())
                if task in self._published[name]:
                    return name
        return None

    def _settle_in_turn(self, client: httpx2.Client, parts: list[list[_Sample]], options: dict[str, Any]) -> None:
        for part in parts:
            if wanted := [(sample, future) for sample, future in part if future.set_running_or_notify_cancel()]:
                self._settle(client, wanted, options)

    def _settle(self, client: httpx2.Client, samples: list[_Sample], options: dict[str, Any]) -> None:
        try:
            verdicts = self._ask(client, [sample for sample, _ in samples], options)
        except Exception as error:
            if isinstance(error, _TooLarge) and len(samples) > 1:
                self._settle(client, samples[: len(samples) // 2], options)
                self._settle(client, samples[len(samples) // 2 :], options)
                return
            for _, future in samples:
                future.set_exception(error)
        else:
            for (_, future), verdict in zip(samples, verdicts, strict=True):
                if isinstance(verdict, UnusableTask):
                    future.set_exception(verdict)
                else:
                    future.set_result(verdict)

    def _ask(
        self, client: httpx2.Client, samples: list[dict[str, Any]], options: dict[str, Any]
    ) -> list[Verdict | UnusableTask]:
        """Grading changes nothing on the server, so a request can always be sent again."""
        request = json.dumps({**self._settings, **options, "samples": samples}).encode()
        while_full = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_QueueFull),
            wait=tenacity.wait_random(1, 2),
            stop=tenacity.stop_after_delay(_FULL_QUEUE_SECONDS),
            reraise=True,
        )
        while_unavailable = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Unavailable),
            wait=tenacity.wait_exponential(0.5, max=30),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            before_sleep=tenacity.before_sleep_log(_log, logging.INFO),
            reraise=True,
        )
        answer = while_unavailable(while_full, self._post, client, request)
        with suppress(ValueError, KeyError, TypeError):
            body = answer.json()
            if len(body["verdicts"]) == len(samples):
                return [_outcome(number, body) for number in range(len(samples))]
        raise InputError(f"{self._url} did not answer with verdicts. Give the address of `mbpp-runner serve`.")

    def _post(self, client: httpx2.Client, body: bytes) -> httpx2.Response:
        try:
            answer = client.post(f"{self._url}/v1/grade", content=body)
        except httpx2.HTTPError as error:
            raise _Unavailable(
                f"{self._url} does not answer ({error or type(error).__name__}). Is `mbpp-runner serve` running there?"
            ) from None
        if answer.is_success:
            return answer
        status = answer.status_code
        message = f"{self._url} answered {status}: {_detail(answer)}"
        if status == 401:
            raise InputError(f"{self._url} wants another token. Set {TOKEN_VARIABLE} to the server's.")
        if status == 429:
            raise _QueueFull(message)
        if status == 422 and "skip_unusable" in message:
            raise UnusableTask(message.partition(" With skip_unusable")[0])
        if status == 413:
            raise _TooLarge(message)
        raise _Unavailable(message) if status >= 500 or status == 408 else InputError(message)


def _outcome(number: int, answer: dict[str, Any]) -> Verdict | UnusableTask:
    if (verdict := answer["verdicts"][number]) is not None:
        return verdict_from_json(verdict)
    prefix = f"samples[{number}]: "
    causes = (text.removeprefix(prefix) for text in answer.get("warnings", ()) if text.startswith(prefix))
    return UnusableTask(next(causes, "The server cannot grade a task."))


def _detail(answer: httpx2.Response) -> str:
    with suppress(ValueError, KeyError, TypeError):
        detail = answer.json()["detail"]
        if isinstance(detail, list):
            detail = "; ".join(f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg']}" for each in detail)
        return shorten(str(detail), 500)
    return answer.reason_phrase
