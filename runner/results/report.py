"""Results as text for people: a run's summary, and an agent's transcript."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import zip_longest

from runner.core.records import Environment
from runner.core.text import counted, interval, one_line, percent, well_formed
from runner.results.model import Head, Summary

# A message's bookkeeping. `extra` is where mini-swe-agent repeats the provider's whole response.
_LEFT_OUT = frozenset({"id", "call_id", "tool_call_id", "tool_use_id", "index", "signature", "cache_control", "extra"})
# These only wrap what was said, so their names are not shown.
_WRAPPERS = frozenset({"content", "text", "message", "messages", "parts", "function"})
_PLAIN_TYPES = ("text", "input_text", "output_text", "message", "function")
_MAX_DEPTH = 8


def labelled(label: str, text: str) -> str:
    return f"  {label:<14}{text}"


def summary_lines(head: Head) -> Iterator[str]:
    summary, environment = head.summary, head.environment
    of_split = f" of {head.dataset.split_tasks:,}" if summary.tasks != head.dataset.split_tasks else ""
    state = " (incomplete)" if not summary.complete else " (partial)" if summary.partial else ""
    tasks = f"{summary.tasks:,}{of_split} tasks" if of_split else counted(summary.tasks, "task")
    yield f"{one_line(head.name)} on {one_line(head.benchmark)}: {tasks}, {counted(summary.samples, 'sample')}{state}"
    if summary.complete:
        yield from (labelled(label, text) for label, text in scores_of(summary))
        yield from _turns(summary)
    yield labelled("passed", f"{summary.statuses.get('passed', 0)}/{summary.samples}")
    failures = sorted(((n, name) for name, n in summary.statuses.items() if n and name != "passed"), reverse=True)
    if failures:
        near = f"; near misses {summary.near_misses}" if summary.near_misses else ""
        yield labelled("failed", ", ".join(f"{name} {count}" for count, name in failures) + near)
    if summary.failed_with_note:
        yield labelled("faulty tasks", f"{counted(summary.failed_with_note, 'failure')} on tasks with a known fault")
    if (old := head.regraded_from) and "1" in old.pass_at:
        yield labelled("before", f"pass@1 {percent(old.pass_at['1'])}, under rules {old.grading_rules}")
    if summary.decided_by_clock:
        yield labelled(
            "by a clock", f"{counted(summary.decided_by_clock, 'verdict')}, which another machine may change"
        )
    if summary.tokens:
        yield labelled("tokens", f"{summary.tokens.prompt:,} in, {summary.tokens.completion:,} out")
    if summary.cost is not None:
        yield labelled("cost", f"{summary.cost:,.4f}, as the agent reported it")
    yield labelled("runtime", runtime_of(environment))
    yield labelled("digest", head.digest)


def second_opinion(summary: Summary) -> Iterator[str]:
    """Our verdicts beside those that the samples file stated."""
    if not (source := summary.source):
        return
    by_status = sorted((summary.lost or {}).items(), key=lambda each: -each[1])
    lost = sum(count for _, count in by_status)
    gained = source.differ - lost
    counts = f"The file passes {source.passed:,}, and we pass {source.passed + gained - lost:,}"
    if not source.differ:
        yield f"{counts}: the same samples."
        return
    statuses = f" ({', '.join(f'{status} {count:,}' for status, count in by_status)})" if lost else ""
    yield f"{counts}: {gained:,} gained, {lost:,} lost{statuses}. `show --disagreements` lists them."


def runtime_of(environment: Environment) -> str:
    pinned = "pinned" if environment.pinned else "not pinned" if environment.image else "not pinned (add --docker)"
    return f"Python {one_line(environment.python)}, {pinned}"


def _turns(summary: Summary) -> Iterator[str]:
    for turn, (rate, tokens) in enumerate(zip_longest(summary.pass_by_turn or (), summary.tokens_by_turn or ()), 1):
        used = f"  ({tokens.prompt:,} tokens in, {tokens.completion:,} out)" if tokens else ""
        yield labelled(f"after turn {turn}", percent(rate or 0) + used)


def scores_of(summary: Summary) -> Iterator[tuple[str, str]]:
    kinds = [("", summary.pass_at, summary.intervals)]
    if summary.base_pass_at and summary.base_intervals:
        kinds = [("base ", summary.base_pass_at, summary.base_intervals), ("plus ", summary.pass_at, summary.intervals)]
    for kind, scores, intervals in kinds:
        for k, value in scores.items():
            yield f"{kind}pass@{k}", f"{percent(value)}  (95% interval {interval(*intervals[k])})"


def readable_transcript(transcript: str) -> str:
    """JSON or JSON Lines become an outline, with `[role]` above each message. Any other text stays as it is."""
    for texts in ([transcript], transcript.strip().split("\n")):
        with suppress(ValueError, RecursionError):
            values = [json.loads(text) for text in texts]
            if all(isinstance(value, dict | list) for value in values):
                return well_formed("\n".join(_lines(values, 0))) or transcript
    return transcript


def _lines(value: object, depth: int, in_message: bool = False) -> Iterator[str]:
    if isinstance(value, str):
        yield from value.strip("\n").split("\n")
    elif depth > _MAX_DEPTH or not isinstance(value, dict | list):
        yield json.dumps(value, ensure_ascii=False)
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, depth + 1, in_message)
    elif isinstance(role := value.get("role"), str):
        yield f"[{role}]"
        said = {name: item for name, item in value.items() if name != "role"}
        yield from _indented(_fields(said, depth, in_message=True))
    else:
        yield from _fields(value, depth, in_message)


def _fields(fields: dict[str, object], depth: int, in_message: bool) -> Iterator[str]:
    for name, value in fields.items():
        is_bookkeeping = name in _LEFT_OUT or (name == "type" and value in _PLAIN_TYPES)
        if value in (None, "", [], {}) or (in_message and is_bookkeeping):
            continue
        if name == "arguments" and isinstance(value, str):
            # OpenAI sends a tool's arguments as JSON inside a string.
            with suppress(ValueError):
                value = json.loads(value)
        is_input = name in ("arguments", "input")
        lines = list(_lines(value, depth + 1, in_message and not is_input))
        if name in _WRAPPERS and (in_message or not isinstance(value, str)):
            yield from lines
        elif len(lines) == 1 and not isinstance(value, dict):
            yield f"{name}: {lines[0]}"
        else:
            yield f"{name}:"
            yield from _indented(iter(lines))


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}".rstrip() for line in lines)
