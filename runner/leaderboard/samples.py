"""Cut a run's samples into scripts that its page loads on demand. A page opened from disk cannot fetch JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote

from runner.core.records import Graded
from runner.core.tasks import TaskId
from runner.core.text import shorten
from runner.results.codec import encode_sample, encode_task
from runner.results.model import TaskResult
from runner.results.report import readable_transcript

_CHUNK_CHARACTERS = 400_000


@dataclass(slots=True)
class TaskLine:
    """What a run's page says of a task before any script loads. Its samples are in chunks `first` to `last`."""

    task_id: TaskId
    text: str
    first: int
    last: int
    shared_judge: bool
    note: str
    failure: str = ""
    statuses: set[str] = field(default_factory=set)


@dataclass(slots=True)
class SampleIndex:
    lines: list[TaskLine] = field(default_factory=list)
    exceptions: Counter[str] = field(default_factory=Counter)

    @property
    def shared_judges(self) -> int:
        return sum(line.shared_judge for line in self.lines)


def anchor(task_id: TaskId) -> str:
    """The name of a task's place on a run's page. An id can be any text, so it is percent-encoded."""
    return f"task-{quote(str(task_id), safe='')}"


class SampleWriter:
    """Writes the chunks as the tasks pass through on their way to the audit, so that the file is read once."""

    def __init__(self, folder: Path) -> None:
        self.index = SampleIndex()
        self._folder = folder
        self._chunk = 0
        self._records: list[str] = []
        self._size = 0

    def copy(self, tasks: Iterable[TaskResult]) -> Iterator[TaskResult]:
        for task in tasks:
            first = self._add(task.task_id, {"task": encode_task(task)})
            line = TaskLine(
                task.task_id, _gist(task.text), first, first, task.judge == "shared", shorten(task.note or "", 500)
            )
            self.index.lines.append(line)
            yield replace(task, samples=self._copy_samples(line, task.samples))
        if self._records:
            self._flush()

    def _copy_samples(self, line: TaskLine, samples: Iterable[Graded]) -> Iterator[Graded]:
        for graded in samples:
            sample = encode_sample(graded)
            for answer in (sample, *sample.get("turns", ())):
                if answer["code"] == answer["response"]:
                    del answer["code"]
                if transcript := answer.get("transcript"):
                    answer["transcript"] = readable_transcript(transcript)
            line.last = self._add(line.task_id, {"sample": sample})
            line.statuses.add(graded.verdict.status)
            if failure := graded.verdict.failure:
                line.failure = line.failure or shorten(failure.test or failure.cause, 160)
                if failure.exception:
                    self.index.exceptions[shorten(failure.exception.partition(":")[0], 40)] += 1
            yield graded

    def _add(self, task_id: TaskId, record: dict[str, object]) -> int:
        if self._size > _CHUNK_CHARACTERS:
            self._flush()
        # With no "<", the file holds no markup even for a browser that guesses its type.
        self._records.append(
            json.dumps({"id": anchor(task_id), **record}, separators=(",", ":")).replace("<", "\\u003c")
        )
        self._size += len(self._records[-1])
        return self._chunk

    def _flush(self) -> None:
        records = ",\n".join(self._records)
        script = f"addSamples({self._chunk}, [\n{records}\n]);\n"
        (self._folder / f"samples-{self._chunk}.js").write_bytes(script.encode())
        self._chunk, self._records, self._size = self._chunk + 1, [], 0


def _gist(text: str) -> str:
    """Where a task is the start of a function, its last docstring says what to do."""
    docstrings = re.findall(r"""(\"\"\"|''')(.+?)\1""", text[:5000], re.DOTALL) if "def " in text else []
    return shorten(" ".join(docstrings[-1][1].partition(">>>")[0].split()), 160) if docstrings else shorten(text, 300)
