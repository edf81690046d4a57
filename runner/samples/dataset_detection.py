"""Decide from a samples file alone which dataset it is for, and say when another fits as well or better.

Ids are compared with those in the registry, which needs no download. A dataset is loaded, and fetched if need be, only
to compare its tasks with text in the file. So what is in the cache never changes the answer.
"""

import logging
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from math import comb
from typing import NamedTuple

from runner.core.errors import InputError
from runner.core.tasks import Task, TaskId, id_order
from runner.core.text import counted, shorten, without_blanks
from runner.files.decoding import Place
from runner.samples.entries import Entry, Origin, Reading, all_text
from runner.samples.formats import read_entries
from runner.samples.matching import Matcher, Unplaced
from runner.samples.suggestions import is_description
from runner.spec.model import FileSpec
from runner.suites import CATALOGUE, DATASETS, Dataset, Suite, dataset_name, default_split, load_dataset

# More than any published dataset has, so a larger file shows nothing more.
_MOST_IDS = 2000
_MOST_QUOTES = 300
_MOST_FIELDS = 12
_LONGEST_QUOTE = 10_000
_QUOTING_FIELD = re.compile("prompt|text|question|description|instruction|problem|task|input|message|test|gold|doc")
_NAMING_FIELDS = ("dataset", "dataset_name", "benchmark")
_TASK_FIELDS = ("prompt", "test", "test_list")
_EXPORTED_FIELDS = {"task_id", "solution", "dataset"}

_log = logging.getLogger(__name__)

_MOST_ENTRIES_PLACED = 1000
_NO_COINCIDENCE = 0.001
# A dataset that lacks only a few of many ids is worth a warning.
_NEARLY_ALL, _MANY_IDS = 0.97, 100
_NAME_IT = "name the dataset with --dataset, or `dataset` in a spec"


class Fit(NamedTuple):
    """How much of its task a row quotes. `tests` is the share of them, or None if the row quotes no assert."""

    description: bool
    tests: float | None

    @property
    def score(self) -> float:
        return self.description + (self.tests or 0)


class Evidence:
    """Gathered entry by entry. Ids are kept as the file spells them, since each suite reads them in its own way."""

    def __init__(self) -> None:
        self.spelled_ids: set[object] = set()
        self.names: set[str] = set()
        self.stated: str | None = None
        self.exported = self.for_plus = self.only_programs = True
        self._quotes: dict[object, str] = {}

    @property
    def is_full(self) -> bool:
        return len(self.spelled_ids) >= _MOST_IDS

    def add(self, entry: Entry) -> None:
        given_id = entry.given_id
        if self.is_full or not isinstance(given_id, int | float | str) or given_id in self.spelled_ids:
            return
        self.spelled_ids.add(given_id)
        self.stated = entry.origin.dataset
        self.names |= {name[:200] for field in _NAMING_FIELDS if isinstance(name := entry.row.get(field), str)}
        self.exported &= entry.row.keys() == _EXPORTED_FIELDS and not str(given_id).isdigit()
        self.for_plus &= entry.for_plus
        self.only_programs &= entry.field == "solution" and entry.row.keys().isdisjoint(_TASK_FIELDS)
        if len(self._quotes) < _MOST_QUOTES and is_description(quote := _quote(entry)):
            self._quotes[given_id] = quote

    @property
    def named(self) -> str | None:
        """The one dataset that the rows name, if we know it."""
        known = {dataset_name(name) for name in self.names}
        return known.pop() if len(known) == 1 else None

    def ids(self, suite: Suite) -> set[TaskId | None]:
        """None stands for those that the suite cannot read."""
        return set(map(suite.parse_id, self.spelled_ids))

    def is_evalplus_style(self, suite: Suite) -> bool:
        """Whether the ids are spelled as in EvalPlus's files or folders. Where every tool spells them so, the sign is
        that the rows hold whole programs, and no copy of their task."""
        for spelled in self.spelled_ids:
            task_id = suite.parse_id(spelled)
            if task_id is None:
                return False
            exported = suite.export_id(task_id)
            if self.only_programs and spelled in (exported, exported.replace("/", "_")):
                continue
            if spelled != exported or spelled == task_id:
                return False
        return True

    @property
    def has_quotes(self) -> bool:
        return bool(self._quotes)

    def quotes(self, dataset: Dataset) -> Iterator[tuple[Task, str]]:
        """Each task that has a row with a prompt or tests in it, and that text."""
        for spelled, quote in self._quotes.items():
            if (task_id := dataset.suite.parse_id(spelled)) is not None and task_id in dataset.by_id:
                yield dataset.by_id[task_id], quote

    def fits(self, dataset: Dataset) -> dict[TaskId, Fit]:
        return {task.task_id: _fit(task, without_blanks(quote)) for task, quote in self.quotes(dataset)}


def chance_of_falling_within(ids: set[TaskId], narrow: frozenset[TaskId], wide: frozenset[TaskId]) -> float:
    """The chance that so many tasks of `wide`, picked from the same range of ids, are all in `narrow` too."""
    low, high = min(map(id_order, ids)), max(map(id_order, ids))
    in_range = {task_id for task_id in wide | ids if low <= id_order(task_id) <= high}
    return comb(len(in_range & narrow), len(ids)) / comb(len(in_range), len(ids))


def _quote(entry: Entry) -> str:
    if entry.echo:
        return next((reply.text[:_LONGEST_QUOTE] for reply in entry.replies if reply.text.strip()), "")
    fields = [value for name, value in entry.row.items() if name != entry.field and _QUOTING_FIELD.search(name.lower())]
    # The task comes last in a prompt, after any examples.
    return "\n".join(all_text(each)[-_LONGEST_QUOTE:] for each in [entry.prompt, entry.asserts, *fields[:_MOST_FIELDS]])


def _fit(task: Task, quote: str) -> Fit:
    quoted = [without_blanks(test) in quote for test in task.tests]
    share = sum(quoted) / len(quoted) if quoted and "assert" in quote else None
    return Fit(without_blanks(task.text) in quote, share)


class Recognised(NamedTuple):
    """`reason` completes "because ...". `rivals` fit as well. `shown` is False if the choice is only the usual one."""

    name: str
    reason: str
    rivals: tuple[str, ...] = ()
    shown: bool = True

    @property
    def warnings(self) -> list[str]:
        if not self.rivals:
            return []
        return [
            f"The samples were graded as {self.name}, but they fit {' and '.join(self.rivals)} as well, where tasks "
            f"with these ids have other tests. To be sure of the score, {_NAME_IT}."
        ]


def origin_of(spec: FileSpec) -> Origin:
    with closing(read_entries(spec.file, Reading.of(spec))) as entries:
        return next((entry.origin for entry in entries), Origin())


def recognise_dataset(spec: FileSpec) -> Recognised:
    evidence = Evidence()
    with closing(read_entries(spec.file, Reading.of(spec))) as entries:
        for entry in entries:
            if entry.given_id is None:
                return _by_placing(list(map(_lightened, islice(chain([entry], entries), _MOST_ENTRIES_PLACED))))
            evidence.add(entry)
            if evidence.is_full or evidence.stated:
                break
    if evidence.exported and len(evidence.names) == 1 and not evidence.named:
        raise Place(spec.file).error(
            f"its samples are for {shorten(evidence.names.pop())!r}, which is not a dataset of ours. "
            "Give the path of its tasks with --dataset."
        )
    return _decide(evidence)


def better_dataset_warnings(evidence: Evidence, dataset: Dataset) -> list[str]:
    """For the dataset that a file is being graded on, whoever chose it."""
    if dataset.own or dataset.name not in CATALOGUE:
        return []
    graded, ids = CATALOGUE[dataset.name], evidence.ids(dataset.suite)
    for name, file in dataset.suite.files.items():
        strays = ids - file.ids
        if file.ids < graded.ids and len(ids) >= _MANY_IDS and 0 < len(strays) <= (1 - _NEARLY_ALL) * len(ids):
            return [
                f"The samples were graded as {dataset.name}, but all except {counted(len(strays), 'task')} are in "
                f"{name}. If they are for that, remove the others and pass --dataset {name}."
            ]
    try:
        best = _decide(evidence)
        if not best.shown and evidence.has_quotes and best.name != dataset.name and not graded.plus:
            holding = [name for name, file in dataset.suite.files.items() if ids <= file.ids and not file.plus]
            best = _by_quotes(evidence, Recognised(dataset.name, "it was named"), holding)
    except InputError as error:
        _log.info("could not compare the samples with other datasets: %s", error)
        return []
    # The same tasks with more tests, or with fewer, are a choice and no mistake.
    same_tasks = graded.plus or (best.name in CATALOGUE and CATALOGUE[best.name].ids == graded.ids)
    if best.name == dataset.name or not best.shown or same_tasks:
        return []
    return [
        f"The samples were graded as {dataset.name}, but they fit {best.name} better, because {best.reason}. "
        f"Its tests differ. If they are for that, pass --dataset {best.name}, or set `dataset` in a spec."
    ]


def _decide(evidence: Evidence) -> Recognised:
    if evidence.stated:
        return Recognised(evidence.stated, "the log's task uses that dataset")
    if evidence.exported and evidence.named:
        return _as_exported(evidence, evidence.named)
    holding = [name for name in CATALOGUE if evidence.spelled_ids and evidence.ids(DATASETS[name]) <= _all_ids(name)]
    if not holding:
        # Reading the file against the nearest dataset then names the id that is at fault.
        nearest = max(CATALOGUE, key=lambda name: len(evidence.ids(DATASETS[name]) & CATALOGUE[name].ids))
        return Recognised(nearest, "no dataset has more of its ids", shown=False)
    suite = DATASETS[evidence.named if evidence.named in holding else holding[0]]
    candidates = [name for name in holding if DATASETS[name] is suite]
    ids = {task_id for task_id in evidence.ids(suite) if task_id is not None}
    choice = _by_ids(ids, candidates)
    plus = next((name for name in candidates if CATALOGUE[name].plus), None)
    # Scripts often write the family's name, such as "mbpp", for any of its datasets.
    named = evidence.named
    if named and named in candidates and named != suite.name:
        return Recognised(named, "its rows name that dataset")
    if plus and evidence.for_plus:
        return Recognised(plus, "it was made with EvalPlus's extended tests")
    if plus and plus != choice.name and evidence.is_evalplus_style(suite):
        choice = Recognised(plus, "it has the form of EvalPlus's samples", shown=False)
    rivals = [name for name in candidates if name != choice.name and not _ruled_out(ids, name, choice.name)]
    choice = choice._replace(rivals=tuple(rivals))
    if evidence.has_quotes and not CATALOGUE[choice.name].plus:
        choice = _by_quotes(evidence, choice, [name for name in candidates if not CATALOGUE[name].plus])
    return _with_doubt_about_numbers(evidence, choice, ids)


def _as_exported(evidence: Evidence, named: str) -> Recognised:
    """EvalPlus calls its extended datasets by the plain name, so a script's file for one can look like our export."""
    ids = evidence.ids(DATASETS[named])
    siblings = DATASETS[named].files if named in CATALOGUE else {}
    whole = [name for name, file in siblings.items() if file.ids <= ids <= _all_ids(name) < _all_ids(named)]
    return Recognised(named, "its lines name that dataset", tuple(whole))


def _by_ids(ids: set[TaskId], candidates: list[str]) -> Recognised:
    """The usual dataset, unless the ids keep to a smaller one in a way that is no coincidence."""
    choice = Recognised(candidates[0], "its ids are in that dataset, and nothing points to another", shown=False)
    for name in candidates[1:]:
        if chance_of_falling_within(ids, _all_ids(name), _all_ids(choice.name)) < _NO_COINCIDENCE:
            choice = Recognised(name, f"its {len(ids):,} task ids match that dataset's")
    if len(candidates) == 1:
        return Recognised(choice.name, "only that dataset has all of its tasks")
    return choice


def _ruled_out(ids: set[TaskId], rival: str, chosen: str) -> bool:
    if CATALOGUE[rival].ids == CATALOGUE[chosen].ids or not ids <= CATALOGUE[rival].ids:
        return True
    return chance_of_falling_within(ids, _all_ids(chosen), _all_ids(rival)) < _NO_COINCIDENCE


def _by_quotes(evidence: Evidence, choice: Recognised, candidates: list[str]) -> Recognised:
    """Datasets that share ids often word a task or its tests differently, and rows often quote them."""
    if len(candidates) < 2:
        return choice
    fits = evidence.fits(_load(choice.name))
    is_exact = all(fit.description and fit.tests in (None, 1) for fit in fits.values())
    for name in () if is_exact else [name for name in candidates if name != choice.name]:
        others = evidence.fits(_load(name))
        better = sum(others[task_id].score > fit.score for task_id, fit in fits.items())
        worse = sum(others[task_id].score < fit.score for task_id, fit in fits.items())
        if better > 2 * worse and better >= len(fits) / 10:
            rivals = (choice.name,) if choice.shown else tuple(each for each in choice.rivals if each != name)
            choice, fits = Recognised(name, "its rows quote that dataset's descriptions or tests", rivals), others
    # A score on the very tests that the rows quote is right, whatever else has those tasks.
    return choice._replace(rivals=()) if all(fit.tests == 1 for fit in fits.values()) else choice


def _with_doubt_about_numbers(evidence: Evidence, choice: Recognised, ids: set[TaskId]) -> Recognised:
    """Bare numbers for a suite that spells its ids out may be the row numbers of another dataset's file."""
    are_bare = all(str(each)[:1].isdigit() for each in evidence.spelled_ids)
    if not are_bare or not isinstance(next(iter(ids)), str) or ids == CATALOGUE[choice.name].ids:
        return choice
    return choice._replace(rivals=(f"the row numbers of {next(iter(CATALOGUE))}",))


def _by_placing(entries: list[Entry]) -> Recognised:
    """For a file with no ids: the first dataset that has a task for each entry, unless those tasks point to another."""
    refusals = []
    for name in CATALOGUE:
        try:
            choice = _decide(_placed_in(name, entries))
        except Unplaced as refusal:
            refusals.append(refusal)
            continue
        found = Recognised(name, "its prompts are that dataset's", choice.rivals if choice.name == name else ())
        if choice.name == name or not choice.shown:
            return found
        try:
            _placed_in(choice.name, entries)
        except Unplaced:
            return found._replace(rivals=(choice.name,))
        return choice
    raise refusals[0]


def _placed_in(name: str, entries: list[Entry]) -> Evidence:
    evidence = Evidence()
    for entry in Matcher(_load(name), default_split(name)).place(entries):
        evidence.add(entry)
    return evidence


def _lightened(entry: Entry) -> Entry:
    return entry._replace(replies=[reply for reply in entry.replies if entry.echo and reply.text.strip()][:1])


def _all_ids(name: str) -> frozenset[TaskId]:
    return CATALOGUE[name].ids | CATALOGUE[name].dropped_ids


def _load(name: str) -> Dataset:
    try:
        return load_dataset(name)
    except InputError as error:
        raise InputError(
            f"{name} is needed to tell which dataset the samples are for. {error} Or {_NAME_IT}."
        ) from None
