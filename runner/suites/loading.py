"""Load a dataset by its name or from a user's file."""

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from runner.core.errors import InputError
from runner.core.tasks import Task, TaskId, id_order
from runner.core.text import counted, one_line, suggestion, well_formed
from runner.files.decoding import Place
from runner.files.records import Records, read_records
from runner.files.spilled import SpilledList
from runner.files.storage import data_folder
from runner.suites.download import fetch
from runner.suites.fields import is_blank
from runner.suites.protocol import BadRow, Dataset, Suite, Tasks, UnusableRow
from runner.suites.registry import CATALOGUE, DATASETS, OWN, SUITES, dataset_name
from runner.suites.rows import LIST_COLUMNS, TEXT_COLUMNS, FieldMap, Reading, adds_to_published, read_row

MAX_TASKS = 100_000
_ROWS_NAMED = 10
_MOST_WARNINGS = 5
_NUMBERED = "there is no `task_id`, so a task's id is the number of its row, from 0."

_log = logging.getLogger(__name__)


def load_dataset(
    source: str | Path,
    *,
    challenge_tests: bool = False,
    fields: Iterable[tuple[str, str]] = (),
    skip_unreadable: bool = False,
) -> Dataset:
    """Load by name, fetching the file if it is missing, or by path. A copy of a published file is that dataset.

    A user's tasks are read, and not yet checked: `checking.refuse_unusable` does that for those that are to be graded.
    """
    name = dataset_name(source) if isinstance(source, str) else None
    if name and name not in CATALOGUE:
        tasks = _read(DATASETS[name], DATASETS[name].bundled[name])
        dataset = Dataset(name, content_hash(tasks.values()), False, tasks, DATASETS[name])
    elif name:
        dataset = _published(name, _locate(name))
    elif isinstance(source, str) and not Path(source).suffix and not os.path.exists(source):
        raise InputError(f"There is no dataset or file called {source!r}: {suggestion(source, DATASETS)}")
    else:
        dataset = read_file(Path(source), FieldMap(fields), challenge_tests)
    _log.info("loaded %d tasks of %s", len(dataset.by_id), dataset.name)
    if dataset.own:
        if not skip_unreadable and dataset.unreadable:
            raise refusal_of(dataset, dataset.unreadable)
        return dataset
    if not challenge_tests:
        return replace(dataset, by_id=_in_order(map(_without_challenge_tests, dataset.tasks)))
    if not (dataset.name in CATALOGUE and CATALOGUE[dataset.name].has_challenge_tests):
        raise InputError(f"{dataset.name} has no challenge tests. Leave that option out, or use the dataset mbpp.")
    return dataset


def read_file(path: Path, field_map: FieldMap, challenge_tests: bool) -> Dataset:
    """Rows that hold no task are not refused: they are the dataset's `unreadable`."""
    return (None if field_map.columns else _published_copy(path)) or _own_file(path, field_map, challenge_tests)


def refusal_of(dataset: Dataset, unusable: Iterable[UnusableRow]) -> InputError:
    rows = sorted(unusable, key=lambda row: row.place.number or 0)
    lines = [one_line(str(row), 2000) for row in rows[:_ROWS_NAMED]]
    if len(rows) > 1:
        lines.append(f"In all, {counted(len(rows), 'row')} cannot be used.")
    if dataset.own and dataset.by_id:
        lines.append("`mbpp-runner data check FILE --out usable.jsonl` lists every such row, and writes the others.")
    return InputError("\n".join(lines))


def dataset_from_rows(name: str, sha256: str, rows: Iterable[object], whole_split: int | None = None) -> Dataset:
    """The own tasks that a results file embeds: all of the set with that hash or, with `whole_split`, a part."""
    place = Place("The tasks embedded in the results")
    tasks = _in_order(_tasks_of(OWN, ((place, row) for row in rows)), place.source)
    return replace(_own(name, sha256, tasks), whole_split=whole_split)


def content_hash(tasks: Iterable[Task]) -> str:
    """A hash that encoding, line ends, row order and unknown fields do not change."""
    digest = hashlib.sha256()
    for task in tasks:
        row = SUITES[task.suite].task_to_row(task)
        digest.update(json.dumps(row, sort_keys=True, separators=(",", ":")).encode() + b"\n")
    return digest.hexdigest()


def task_records(path: Path, field_map: FieldMap | None = None) -> Records:
    """Each row with a place of its own. Where a JSON array has many on one line, that is the row's number."""
    nested = LIST_COLUMNS + (field_map.list_columns if field_map else ())
    columns = TEXT_COLUMNS + (field_map.columns if field_map else ())
    previous = None
    for number, (place, row) in enumerate(read_records(path, columns=columns, nested=nested, tolerant=True), 1):
        yield Place(place.source, number, "row") if place == previous else place, row
        previous = place


def _locate(name: str) -> Path:
    entry = CATALOGUE[name]
    path = data_folder() / entry.file
    if entry.is_at(path):
        return path
    if os.path.exists(path):
        raise InputError(
            f"{path} is not the published {name}: it cannot be read, or its SHA-256 hash is not {entry.sha256}. "
            f"Run `mbpp-runner data fetch {name}` to replace it, or give its path as a dataset of your own."
        )
    return fetch([name])[0]


def _published(name: str, path: Path) -> Dataset:
    return Dataset(name, CATALOGUE[name].sha256, False, _read(DATASETS[name], path), DATASETS[name])


def _published_copy(path: Path) -> Dataset | None:
    """The published dataset whose tasks the file holds, however it is saved, if there is one."""
    for name, entry in CATALOGUE.items():
        if entry.is_at(path):
            return _published(name, path)
    for suite in (suite for suite in SUITES.values() if suite.files):
        most = max(len(entry.ids) for entry in suite.files.values()) + 1
        with suppress(InputError):
            # None is no task, so a row that adds to a published one ends the search.
            rows = ((at, None if adds_to_published(row) else row) for at, row in islice(task_records(path), most))
            tasks = _in_order(_tasks_of(suite, rows), path)
            content = content_hash(tasks.values())
            for name, entry in suite.files.items():
                if content == entry.content:
                    return Dataset(name, entry.sha256, False, tasks, suite)
    return None


def _own_file(path: Path, field_map: FieldMap, challenge_tests: bool) -> Dataset:
    places: dict[TaskId, Place] = {}
    layouts: set[str] = set()
    # The first place of each.
    notices: dict[str, Place] = {}
    unreadable: list[UnusableRow] = []

    def readable(records: Iterable[tuple[Place, object]]) -> Iterator[Task]:
        has_ids = False
        for number, (place, row) in enumerate(records):
            if number == MAX_TASKS:
                raise place.error(f"there are more tasks than the limit of {MAX_TASKS:,}. Split the file.")
            try:
                task, has_id, layout, warnings = _reading(number, place, field_map.applied_to(row), has_ids, places)
            except BadRow as error:
                unreadable.append(UnusableRow(place, str(error)))
                continue
            has_ids, places[task.task_id] = has_ids or has_id, place
            layouts.add(layout)
            for text in (*warnings, *[_NUMBERED] * (not has_id))[: _MOST_WARNINGS - len(notices)]:
                notices.setdefault(text, place)
            # The hash of own tasks covers just what results embed, so that they can be checked against it.
            yield task if challenge_tests else _without_challenge_tests(task)

    tasks = _in_order(readable(task_records(path, field_map)))
    if not tasks and not unreadable:
        raise Place(path).error("there are no tasks in it.")
    warnings = tuple(f"{one_line(path.name)}, {place.position}: {text}" for text, place in notices.items())
    for warning in warnings:
        _log.warning("Warning: %s", warning)
    stem = well_formed(Path(path.name.removesuffix(".gz")).stem)
    # An edited mbpp.jsonl must not pass for the published one in a benchmark's name.
    dataset = _own(f"own-{stem}" if dataset_name(stem) else stem, content_hash(tasks.values()), tasks)
    named = tuple(sorted(layouts - {""}))
    return replace(dataset, places=places, layouts=named, warnings=warnings, unreadable=tuple(unreadable))


def _reading(number: int, place: Place, row: Any, needs_id: bool, taken: dict[TaskId, Place]) -> Reading:
    """A task of a file needs more than tests: a description for the prompt, and an id of its own for its samples."""
    if isinstance(row, InputError):
        raise BadRow(str(row).removeprefix(f"{place.source}, ").removeprefix(f"{place.position}: "))
    reading = read_row(row, number=number)
    task_id = reading.task.task_id
    if not reading.has_id and not is_blank(row.get("task_id")):
        raise BadRow(f"task_id must be {OWN.id_forms}.")
    if not reading.has_id and needs_id:
        raise BadRow("task_id is missing.")
    if task_id in taken:
        raise BadRow(f"task_id {task_id} is used twice, first on {taken[task_id].position}. Give each task its own id.")
    if not reading.task.text:
        raise BadRow(f"task {task_id} has no text. Put the task's description in `text`.")
    return reading


def _own(name: str, sha256: str, tasks: Tasks) -> Dataset:
    if any(task.plus for task in tasks.values()):
        raise InputError(
            f"The tasks of {name} have EvalPlus's shape, but are not the published MBPP+ v0.2.0 or HumanEval+ v0.1.10, "
            "whose rules we apply. Use the dataset mbpp-plus or humaneval-plus (`tasks` picks a subset), "
            "or give the tasks a `test_list` or a `test` in place of `plus_input`."
        )
    return Dataset(name, sha256, True, tasks, OWN)


def _without_challenge_tests(task: Task) -> Task:
    return replace(task, hidden_tests=()) if task.hidden_tests else task


def _read(suite: Suite, path: Path) -> Tasks:
    """The tasks of a file that a suite publishes."""
    return _in_order(_tasks_of(suite, task_records(path)), path)


def _tasks_of(suite: Suite, records: Iterable[tuple[Place, object]]) -> Iterator[Task]:
    for place, row in records:
        if not isinstance(row, dict):
            raise place.error("a task is a JSON object with task_id, text and its tests.")
        try:
            yield suite.task_from_row(row)
        except BadRow as error:
            raise place.error(str(error)) from None


def _in_order(tasks: Iterable[Task], source: object = None) -> Tasks:
    stored: SpilledList[Task] = SpilledList()
    positions: dict[TaskId, int] = {}
    for task in tasks:
        if task.task_id in positions or len(positions) == MAX_TASKS:
            raise Place(source).error(f"task {task.task_id} is there twice, or is past the limit of {MAX_TASKS:,}.")
        positions[task.task_id] = len(stored)
        stored.append(task)
    if source and not positions:
        raise Place(source).error("there are no tasks in it.")
    return Tasks(stored, {task_id: positions[task_id] for task_id in sorted(positions, key=id_order)})
