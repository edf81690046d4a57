"""What a run has graded so far: the spool from which its results are written, and its progress file.

The progress file lets `show` read a run before it ends. It is JSON Lines: the head of results with no samples, and then
a task and one sample on each line. A run that cannot write it goes on. It is deleted once the results are written.
"""

import hashlib
import json
import marshal
import os
import sqlite3
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from runner.core.errors import IncompleteError, InputError
from runner.core.log import Progress
from runner.core.records import Graded, Reply, Turn, Verdict, verdict_from_json, verdict_to_json
from runner.core.tasks import TaskId, id_order
from runner.results import codec
from runner.results.audit import audit
from runner.results.folder import PROGRESS_FILE
from runner.results.model import Head, TaskResult
from runner.results.store import ResultsFile

_PASSED, _FAILED = Verdict("passed"), Verdict("error")
_SCHEMA = """
PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -16384;
CREATE TABLE programs (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, code TEXT);
CREATE TABLE verdicts (program INTEGER PRIMARY KEY, verdict BLOB);
CREATE TABLE samples (
    task INTEGER, position INTEGER, turn INTEGER, turns INTEGER, program INTEGER, reply BLOB, feedback TEXT,
    PRIMARY KEY (task, position, turn)
);
"""
# CROSS JOIN fixes the order of the tables, so the rows come from the samples' index and nothing is sorted.
_GRADED = """
SELECT task, position, turns, reply, code, verdict, feedback FROM samples
CROSS JOIN verdicts ON verdicts.program = samples.program CROSS JOIN programs ON id = samples.program
ORDER BY task, position, turn
"""
_reply_fields = attrgetter(*Reply.__slots__)


class Answer(NamedTuple):
    """One turn of a sample. `program` is its number in the spool."""

    program: int
    reply: Reply
    code: str
    feedback: str | None


class _Sample(NamedTuple):
    task_id: TaskId
    number: int
    answers: list[Answer]


Writer = Callable[[TaskId, int, Graded], None]


class Tracker:
    """Reports each sample as soon as all its programs have verdicts. Safe in many threads."""

    def __init__(self, progress: Progress, write: Writer | None) -> None:
        self._progress, self._write = progress, write
        self._verdicts: list[Verdict | None] = []
        self._waiting: defaultdict[int, list[_Sample]] = defaultdict(list)
        self._lock = threading.Lock()

    def add(self, task_id: TaskId, index: int, answers: list[Answer]) -> None:
        with self._lock:
            self._report_or_wait(_Sample(task_id, index, answers))

    def settle(self, program: int, verdict: Verdict) -> None:
        with self._lock:
            self._verdicts += [None] * (program + 1 - len(self._verdicts))
            # A samples file can have millions of programs, and the bar needs no details.
            self._verdicts[program] = verdict if self._write else _PASSED if verdict.passed else _FAILED
            for sample in self._waiting.pop(program, ()):
                self._report_or_wait(sample)

    def _report_or_wait(self, sample: _Sample) -> None:
        turns = []
        for program, reply, code, feedback in sample.answers:
            if program >= len(self._verdicts) or (verdict := self._verdicts[program]) is None:
                self._waiting[program].append(sample)
                return
            turns.append(Turn(reply, code, verdict, feedback))
        last = turns[-1]
        if self._write:
            graded = Graded(last.reply, last.code, last.verdict, tuple(turns) if len(turns) > 1 else ())
            self._write(sample.task_id, sample.number, graded)
        self._progress.graded(last.verdict.passed)


@contextmanager
def progress_file(folder: Path, head: Head, task_of: Callable[[TaskId], TaskResult]) -> Iterator[Writer]:
    """The file stays if the block fails after a sample was written."""
    path, written = folder / PROGRESS_FILE, 0
    file: BinaryIO | None = None

    def append(line: dict[str, Any]) -> None:
        # Verdicts can still arrive after Ctrl-C has closed the file, which is a ValueError.
        with suppress(OSError, ValueError):
            if file:
                file.write(json.dumps(codec.plain(line)).encode() + b"\n")

    def write(task_id: TaskId, index: int, graded: Graded) -> None:
        nonlocal written
        written += 1
        task = codec.encode_task(replace(task_of(task_id), tests=()))
        append({"task": task, "index": index, "sample": codec.encode_sample(graded)})

    with suppress(OSError):
        path.unlink(missing_ok=True)
        file = open(path, "xb", buffering=0)  # noqa: SIM115
    append(codec.encode_head(replace(head, dataset=replace(head.dataset, own_tasks=head.dataset.own_tasks and []))))
    try:
        yield write
        written = 0
    finally:
        with suppress(OSError):
            if file:
                file.close()
            if not written:
                path.unlink()


class ResultsSoFar(ResultsFile):
    """A progress file as incomplete results. `numbers` has each task's sample numbers, which may have gaps."""

    def __init__(self, folder: Path, lines: list[bytes]) -> None:
        tasks: dict[TaskId, codec.Json] = {}
        samples: defaultdict[TaskId, dict[int, object]] = defaultdict(dict)
        for line in lines[1:]:
            with suppress(ValueError, KeyError, TypeError, RecursionError):
                data = json.loads(line)
                task_id = data["task"]["task_id"]
                tasks[task_id], samples[task_id][int(data["index"])] = data["task"], data["sample"]
        self.numbers = {task_id: sorted(each) for task_id, each in samples.items()}
        # As a results file, it gets the same checks as any other.
        descriptor, name = tempfile.mkstemp(prefix="mbpp-so-far-")
        weakref.finalize(self, os.unlink, name)
        try:
            with open(descriptor, "w") as file:
                listed = (
                    tasks[task_id] | {"samples": [samples[task_id][number] for number in self.numbers[task_id]]}
                    for task_id in sorted(self.numbers, key=id_order)
                )
                json.dump(json.loads(lines[0]) | {"tasks": list(listed)}, file)
            super().__init__(name)
            self.head = replace(self.head, summary=audit(self.head, self.tasks()).summary)
        except (InputError, ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"{folder / PROGRESS_FILE} is damaged. Run the run's command again.") from None


def read_so_far(folder: Path) -> ResultsSoFar | None:
    """None unless a run in the folder is going on, or was interrupted."""
    lines = []
    # The run may delete the file at any moment.
    with suppress(OSError):
        if (folder / PROGRESS_FILE).is_file():
            lines = (folder / PROGRESS_FILE).read_bytes().split(b"\n")[:-1]
    return ResultsSoFar(folder, lines) if lines else None


class SpoolPosition(NamedTuple):
    """Where a reply belongs: it is `turn`, counted from 1, of the `turns` of one sample."""

    task_id: TaskId
    sample: int
    turn: int
    turns: int


class Spool:
    """Grading is pure, so identical programs for one task share an entry, and are graded once."""

    def __init__(self, database: sqlite3.Connection, task_ids: Iterable[TaskId], keep_turns: bool) -> None:
        self._keep_turns = keep_turns
        self._task_ids = list(task_ids)
        self._task_numbers = {task_id: number for number, task_id in enumerate(self._task_ids)}
        self._execute = database.execute

    def put(self, place: SpoolPosition, reply: Reply, code: str, feedback: str | None) -> tuple[int, bool]:
        """The program's number, and whether it is new and so needs a verdict."""
        task = self._task_numbers[place.task_id]
        key = hashlib.sha256(f"{task} {reply.prompt_too_long} {reply.refusal!r} {code}".encode()).digest()
        known = self._execute("SELECT id FROM programs WHERE hash = ?", (key,)).fetchone()
        number = known[0] if known else self._execute("INSERT INTO programs VALUES (NULL, ?, ?)", (key, code)).lastrowid
        packed = marshal.dumps(_reply_fields(reply))
        self._execute("INSERT INTO samples VALUES (?, ?, ?, ?, ?, ?, ?)", (task, *place[1:], number, packed, feedback))
        assert number is not None
        return number, not known

    def settle(self, number: int, verdict: Verdict) -> None:
        self._execute("INSERT INTO verdicts VALUES (?, ?)", (number, marshal.dumps(verdict_to_json(verdict))))

    def tasks(self) -> Iterator[tuple[TaskId, Iterator[Graded]]]:
        """The samples that have a verdict, in the order of the results."""
        for task, rows in groupby(self._execute(_GRADED), itemgetter(0)):
            samples = self._samples(rows)
            if first := next(samples, None):
                yield self._task_ids[task], chain([first], samples)

    def _samples(self, rows: Iterator[Any]) -> Iterator[Graded]:
        for (_, count), of_sample in groupby(rows, itemgetter(1, 2)):
            turns = tuple(_turn(*row[3:]) for row in of_sample)
            if len(turns) == count:
                last = turns[-1]
                yield Graded(last.reply, last.code, last.verdict, turns if self._keep_turns else ())


def _turn(reply: bytes, code: str, verdict: bytes, feedback: str | None) -> Turn:
    return Turn(Reply(*marshal.loads(reply)), code, verdict_from_json(marshal.loads(verdict)), feedback)


@contextmanager
def open_spool(folder: Path, task_ids: Iterable[TaskId], *, keep_turns: bool) -> Iterator[Spool]:
    path = folder / ".spool"
    path.unlink(missing_ok=True)
    database = None
    try:
        database = sqlite3.connect(f"{path.absolute().as_uri()}?nolock=1", uri=True)
        database.executescript(_SCHEMA)
        yield Spool(database, task_ids, keep_turns)
    except sqlite3.OperationalError as error:
        raise IncompleteError(f"Cannot write to {folder}: {error}. Free some space there.") from None
    finally:
        if database:
            database.close()
        path.unlink(missing_ok=True)
