"""Every suite, and its datasets by name."""

from pathlib import Path

from runner.files.storage import data_folder
from runner.suites.humaneval import HumanEval
from runner.suites.mbpp import Mbpp
from runner.suites.own import OwnTasks
from runner.suites.protocol import Suite

OWN: Suite = OwnTasks()
SUITES: dict[str, Suite] = {suite.name: suite for suite in (Mbpp(), HumanEval(), OWN)}
CATALOGUE = {name: file for suite in SUITES.values() for name, file in suite.files.items()}
DATASETS = {name: suite for suite in SUITES.values() for name in (*suite.files, *suite.bundled)}
_OTHER_NAMES = {other: name for name, file in CATALOGUE.items() for other in file.other_names}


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
