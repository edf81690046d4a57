"""One worker of a pool: a judge and its template process. They are replaced when either dies or never answers."""

import contextlib
import json
import logging
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from time import monotonic, thread_time
from typing import Any

from runner.core.errors import IncompleteError, InputError, RunnerError, SandboxError, shortage_in
from runner.core.log import WorkerLog
from runner.core.records import Failure, Verdict, verdict_from_json
from runner.core.statuses import Status
from runner.core.tasks import Limits, Task
from runner.sandbox import policy, processes, protocol, scratch
from runner.sandbox.launch import NO_SECCOMP_ADVICE, launch
from runner.sandbox.lockdown import Confinement

_log = logging.getLogger(__name__)
# The pause before each further attempt. A shortage that another sample causes may be over by then.
_RETRY_SECONDS = (0, 0.05, 0.25, 1)
_MAX_ANSWER_BYTES = 64 * policy.MB
_EXIT_SECONDS = 2
# A judge keeps the tasks that it was sent last, up to this many bytes of their pickles. Each counts as at least 8 KB.
_KEPT_BYTES = 8 * policy.MB
_LEAST_BYTES = 8192
_CRASHES = (-signal.SIGSEGV, -signal.SIGBUS, -signal.SIGABRT)
# Clocks are scaled in whole numbers, so another machine can be up to twice as slow without getting more time.
_NEAR_CLOCK = 1 / 3
# The CPU time of one `_timed_round` on a current server processor, with a Python built without optimisations.
_FAST_ROUND_SECONDS = 0.0006
_ROUNDS = 5
# Some kernels count CPU time in ticks of 10 ms, and an emulator's first rounds are slower than its later ones.
_LONG_MEASUREMENT_SECONDS = 0.1
LOOK_SECONDS = 0.25
_JUDGE_CPU_SECONDS = 30


@cache
def slowdown() -> int:
    """The whole number by which real clocks are multiplied. It is 1 unless the machine is at least twice as slow."""
    if 0 < min(_timed_round() for _ in range(_ROUNDS)) < 2 * _FAST_ROUND_SECONDS:
        return 1
    total, rounds = 0.0, 0
    while total < _LONG_MEASUREMENT_SECONDS:
        total, rounds = total + _timed_round(), rounds + 1
    return max(1, int(total / rounds / _FAST_ROUND_SECONDS))


def _timed_round() -> float:
    start = thread_time()
    counts: dict[str, int] = {}
    for number in range(2500):
        key = str(number * 7919 % 1009)
        counts[key] = counts.get(key, 0) + len(key)
    sorted(counts)
    return thread_time() - start


class JudgeStopped(Exception):
    """The judge itself, not a child, ran out of time or memory. The message is the cause that the verdict gives."""

    def __init__(self, status: Status, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Watchdog:
    """Watches one request. While the judge waits for a child it sends heartbeats, and that time is not counted."""

    def __init__(self, judge: int, template: int, seconds: float) -> None:
        self._judge, self._template, self._seconds = judge, template, seconds
        self._last_look = monotonic()
        self._heard = False
        self._blocked_seconds = 0.0
        self._cpu_origin: float | None = None

    def heartbeat(self) -> None:
        self._heard = True

    def look(self) -> None:
        if monotonic() - self._last_look < LOOK_SECONDS:
            return
        # Counted in looks and not by the clock, so that a suspended machine costs nothing.
        if not (self._heard or processes.is_runnable(self._judge) or processes.is_runnable(self._template)):
            self._blocked_seconds += LOOK_SECONDS
        self._last_look, self._heard = monotonic(), False
        if self._blocked_seconds > max(self._seconds, 4 * LOOK_SECONDS) * slowdown():
            raise JudgeStopped("time_limit", f"its tests were blocked for more than {self._seconds:g} s")
        cpu = processes.cpu_seconds(self._judge)
        if self._cpu_origin is None:
            self._cpu_origin = cpu
        if cpu - self._cpu_origin > max(self._seconds, _JUDGE_CPU_SECONDS) * slowdown():
            raise JudgeStopped("time_limit", "compiling it, or comparing what it returned, took too long")


class Worker:
    """Used by one thread, which must outlive its processes. `interrupt` may come from any thread.

    With a `core`, its processes stay on that one. `for_preambles` loads the modules that preambles import, once for
    all children.
    """

    def __init__(self, child: Confinement, judge: Confinement, core: int | None, for_preambles: bool) -> None:
        self._child, self._judge, self._core, self._for_preambles = child, judge, core, for_preambles
        # Measured once, before the workers' threads start, so that all workers have the same clocks.
        self._slowdown = slowdown()
        self._lock = threading.Lock()
        self._interrupted = threading.Event()
        self._channel: socket.socket | None = None
        self._stderr: WorkerLog | None = None
        self._processes: list[subprocess.Popen[bytes]] = []
        self._scratch: list[str] = []
        # By id, least recently used first. Holding a task keeps its id from being used again.
        self._kept: dict[int, tuple[Task, int]] = {}
        self._kept_bytes = 0
        # The largest part of a real clock's limit that a child used during the last request.
        self._clock_share = 0.0

    def start(self) -> None:
        with self._lock:
            if self._interrupted.is_set():
                raise IncompleteError("Grading was stopped.")
            if self._channel is None:
                self._launch()

    def ask(self, operation: str, *arguments: Any) -> Any:
        """If the work is on a task, that is the first argument."""
        try:
            return self._persist(arguments[0], lambda: (operation, *arguments), Limits().cpu_seconds)
        except JudgeStopped as stopped:
            raise IncompleteError(f"A task's reference cannot be run: {stopped}.") from None

    def grade(
        self, task: Task, expected: Callable[[], bytes | None], code: str, limits: Limits, per_test: bool
    ) -> Verdict:
        """The task and its `expected` values are sent only if the judge does not have them."""

        def request() -> tuple[Any, ...]:
            new, dropped = None, []
            if kept := self._kept.pop(id(task), None):
                self._kept[id(task)] = kept
            else:
                new = pickle.dumps((task, expected()))
                dropped = self._keep(task, max(len(new), _LEAST_BYTES))
            return "grade", id(task), new, dropped, code, limits, per_test

        try:
            verdict = verdict_from_json(self._persist(task, request, limits.cpu_seconds))
        except JudgeStopped as stopped:
            failure = Failure(str(stopped), by_clock=stopped.status == "time_limit")
            return Verdict(stopped.status, failure, task.base_failed)
        return replace(verdict, near_clock=True) if verdict.passed and self._clock_share > _NEAR_CLOCK else verdict

    def _keep(self, task: Task, size: int) -> list[int]:
        """Returns the tasks that make room for this one."""
        dropped = []
        while self._kept and self._kept_bytes + size > _KEPT_BYTES:
            dropped.append(next(iter(self._kept)))
            self._kept_bytes -= self._kept.pop(dropped[-1])[1]
        self._kept[id(task)] = task, size
        self._kept_bytes += size
        return dropped

    def _persist(self, task: Task, request: Callable[[], tuple[Any, ...]], seconds: float) -> Any:
        """Do one piece of work, again with fresh processes if they fail. The judge may block for `seconds`."""
        pauses, crashes = iter(_RETRY_SECONDS), 0
        while True:
            message = pickle.dumps(request())
            try:
                self.start()
                kind, content = self._exchange(message, seconds)
            except (OSError, EOFError, ValueError) as error:
                kind, content = "fault", str(error) or "a worker process ended"
            except JudgeStopped:
                _kill(self._processes[0])
                self.stop()
                raise
            if kind == "done":
                return content
            processes, last_line = self._processes, self.stop()
            # Python does not always survive running out of memory. A second crash rules out what earlier work left.
            crashes += bool(processes) and processes[0].returncode in _CRASHES
            if kind == "full" or crashes > 1:
                raise JudgeStopped("memory_limit", "compiling it, or comparing what it returned, took too much memory")
            if kind == "broken":
                raise InputError(f"Task {task.task_id} cannot be graded: {content}. Correct the task.")
            if kind == "bug":
                raise RuntimeError(f"the judge failed:\n{content}")
            cause = f"{content} ({last_line})" if last_line else content
            if (pause := next(pauses, None)) is None:
                raise _failure(kind, cause)
            if not self._interrupted.wait(pause):
                _log.info("replacing a worker: %s", cause)

    def scratch_has_room(self) -> bool:
        return not self._child.landlock or all(map(scratch.has_room, self._scratch))

    def interrupt(self) -> None:
        with self._lock:
            self._interrupted.set()
            if self._channel:
                self._channel.shutdown(socket.SHUT_RDWR)

    def stop(self) -> str:
        """End the processes, and return the last line of their standard error."""
        with self._lock:
            if self._channel:
                # Closing would not be enough, because a fork of this process may hold the socket too.
                self._channel.shutdown(socket.SHUT_RDWR)
                self._channel.close()
            self._channel, processes, self._processes = None, self._processes, []
        self._kept, self._kept_bytes = {}, 0
        # The judge leaves once its channel ends. The template then kills its child and removes the scratch folder.
        for process in processes:
            try:
                process.wait(_EXIT_SECONDS)
            except subprocess.TimeoutExpired:
                _kill(process)
        for folder in self._scratch:
            # Only a template that was killed leaves its folder behind.
            with contextlib.suppress(OSError):
                scratch.empty(folder)
                os.rmdir(folder)
        stderr, self._stderr = self._stderr, None
        if stderr is None:
            return ""
        stderr.close()
        return stderr.last_line

    def _launch(self) -> None:
        parents = scratch.parents(need_room=bool(self._child.landlock))
        name = f"mbpp-runner-{os.urandom(8).hex()}"
        self._scratch = [os.path.join(parent, name) for parent in parents]
        template_settings = (tuple(self._child), name, parents, os.sched_getaffinity(0), self._for_preambles)
        self._stderr = WorkerLog("a worker")
        self._channel, judge_to_runner = socket.socketpair()
        with judge_to_runner:
            to_template, to_judge = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with to_template, to_judge:
                for module, settings, channels in (
                    ("runner.judges.process", (tuple(self._judge), self._slowdown), (judge_to_runner, to_template)),
                    ("runner.sandbox.template", template_settings, (to_judge,)),
                ):
                    self._processes.append(launch(module, settings, *channels, stderr=self._stderr.writing))
        _log.debug("started judge %d and template %d", *(process.pid for process in self._processes))
        if self._core is not None:
            with contextlib.suppress(OSError):
                for process in self._processes:
                    os.sched_setaffinity(process.pid, {self._core})

    def _exchange(self, request: bytes, seconds: float) -> tuple[str, Any]:
        assert self._channel
        assert self._stderr
        watchdog = Watchdog(self._processes[0].pid, self._processes[1].pid, seconds)
        ready = select.poll()
        ready.register(self._channel, select.POLLIN)
        ready.register(self._stderr.reading, select.POLLIN)
        self._clock_share, incoming = 0.0, bytearray()
        self._channel.sendall(protocol.frame(request), socket.MSG_NOSIGNAL)
        while True:
            for descriptor, _ in ready.poll(1000 * LOOK_SECONDS):
                if descriptor == self._stderr.reading:
                    self._stderr.read()
                elif data := self._channel.recv(1 << 16):
                    incoming += data
                else:
                    raise EOFError
            while (payload := protocol.take(incoming, _MAX_ANSWER_BYTES)) is not None:
                kind, content = json.loads(payload)
                if kind != "heartbeat":
                    return kind, content
                watchdog.heartbeat()
                self._clock_share = max(self._clock_share, content)
            watchdog.look()


def _failure(kind: str, cause: str) -> RunnerError:
    if advice := shortage_in(cause):
        return IncompleteError(f"The sandbox failed: {cause}. {advice}")
    if kind == "refused":
        advice = f" {NO_SECCOMP_ADVICE}" if "seccomp" in cause else ""
        return SandboxError(f"The sandbox cannot work here: {cause}.{advice}")
    return IncompleteError(
        f"Grading one sample failed {len(_RETRY_SECONDS) + 1} times: {cause}. Free some memory, or lower --workers."
    )


def _kill(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.kill()
    except PermissionError:
        # Root in a container without CAP_KILL cannot signal the workers' user, but it can become that user.
        program = f"import os; os.kill({process.pid}, {signal.SIGKILL:d})"
        subprocess.run([sys.executable, "-I", "-S", "-c", program], user=policy.UNPRIVILEGED_ID, check=False)
    process.wait()
