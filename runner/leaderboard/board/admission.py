"""Take each submission through the board's checks, cheapest first, grade those that pass, and cache the gradings."""

import hashlib
import json
import logging
import os
import pickle
import shutil
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path, PurePath
from typing import NamedTuple

from runner.core.errors import IncompleteError, InputError, SandboxError
from runner.core.log import Progress
from runner.core.source import this_grader
from runner.core.text import one_line
from runner.diagnosis.flags import FlagWatch
from runner.files.decoding import MIB
from runner.files.storage import cache_folder
from runner.leaderboard.board.duplicates import UNKNOWN_ORDER, Claim, Programs, precedence, programs_of, settle
from runner.leaderboard.board.origins import Origin
from runner.leaderboard.board.requirements import Survey, benchmark_for, mismatches, waived_temperature
from runner.leaderboard.board.settings import Board, Listing
from runner.leaderboard.runs import (
    FLAG_LABELS,
    ListedRun,
    Rejected,
    check_unchanged,
    read_run,
    run_folder,
    text_hash,
    unread_run,
    watch_for_flags,
)
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.consistency import contradictions, stored_benchmark
from runner.pipeline.verify import regrade
from runner.results.store import ResultsFile, write_results
from runner.workers.pools import Pool

_MOST_REASONS = 5
_LARGEST_FILE = 512 * MIB
_FILES, _FIGURES, _CHECKSUM = "files", "figures.pickle", "checksum"
_log = logging.getLogger(__name__)


@contextmanager
def open_cache(chosen: Path | None, inputs: list[Path], progress: Progress) -> Iterator[Path]:
    """The cache's folder. What is in it is believed, so it must be out of every submitter's reach."""
    folder = chosen or cache_folder() / "boards"
    for path in inputs:
        if folder.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"The cache {folder} is inside {path}, where a submission could write it. Name another with --cache."
            )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if chosen:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Name another with --cache.") from None
        progress.say(f"Cannot write to {folder}, so the next build will grade every run again. Use --cache DIR.")
    else:
        yield folder
        return
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


class Grading(NamedTuple):
    """The board's own grading of one submission. The files of its page are in the folder `files`."""

    run: ListedRun
    survey: Survey
    programs: Programs
    files: Path


class Gradings:
    """Each grading is a folder of the cache, named by the hash of all that could change it."""

    def __init__(self, folder: Path, pool: Pool, progress: Progress) -> None:
        self._folder, self._pool, self._progress = folder, pool, progress

    def find(self, file_hash: str, benchmark: Benchmark) -> Grading | None:
        """None if it is missing or damaged."""
        kept = self._folder_for(file_hash, benchmark)
        with suppress(OSError):
            if (kept / _CHECKSUM).read_bytes() == _checksum(kept):
                run, survey, programs = pickle.loads((kept / _FIGURES).read_bytes())
                return Grading(run, survey, programs, kept / _FILES)
        return None

    def grade(self, submitted: ResultsFile, file_hash: str, benchmark: Benchmark) -> Grading:
        kept = self._folder_for(file_hash, benchmark)
        with tempfile.TemporaryDirectory(dir=self._folder, prefix=".grading-") as name:
            results, finished = self._regrade(submitted, benchmark, Path(name)), Path(name, "finished")
            check_unchanged(submitted.path, submitted.path, file_hash)
            survey, watch = Survey(), FlagWatch(self._pool)
            tasks = watch_for_flags(survey.watch(results.tasks()), benchmark.tasks, watch)
            run = read_run(results, tasks, finished / _FILES, benchmark.spec.pass_at)
            run = replace(run, findings=(findings := watch.findings()), verified=True)
            if not findings.probed:
                raise IncompleteError(f"The sandbox failed while {submitted.path} was checked for flags.")
            programs = programs_of(results.tasks(), benchmark.tasks)
            (finished / _FIGURES).write_bytes(pickle.dumps((run, survey, programs)))
            (finished / _CHECKSUM).write_bytes(_checksum(finished))
            # Another build may have finished the same run meanwhile.
            if not self.find(file_hash, benchmark):
                shutil.rmtree(kept, ignore_errors=True)
                finished.rename(kept)
        return Grading(run, survey, programs, kept / _FILES)

    def _regrade(self, submitted: ResultsFile, benchmark: Benchmark, folder: Path) -> ResultsFile:
        limits = benchmark.spec.sandbox
        outcome = regrade(submitted.path, folder, pool=self._pool, progress=self._progress, limits=limits)
        if outcome.stopped_by:
            raise IncompleteError(outcome.stopped_by)
        # With the submission's date, the site's bytes do not depend on when it was built.
        dated, head = folder / "dated.json", replace(outcome.head, created=submitted.head.created)
        write_results(dated, head, ResultsFile(outcome.path).tasks())
        return ResultsFile(dated)

    def _folder_for(self, file_hash: str, benchmark: Benchmark) -> Path:
        spec, environment = benchmark.spec, self._pool.environment()
        depends_on = (file_hash, asdict(spec.sandbox), spec.pass_at, asdict(environment), this_grader().source)
        return self._folder / hashlib.sha256(json.dumps(depends_on, sort_keys=True).encode()).hexdigest()[:40]


def _checksum(kept: Path) -> bytes:
    return " ".join(map(_file_hash, [kept / _FIGURES, *sorted((kept / _FILES).iterdir())])).encode()


def _file_hash(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _Submission(NamedTuple):
    """`listing` is the maintainer's word on it, if there is any."""

    origin: Origin
    results: ResultsFile
    file_hash: str
    listing: Listing | None

    @property
    def precedence(self) -> tuple[object, ...]:
        return precedence(self.listing, self.origin)

    @property
    def word(self) -> Listing:
        return self.listing or Listing()


class Admission:
    def __init__(self, board: Board, gradings: Gradings, site: Path, progress: Progress) -> None:
        self._board, self._gradings, self._site, self._progress = board, gradings, site, progress
        self._rejected: list[Rejected] = []

    def admit_all(self, origins: list[Origin]) -> tuple[list[ListedRun], list[Rejected]]:
        submissions = []
        for origin in sorted(origins, key=lambda origin: origin.inside):
            with self._rejecting(origin):
                submissions.append(self._open(origin))
        self._warn_of_unused_entries(submissions)
        claims, seen = [], dict[str, _Submission]()
        for submission in sorted(submissions, key=lambda submission: submission.precedence):
            with self._rejecting(submission.origin):
                if (first := seen.setdefault(submission.file_hash, submission)) is not submission:
                    order = f"; {UNKNOWN_ORDER}" * (first.precedence == submission.precedence)
                    raise InputError(f"it is the same file as {first.origin.label}{order}")
                claims.append(self._claim(submission))
        # A file that was rejected halfway may have left a part of its pages.
        for folder in set(self._site.glob("runs/*")) - {self._site / claim.run.folder for claim in claims}:
            shutil.rmtree(folder)
        settle([claim for claim in claims if not claim.run.reasons])
        return [self._held_if_flagged(claim) for claim in claims], self._rejected

    @contextmanager
    def _rejecting(self, origin: Origin) -> Iterator[None]:
        try:
            yield
        except (SandboxError, IncompleteError, OSError, MemoryError):
            # These are this machine's faults. A site that blamed the submission for one would be wrong.
            raise
        except Exception as error:
            # Whatever else a stranger's file leads to, the other runs still get their site.
            _log.debug("cannot take in %s", origin.path, exc_info=True)
            bug = "" if isinstance(error, InputError) else f"mbpp-runner failed on it with {type(error).__name__}: "
            self._rejected.append(Rejected(origin.path, origin.label, bug + _cause(error, origin.path)))

    def _open(self, origin: Origin) -> _Submission:
        if not origin.path.is_file():
            raise InputError("it is not a regular file")
        file_hash, results = text_hash(origin.path, _LARGEST_FILE), ResultsFile(origin.path)
        return _Submission(origin, results, file_hash, self._board.listing(results.head.name, origin.inside))

    def _warn_of_unused_entries(self, submissions: list[_Submission]) -> None:
        for name in sorted(
            self._board.entries.keys() - {each.results.head.name for each in submissions if each.listing}
        ):
            found: defaultdict[str, list[PurePath]] = defaultdict(list)
            for origin in (each.origin for each in submissions if each.results.head.name == name):
                found[origin.inside.parts[0]].append(origin.folder)
            warning = f"the board's entries name {name}, but no run has that name."
            if found:
                keys = " or ".join(f"`folder: {os.path.commonpath(folders)}`" for folders in found.values())
                warning = (
                    f"the entry {name} applies only to the folder {self._board.entries[name].folder or name}, which "
                    f"has no run of that name. If you mean the run in another folder, add {keys} to the entry."
                )
            self._progress.say(one_line(f"Warning: {warning}"))

    def _claim(self, submission: _Submission) -> Claim:
        origin, results, file_hash, listing = submission
        head, word = results.head, submission.word
        folder = run_folder(self._site, head, file_hash)

        def claim(run: ListedRun) -> Claim:
            said = replace(run, source=origin.path, run_by=word.run_by, note=word.note, set_aside=bool(word.exclude))
            return Claim(said, origin, listing)

        if word.exclude:
            return claim(unread_run(results, folder, [f"the maintainer excluded it: {word.exclude.removesuffix('.')}"]))
        benchmark = benchmark_for(head, self._board)
        if (reasons := _first(mismatches(head, self._board), results)) or not benchmark:
            return claim(unread_run(results, folder, reasons))
        if not (grading := self._gradings.find(file_hash, benchmark)):
            if reasons := _first(self._problems_in_samples(submission, benchmark), results):
                return claim(unread_run(results, folder, reasons))
            self._progress.say(one_line(f"Grading {results.path}"))
            grading = self._gradings.grade(results, file_hash, benchmark)
        # Again, because the board may have changed since, and because now the verdicts are our own.
        if reasons := list(grading.survey.problems(head, self._board, benchmark, word)):
            return claim(unread_run(results, folder, reasons))
        shutil.copytree(grading.files, folder, copy_function=shutil.copyfile)
        run = replace(grading.run, slug=folder.name, submitted_score=_stated_score(results))
        if waived_temperature(head, self._board):
            run = replace(run, doubts=("It was sent no temperature, so its provider's default applied.",))
        if benchmark.dataset.own:
            # Otherwise the table's heading would be whatever one submitter called the file of tasks.
            tasks = run.facets.tasks._replace(label=f"own tasks: {benchmark.name}, {len(benchmark.tasks):,} tasks")
            heading = run.benchmark._replace(label=f"Own tasks: {benchmark.dataset.name}")
            run = replace(run, benchmark=heading, facets=run.facets._replace(tasks=tasks))
        return replace(claim(run), replies=grading.survey.reply_hashes, programs=grading.programs)

    def _problems_in_samples(self, submission: _Submission, benchmark: Benchmark) -> Iterator[str]:
        results, survey = submission.results, Survey()
        deque(survey.watch(results.tasks()), maxlen=0)
        if problems := list(survey.problems(results.head, self._board, benchmark, submission.word)):
            yield from problems
            return
        stored = stored_benchmark(results.head)
        if found := next(contradictions(results, stored), None):
            yield f"it contradicts itself ({_cause(found, results.path)})"
        # It is graded on the tasks that it brings. If those are a subset, the dataset's hash does not vouch for them.
        elif benchmark.dataset.own and any(stored.tasks.get(key) != task for key, task in benchmark.tasks.items()):
            yield "the tasks that it brings are not the board's"

    def _held_if_flagged(self, claim: Claim) -> ListedRun:
        run = claim.run
        if run.reasons or not (run.flags and self._board.holds_flagged) or (claim.listing and claim.listing.cleared):
            return run
        labels = ", ".join(FLAG_LABELS[flag] for flag in run.flags)
        return replace(
            run, reasons=(f"it is flagged ({labels}), and held until the maintainer clears it",), set_aside=True
        )


def _first(reasons: Iterator[str], submitted: ResultsFile) -> list[str]:
    try:
        return list(islice(reasons, _MOST_REASONS))
    except InputError as error:
        return [f"it is not as mbpp-runner wrote it ({_cause(error, submitted.path)})"]


def _stated_score(submitted: ResultsFile) -> float:
    """Every task has the same number of samples, so this is pass@1 even where the run did not ask for that."""
    summary = submitted.head.summary
    return summary.statuses["passed"] / summary.samples


def _cause(problem: object, path: Path) -> str:
    return one_line(str(problem).replace(str(path), path.name), 400).removesuffix(".")
