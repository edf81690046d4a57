"""The hashes that say which runs are comparable, and the check of a file's hashes and figures against its samples."""

import dataclasses
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from runner.core.records import Environment, Prompt
from runner.core.tasks import TaskId
from runner.results.model import Head, Protocol, Summary, TaskResult, from_a_file
from runner.results.summary import Count, Tally, text_hash
from runner.spec.model import Spec

# Keys that are newer than version 1, with the values that stand for its behaviour. Those values enter no hash, so the
# hashes of stored runs stay the same.
_ASKING_KEYS: dict[str, object] = {"visible_tests": None, "turns": 1}
_GRADING_KEYS: dict[str, object] = {"reasoning": "auto", "preamble": ""}


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def prompt_hash(prompt: Prompt) -> str:
    history = ((earlier.reply, earlier.feedback) for earlier in prompt.history)
    return _hash(prompt.system, prompt.text, prompt.stop, *history)


def runtime_hash(environment: Environment) -> str:
    return _hash(environment.python.split(".")[:2], environment.libraries)


def protocol(
    spec: Spec,
    *,
    dataset_sha256: str,
    task_ids: Iterable[TaskId],
    prompts: Iterable[Prompt] | Literal["unknown", "none"],
    rules: int,
    environment: Environment,
) -> Protocol:
    limits = spec.sandbox
    tasks = _hash(dataset_sha256, spec.challenge_tests, list(task_ids))
    asked = _hash(*[prompts] if isinstance(prompts, str) else map(prompt_hash, prompts), *_changed(spec, _ASKING_KEYS))
    grading = _hash(rules, limits.steps, limits.memory_mb, float(limits.cpu_seconds), *_changed(spec, _GRADING_KEYS))
    return Protocol(tasks, asked, grading, _hash(tasks, asked, grading), runtime_hash(environment))


def _changed(spec: Spec, defaults: dict[str, object]) -> list[tuple[str, object]]:
    return [(key, getattr(spec, key)) for key, default in defaults.items() if getattr(spec, key) != default]


@dataclass(frozen=True, slots=True)
class Audit:
    """What the samples say. `problems` names each claim of the head that they contradict."""

    head: Head
    summary: Summary
    counts: dict[TaskId, Count]
    base_counts: list[Count]
    ids_hash: str
    prompts_hash: str
    problems: tuple[str, ...]


def audit(head: Head, tasks: Iterable[TaskResult]) -> Audit:
    tally = Tally.for_checking(head)
    prompts = hashlib.sha256()
    for task in tasks:
        prompts.update((prompt_hash(task.prompt) if task.prompt else "none").encode())
        for graded in task.samples:
            tally.add(task.task_id, graded, task.note)
    ids_hash = text_hash(json.dumps(list(tally.counts)))
    claimed = head.summary
    summary = tally.summary(pass_at=map(int, claimed.pass_at), complete=claimed.complete, partial=claimed.partial)
    problems = (*_wrong_figures(head, summary, tally), *_missing_work(head, tally.counts))
    return Audit(head, summary, tally.counts, tally.base_counts(), ids_hash, prompts.hexdigest(), problems)


def _wrong_figures(head: Head, summary: Summary, tally: Tally) -> Iterable[str]:
    names = [field.name for field in dataclasses.fields(Summary)]
    if wrong := [name for name in names if getattr(head.summary, name) != getattr(summary, name)]:
        yield f"its samples do not give its summary ({', '.join(wrong)})"
    if (head.digest, head.replies_digest) != (tally.digest(), tally.replies_digest()):
        yield "its samples do not give its digest"


def _missing_work(head: Head, counts: dict[TaskId, Count]) -> Iterable[str]:
    """Dropping failures raises a score, even when the summary and the digest are then made to match."""
    if not head.summary.complete:
        return
    if not counts or (not head.summary.partial and len(counts) != head.dataset.split_tasks):
        yield f"it claims to be complete, but has samples for {len(counts):,} of {head.dataset.split_tasks:,} tasks"
    if not from_a_file(head) and any(count.samples != head.spec.get("samples") for count in counts.values()):
        yield "a task does not have the number of samples that its spec asks for"
