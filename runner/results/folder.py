"""A run's folder, which one run holds at a time. A run on several datasets has one inside it for each."""

import errno
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.core.errors import IncompleteError, InputError, RunnerError
from runner.core.text import one_line
from runner.results.store import FILE_NAME, ResultsFile

JOURNAL_FILE = "journal.jsonl"
PROGRESS_FILE = ".progress.jsonl"

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)
_log = logging.getLogger(__name__)


def default_folder(name: str) -> Path:
    return Path("results", plain_name(name))


def plain_name(name: str) -> str:
    """A run's name is any text; its folder's is plain."""
    plain = re.sub(r"[^\w.+-]+", "-", name).strip(".-").encode()[:120].decode(errors="ignore")
    return plain or "run"


def write_failure(path: Path, error: OSError) -> RunnerError:
    if error.errno in _FULL:
        return IncompleteError(f"Cannot write to {path}: {error.strerror}. Free some space there.")
    return InputError(f"Cannot write to {path}: {error.strerror}. Name another folder with --out.")


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """The kernel releases the lock however the run ends, so none is ever stale."""
    import fcntl

    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = open(folder / ".lock", "ab")  # noqa: SIM115
    except OSError as error:
        raise write_failure(folder, error) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for leftover in folder.glob(".*results.json.*.tmp"):
                leftover.unlink()
        except BlockingIOError:
            # Reported below. As an error's cause, it would read as a machine that has no process left.
            pass
        except OSError as error:
            raise write_failure(folder, error) from None
        else:
            yield
            return
    raise InputError(f"Another run is using {folder}. Wait for it, or name another folder with --out.")


def set_aside(folder: Path, names: tuple[str, ...]) -> Path | None:
    """Rename an earlier run's files to NAME.old-N, deleting nothing."""
    present = [folder / name for name in names if (folder / name).exists()]
    number = 1
    while any(folder.glob(f"*.old-{number}")):
        number += 1
    try:
        moved = [path.rename(f"{path}.old-{number}") for path in present]
    except OSError as error:
        raise write_failure(folder, error) from None
    return moved[0] if moved else None


def open_run(path: Path) -> list[ResultsFile]:
    """The results in a file, in a run's folder, or in the folder of a run on several datasets, by folder name."""
    places = run_parts(path)
    for place in places:
        if _holds_a_run(place) and not (place / FILE_NAME).exists():
            raise InputError(
                f"The run in {one_line(str(place))} is going on or was interrupted, so it has no results yet. "
                "`show` prints what it has so far, and the command that started it finishes it."
            )
    return as_one_run(path, [ResultsFile(place) for place in places])


def run_parts(path: Path) -> list[Path]:
    """The folder of each dataset, finished or not; or `path` alone. No file is read."""
    inner = sorted(folder for folder in path.glob("[!.]*/") if _holds_a_run(folder))
    if inner and _holds_a_run(path):
        names = ", ".join(one_line(folder.name, 60) for folder in inner[:5])
        warning = "Warning: %s holds a run of its own, so the runs in its folders are left out: %s. Name them instead."
        _log.warning(warning, one_line(str(path)), names)
        return [path]
    return inner or [path]


def as_one_run(path: Path, parts: list[ResultsFile]) -> list[ResultsFile]:
    """Raises InputError for a folder of unrelated runs, such as `results` itself."""
    heads = [part.head for part in parts]
    by_dataset = all((path / plain_name(head.dataset.name)).is_dir() for head in heads)
    if len({head.benchmark for head in heads}) < len(heads) or not (by_dataset or len({h.name for h in heads}) <= 1):
        raise InputError(
            f"{one_line(str(path))} holds {len(parts):,} runs, not one run on several datasets. "
            f"Name one of them, such as {one_line(str(run_parts(path)[0]))}."
        )
    return parts


def _holds_a_run(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in (FILE_NAME, JOURNAL_FILE, PROGRESS_FILE))
