"""Find the task of an entry that has no id, from the prompt or the asserts in it. Position alone is never enough."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, pairwise

from runner.core.errors import InputError
from runner.core.tasks import Task, TaskId
from runner.core.text import without_blanks
from runner.samples.entries import Entry, all_text
from runner.suites import Dataset, load_dataset
from runner.suites.selection import split_ids

OTHER_DATASET = "If the samples are for another dataset, name it with --dataset, or `dataset` in a spec."

_ASSERT = re.compile(r"\bassert\b[^\n]*")
_DOCSTRING = re.compile(r'"""\s*([^\n]+)')
_DEFINITION = re.compile(r"^def +(\w+)", re.MULTILINE)


class Unplaced(InputError):
    """An entry belongs to no task of the dataset, or to several."""


class _NoMatch(Exception):
    """The message says why."""


class Matcher:
    """Places the entries of one file."""

    def __init__(self, dataset: Dataset, split: str) -> None:
        self._dataset = dataset
        self._in_split = set(split_ids(dataset, split))
        tasks = dataset.tasks
        self._next = {a.task_id: b for a, b in pairwise(tasks)}
        self._expected: Task | None = None
        self._by_tests: dict[str, list[Task]] = defaultdict(list)
        self._by_assert: dict[str, list[Task]] = defaultdict(list)
        self._by_text: dict[str, list[Task]] = defaultdict(list)
        self._by_function: dict[str | None, list[Task]] = defaultdict(list)
        for task in tasks:
            self._by_tests[without_blanks("".join(task.tests))].append(task)
            self._by_text[without_blanks(task.text)].append(task)
            if not task.tests:
                self._by_function[task.entry_point].append(task)
            for test in set(_asserts("\n".join((*task.tests, dataset.suite.completion_prefix(task))))):
                self._by_assert[test].append(task)

    def place(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Give an id to each entry that lacks one. Where a dataset repeats a task, the neighbours settle which."""
        for count, (entry, following) in enumerate(pairwise(chain(entries, [None])), 1):
            assert entry is not None
            try:
                yield entry if entry.given_id is not None else entry._replace(given_id=self._id_of(entry, following))
            except _NoMatch as reason:
                raise Unplaced(
                    f"{entry.place}: the file has no task ids, and its entry {count} cannot be placed in "
                    f"{self._dataset.name}: {reason}. {OTHER_DATASET} Else give each sample a task_id."
                ) from None

    def described_in(self, text: str) -> list[Task]:
        """The tasks with the last description in the text. Those before it may be examples."""
        text = without_blanks(text)
        ends = [(text.rfind(each) + len(each), len(each), each) for each in self._by_text if each and each in text]
        return self._by_text[max(ends)[2]] if ends else []

    def _id_of(self, entry: Entry, following: Entry | None) -> TaskId:
        task_id = self._choose(self._candidates(entry), following).task_id
        self._expected = self._next.get(task_id)
        return task_id

    def _candidates(self, entry: Entry) -> list[Task]:
        try:
            return self._own_candidates(entry)
        except _NoMatch:
            if not self._origin:
                raise
            return self._origin._candidates(entry)

    @cached_property
    def _origin(self) -> "Matcher | None":
        """For an extended dataset, the one that its tasks came from. Other tools prompt with that one's asserts."""
        files = {} if self._dataset.own else self._dataset.suite.files
        extended = files.get(self._dataset.name)
        if not extended or not extended.plus:
            return None
        holding = [name for name, file in files.items() if not file.plus and extended.ids <= file.ids]
        return Matcher(load_dataset(holding[-1]), "all") if holding else None

    def _own_candidates(self, entry: Entry) -> list[Task]:
        if entry.echo:
            return self._echoed([reply.text for reply in entry.replies if reply.text.strip()])
        if entry.asserts.strip():
            found = self._by_tests.get(without_blanks(entry.asserts), [])
            if not found:
                raise _NoMatch("its asserts are not those of any task")
            prompt = without_blanks(entry.prompt)
            return [task for task in found if without_blanks(task.text) in prompt] or found
        # Only the last assert counts: those before it may belong to examples.
        last_assert = _asserts(entry.prompt)[-1:]
        found = self._quoted(entry.prompt, last_assert)
        found = found or [task for task in self.described_in(entry.prompt) if not (last_assert and task.tests)]
        if not found:
            raise _NoMatch("its prompt does not end with the description or the asserts of any task")
        return _most_quoted(found, all_text(entry.row))

    def _echoed(self, programs: list[str]) -> list[Task]:
        if not programs:
            if self._expected:
                return [self._expected]
            raise _NoMatch("it is empty, and follows no row that could place it")
        found = self._opening(programs[0])
        if not found:
            raise _NoMatch("it does not start with the prompt of any task")
        docstring = programs[0][: programs[0].find('\n"""', 3) + 1] or programs[0]
        for program in programs[1:]:
            if not program.startswith(docstring):
                others = self._opening(program)
                found = [task for task in found if task in others]
        if not found:
            raise _NoMatch("its samples do not all start with the prompt of one task")
        return found

    def _opening(self, program: str) -> list[Task]:
        """The tasks whose prompt the program may start with."""
        # A task with no visible test is asked as the start of its function.
        if defined := [task for name in set(_DEFINITION.findall(program)) for task in self._by_function.get(name, ())]:
            text = without_blanks(program)
            return [task for task in defined if text.startswith(without_blanks(task.text))] or defined
        first = _ASSERT.search(program)
        if first and (found := self._quoted(program, [without_blanks(first[0])])):
            return found
        # A length limit can end the prompt inside its first assert, and the model then goes on from there.
        docstring = _DOCSTRING.search(program)
        start = without_blanks(first[0])[:200] if first else ""
        named = self._by_text.get(without_blanks(docstring[1]), []) if docstring else []
        return [task for task in named if without_blanks("".join(task.tests[:1])).startswith(start)]

    def _quoted(self, text: str, asserts: list[str]) -> list[Task]:
        """The tasks that have one of the asserts, and whose description is in the text."""
        compact = without_blanks(text)
        having = (task for test in asserts for task in self._by_assert.get(test, ()))
        return _most_quoted([task for task in having if without_blanks(task.text) in compact], text)

    def _choose(self, found: list[Task], following: Entry | None) -> Task:
        if len(found) > 1:
            found = [task for task in found if task is self._expected] or found
        if len(found) > 1 and following:
            with suppress(_NoMatch):  # it is reported in its turn
                successors = self._candidates(following)
                found = [task for task in found if self._next.get(task.task_id) in successors] or found
        found = [task for task in found if task.task_id in self._in_split] or found
        if len(found) > 1:
            raise _NoMatch(f"it fits the tasks {' and '.join(str(task.task_id) for task in found[:5])} alike")
        return found[0]


def _most_quoted(tasks: list[Task], text: str) -> list[Task]:
    """Those of the tasks that have most of their tests in the text."""
    if len(tasks) < 2:
        return tasks
    text = without_blanks(text)
    quoted = [sum(without_blanks(test) in text for test in task.tests) for task in tasks]
    return [task for task, count in zip(tasks, quoted, strict=True) if count == max(quoted)]


def _asserts(text: str) -> list[str]:
    return [without_blanks(line) for line in _ASSERT.findall(text)]
