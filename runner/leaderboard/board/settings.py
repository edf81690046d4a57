"""Read `board.yaml`, and write the repository of a new board."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path, PurePath
from typing import Any

import yaml

from runner.core.errors import InputError
from runner.core.source import schema
from runner.core.text import suggestion
from runner.leaderboard.board.origins import GIT_LOG, SUBMISSIONS
from runner.leaderboard.tool import ARCHIVE, tool_archive
from runner.pipeline.benchmark import Benchmark
from runner.results.comparability import dataset_title
from runner.spec.document import Bare, KeyPath, Mistake
from runner.spec.loading import parse_spec, public_spec
from runner.spec.yaml_reader import read_yaml
from runner.suites import DATASETS, dataset_name

_EXAMPLE_AGENT = {"endpoint": "http://localhost:8000/v1", "model": "my-model"}
_EXAMPLE_ABOUT = {"url": "https://example.org", "organisation": "Example", "parameters": "7e9", "open_weights": True}
_NULLS = ("", "~", "null")
_SWITCHES = ("cleared", "temperature_optional")
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
# The workflow builds the image of this name, and pulls any other.
_OWN_IMAGE = "mbpp-runner"

# Each file of the repository, and the file in `starter/` that it is made from.
_FILES = {
    "board.yaml": "board.yaml",
    "README.md": "README.md",
    ".gitignore": "gitignore",
    "submissions/README.md": "submissions.md",
    ".github/workflows/leaderboard.yml": "leaderboard.yml",
    ".github/workflows/scope.yml": "scope.yml",
    ".github/check-scope.sh": "check-scope.sh",
}


@dataclass(frozen=True, slots=True)
class Listing:
    """The maintainer's word on one run."""

    run_by: str = "submitter"
    note: str | None = None
    exclude: str | None = None
    folder: str | None = None
    cleared: bool = False


@dataclass(frozen=True, slots=True)
class Board:
    """There is a benchmark for each dataset. `named` and `named_for_agent` are the spec keys that the file sets."""

    folder: Path
    title: str | None
    description: str | None
    repository: str | None
    benchmarks: tuple[Benchmark, ...]
    named: tuple[str, ...]
    named_for_agent: tuple[str, ...]
    entries: dict[str, Listing]
    holds_flagged: bool
    temperature_optional: bool

    @property
    def fixes_prompts(self) -> bool:
        return "prompt" in self.named or "few_shot" in self.named

    def listing(self, name: str, inside: PurePath) -> Listing | None:
        """Anyone can give a run any name, so an entry applies only to its own folder of the submissions."""
        if not (listing := self.entries.get(name)):
            return None
        if inside.is_relative_to((listing.folder or name).removeprefix(f"{SUBMISSIONS}/")):
            return listing
        # An exclusion gives a stranger nothing, and one that was written with no folder must go on holding.
        return Listing(exclude=listing.exclude) if listing.exclude and not listing.folder else None

    def spec_for_submitters(self) -> str:
        """A spec that `mbpp-runner run` accepts, and whose runs match the board."""
        specs = [public_spec(benchmark.spec) for benchmark in self.benchmarks]
        datasets = [spec["dataset"] for spec in specs]
        keys = [*self.named, *["prompt"] * self.fixes_prompts]
        # A default that differs between the datasets is left to each of them.
        fixed = {key: specs[0][key] for key in keys if all(spec[key] == specs[0][key] for spec in specs)}
        document = {"name": "my-model", "dataset": None} | fixed
        document |= {
            "name": "my-model",
            "dataset": datasets if len(datasets) > 1 else datasets[0],
            "about": _EXAMPLE_ABOUT,
            "agent": _EXAMPLE_AGENT | {key: specs[0]["agent"][key] for key in self.named_for_agent},
        }
        advice = "# Change only name, about, endpoint and model.\n"
        if self.temperature_optional:
            advice += "# If your model rejects a temperature, set it to null. Your row will say so.\n"
        return advice + yaml.safe_dump(document, sort_keys=False, width=100, allow_unicode=True)


def load_board(path: Path) -> Board:
    document = read_yaml(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path} is not a board: it needs the key `spec`. `mbpp-runner board init DIR` writes one.")
    data = _plain(document.data)
    document.check(_mistakes(data))
    spec = document.data["spec"]
    agent = spec.get("agent") or {}
    datasets = spec["dataset"] if isinstance(spec.get("dataset"), list) else [spec.get("dataset")]
    specs = [
        parse_spec(
            spec | {"dataset": dataset, "agent": _EXAMPLE_AGENT | agent},
            base=path.parent,
            source=f"{path}, under spec",
            default_name="board",
        )
        for dataset in datasets
    ]
    return Board(
        folder=path.parent,
        title=data.get("title"),
        description=data.get("description"),
        repository=data.get("repository"),
        benchmarks=tuple(map(Benchmark, specs)),
        named=tuple(spec),
        named_for_agent=tuple(agent),
        entries={name: Listing(**entry) for name, entry in data.get("entries", {}).items()},
        holds_flagged=data.get("flagged") == "hold",
        temperature_optional=data.get("temperature_optional", False),
    )


def _plain(value: Any, key: str = "") -> Any:
    """Values are text, apart from the switches. A key with no value is as good as left out."""
    if isinstance(value, Bare):
        return _BOOLEANS.get(value.lower(), str(value)) if key in _SWITCHES else str(value)
    if not isinstance(value, dict):
        return value
    return {key: _plain(item, key) for key, item in value.items() if not (isinstance(item, Bare) and item in _NULLS)}


def _mistakes(data: dict[str, Any]) -> Iterator[Mistake]:
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(schema("board")).iter_errors(data):
        place: KeyPath = tuple(error.absolute_path)
        rule: Any = error.schema
        given: Any = error.instance
        if error.validator == "additionalProperties":
            for key in (key for key in given if key not in rule["properties"]):
                is_spec_key = not place and key in schema("spec")["properties"]
                hint = "it belongs under spec." if is_spec_key else suggestion(key, rule["properties"])
                yield Mistake((*place, key), f"unknown key; {hint}")
        elif error.validator == "required":
            yield Mistake(("spec",), f"this key is required. {rule['properties']['spec']['description']}")
        else:
            yield Mistake(place, f"not valid. {rule['description']}")


def write_repository(folder: Path, *, title: str | None, dataset: str, image: str | None) -> list[Path]:
    """Returns the files written. Nothing is written if one of them exists."""
    if not (name := dataset_name(dataset)):
        raise InputError(f"There is no dataset called {dataset!r}: {suggestion(dataset, DATASETS)}")
    image = image or _OWN_IMAGE
    if not re.fullmatch(r"\w[\w./:@-]*", image, re.ASCII):
        raise InputError(f"{image!r} is not an image's name. Give one such as OWNER/mbpp-runner@sha256:DIGEST.")
    paths = [folder / name for name in (*_FILES, ARCHIVE)]
    if taken := [path for path in paths if os.path.lexists(path)]:
        raise InputError(f"{taken[0]} exists already, so nothing was written. Move it, or name another folder.")
    title = title or f"{dataset_title(name)} leaderboard"
    values = {"TITLE": json.dumps(title, ensure_ascii=False), "DATASET": name, "IMAGE": image, "LOG": GIT_LOG}
    try:
        for target, source in _FILES.items():
            text = files(__package__).joinpath("starter", source).read_text("utf-8")
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            filled = re.sub("@([A-Z]+)@", lambda found: values[found[1]], text)
            (folder / target).write_bytes(filled.encode(errors="replace"))
        (folder / ARCHIVE).write_bytes(tool_archive())
    except OSError as error:
        raise InputError(f"Cannot write the board in {folder}: {error.strerror}.") from None
    return paths
