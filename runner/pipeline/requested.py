"""What `run` was asked to do: a spec from a file, standard input, stored results or nowhere, under its options."""

import argparse
import json
import os
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.core.errors import InputError
from runner.core.privacy import HIDDEN
from runner.core.text import one_line
from runner.files.json_stream import JsonStream
from runner.results.expectation import digests_in
from runner.results.folder import open_run, run_parts
from runner.results.model import Head, agent_kind
from runner.results.store import FILE_NAME, ResultsFile
from runner.spec.document import Document
from runner.spec.loading import SpecFile, base_and_name, specs_in
from runner.spec.model import Spec
from runner.spec.yaml_reader import MAX_SPEC_BYTES, overridden, parse_yaml, read_yaml
from runner.suites.registry import DATASETS, dataset_name

STANDARD_STREAM = Path("-")

# Results are untrusted. Of their agent only these keys are taken, and none names an address, a secret or a program.
_TAKEN = {
    "endpoint": (
        *("api", "model", "temperature", "top_p", "max_tokens", "max_tokens_field", "omit", "stream", "extra_body"),
        *("concurrency", "timeout_seconds", "retries"),
    ),
    "command": ("output", "concurrency", "timeout_seconds"),
    "file": ("extract", "id_field", "text_field", "verdict_field"),
}
_ASK_FOR_AGENT = {
    "endpoint": "Its address and key are never used. Give yours with --endpoint URL, and --api-key-env if need be.",
    "command": "The command that it names is never started. Give yours with --set 'agent.command=[PROGRAM, ARGUMENT]'.",
    "file": "Its replies came from a samples file, so there is no model to ask. `regrade` grades them again.",
    "python": "Its agent was a Python function. Call that again with `Harness`, or name a model with --endpoint URL.",
}


@dataclass(frozen=True, slots=True)
class RequestedRun:
    """`tasks_from` has, for each spec, the results that hold its own tasks, if they are not to be read from a file.

    `results` are those that are run again, and `piped` is the spec that standard input gave.
    """

    specs: list[Spec]
    tasks_from: list[ResultsFile | None]
    lists_datasets: bool
    expect: str | None
    results: list[ResultsFile] = field(default_factory=list)
    piped: str | None = None
    notes: list[str] = field(default_factory=list)


def requested_run(args: argparse.Namespace) -> RequestedRun:
    base, name, piped = Path(), "", None
    if args.spec is None:
        document = Document("", {})
    elif args.spec == STANDARD_STREAM:
        piped = _standard_input()
        document = parse_yaml("Standard input", piped)
    elif _is_results(args.spec):
        return _run_again(args, open_run(args.spec))
    else:
        document, (base, name) = read_yaml(args.spec), base_and_name(args.spec)
    document = _with_options(document, args)
    if args.spec is None and not _names_an_agent(document.data):
        raise InputError("Name a spec, or a model and its server: mbpp-runner run --endpoint URL --model NAME")
    loaded = _load(document, base, name, args)
    expect = loaded.expect
    if expect and not digests_in(expect):
        expect = str(base / os.path.expanduser(expect))
    expect = expect if args.expect is None else args.expect
    return RequestedRun([*loaded.specs], [None] * len(loaded.specs), loaded.lists_datasets, expect, piped=piped)


def _standard_input() -> str:
    data = sys.stdin.buffer.read(MAX_SPEC_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_SPEC_BYTES:
        raise InputError("Standard input is larger than a spec can be, 1 MiB. If it holds results, name their file.")
    if not data.strip():
        raise InputError("Standard input holds no spec. Add `< spec.yaml`; `docker run` passes that on only with -i.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise InputError("Standard input is not text. Save the spec as UTF-8.") from None


def _is_results(path: Path) -> bool:
    if path.is_dir():
        return (path / FILE_NAME).exists() or run_parts(path) != [path]
    try:
        with JsonStream(path) as stream:
            for key in stream.members():
                if key == "schema_version":
                    return True
                stream.skip()
    except InputError:
        pass  # Most specs are not JSON.
    return False


def _has(data: object, *keys: str) -> bool:
    return isinstance(data, dict) and any(key in data for key in keys)


def _names_an_agent(data: Any) -> bool:
    agent = data.get("agent")
    return isinstance(agent, str) or _has(agent, "endpoint", "command", "file")


def _with_options(document: Document, args: argparse.Namespace) -> Document:
    data = document.data
    if not isinstance(data, dict):
        # An override would replace it with a mapping, and so hide that it is not a spec.
        specs_in(document, Path(), "")
    elif args.endpoint and _has(data.get("agent"), "file", "command"):
        document = document.with_value(("agent",), {}, "--endpoint")
    # A path in an option starts from the current folder, not from the spec's.
    datasets = [
        {"path": os.path.abspath(each)} if os.path.exists(each) and not dataset_name(each) else each
        for each in args.dataset or ()
    ]
    for option, place, value in (
        ("--model", ("agent", "model"), args.model),
        ("--api-key-env", ("agent", "api_key_env"), args.api_key_env),
        ("--endpoint", ("agent", "endpoint"), args.endpoint),
        ("--dataset", ("dataset",), datasets[0] if len(datasets) == 1 else datasets or None),
        ("--limit", ("limit",), args.limit),
        ("--ray", ("ray",), args.ray or None),
    ):
        if value is not None:
            document = document.with_value(place, value, option)
    return overridden(document, args.set or ())


def _load(document: Document, base: Path, file_name: str, args: argparse.Namespace) -> SpecFile:
    loaded = specs_in(document, base, file_name)
    endpoint = loaded.specs[0].endpoint
    if endpoint and endpoint.model and (args.model or not file_name) and not _has(document.data, "name"):
        # Some servers name a model by its path, which can be longer than a name may be.
        return replace(loaded, specs=tuple(replace(spec, name=endpoint.model[-255:]) for spec in loaded.specs))
    return loaded


def _run_again(args: argparse.Namespace, parts: list[ResultsFile]) -> RequestedRun:
    specs: list[Spec] = []
    tasks_from: list[ResultsFile | None] = []
    notes: list[str] = []
    listed = args.spec not in (parts[0].path, parts[0].path.parent)
    for part in parts:
        head, source = part.head, one_line(str(part.path))
        data = _stored_settings(head, args.model)
        document = _with_options(Document(f"The spec in {source}", data), args)
        if not _names_an_agent(document.data):
            raise InputError(f"{source} holds results. {_ASK_FOR_AGENT.get(agent_kind(head), 'It names no agent.')}")
        other_tasks = any(place[0] == "dataset" for place in document.set_by)
        loaded = _load(document, Path(), "", args)
        holds_tasks = head.dataset.own_tasks is not None and not other_tasks
        if holds_tasks and loaded.specs[0].ray:
            raise InputError(f"{source} brings tests of its own, which a shared cluster must not run. Leave out --ray.")
        specs += loaded.specs
        tasks_from += [part if holds_tasks else None] * len(loaded.specs)
        notes += _left_out(head, loaded.specs[0])
        if other_tasks:
            listed = loaded.lists_datasets
            break
    expect = loaded.expect if args.expect is None else args.expect
    return RequestedRun(specs, tasks_from, listed, expect, parts, notes=list(dict.fromkeys(notes)))


def _stored_settings(head: Head, model: str | None) -> dict[str, Any]:
    """The spec of some results, less all that would make us read a file, reach an address or start a program."""
    data = {key: value for key, value in head.spec.items() if key not in ("agent", "dataset", "ray", "expect")}
    if head.dataset.own_tasks is None and head.dataset.name not in DATASETS:
        raise InputError(f"The results' dataset, {one_line(head.dataset.name, 60)}, is unknown. Upgrade mbpp-runner.")
    # The path is never read: the tasks come from the results.
    own = {"path": head.dataset.name}
    data["dataset"] = head.dataset.name if head.dataset.own_tasks is None else own
    stored = head.spec.get("agent")
    if not isinstance(stored, dict):
        return data | ({"agent": stored} if stored == "reference" else {})
    kind = agent_kind(head)
    agent = {key: stored[key] for key in _TAKEN.get(kind, ()) if key in stored}
    if isinstance(body := agent.get("extra_body"), dict):
        # A gateway may follow an address in the body, and take the key along.
        kept = (key for key in body if not any(sign in json.dumps(body[key]) for sign in (HIDDEN, "://")))
        agent["extra_body"] = {key: body[key] for key in kept}
    if model and model != agent.get("model"):
        data = {key: value for key, value in data.items() if key not in ("name", "about")}
    return data | {"agent": agent}


def _left_out(head: Head, spec: Spec) -> list[str]:
    stored, now = head.spec.get("agent"), spec.endpoint
    if not (now and isinstance(stored, dict)):
        return []
    headers = {*now.headers, *now.headers_env}
    keys = [
        f"agent.{section}.{key}"
        for section, kept in (("headers", headers), ("headers_env", headers), ("extra_body", now.extra_body))
        if isinstance(stored.get(section), dict)
        for key in stored[section]
        if key not in kept
    ]
    note = f"Not taken from the results: {one_line(', '.join(keys), 300)}. Give what you need with --set."
    return [note] if keys else []
