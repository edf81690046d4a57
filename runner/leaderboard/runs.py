"""One run as the site shows it, and the reading of its results file."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.core.errors import InputError
from runner.core.source import GraderId
from runner.core.tasks import Task, TaskId
from runner.core.text import counted, one_line
from runner.diagnosis.flags import COPIED, HARD_CODED, Findings, FlagWatch
from runner.files.decoding import MAX_FILE_BYTES, text_chunks
from runner.leaderboard.samples import SampleIndex, SampleWriter
from runner.results.audit import Audit, audit
from runner.results.comparability import Facet, Facets, benchmark_facet, facets
from runner.results.model import Head, TaskResult
from runner.results.store import FILE_NAME, ResultsFile
from runner.results.summary import USUAL_KS, Score, scores_at

_UNITS = (("T", 1e12), ("B", 1e9), ("M", 1e6), ("K", 1e3), ("", 1))


COPIED_RUN = "copied-run"
FLAG_LABELS = {COPIED: "pasted or memorised", HARD_CODED: "looks hard-coded", COPIED_RUN: "like an earlier run"}


@dataclass(frozen=True, slots=True)
class About:
    url: str | None
    organisation: str | None
    parameters: float | None
    open_weights: bool | None

    @property
    def size(self) -> str | None:
        return size_label(self.parameters) if self.parameters else None

    @property
    def phrases(self) -> list[str]:
        weights = {True: "open weights", False: "closed weights", None: None}[self.open_weights]
        return [phrase for phrase in (self.organisation, self.size, weights) if phrase]


def about_of(head: Head) -> About:
    given = head.about or {}
    url, organisation, parameters, open_weights = map(given.get, About.__slots__)
    is_link = isinstance(url, str) and url.isprintable() and re.fullmatch(r"(?ai)https?://[^\s/]\S{0,2000}", url)
    is_size = isinstance(parameters, int | float) and not isinstance(parameters, bool) and 1 <= parameters <= 1e18
    return About(
        url=url if is_link else None,
        organisation=one_line(organisation, 80) if isinstance(organisation, str) else None,
        parameters=parameters if is_size else None,
        open_weights=open_weights if isinstance(open_weights, bool) else None,
    )


def size_label(parameters: float) -> str:
    """Such as 360M or 1.5B."""
    rounded = float(f"{parameters:.3g}")
    return next(f"{rounded / unit:g}{letter}" for letter, unit in _UNITS if rounded >= unit)


@dataclass(frozen=True, eq=False)
class ListedRun:
    """It is ranked unless there are `reasons` not to. `verified` is None if this build did not grade it.

    The fields from `run_by` on are set on a board only. `submitted_score` is the pass@1 that the submission stated.
    `set_aside` says that the maintainer excluded or holds it, so its `reasons` are no fault. It is `disputed` if it
    duplicates another run and neither is known to be the first.
    """

    name: str
    source: Path
    audit: Audit
    benchmark: Facet
    facets: Facets
    about: About
    scores: dict[int, Score]
    base_scores: dict[int, Score]
    slug: str = ""
    samples: SampleIndex = field(default_factory=SampleIndex)
    reasons: tuple[str, ...] = ()
    verified: bool | None = None
    findings: Findings | None = None
    run_by: str | None = None
    note: str | None = None
    set_aside: bool = False
    submitted_score: float | None = None
    doubts: tuple[str, ...] = ()
    copies_a_run: bool = False
    disputed: bool = False

    @property
    def folder(self) -> str:
        return f"runs/{self.slug}"

    @property
    def heading(self) -> str:
        return self.benchmark.label + f", {counted(len(self.audit.counts), 'task')}" * bool(self.audit.counts)

    @property
    def check(self) -> str:
        """The command that checks the run, from the site's folder."""
        return f"mbpp-runner verify {self.folder}/{FILE_NAME}"

    @property
    def grader(self) -> GraderId:
        return GraderId.of(self.audit.head.environment)

    @property
    def flags(self) -> list[str]:
        return (self.findings.flags if self.findings else []) + [COPIED_RUN] * self.copies_a_run

    @property
    def moved_from(self) -> float | None:
        """The submitted pass@1, if the board's grading gave another."""
        moved = 1 in self.scores and self.submitted_score not in (None, self.scores[1].value)
        return self.submitted_score if moved else None

    @property
    def warnings(self) -> list[str]:
        """The run's own, less those that only repeat a flag."""
        said = self.findings.warnings() if self.findings else []
        return [warning for warning in self.audit.head.warnings if warning not in said]


@dataclass(frozen=True, slots=True)
class Rejected:
    """A file of a board that gets no page, because it cannot be read or is a copy of another."""

    source: Path
    label: str
    reason: str


def run_folder(site: Path, head: Head, file_hash: str) -> Path:
    """Its name is safe on every system and in a URL, and no other run's arrival changes it."""
    letters = unicodedata.normalize("NFKD", head.name[:200]).encode("ascii", "ignore").decode().lower()
    return site / "runs" / f"{re.sub('[^a-z0-9]+', '-', letters)[:40].strip('-') or 'run'}-{file_hash[:12]}"


def listed_run(results: ResultsFile, tasks: Iterable[TaskResult], ks: Iterable[int]) -> ListedRun:
    """The run's figures, recomputed from `tasks`."""
    found, ks = audit(results.head, tasks), [*USUAL_KS, *ks]
    return ListedRun(
        name=one_line(results.head.name, 120).strip() or "(no name)",
        source=results.path,
        audit=found,
        benchmark=benchmark_facet(results.head),
        facets=facets(found),
        about=about_of(results.head),
        scores=scores_at(found.counts.values(), ks),
        base_scores=scores_at(found.base_counts, ks),
    )


def read_run(results: ResultsFile, tasks: Iterable[TaskResult], folder: Path, ks: Iterable[int]) -> ListedRun:
    """As `listed_run`, and write the run's samples and a copy of its file to `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    writer = SampleWriter(folder)
    run = listed_run(results, writer.copy(tasks), ks)
    # As plain UTF-8, however it was saved: a browser cannot show gzip under this name.
    with open(folder / FILE_NAME, "wb") as copy:
        copy.writelines(map(str.encode, text_chunks(results.path)))
    return replace(run, slug=folder.name, samples=writer.index)


def watch_for_flags(
    tasks: Iterable[TaskResult], known: Mapping[TaskId, Task], watch: FlagWatch
) -> Iterator[TaskResult]:
    """Show each sample to `watch` on its way. A task that is not `known` has only what the results file says of it."""
    for stored in tasks:
        task = known.get(stored.task_id) or Task(stored.task_id, stored.text, stored.tests)
        for graded in stored.samples:
            watch.see(task, graded)
        yield stored


def unread_run(results: ResultsFile, folder: Path, reasons: Iterable[str]) -> ListedRun:
    """A run that is listed without its samples or figures."""
    for begun in folder.glob("*"):
        begun.unlink()
    return replace(read_run(results, (), folder, ()), reasons=tuple(reasons))


def text_hash(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """The same for a file however it was saved."""
    digest = hashlib.sha256()
    for chunk in text_chunks(path, limit=limit):
        digest.update(chunk.encode())
    return digest.hexdigest()


def check_unchanged(path: Path, copy: Path, file_hash: str) -> None:
    if text_hash(copy) != file_hash:
        raise InputError(f"{path} changed while it was being read. Try again.")
