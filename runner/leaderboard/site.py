"""Build a leaderboard: results files in, a folder of static files out."""

import filecmp
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from runner.core.errors import InputError
from runner.core.log import Progress
from runner.core.tasks import Task, TaskId
from runner.core.text import counted, one_line
from runner.diagnosis.flags import FlagWatch
from runner.files.json_stream import JsonStream
from runner.files.storage import atomic_write
from runner.leaderboard.board.admission import Admission, Gradings, open_cache
from runner.leaderboard.board.origins import origins
from runner.leaderboard.board.settings import Board
from runner.leaderboard.downloads import as_csv, as_json, as_markdown
from runner.leaderboard.overview import FORMATS
from runner.leaderboard.pages import write_pages, write_text
from runner.leaderboard.ranking import Standings, rank
from runner.leaderboard.runs import (
    ListedRun,
    check_unchanged,
    read_run,
    run_folder,
    text_hash,
    unread_run,
    watch_for_flags,
)
from runner.leaderboard.tool import ARCHIVE, tool_archive
from runner.pipeline.consistency import stored_benchmark
from runner.pipeline.verify import verify_results
from runner.results.audit import Audit
from runner.results.model import Head, is_reference
from runner.results.store import FILE_NAME, InconsistentResults, ResultsFile
from runner.suites import is_available
from runner.workers.pools import Pool

MANIFEST = ".mbpp-runner-site"

# The manifest decides what is deleted, so a line counts only if it is a name that a site can have.
_OURS = re.compile(
    r"\.nojekyll|index\.html|spec\.yaml|(leaderboard|overview)\.(json|csv|md|tex)"
    r"|assets/[a-z]+\.(css|js)|grids/[0-9a-f]+\.html|mbpp-runner\.tar\.gz"
    r"|runs/[a-z0-9-]+/(index\.html|results\.json|spec\.yaml|samples-[0-9]+\.js)"
)

DEFAULT_TITLE = "MBPP leaderboard"
_DIFFERENCES_SHOWN = 5


def published_files(folder: Path) -> set[str]:
    """The files that an earlier build put in the folder."""
    if not os.path.isfile(folder / MANIFEST):
        return set()
    try:
        return set(filter(_OURS.fullmatch, (folder / MANIFEST).read_text("ascii", "replace").splitlines()))
    except OSError as error:
        raise InputError(f"Cannot read {folder / MANIFEST}: {error.strerror}.") from None


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the site in `out` if the block ends well."""
    is_new = not os.path.lexists(out)
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f"{MANIFEST}-", dir=out) as name:
            yield Path(name)
            _publish(Path(name), out)
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror or error
        raise InputError(f"Cannot build the site in {out}: {cause} ({error.filename or out}).") from None
    finally:
        if is_new:
            with suppress(OSError):
                out.rmdir()


def _publish(stage: Path, out: Path) -> None:
    old = published_files(out)
    new = {path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()}
    for name in sorted(old | new):
        _check_folders(out, name)
        if name not in old and os.path.lexists(out / name) and not filecmp.cmp(out / name, stage / name, False):
            raise InputError(f"{out / name} is not from an earlier leaderboard. Move it, or choose another --out.")
    # Both lists first, so that the next build can clear up after one that is cut short.
    _write_manifest(out, old | new)
    for name in sorted(new, key=lambda name: ("/" not in name, name)):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        os.replace(stage / name, out / name)
    for name in old - new:
        (out / name).unlink(missing_ok=True)
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):
                (out / folder).rmdir()
    _write_manifest(out, new)


def _check_folders(out: Path, name: str) -> None:
    for folder in (out / parent for parent in Path(name).parents[:-1]):
        if folder.is_symlink() or folder.is_file():
            raise InputError(f"{folder} is where the site needs a real folder. Move it, or choose another --out.")


def _write_manifest(out: Path, names: Iterable[str]) -> None:
    with atomic_write(out / MANIFEST) as file:
        file.write("".join(f"{name}\n" for name in sorted(names)).encode())


def find_results(arguments: Iterable[Path], out: Path | None = None, *, may_be_empty: bool = False) -> list[Path]:
    """Files as they are named, and those in folders at any depth, each once."""
    found: dict[str, Path] = {}
    for argument in arguments:
        if os.path.isfile(argument):
            paths = [argument]
        elif not os.path.isdir(argument):
            raise InputError(f"{argument} is not a file or a folder. Check the path.")
        elif not (paths := sorted(_search(argument, out))) and not may_be_empty:
            raise InputError(f"There is no results file in {argument}. `mbpp-runner run` and `grade` write them.")
        for path in paths:
            # A link to a file must not take its place: on a board, the folder says whose a run is.
            if found.setdefault(real := os.path.realpath(path), path).is_symlink() and not path.is_symlink():
                found[real] = path
    return list(found.values())


def _search(root: Path, out: Path | None) -> Iterator[Path]:
    """A site holds copies of results. They are passed over, or a withdrawn run would come back from the last build."""
    copies: set[Path] = set()
    for name, folders, files in os.walk(root, onerror=_unreadable):
        folder = Path(name)
        folders[:] = [inner for inner in folders if not inner.startswith(".")]
        if folder != root or (out and folder.resolve() == out.resolve()):
            copies.update(folder / file for file in published_files(folder))
        yield from (path for file in files if (path := folder / file) not in copies and _looks_like_results(path))


def _unreadable(error: OSError) -> None:
    raise InputError(f"Cannot read {error.filename}: {error.strerror}.")


def _looks_like_results(path: Path) -> bool:
    if path.name in (FILE_NAME, f"{FILE_NAME}.gz"):
        return True
    if path.name.startswith(".") or not path.name.lower().endswith((".json", ".json.gz")):
        return False
    try:
        with JsonStream(path) as stream:
            start = stream.ahead(4096)
    except InputError:
        return False
    return '"benchmark"' in start and '"created"' in start


def build_site(
    inputs: Iterable[Path],
    out: Path,
    *,
    title: str | None = None,
    mix_prompts: bool = False,
    pool: Pool | None = None,
    progress: Progress | None = None,
) -> Standings:
    """Rank runs by their stored verdicts, which are verified if there is a pool.

    A file that is not valid results stops the build, and leaves `out` alone.
    """
    # Every head is read first, so that a bad file is found before minutes of verifying.
    files = [ResultsFile(path) for path in find_results(inputs, out)]
    with staged(out) as site:
        runs = [run for results in files if (run := _take_in(results, site, pool, progress or Progress()))]
        standings = Standings(_title(title), pool is not None, *rank(runs, mix_prompts=mix_prompts))
        _write(standings, site)
    return standings


def _take_in(results: ResultsFile, site: Path, pool: Pool | None, progress: Progress) -> ListedRun | None:
    """The run with the verdicts that its file states. None if the site already has a file with the same text."""
    head, file_hash = results.head, text_hash(results.path)
    folder = run_folder(site, head, file_hash)
    if folder.exists():
        return None
    watch = FlagWatch(pool)
    try:
        tasks = watch_for_flags(results.tasks(), _tasks_at_hand(head), watch)
        run = read_run(results, tasks, folder, map(int, head.summary.pass_at))
        run = replace(run, reasons=run.audit.problems, findings=watch.findings())
    except InconsistentResults as error:
        # The path is this machine's business, not the site's.
        place = str(error).removeprefix(f"{results.path}, ").removesuffix(".")
        run = unread_run(results, folder, [f"it contradicts itself ({place})"])
    verified = _verifies(results.path, pool, progress) if pool else None
    check_unchanged(results.path, folder / FILE_NAME, file_hash)
    return replace(run, verified=verified, reasons=(*run.reasons, *_reasons(run.audit, verified)))


def _verifies(path: Path, pool: Pool, progress: Progress) -> bool:
    progress.say(one_line(f"Checking {path}"))
    try:
        report = verify_results(path, pool=pool, progress=progress)
    except InputError as error:
        progress.say(one_line(f"  It cannot be verified: {error}"))
        return False
    for difference in report.differences[:_DIFFERENCES_SHOWN]:
        progress.say(f"  {difference}")
    if report.count:
        runtime = "" if report.same_runtime else f" The runtime differs: {'; '.join(report.runtime_gaps)}."
        progress.say(f"  {counted(report.count, 'difference')}.{runtime}")
    return not report.count


def _tasks_at_hand(head: Head) -> Mapping[TaskId, Task]:
    """The run's tasks with their references, if that needs no download."""
    if head.dataset.own_tasks is not None or is_available(head.dataset.name):
        with suppress(InputError):
            return stored_benchmark(head).tasks
    return {}


def _reasons(audit: Audit, verified: bool | None) -> Iterator[str]:
    if verified is False:
        yield "it failed verification"
    if is_reference(audit.head):
        yield "it grades the dataset's own reference solutions"
    if not audit.summary.complete:
        yield "it is incomplete"
    if audit.summary.partial:
        yield f"it is partial ({len(audit.counts):,} of {audit.head.dataset.split_tasks:,} tasks)"


def build_board(
    inputs: list[Path],
    out: Path,
    board: Board,
    *,
    pool: Pool,
    progress: Progress,
    cache: Path | None = None,
    history: Path | None = None,
    title: str | None = None,
) -> Standings:
    """Rank the runs that match the board by the pool's verdicts, and list the others with the reason."""
    found = origins(find_results(inputs, out, may_be_empty=True), inputs, board.folder, history)
    with open_cache(cache, inputs, progress) as folder, staged(out) as site:
        runs, rejected = Admission(board, Gradings(folder, pool, progress), site, progress).admit_all(found)
        tables, unranked = rank(runs, mix_prompts=True)
        standings = Standings(_title(title or board.title), True, tables, unranked, tuple(rejected), board)
        _write(standings, site)
    return standings


def _title(given: str | None) -> str:
    return one_line(given or DEFAULT_TITLE, 200)


def _write(standings: Standings, site: Path) -> None:
    write_pages(standings, site)
    write_text(site / "leaderboard.json", as_json(standings))
    write_text(site / "leaderboard.csv", as_csv(standings))
    write_text(site / "leaderboard.md", as_markdown(standings))
    if models := standings.overview:
        for writer, ending in FORMATS.values():
            write_text(site / f"overview.{ending}", writer(models))
    (site / ARCHIVE).write_bytes(tool_archive())
    # Without it, GitHub Pages would run the files through Jekyll.
    write_text(site / ".nojekyll", "")
