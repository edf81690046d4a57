"""Ask a command for a reply: its words, its process under a supervisor, and what it prints and leaves."""

import errno
import hashlib
import json
import logging
import os
import re
import selectors
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

from runner.agents.command.folders import SampleFolders, read_left_file
from runner.agents.protocol import Agent, Check, FailureStreak, RequestFailed, read_usage, whole_prompt
from runner.agents.redaction import MARK, Redactor
from runner.core.errors import InputError
from runner.core.privacy import looks_like_a_key
from runner.core.records import Reply, Request
from runner.core.text import counted, one_line
from runner.spec.model import CommandSpec

_SECRET_NAME = re.compile(r"(?i)(key|token|secret|password|passwd|credentials?|auth|authorization)$")
_IN_AN_ADDRESS = re.compile(r"://[^/@\s:]*:([^/@\s]+)@|[?&][\w-]*(?:key|token|sig)=([^&\s]+)|Bearer (\S+)")
_FILE_NAME = re.compile(r"[\w./~-]*\w\.[A-Za-z]{1,5}|(?:\.{0,2}|~)/[\w./-]+")
_FOLDER_LOST = (
    "A conversation was resumed without the files of its earlier turns, which were gone. The agent had only its last "
    "answer, so the score may differ from that of an unbroken run. --fresh starts again."
)

TIMED_OUT = "timeout"
REPORT_FILE = ".mbpp-report.json"
LOG_CHARACTERS = 4000
MAX_OUTPUT_BYTES = 1 << 20
# Past the limit on the size of code, so that a longer file is refused by the judge and never graded in part.
_MAX_PROGRAM_BYTES = 8 << 20
_MAX_REPORT_BYTES = 16 << 20

_log = logging.getLogger(__name__)


class Finished(NamedTuple):
    """`exit_code` is None if time ran out. The outputs are their last `MAX_OUTPUT_BYTES`."""

    exit_code: int | None
    stdout: str
    stderr: str
    stdout_was_cut: bool


class Stopped(Exception):
    """The run ended, or the supervisor was killed, before the command finished."""


def resolved(spec: CommandSpec) -> list[str]:
    """The command runs in a folder of its own, so the files that it names in the spec's folder get full paths."""
    program, *arguments = spec.command
    base = spec.base.absolute()
    found = shutil.which(base / os.path.expanduser(program) if "/" in program else program)
    if not found:
        beside = base / os.path.expanduser(program)
        fix = "Check its name. A path is relative to the spec's folder."
        if os.path.isfile(beside):
            fix = (
                f"Write ./{Path(program).name}." if os.access(beside, os.X_OK) else "Make it executable with chmod +x."
            )
        raise InputError(f"agent.command: there is no program {one_line(Path(program).name, 60)} to run. {fix}")
    files = (str(base / word) if word != spec.output and os.path.isfile(base / word) else word for word in arguments)
    return [os.path.abspath(found), *files]


def named_secrets(words: Sequence[str]) -> Iterator[str]:
    """The values that look like secrets, in the arguments and in the environment that the command inherits."""
    for before, word in pairwise(words):
        name, has_value, value = word.partition("=")
        if has_value and _SECRET_NAME.search(name):
            yield value
        elif (before.startswith("-") and _SECRET_NAME.search(before)) or _is_key(value or word):
            yield value or word
        yield from (unquote("".join(groups)) for groups in _IN_AN_ADDRESS.findall(word))
    yield from (value for name, value in os.environ.items() if _SECRET_NAME.search(name) and len(value) >= 8)


def possible_secrets(words: Sequence[str]) -> dict[int, str]:
    """Every value that could be one, by its place. Results keep these out of logs, where that costs nothing."""
    values = {n: word.partition("=")[2] if word.startswith("-") else word for n, word in enumerate(words) if n}
    return {n: value for n, value in values.items() if re.fullmatch(r"\S{6,4096}", value) and not os.path.exists(value)}


def _names_a_file(word: str, before: str) -> bool:
    """Or a module, as in `python -m my_agent`."""
    is_module = before == "-m" and all(map(str.isidentifier, word.split(".")))
    return (is_module or bool(_FILE_NAME.fullmatch(word))) and not looks_like_a_key(word)


def _is_key(word: str) -> bool:
    return bool(re.fullmatch(r"[\w.+=-]+", word)) and looks_like_a_key(word)


class CommandAgent(Agent):
    resume_advice = "If the agent has changed, add --fresh."

    def __init__(self, spec: CommandSpec) -> None:
        self.concurrency = spec.concurrency
        self._warnings: set[str] = set()
        self._timed_out = self._left_no_file = 0
        self._spec = spec
        self._command = resolved(spec)
        self._secrets = set(filter(None, named_secrets(self._command)))
        self._for_replies = Redactor(self._secrets)
        self._for_logs = Redactor([*self._secrets, *possible_secrets(self._command).values()], public=spec.output or "")
        self._streak = FailureStreak()
        self._folders: SampleFolders | None = None

    def __enter__(self) -> Self:
        # Files, so that the descriptors stay valid for as long as any thread still waits on them.
        self._stopped, self._stopper = (open(end, mode, 0) for end, mode in zip(os.pipe(), ("rb", "wb"), strict=True))  # noqa: SIM115
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
        if self._folders:
            self._folders.close()

    def begin(self, out: Path, check: Check) -> list[str]:
        self._folders = SampleFolders(out)
        return []

    def parameters(self) -> None:
        return None

    def identity(self) -> dict[str, Any]:
        """What must stay the same for a run to resume. 16 bits of a hash show a change, and give no argument away."""
        spec = self._spec
        words = [self._for_replies.message(word) if len(word) < 400 else word for word in spec.command]
        shown = f"{Path(spec.command[0]).name} (arguments {hashlib.sha256(repr(words).encode()).hexdigest()[:4]})"
        return {"command": shown, "output": spec.output, "timeout_seconds": spec.timeout_seconds}

    def stop(self) -> None:
        self._stopper.close()

    def finish(self, request: Request, replies: Sequence[Reply]) -> None:
        assert self._folders
        self._folders.remove(request)
        self._timed_out += any(reply.finish_reason == TIMED_OUT for reply in replies)
        self._left_no_file += not replies[-1].raw and not replies[-1].text

    def warnings(self) -> list[str]:
        found = []
        if self._timed_out:
            found.append(
                f"The command ran out of time on {counted(self._timed_out, 'sample')}, and was scored on what it left. "
                "A higher agent.timeout_seconds may raise the score."
            )
        if self._left_no_file:
            samples = counted(self._left_no_file, "sample")
            found.append(f"The command left nothing in the file that agent.output names, for {samples}.")
        return found + sorted(self._warnings)

    def ask(self, request: Request) -> Reply:
        try:
            folder = self._prepare(request)
            prompt = whole_prompt(request.prompt)
            environment, seconds = self._environment(request, folder), self._spec.timeout_seconds
            finished = _run_command(self._command, prompt, folder, environment, seconds, self._stopped.fileno())
            _log.debug("task %s, turn %d: the command's exit code is %s", request.task_id, request.turn, finished[0])
            if not finished.exit_code:
                self._streak.succeeded()
                return self._reply(finished, folder, prompt)
            ending = f"exited with status {finished.exit_code}"
            ending = f"was ended by signal {-finished.exit_code}" if finished.exit_code < 0 else ending
            said = self._complaint(finished.stderr or finished.stdout)
            cause = f"{ending}: {said}" if said else f"{ending}."
        except Stopped:
            cause = "was stopped before it finished."
        except OSError as error:
            if error.errno in (errno.ENOEXEC, errno.ENOENT) and request.turn == 1 and not error.filename:
                raise InputError(
                    f"agent.command cannot be started: {error.strerror}. "
                    "A script needs a first line such as #!/bin/sh, with Unix line ends."
                ) from None
            cause = f"could not be run: {error.strerror}."
        if request.turn == 1 and self._folders:
            self._folders.remove(request)
        raise (
            RequestFailed("The run was stopped.")
            if self._stopper.closed
            else self._streak.failed(request.task_id, cause)
        )

    def _complaint(self, output: str) -> str:
        """The end of a failed command's output. A mistyped argument must be recognisable in it, and a secret not."""
        output, arguments = output[-4 * LOG_CHARACTERS :], possible_secrets(self._command)
        files = {n: word for n, word in arguments.items() if _names_a_file(word, self._command[n - 1])}
        hidden = {n: word for n, word in arguments.items() if n not in files or word in self._secrets}
        redactor = Redactor([*self._secrets, *hidden.values()])
        said = redactor.message(redactor.reply(output)[-400:])
        if MARK in said and (numbers := [str(n) for n, word in hidden.items() if word in output]):
            said += f" (hidden here: argument {', '.join(numbers)} of agent.command)"
        absent = (word for n, word in files.items() if self._command[n - 1] != "-m" and word != self._spec.output)
        if name := next((word for word in absent if word in said and not (self._spec.base / word).exists()), None):
            said += f" (the spec's folder has no {name})"
        return said

    def _prepare(self, request: Request) -> Path:
        assert self._folders
        folder, was_lost = self._folders.open(request)
        (folder / REPORT_FILE).unlink(missing_ok=True)
        if was_lost:
            self._warnings.add(_FOLDER_LOST)
        if self._spec.output and was_lost:
            output, last = folder / self._spec.output, request.prompt.history[-1].reply
            output.parent.mkdir(parents=True, exist_ok=True)
            if last:
                output.write_bytes(last.encode())
        return folder

    def _environment(self, request: Request, folder: Path) -> dict[str, str]:
        # Our own variables would show it where the datasets are.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("MBPP_RUNNER_")}
        return inherited | {
            "PWD": str(folder),
            "MBPP_TASK_ID": str(request.task_id).replace("\0", ""),
            "MBPP_SAMPLE": str(request.index),
            "MBPP_SEED": str(request.seed),
            "MBPP_TURN": str(request.turn),
            "MBPP_REPORT": str(folder / REPORT_FILE),
            "MBPP_SPEC_DIR": str(self._spec.base.absolute()),
        }

    def _reply(self, finished: Finished, folder: Path, prompt: str) -> Reply:
        if self._spec.output:
            program = read_left_file(folder, self._spec.output, _MAX_PROGRAM_BYTES)
            reply = Reply(program or "", raw=False, log=self._log_of(finished.stdout, finished.stderr) or None)
        else:
            reason = "length" if finished.stdout_was_cut else None
            reply = Reply(finished.stdout, finish_reason=reason, log=self._log_of(finished.stderr) or None)
        reason = TIMED_OUT if finished.exit_code is None else reply.finish_reason
        text = self._for_replies.reply(reply.text, prompt)
        return replace(reply, text=text, finish_reason=reason, **self._usage(folder))

    def _log_of(self, *outputs: str) -> str:
        # Cut last, or half of a secret would be left.
        return "".join(self._for_logs.reply(text[-4 * LOG_CHARACTERS :])[-LOG_CHARACTERS:] for text in outputs)

    def _usage(self, folder: Path) -> dict[str, Any]:
        text = read_left_file(folder, REPORT_FILE, _MAX_REPORT_BYTES)
        try:
            report = {} if text is None else json.loads(text)
        except (ValueError, RecursionError):
            report = None
        if not isinstance(report, dict):
            self._warnings.add("A report in $MBPP_REPORT was left out: it must be one JSON object of at most 16 MB.")
            return {}
        usage, ignored = read_usage(report.get)
        self._warnings.update(f"A report's `{name}` was left out: it is not a valid value." for name in ignored)
        if "transcript" in usage:
            usage["transcript"] = self._for_logs.reply(usage["transcript"])
        return usage


def _run_command(
    command: Sequence[str], text: str, folder: Path, environment: Mapping[str, str], seconds: float, stop: int
) -> Finished:
    """`text` is its standard input. It is ended early once the descriptor `stop` can be read. Raises OSError."""
    ours, theirs = socket.socketpair()
    supervisor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
    # A file, not a pipe, so that a command which never reads its input cannot block us.
    with ours, theirs, tempfile.TemporaryFile() as prompt:
        prompt.write(text.encode())
        prompt.seek(0)
        with subprocess.Popen(
            [*supervisor, str(theirs.fileno()), str(seconds), *command],
            stdin=prompt,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            cwd=folder,
            env=environment,
            start_new_session=True,
        ) as process:
            theirs.close()
            assert process.stdout and process.stderr
            try:
                return _collect(ours, process.stdout.fileno(), process.stderr.fileno(), stop)
            finally:
                ours.close()


def _collect(control: socket.socket, stdout: int, stderr: int, stop: int) -> Finished:
    tails = {stdout: bytearray(), stderr: bytearray()}
    sizes = dict.fromkeys(tails, 0)
    outcome = None
    with selectors.DefaultSelector() as selector:
        for descriptor in (stdout, stderr, control.fileno(), stop):
            selector.register(descriptor, selectors.EVENT_READ)
        # Once the outcome is in, nothing writes any more, and what the pipes still hold is read without waiting.
        while events := selector.select(None if outcome is None else 0):
            for key, _ in events:
                chunk = b"" if key.fd == stop else os.read(key.fd, 1 << 16)
                if key.fd in tails:
                    sizes[key.fd] += len(chunk)
                    tails[key.fd] += chunk
                    del tails[key.fd][:-MAX_OUTPUT_BYTES]
                elif chunk:
                    outcome = json.loads(chunk)
                elif outcome is None:
                    raise Stopped
                if not chunk:
                    selector.unregister(key.fd)
    assert outcome
    if "errno" in outcome:
        raise OSError(outcome["errno"], os.strerror(outcome["errno"]))
    printed, complained = (tail.decode("utf-8-sig", "replace") for tail in tails.values())
    return Finished(outcome["exit_code"], printed, complained, sizes[stdout] > MAX_OUTPUT_BYTES)
