"""`--expect`: whether results have the digest that was pinned, and if not, what moved."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from runner.core.errors import InputError
from runner.core.records import Environment, Prompt
from runner.core.source import GraderId
from runner.core.tasks import TaskId
from runner.core.text import counted, one_line
from runner.results.folder import open_run
from runner.results.model import Head
from runner.results.store import ResultsFile

_NAMED = 10
_FINGERPRINT = "interpreter fingerprint"
# The keys of a spec that say where and how fast it runs, or how it is shown.
_INCIDENTAL = re.compile(r"(name|about|ray|pass_at|agent\.(endpoint|api_key_env|concurrency|retries|file))(\.|$)")


def digests_in(text: str) -> list[str]:
    """A digest, or one for each dataset with commas between. Any other text is a path, and gives none."""
    words = text.lower().replace(",", " ").split()
    return words if all(re.fullmatch("[0-9a-f]{64}", word) for word in words) else []


class Expectation:
    """Made before the run, so that a mistake in it costs no request. `datasets` is how many the run has."""

    def __init__(self, given: str, datasets: int) -> None:
        digests = digests_in(given)
        if not digests and not os.path.exists(given):
            raise InputError(
                f"Cannot expect '{one_line(given)}': there is no such file, and a digest has 64 hexadecimal digits."
            )
        self.files = [] if digests else open_run(Path(given))
        self._digests = digests or [file.head.digest for file in self.files]
        if len(self._digests) != datasets:
            raise InputError(
                f"{counted(len(self._digests), 'digest')} cannot be expected of {counted(datasets, 'dataset')}. "
                "Name the results of a run on the same datasets, or a digest for each with commas between."
            )

    def differences(self, found: Sequence[ResultsFile]) -> list[str]:
        digests = [results.head.digest for results in found]
        unmet = [file for file in self.files if file.head.digest not in digests]
        lines = []
        for now in (results for results in found if results.head.digest not in self._digests):
            start = f"Not as expected: {one_line(now.head.benchmark)} has the digest {now.head.digest}"
            if not unmet:
                wanted = " or ".join(digest for digest in self._digests if digest not in digests)
                lines += [
                    f"{start}, not {wanted}.",
                    "  To see what moved, expect the results, not their digest.",
                ]
                continue
            then = next((file for file in unmet if file.head.dataset.name == now.head.dataset.name), unmet[0])
            lines.append(f"{start}, not that of {one_line(str(then.path))}.")
            lines += (f"  {label:<10}{one_line(text)}" for label, text in _what_moved(then, now))
        return lines


class _Task(NamedTuple):
    """Texts are kept as hashes, so that large files fit in memory."""

    prompt: int
    replies: list[int]
    passed: list[bool]


def _tasks(results: ResultsFile) -> dict[TaskId, _Task]:
    found = {}
    for task in results.tasks():
        prompt = task.prompt or Prompt("")
        found[task.task_id] = entry = _Task(hash((prompt.system, prompt.text, *prompt.stop)), [], [])
        for graded in task.samples:
            earlier = ((turn.reply.text, turn.feedback) for turn in graded.turns[:-1])
            entry.replies.append(hash((graded.reply.text, *earlier)))
            entry.passed.append(graded.verdict.passed)
    return found


def _what_moved(then: ResultsFile, now: ResultsFile) -> Iterator[tuple[str, str]]:
    graders = GraderId.of(then.head.environment), GraderId.of(now.head.environment)
    if graders[0].differs_from(graders[1]):
        yield "grader", f"{graders[0]} there, {graders[1]} here"
    old, new = _tasks(then), _tasks(now)
    protocol = list(_in_protocol(then.head, now.head, old, new))
    yield "protocol", f"moved: {'; '.join(protocol)}" if protocol else "same"
    if settings := _in_settings(then.head, now.head):
        yield "settings", "; ".join(settings)
    replies, with_reply, verdicts = [], [], []
    for task_id in (task_id for task_id in old if task_id in new):
        a, b = old[task_id], new[task_id]
        pairs = zip(a.replies, b.replies, a.passed, b.passed, strict=False)
        same_reply = {reply == other for reply, other, passed, passes in pairs if passed != passes}
        replies += [task_id] * (a.replies != b.replies)
        with_reply += [task_id] * (False in same_reply)
        verdicts += [task_id] * (True in same_reply)
    same = "same" if old.keys() == new.keys() else "same, in the tasks that both have"
    yield "replies", f"moved in {_listed(replies)}" if replies else same
    moved = [f"for the same reply in {_listed(verdicts)}"] * bool(verdicts)
    moved += [f"with the reply in {_listed(with_reply)}"] * bool(with_reply)
    yield "verdicts", f"moved {', and '.join(moved)}" if moved else same
    if verdicts and (gaps := runtime_gaps(then.head, now.head.environment)):
        yield "runtime", "; ".join(gaps)
    if not (protocol or replies or verdicts):
        yield "digest", "one of the files does not have the digest of its own samples; `verify` finds which"


def _in_protocol(a: Head, b: Head, old: dict[TaskId, _Task], new: dict[TaskId, _Task]) -> Iterator[str]:
    if a.dataset.sha256 != b.dataset.sha256:
        yield "the dataset" if a.dataset.name == b.dataset.name else f"{a.dataset.name} there, {b.dataset.name} here"
    if added := [task_id for task_id in new if task_id not in old]:
        yield f"{_listed(added)} only here"
    if dropped := [task_id for task_id in old if task_id not in new]:
        yield f"{_listed(dropped)} only there"
    if a.protocol.tasks != b.protocol.tasks and (a.dataset.sha256, old.keys()) == (b.dataset.sha256, new.keys()):
        yield "the tasks or their tests"
    if prompts := [task_id for task_id in old if task_id in new and old[task_id].prompt != new[task_id].prompt]:
        yield f"the prompt of {_listed(prompts)}"
    elif a.protocol.prompts != b.protocol.prompts and old.keys() == new.keys():
        yield "how the agent is asked"
    if a.grading_rules != b.grading_rules:
        yield f"grading rules {a.grading_rules} there, {b.grading_rules} here"
    elif a.protocol.grading != b.protocol.grading:
        yield "the limits or other settings of grading"


def _in_settings(a: Head, b: Head) -> list[str]:
    # An older spec lacks the newer keys.
    old, new = (_flat({key: head.spec[key] for key in a.spec if key in b.spec}) for head in (a, b))
    keys = [key for key in old | new if old.get(key) != new.get(key) and not _INCIDENTAL.match(key)]
    shown = {key: [one_line(str(side.get(key, "unset")), 40) for side in (old, new)] for key in keys[:_NAMED]}
    return [f"{key} {there} there, {here} here" for key, (there, here) in shown.items()]


def _flat(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, dict) and prefix.count(".") < 2:
            flat |= _flat(value, f"{prefix}{key}.")
        elif value is not None and value is not False:
            flat["prompt.preset" if prefix + key == "prompt" else prefix + key] = value
    return flat


def _listed(ids: list[TaskId]) -> str:
    named = ", ".join(one_line(str(task_id), 40) for task_id in ids[:_NAMED]) + ", ..." * (len(ids) > _NAMED)
    return f"task {named}" if len(ids) == 1 else f"{len(ids):,} tasks ({named})"


def runtime_gaps(head: Head, here: Environment) -> list[str]:
    """How the place where some results were graded differs from another."""

    def traits(environment: Environment) -> dict[str, object]:
        return {
            "Python": ".".join(environment.python.split(".")[:2]),
            _FINGERPRINT: environment.behaviour[:12],
            "Landlock": "on" if environment.protections.get("landlock") else "off",
            **environment.libraries,
        }

    old, new = traits(head.environment), traits(here)
    if head.schema_version == 1:
        # That fingerprint was made of other probes, so it always differs.
        del old[_FINGERPRINT], new[_FINGERPRINT]
    differing = [name for name in old | new if old.get(name) != new.get(name)]
    return [one_line(f"{name} {old.get(name, 'absent')} there, {new.get(name, 'absent')} here") for name in differing]
