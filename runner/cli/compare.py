"""`compare`: print what differs between two runs, and gate a release on it."""

import argparse
import json
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from runner.core.errors import InputError
from runner.core.source import GraderId
from runner.core.tasks import TaskId
from runner.core.text import counted, interval, one_line, percent
from runner.results.audit import Audit
from runner.results.comparability import UNKNOWN_PROMPTS, benchmark_title
from runner.results.compare import Comparison, Gap, Paired, Sides, compare, compare_parts, overall
from runner.results.folder import open_run
from runner.results.model import from_a_file
from runner.results.summary import score

_INDENT = " " * 13
_EXACT = "This gate is statistical. To fail on any change at all, give --expect to `run`, `grade` or `verify`."


def compare_command(args: argparse.Namespace) -> int:
    a, b = open_run(args.a), open_run(args.b)
    if len(a) == len(b) == 1:
        found = compare(a[0], b[0])
        parts, gap, obstacles = [found], found.gap, list(found.obstacles())
        lines, fields = list(_lines(found)), _as_json(found, obstacles)
    else:
        parts, unmatched = compare_parts(a, b)
        gap = overall(parts)
        obstacles = [f"{text} Give both runs the same datasets." for text in unmatched]
        obstacles += [f"{part.a.head.benchmark}: {text}" for part in parts for text in part.obstacles()]
        lines = list(_lines_of_parts(parts, unmatched, gap))
        fields = _gap_json(gap, obstacles) | {"runs": [_as_json(part, list(part.obstacles())) for part in parts]}
    if args.json:
        print(json.dumps(fields, indent=2))
    else:
        graders = dict.fromkeys(part.graders for part in parts if part.graders_differ)
        first = [f"The graders differ: {ours} in A, {theirs} in B." for ours, theirs in graders]
        last = _gate(gap, parts) if args.fail_on_regression and gap and not obstacles else ()
        print("\n".join(one_line(line) for line in (*first, *[""] * bool(first), *lines, *last)))
    if args.fail_on_regression and obstacles:
        raise InputError("\n  ".join(["--fail-on-regression cannot compare these runs:", *map(one_line, obstacles)]))
    return 1 if args.fail_on_regression and gap and gap.paired.regression else 0


def _lines(found: Comparison) -> Iterator[str]:
    yield from (*_side("A", found.a), *_side("B", found.b), "", *_set_up(found), *_samples(found), "", *_gap(found))


def _lines_of_parts(parts: list[Comparison], unmatched: list[str], gap: Gap | None) -> Iterator[str]:
    for part in parts:
        yield from (f"== {part.a.head.benchmark} ==", *_lines(part), "")
    yield f"== Over {counted(len(parts), 'dataset')} =="
    yield from (f"{text} It is left out." for text in unmatched)
    if gap is None:
        yield "The runs share no task, so there is no paired test."
        return
    twice = sum(len(part.shared) for part in parts) > gap.tasks
    yield "Every task weighs the same" + (", and one that is in several datasets counts once." if twice else ".")
    yield _row("Tasks", f"B won {gap.won:,} and lost {gap.lost:,} of {gap.tasks:,}")
    yield from _answer(gap)
    yield from dict.fromkeys(caveat for part in parts for caveat in part.caveats())


def _gap_json(gap: Gap | None, obstacles: list[str]) -> dict[str, Any]:
    def test(paired: Paired | None) -> dict[str, Any] | None:
        return asdict(paired) | {"significant": paired.significant} if paired else None

    return {
        "comparable": not obstacles,
        "obstacles": obstacles,
        "regression": gap.paired.regression if gap and not obstacles else None,
        "paired": test(gap.paired if gap else None),
        "shared_tasks": gap.tasks if gap else 0,
        "paired_without_notes": test(gap.sound if gap else None),
        "rests_on_notes": bool(gap and gap.rests_on_notes),
    }


def _as_json(found: Comparison, obstacles: list[str]) -> dict[str, Any]:
    def differences(sides: dict[str, Sides | None] | dict[str, Sides]) -> dict[str, dict[str, str]]:
        return {name: {"a": pair[0], "b": pair[1]} for name, pair in sides.items() if pair}

    return {
        "a": _side_json(found.a),
        "b": _side_json(found.b),
        "graders_differ": found.graders_differ,
        **_gap_json(found.gap, obstacles),
        "caveats": list(found.caveats()),
        "with_note": _moved_with_note(found),
        "won": found.won,
        "lost": found.lost,
        "other_replies": found.other_replies,
        "other_verdicts": found.other_verdicts,
        "protocol": differences(found.protocol),
        "environment": differences(found.environment),
        "request": differences(found.request),
        "corrections": [str(correction) for correction in found.corrections],
    }


def _side_json(side: Audit) -> dict[str, Any]:
    pass_at_1 = score(side.counts.values(), 1) if side.counts else None
    return {
        "name": side.head.name,
        "benchmark": side.head.benchmark,
        "grader": GraderId.of(side.head.environment)._asdict(),
        "digest": side.head.digest,
        "complete": side.summary.complete,
        "tasks": side.summary.tasks,
        "samples": side.summary.samples,
        "pass_at_1": pass_at_1 and pass_at_1.value,
        "interval": pass_at_1 and [pass_at_1.low, pass_at_1.high],
        "warnings": list(side.head.warnings),
    }


def _gate(gap: Gap, parts: list[Comparison]) -> Iterator[str]:
    if gap.paired.regression:
        yield "Regression: B is significantly worse than A."
        return
    for part in parts:
        if part.paired and part.paired.regression:
            yield f"B is significantly worse on {part.a.head.benchmark} alone. To gate on that, name its two folders."
    if gap.paired.low < 0:
        yield f"No regression found. These tasks cannot rule out a drop of up to {-100 * gap.paired.low:.1f} points."
    else:
        yield "No regression found."
    yield _EXACT


def _moved_with_note(found: Comparison) -> list[TaskId]:
    moved = {*found.won, *found.lost}
    return [task_id for task_id in found.with_note if task_id in moved]


def _side(letter: str, side: Audit) -> Iterator[str]:
    summary = side.summary
    yield f"{letter}: {one_line(side.head.name, 120)}"
    notes = [benchmark_title(side.head), counted(summary.tasks, "task"), counted(summary.samples, "sample")]
    notes += ["incomplete"] * (not summary.complete) + ["partial"] * summary.partial
    if side.counts:
        value, low, high = score(side.counts.values(), 1)
        notes.append(f"pass@1 {percent(value)} ({interval(low, high)})")
    yield f"   {', '.join(notes)}"
    yield f"   graded by {GraderId.of(side.head.environment)}"
    for problem in side.problems:
        yield f"   Warning: {problem}. The figures here come from its samples."


def _row(label: str, text: str) -> str:
    return f"{label:<{len(_INDENT)}}{text}"


def _set_up(found: Comparison) -> Iterator[str]:
    differing = [name for name, sides in found.protocol.items() if sides]
    yield _row("Protocol", f"differs in {', '.join(differing)}" if differing else "same")
    unknown = from_a_file(found.a.head) and from_a_file(found.b.head)
    for name, sides in found.protocol.items():
        if sides:
            yield _row(f"  {name}", f"A: {sides[0]}")
            yield _row("", f"B: {sides[1]}")
        elif name == "grading" and found.graders_differ:
            yield _row(f"  {name}", "same rules and settings, but another grader")
        else:
            yield _row(f"  {name}", UNKNOWN_PROMPTS if unknown and name == "prompts" else "same")
    if found.corrections:
        yield _row("Corrections", "between the two runs' rules")
        yield from (f"  {correction}" for correction in found.corrections)
    yield from _settings("Environment", found.environment)
    if found.a.head.request or found.b.head.request:
        yield from _settings("Request", found.request)


def _settings(label: str, differences: dict[str, Sides]) -> Iterator[str]:
    yield _row(label, "differs" if differences else "same")
    for name, (a, b) in differences.items():
        yield f"  {name}: {a} in A, {b} in B"


def _samples(found: Comparison) -> Iterator[str]:
    if not found.shared:
        return
    replies, verdicts, shared = found.other_replies, found.other_verdicts, counted(len(found.shared), "shared task")
    yield _row("Replies", f"differ on {len(replies):,} of {shared}" if replies else f"same on {shared}")
    if verdicts:
        yield _row("Verdicts", f"differ for the same reply on {counted(len(verdicts), 'task')}")
        yield from _ids(verdicts)
    else:
        yield _row("Verdicts", "same wherever the reply is the same")


def _gap(found: Comparison) -> Iterator[str]:
    if found.gap is None:
        same_data = found.a.head.dataset.sha256 == found.b.head.dataset.sha256
        yield f"The runs {'share no task' if same_data else 'are on different datasets'}, so there is no paired test."
        return
    for label, task_ids in (("B won", found.won), ("B lost", found.lost)):
        yield _row(label, counted(len(task_ids), "task"))
        yield from _ids(task_ids)
    yield _row("Even", counted(len(found.shared) - len(found.won) - len(found.lost), "task"))
    if noted := _moved_with_note(found):
        yield _row("Faulty", f"{len(noted):,} of the tasks won or lost; `show --task ID` prints each one's note")
        yield from _ids(noted)
    yield from ("", *_answer(found.gap), *found.caveats())


def _answer(gap: Gap) -> Iterator[str]:
    paired = gap.paired
    bounds = f"95% interval {100 * paired.low:+.1f} to {100 * paired.high:+.1f}"
    yield _row("B - A", f"{100 * paired.difference:+.1f} points of pass@1 ({bounds})")
    yield _row("p-value", f"{_p_value(paired.p_value)} ({paired.test} over {counted(gap.tasks, 'task')})")
    if paired.significant:
        yield f"The gap is significant at the 5% level: {'B' if paired.difference > 0 else 'A'} scores higher."
    else:
        yield "The gap is not significant at the 5% level: the test cannot tell the runs apart."
    if gap.rests_on_notes:
        yield f"The gap rests on {counted(gap.noted, 'task')} with a known fault."
    if sound := gap.sound:
        figures = f"{100 * sound.difference:+.1f} points, and the p-value is {_p_value(sound.p_value)}"
        yield f"Without the tasks that have a note, B - A is {figures}."


def _ids(task_ids: list[TaskId]) -> list[str]:
    return textwrap.wrap(" ".join(map(str, task_ids)), 100, initial_indent=_INDENT, subsequent_indent=_INDENT)


def _p_value(value: float) -> str:
    return f"{value:.3g}" if value >= 1e-300 else "below 1e-300"
