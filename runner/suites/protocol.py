"""What a suite is: a family of datasets that share a row format, ids, splits and prompts. A suite never judges."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from runner.core.errors import raise_if_host_fault
from runner.core.records import Api, Reply
from runner.core.tasks import IoTest, Task, TaskId
from runner.files.decoding import Place
from runner.files.spilled import SpilledList

# Our own words, not EvalPlus's.
EVALPLUS_INSTRUCTION = "Write a complete Python program that solves the problem below, in one Markdown code block:"
# What EvalPlus stops a base model at, on every dataset.
EVALPLUS_STOP = ("<|endoftext|>", "<|endofmask|>", "</s>", "\nif __name__", "\ndef main(", "\nprint(")
# One contest test can be megabytes long, which no model's context would hold.
MAX_SHOWN_IO_CHARACTERS = 4000


class BadRow(Exception):
    """A row is not a task. The caller, which knows the file and the line, adds them to the message."""


class UnusableRow(NamedTuple):
    place: Place
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"


@dataclass(frozen=True, slots=True)
class PublishedFile:
    """A dataset's file. `sha256` is the hash of its bytes, and `content` of its tasks, however they are saved.

    `ids` and `plus` (its tests have EvalPlus's form) let a samples file be recognised with no download. `dropped_ids`
    are the tasks that only `earlier_version` had.
    """

    file: str
    size: int
    sha256: str
    content: str
    ids: frozenset[TaskId] = field(repr=False)
    urls: tuple[str, ...]
    credit: str
    default_split: str = "all"
    other_names: tuple[str, ...] = ()
    has_challenge_tests: bool = False
    plus: bool = False
    # Copies of its rows do not hold all that grading needs, so their ids count even beside columns of tests.
    graded_by_id: bool = False
    dropped_ids: frozenset[TaskId] = frozenset()
    earlier_version: str = ""
    # For headings, where it differs from the name.
    title: str = ""

    def is_at(self, path: Path) -> bool:
        try:
            return path.stat().st_size == self.size and sha256(path.read_bytes()).hexdigest() == self.sha256
        except (OSError, ValueError) as error:
            raise_if_host_fault(error)
            return False


@dataclass(frozen=True, slots=True)
class PromptStyle:
    """How a task is asked, and how the solution of an example follows it.

    `added_stop` are stop strings that no hash covers (see `Prompt`). `strip` says whether the prompt goes through
    `stripped` when the spec does not say.
    """

    ask: Callable[[Task], str]
    answer: Callable[[Task], str]
    stop: tuple[str, ...] = ()
    added_stop: tuple[str, ...] = ()
    strip: bool = False
    stripped: Callable[[str], str] = str.rstrip


class Tasks(Mapping[TaskId, Task]):
    """Tasks by id, in order. Those of a large set stay on disk, so take them one at a time.

    `positions` says where each stands in `stored`. `change` is applied to each as it is taken.
    """

    def __init__(
        self,
        stored: SpilledList[Task],
        positions: Mapping[TaskId, int],
        change: Callable[[Task], Task] | None = None,
    ) -> None:
        self._stored, self._positions, self._change = stored, positions, change
        self._last: Task | None = None

    def __getitem__(self, task_id: TaskId) -> Task:
        # A task's samples mostly come together.
        task = self._last
        if task is None or task.task_id != task_id:
            task = self._stored[self._positions[task_id]]
            self._last = task = self._change(task) if self._change else task
        return task

    def __contains__(self, task_id: object) -> bool:
        return task_id in self._positions

    def __iter__(self) -> Iterator[TaskId]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def only(self, ids: Iterable[TaskId], change: Callable[[Task], Task] | None = None) -> "Tasks":
        return Tasks(self._stored, {task_id: self._positions[task_id] for task_id in ids}, change)


@dataclass(frozen=True, slots=True)
class Dataset:
    """`sha256` is the published file's; for `demo` and a user's `own` tasks it is that of their content.

    Only a user's file has the rest. `places` says where each task stands in it, and `layouts` names the sets whose
    layout its rows have. `unreadable` are the rows that hold no task, if those were asked to be skipped.
    """

    name: str
    sha256: str
    own: bool
    by_id: Tasks = field(repr=False)
    suite: "Suite" = field(repr=False)
    # For the part of a user's tasks that a partial run has stored: how many tasks the run's whole split had.
    whole_split: int | None = None
    places: Mapping[TaskId, Place] = field(default_factory=dict, repr=False, compare=False)
    layouts: tuple[str, ...] = field(default=(), compare=False)
    warnings: tuple[str, ...] = field(default=(), compare=False)
    unreadable: tuple["UnusableRow", ...] = field(default=(), repr=False, compare=False)

    @property
    def tasks(self) -> tuple[Task, ...]:
        """All of them in memory at once. `by_id` suits a set of any size."""
        return tuple(self.by_id.values())


class Suite(Protocol):
    """`files` are downloaded and `bundled` ones ship in the package, both by dataset name. Splits go by id."""

    name: str
    files: Mapping[str, PublishedFile]
    bundled: Mapping[str, Path]
    splits: Mapping[str, range]
    presets: Sequence[str]
    # For messages: "task_id must be ...".
    id_forms: str
    example_rule: str

    def parse_id(self, value: object) -> TaskId | None:
        """The id that a file or a user means by `value`, or None if it is not one."""

    def export_id(self, task_id: TaskId) -> str:
        """The id as EvalPlus spells it."""

    def task_from_row(self, row: dict[str, Any]) -> Task:
        """Raises BadRow."""

    def task_to_row(self, task: Task) -> dict[str, Any]:
        """JSON data that holds all of the task. Content hashes cover it, and results embed it for own tasks."""

    def example_candidates(self, dataset: Dataset, load: Callable[[str], Dataset]) -> Iterable[Task]:
        """The tasks that may be shown solved in a prompt, best first. `load` gives another dataset by name."""

    def default_preset(self, api: Api) -> str: ...

    def prompt_style(self, task: Task, preset: str, api: Api) -> PromptStyle: ...

    def completion_prefix(self, task: Task) -> str:
        """The text that a samples file's `completion` continues, or "" if a completion is a program by itself."""

    def program(self, task: Task, reply: Reply, extract: Callable[[str], str]) -> str:
        """The program that a reply stands for. `extract` takes the code out of raw text."""


def tidy(code: str) -> str:
    return code.replace("\r\n", "\n").strip("\n").rstrip()


def fenced(code: str, language: str = "python") -> str:
    fence = "```"
    while fence in code:
        fence += "`"
    return f"{fence}{language}\n{tidy(code)}\n{fence}"


def answer_in_chat(example: Task) -> str:
    return f"\nSolution:\n{fenced(example.code or '')}"


def shown_tests(task: Task) -> list[str]:
    """The visible tests as a prompt shows them. Of tests that are data, only those that fit are shown."""
    shown = list(task.tests)
    room = MAX_SHOWN_IO_CHARACTERS
    calls = (f"{task.entry_point}({test.arguments.strip()[1:-1]}) returns {test.result}" for test in task.call_tests)
    for text in chain(map(_io_text, task.io_tests), calls):
        if len(text) <= room:
            shown.append(text)
            room -= len(text)
    return shown


def _io_text(test: IoTest) -> str:
    return f"Input:\n{fenced(test.input, 'text')}\nOutput:\n{fenced(test.output, 'text')}"
