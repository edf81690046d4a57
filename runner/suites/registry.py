"""Every suite, its datasets by name, and the known faults of their tasks."""

import json
from functools import cache
from pathlib import Path

from runner.core.tasks import TaskId
from runner.files.storage import data_folder
from runner.suites.humaneval import HumanEval
from runner.suites.mbpp import Mbpp
from runner.suites.own import OwnTasks
from runner.suites.protocol import Dataset, Suite

OWN: Suite = OwnTasks()
SUITES: dict[str, Suite] = {suite.name: suite for suite in (Mbpp(), HumanEval(), OWN)}
CATALOGUE = {name: file for suite in SUITES.values() for name, file in suite.files.items()}
DATASETS = {name: suite for suite in SUITES.values() for name in (*suite.files, *suite.bundled)}
_OTHER_NAMES = {other: name for name, file in CATALOGUE.items() for other in file.other_names}
# Model-labelled. `scripts/derive_notes.py` writes the notes that can be measured, and keeps the others.
NOTES_FILE = Path(__file__).with_name("notes.jsonl")


def dataset_name(text: str) -> str | None:
    """The dataset that `text` names, however it is spelled."""
    name = text.strip().lower().replace("_", "-")
    return name if name in DATASETS else _OTHER_NAMES.get(name)


def suite_of(dataset: str | Path) -> Suite:
    """The suite of a dataset's name. Anything else is a user's own tasks."""
    return DATASETS.get(dataset, OWN) if isinstance(dataset, str) else OWN


def default_split(dataset: str | Path) -> str:
    return CATALOGUE[dataset].default_split if isinstance(dataset, str) and dataset in CATALOGUE else "all"


def is_available(name: str) -> bool:
    """Whether the dataset can be loaded with no network."""
    if name in CATALOGUE:
        return CATALOGUE[name].is_at(data_folder() / CATALOGUE[name].file)
    return name in DATASETS


def note_on(dataset: Dataset, task_id: TaskId) -> str | None:
    """One line on the task's fault in this dataset, and how it is known. It changes no score."""
    return None if dataset.own else _notes().get((dataset.name, task_id))


@cache
def _notes() -> dict[tuple[str, TaskId], str]:
    rows = map(json.loads, NOTES_FILE.read_text(encoding="utf-8").splitlines())
    return {(name, row["task_id"]): f"{row['fault']} ({row['source']}.)" for row in rows for name in row["datasets"]}
