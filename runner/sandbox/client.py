"""The judge's end of the sandbox: start a child, put requests to it, and watch it."""

import _socket
import marshal
import math
import os
import select
import signal
from dataclasses import dataclass
from time import monotonic
from types import CodeType
from typing import Any

from runner.core.statuses import Status
from runner.sandbox import policy, protocol
from runner.sandbox.decoding import Malformed, parse
from runner.sandbox.protocol import ChildStatus
from runner.sandbox.values import MAX_BYTES

_PROBE_SECONDS = 0.1
_ENDING_PROBE_SECONDS = 0.002


@dataclass
class Stopped(BaseException):
    """The solution gave no value. Not an Exception, so that no assert's own code can swallow it."""

    status: Status
    cause: str
    exception: str | None = None
    line: int | None = None
    by_clock: bool = False


class Fault(BaseException):
    """The sandbox failed, which says nothing about the solution."""


class RunnerGone(BaseException):
    """The runner has closed its channel to the judge."""


class Refused(Fault):
    """A protection cannot be set up here."""


@dataclass(frozen=True, slots=True)
class Allowance:
    """`steps` and `seconds` hold until renewed. `total_seconds` is the kernel's backstop for the whole child."""

    steps: int
    seconds: float
    memory_mb: int
    total_seconds: float


class Sandbox:
    """One template process, and so one child at a time.

    `lifeline` is the judge's channel to the runner. Real clocks are multiplied by `slowdown`.
    """

    def __init__(self, control: int, lifeline: int, slowdown: int) -> None:
        self._control = _socket.socket(fileno=control)
        self.lifeline = lifeline
        self.slowdown = slowdown
        self._last_heartbeat = monotonic()

    def start(self, sources: list[tuple[str, CodeType | str]], allowance: Allowance) -> "Session":
        """Take a fresh child and send it the code; its first answer says whether that loaded."""
        if monotonic() - self._last_heartbeat > _PROBE_SECONDS:
            self.heartbeat(0.0)
        message, rights, _, _ = self._control.recvmsg(4096, _socket.CMSG_SPACE(4))
        if not rights:
            raise Refused(marshal.loads(message)) if message else Fault("the template process ended")
        return Session(self, int.from_bytes(rights[0][2], "little"), sources, allowance)

    def probe(self) -> ChildStatus:
        self._control.send(protocol.PROBE)
        answer = marshal.loads(self._control.recv(4096))
        if isinstance(answer, str):
            raise Fault(answer)
        return ChildStatus(*answer)

    def heartbeat(self, clock_share: float) -> None:
        """Tell the runner's watchdog that the judge is waiting for a child, and how near that is to a time limit."""
        self._last_heartbeat = monotonic()
        protocol.send(self.lifeline, b'["heartbeat",%f]' % clock_share)

    def replace_child(self) -> None:
        self._control.send(protocol.NEXT)


class Session:
    """One child's life. Leaving the `with` block kills it."""

    def __init__(
        self, sandbox: Sandbox, channel: int, sources: list[tuple[str, CodeType | str]], allowance: Allowance
    ) -> None:
        self._sandbox, self._channel, self._allowance = sandbox, channel, allowance
        # Well past the probes' limit: the kernel samples CPU time by ticks, and on a busy machine counts too much.
        cpu_limit = 4 * math.ceil(allowance.total_seconds * sandbox.slowdown) + 10
        self._incoming, self._outgoing = bytearray(), bytearray()
        self._ready = self._closed = False
        self._probed = monotonic()
        self.renew(allowance.steps, allowance.seconds)
        os.set_blocking(channel, False)
        self._poll = select.poll()
        self._poll.register(channel, select.POLLIN)
        self._poll.register(sandbox.lifeline, 0)
        self.request(allowance.memory_mb * policy.MB, cpu_limit, allowance.steps, allowance.seconds, sources)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self._sandbox.replace_child()
        os.close(self._channel)

    def renew(self, steps: int, seconds: float) -> None:
        """Start the clocks again. CPU time counts from the next probe, which errs on the solution's side."""
        self._steps, self._seconds = steps, seconds
        self._cpu_origin: float | None = None
        self._blocked = 0.0

    def request(self, *message: Any) -> None:
        self._outgoing += protocol.frame(marshal.dumps(message))
        self._flush()

    def answer(self) -> list[Any]:
        """The next `value` or `digest` message. Anything else is raised as Stopped."""
        try:
            payload = self._next_frame()
            if not self._ready:
                # No code of the solution has run yet, so this frame alone can be believed.
                if payload != protocol.READY:
                    raise Refused(parse(payload)[1])
                self._ready = True
                payload = self._next_frame()
            message = parse(payload)
            if message[0] in ("value", "digest") and len(message) > 1:
                return message
            raise self._stopped(message)
        except Malformed:
            raise garbled() from None

    def _stopped(self, message: list[Any]) -> Stopped:
        line = message[-1] if type(message[-1]) is int and 0 < message[-1] < 1 << 31 else None
        match message:
            case ["raised", "MemoryError", _, _]:
                return Stopped("memory_limit", f"needed more than {self._allowance.memory_mb} MB", "MemoryError", line)
            case ["raised", str(kind), str(text), _]:
                return Stopped("error", f"{kind}: {text}" if text else kind, kind, line)
            case ["steps", _]:
                return Stopped("step_limit", f"took more than {self._steps:,} steps", line=line)
            case ["slept"]:
                return Stopped("time_limit", f"slept for more than {self._seconds:g} s")
        raise Malformed

    def _next_frame(self) -> bytes:
        while True:
            try:
                payload = protocol.take(self._incoming, MAX_BYTES)
            except ValueError:
                raise Malformed from None
            if payload is not None:
                return payload
            self._wait()

    def _wait(self) -> None:
        events = self._poll.poll(1000 * (_ENDING_PROBE_SECONDS if self._closed else _PROBE_SECONDS))
        for descriptor, event in events:
            if descriptor != self._channel:
                raise RunnerGone
            if event & select.POLLOUT:
                self._flush()
            if event != select.POLLOUT:
                self._read()
        if not events or monotonic() - self._probed > _PROBE_SECONDS:
            self._check(drained=self._closed)

    def _read(self) -> None:
        try:
            data = os.read(self._channel, 1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._incoming += data
        if not data:
            self._closed = True
            self._poll.unregister(self._channel)

    def _flush(self) -> None:
        try:
            del self._outgoing[: os.write(self._channel, self._outgoing)]
        except BlockingIOError:
            pass
        except OSError:
            self._outgoing.clear()
        if not self._closed:
            self._poll.modify(self._channel, select.POLLIN | (select.POLLOUT if self._outgoing else 0))

    def _check(self, drained: bool) -> None:
        """Stop a child that has ended, or that is over a limit which only shows from outside."""
        child = self._sandbox.probe()
        now = monotonic()
        # Capped, so that a suspended machine costs the solution nothing.
        elapsed, self._probed = min(now - self._probed, 2 * _PROBE_SECONDS), now
        if child.exit_code is not None:
            if drained:
                raise self._ended(child.exit_code, child.cpu_seconds)
            return
        if self._cpu_origin is None:
            self._cpu_origin = child.cpu_seconds
        self._blocked += 0 if child.runnable or not self._ready else elapsed
        # The causes give the spec's own seconds, so that results read the same on a slow machine.
        used, limit = child.cpu_seconds - self._cpu_origin, self._seconds * self._sandbox.slowdown
        if child.over_quota:
            raise Stopped("memory_limit", "held too many threads, or too much in its scratch folder", by_clock=True)
        if used > limit:
            raise Stopped("time_limit", f"used more than {self._seconds:g} s of CPU time", by_clock=True)
        if self._blocked > limit:
            raise Stopped("time_limit", f"was blocked for more than {self._seconds:g} s", by_clock=True)
        self._sandbox.heartbeat(max(used, self._blocked) / limit)

    def _ended(self, exit_code: int, cpu: float) -> BaseException:
        if exit_code == -signal.SIGKILL and cpu > self._allowance.total_seconds * self._sandbox.slowdown:
            return Stopped("time_limit", f"used more than {self._seconds:g} s of CPU time", by_clock=True)
        # A child can send itself none of these.
        if not self._ready or -exit_code in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP):
            return Fault("a child was killed from outside; the machine may be out of memory")
        if exit_code >= 0:
            return Stopped("crashed", f"exited with status {exit_code} before it answered")
        return Stopped("crashed", f"was ended by signal {-exit_code} ({signal.strsignal(-exit_code)})")


def garbled() -> Stopped:
    return Stopped("crashed", "sent the judge something that is not a value")
