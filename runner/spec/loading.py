"""From what a user wrote to a Spec, and from a Spec to what results may show."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from runner.core.errors import InputError
from runner.core.privacy import HIDDEN, public_fields, public_url
from runner.core.tasks import Limits, TaskId, id_order
from runner.core.text import well_formed
from runner.spec.checks import endpoint_mistakes, spec_mistakes
from runner.spec.document import Document, Mistake
from runner.spec.model import AgentSpec, CommandSpec, EndpointSpec, FileSpec, PythonSpec, Spec, api_of
from runner.spec.validation import valid_data
from runner.suites import default_split, suite_of
from runner.suites.prompts import PromptSpec


@dataclass(frozen=True, slots=True)
class SpecFile:
    """One spec for each dataset that a file names. `lists_datasets` is true even for a list of one.

    `expect` is kept out of the specs, so it enters no hash and no results. A path in it is as the file wrote it.
    """

    specs: tuple[Spec, ...]
    lists_datasets: bool
    expect: str | None = None


def load_specs(path: str | Path, overrides: Iterable[str] | None = None) -> SpecFile:
    """Read a YAML or JSON spec. Paths in it are relative to its folder, or for a pipe to the current one.

    Each of `overrides` is KEY=VALUE, such as `agent.model=b`.
    """
    from runner.spec.yaml_reader import overridden, read_yaml

    path = Path(path)
    return specs_in(overridden(read_yaml(path), overrides or ()), *base_and_name(path))


def base_and_name(path: Path) -> tuple[Path, str]:
    """The folder that a spec's paths start from, and its default name."""
    piped = not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd"))
    return Path() if piped else path.parent, Path(path.name.removesuffix(".gz")).stem


def specs_in(document: Document, base: Path, default_name: str) -> SpecFile:
    data, documents = document.data, [document]
    if isinstance(data, dict) and "schema_version" in data:
        raise InputError(f"{document.source} holds results, not a spec. Only `run` takes those, and only as a file.")
    listed = isinstance(data, dict) and isinstance(data.get("dataset"), list)
    if isinstance(data, dict) and listed:
        document.check([] if data["dataset"] else [Mistake(("dataset",), "cannot be empty.")])
        documents = [replace(document, data=data | {"dataset": dataset}) for dataset in data["dataset"]]
    specs = tuple(_checked(each, base, default_name) for each in documents)
    return SpecFile(specs, listed, valid_data(documents[0]).get("expect"))


def load_spec(path: str | Path, overrides: Iterable[str] | None = None) -> Spec:
    """The spec for the first dataset that the file names."""
    return load_specs(path, overrides).specs[0]


def parse_spec(
    mapping: Mapping[str, Any],
    *,
    source: str,
    base: Path = Path(),
    default_name: str = "run",
    python: PythonSpec | None = None,
) -> Spec:
    """Check a spec that is already data. `source` names it in messages. `python` replaces its agent."""
    return _checked(Document(source, mapping), base, default_name, python)


def stored_spec(public: Mapping[str, Any]) -> Spec:
    """The spec that a results file holds. No file is touched, and its agent is never contacted."""
    python = next(
        (agent for agent in map(PythonSpec, (True, False)) if _public_agent(agent) == public.get("agent")), None
    )
    document = Document("The spec in the results", {**public, "agent": "reference"} if python else public)
    spec = _build(document, Path(), "run")
    spec = replace(spec, agent=python) if python else spec
    document.check(spec_mistakes(spec))
    return spec


def public_spec(spec: Spec) -> dict[str, Any]:
    """Every setting, less header values, a command's arguments, credentials and queries in addresses, and the folders
    of paths.
    """
    prompt = {key: value for key, value in _plain(spec.prompt).items() if value is not None}
    settings = _plain(spec)
    fields = {"fields": dict(pairs)} if (pairs := settings.pop("dataset_fields")) else {}
    return settings | {
        "agent": _public_agent(spec.agent),
        "dataset": spec.dataset if isinstance(spec.dataset, str) else {"path": well_formed(spec.dataset.name)} | fields,
        "prompt": prompt["preset"] if list(prompt) == ["preset"] else prompt,
        "ray": spec.ray and public_url(spec.ray),
    }


def _public_agent(agent: AgentSpec) -> str | dict[str, Any]:
    if isinstance(agent, str):
        return agent
    if isinstance(agent, PythonSpec):
        return "python" if agent.extract else {"python": {"extract": False}}
    if isinstance(agent, CommandSpec):
        # Any argument could be a secret, so only the program's name is kept.
        shown = [Path(agent.command[0]).name or HIDDEN, *[HIDDEN] * (len(agent.command) - 1)]
        return {key: value for key, value in asdict(agent).items() if key != "base"} | {"command": shown}
    if isinstance(agent, FileSpec):
        given = {key: value for key, value in _plain(agent).items() if value is not None}
        return given | {"file": well_formed(agent.file.name)}
    return _plain(agent) | {
        "endpoint": public_url(agent.endpoint),
        "headers": dict.fromkeys(agent.headers, HIDDEN),
        "extra_body": public_fields(agent.extra_body),
    }


def _plain(record: Spec | PromptSpec | EndpointSpec | FileSpec) -> dict[str, Any]:
    return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(record).items()}


def _checked(document: Document, base: Path, default_name: str, python: PythonSpec | None = None) -> Spec:
    spec = _build(document, base, well_formed(default_name).strip() or "run")
    spec = replace(spec, agent=python) if python else spec
    for_requests = endpoint_mistakes(spec.endpoint) if spec.endpoint else ()
    document.check([*spec_mistakes(spec), *for_requests])
    return spec


def _build(document: Document, base: Path, default_name: str) -> Spec:
    data = valid_data(document)
    agent = _agent(data["agent"], base)
    dataset = data.get("dataset", "mbpp")
    document.check([Mistake(("dataset",), "must be one dataset here, not a list.")] * isinstance(dataset, list))
    fields = {} if isinstance(dataset, str) else dataset.get("fields", {})
    dataset = dataset if isinstance(dataset, str) else _path(dataset["path"], base)
    suite = suite_of(dataset)
    filled: dict[str, Any] = {"name": default_name, "split": default_split(dataset)} | data
    if filled["split"] == "test" and not suite.splits:
        # Two names for the same tasks would make two leaderboard tables.
        filled["split"] = "all"
    if "pass_at" in data:
        filled["pass_at"] = tuple(sorted(set(data["pass_at"])))
    if data.get("tasks"):
        filled["tasks"] = _task_ids(document, [suite.parse_id(value) for value in data["tasks"]])
    filled |= {
        "agent": agent,
        "dataset": dataset,
        "dataset_fields": tuple(sorted(fields.items())),
        "prompt": _prompt(data.get("prompt", {}), suite.default_preset(api_of(agent))),
        "sandbox": Limits(**data.get("sandbox", {})),
    }
    filled.pop("expect", None)
    return Spec(**filled)


def _task_ids(document: Document, parsed: list[TaskId | None]) -> tuple[TaskId, ...]:
    cause = "must be ids of the dataset's tasks, such as 11 for MBPP."
    document.check(Mistake(("tasks", index), cause) for index, task_id in enumerate(parsed) if task_id is None)
    return tuple(sorted({task_id for task_id in parsed if task_id is not None}, key=id_order))


def _agent(data: str | dict[str, Any], base: Path) -> AgentSpec:
    if isinstance(data, str):
        return "reference"
    if "file" in data:
        return replace(FileSpec(**data), file=_path(data["file"], base))
    if "command" in data:
        return replace(CommandSpec(**data), command=tuple(data["command"]), base=base)
    tidied: dict[str, Any] = {
        "endpoint": data["endpoint"].strip(),
        "omit": tuple(sorted(set(data.get("omit", ())))),
        "headers": {name: value.strip() for name, value in data.get("headers", {}).items()},
    }
    return EndpointSpec(**(data | tidied))


def _prompt(data: str | dict[str, Any], usual: str) -> PromptSpec:
    if isinstance(data, str):
        return PromptSpec(preset=data)
    return PromptSpec(
        preset=data.get("preset", None if "template" in data else usual),
        template=data.get("template"),
        system=data.get("system"),
        stop=None if data.get("stop") is None else tuple(data["stop"]),
        strip=data.get("strip"),
    )


def _path(text: str, base: Path) -> Path:
    return base / (os.path.expanduser(text) if "\0" not in text else text)
