"""`show` and `export`: print the samples of a results file, for a person or for another tool."""

import argparse
import itertools
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from pygments import highlight
from pygments.console import ansiformat
from pygments.formatters.terminal import TerminalFormatter
from pygments.lexers.python import PythonLexer
from rich.console import Console

from runner.agents.protocol import MAX_TRANSCRIPT
from runner.cli.failures import Groups, fails_on_plus_only
from runner.core.errors import InputError
from runner.core.records import Graded, Turn, Verdict
from runner.core.text import counted, one_line, percent, printable
from runner.results import journal
from runner.results.codec import encode_sample
from runner.results.folder import JOURNAL_FILE, as_one_run, open_run, run_parts
from runner.results.model import TaskResult, suite_of_run
from runner.results.progress import ResultsSoFar, read_so_far
from runner.results.report import labelled, readable_transcript, scores_of, second_opinion
from runner.results.store import FILE_NAME, ResultsFile
from runner.samples.export import FORMATS

_MAX_CHARACTERS = 20_000
_MAX_TASK_CHARACTERS = 600
_MANY = 10
_LINE_END = re.compile(r"\r\n?")


class Shown(NamedTuple):
    task: TaskResult
    number: int
    graded: Graded


class Printer:
    def __init__(self, *, with_replies: bool, with_transcripts: bool) -> None:
        self._with_replies, self._with_transcripts = with_replies, with_transcripts
        console = Console()  # It knows NO_COLOR, FORCE_COLOR and dumb terminals.
        self._colours = console.color_system is not None and not console.no_color
        self._lexer, self._formatter = PythonLexer(stripnl=False, ensurenl=False), TerminalFormatter()

    def print_sample(self, shown: Shown) -> None:
        task, number, graded = shown
        print(self._heading(f"Task {one_line(str(task.task_id))}, sample {number}", graded.verdict))
        self._print_field("task", task.text, _MAX_TASK_CHARACTERS)
        self._print_field("task note", task.note, _MAX_TASK_CHARACTERS)
        if _disagrees(graded):
            self._print_field("the file", f"says that it {'passes' if graded.reply.source_passed else 'fails'}")
        for count, turn in enumerate(graded.turns, 1):
            print("\n  " + self._heading(f"Turn {count} of {len(graded.turns)}", turn.verdict))
            self._print_answer(turn)
            self._print_field("feedback", turn.feedback)
        if not graded.turns:
            self._print_answer(graded)
        print()

    def _heading(self, title: str, verdict: Verdict) -> str:
        base = " (the base tests pass)" if verdict.base_passed and not verdict.passed else ""
        return f"{self._style('**', title)}: {self._style('green' if verdict.passed else 'red', verdict.status)}{base}"

    def _print_answer(self, answer: Graded | Turn) -> None:
        reply, failure = answer.reply, answer.verdict.failure
        # Where there is no code, only the reply can say why.
        if self._with_replies or not answer.code.strip():
            self._print_field("reasoning", reply.reasoning)
            self._print_field("reply", reply.text if reply.text.strip() or not reply.is_answer else "(empty)")
            self._print_field("log", reply.log)
        if reply.transcript:
            self._print_transcript(readable_transcript(reply.transcript))
        if answer.code.strip():
            self._print_code(answer.code, failure.line if failure else None)
        if failure:
            self._print_field("test", failure.test)
            self._print_field("got", failure.got)
            self._print_field("expected", failure.expected)
            if failure.got is None or failure.expected is None or failure.near_miss:
                self._print_field("cause", failure.cause + (f" (line {failure.line})" if failure.line else ""))
        if reply.truncated:
            self._print_field("note", "the token limit cut this reply off")

    def _print_transcript(self, text: str) -> None:
        if self._with_transcripts:
            print(f"  {self._style('cyan', 'transcript')}")
            self._print_field("", text, 4 * MAX_TRANSCRIPT)
        else:
            self._print_field("note", "--reply prints the agent's transcript")

    def _print_code(self, code: str, failing_line: int | None) -> None:
        text = _safe(code.rstrip(), _MAX_CHARACTERS)
        if self._colours:
            text = highlight(text, self._lexer, self._formatter)
        for number, line in enumerate(text.split("\n"), 1):
            gutter = self._style("red", f"{f'> {number}':>9} |") if number == failing_line else f"{number:>9} |"
            print(f"{gutter} {line}".rstrip())

    def _print_field(self, label: str, text: str | None, limit: int = _MAX_CHARACTERS) -> None:
        """Further lines are indented, so that they cannot pass for a heading or a label."""
        if text:
            value = _safe(text.strip("\r\n"), limit).replace("\n", "\n" + " " * 12)
            print(f"  {self._style('cyan', f'{label:<9}')} {value}")

    def _style(self, style: str, text: str) -> str:
        return ansiformat(style, text) if self._colours else text


def _safe(text: str, limit: int) -> str:
    rest = f"\n... {len(text) - limit:,} more characters, which --json has" if len(text) > limit else ""
    return printable(_LINE_END.sub("\n", text[:limit])) + rest


def _disagrees(graded: Graded) -> bool:
    return graded.reply.source_passed not in (None, graded.verdict.passed)


def show_command(args: argparse.Namespace) -> int:
    path = args.results
    # A run's results.json does not exist until it ends.
    folders = [path.parent] if path.name == FILE_NAME and not path.exists() else run_parts(path)
    parts = as_one_run(path, [part for part in map(_open_part, folders) if part])
    is_several = folders not in ([path], [path.parent])
    named = _named_tasks(path, parts, args.task) if args.task else None
    left = args.limit
    if args.json and (is_several or not parts):
        print('{"runs": [')
    for number, part in enumerate(parts):
        matching = _matching(part, part.tasks() if named is None else named[number], args)
        if number:
            print("," if args.json else "")
        if args.summary:
            _print_groups(part, matching, args)
            continue
        if args.json:
            count = _print_json(part, itertools.islice(matching, left))
        else:
            count = _print_samples(part, itertools.islice(matching, left), args, is_several)
            _print_count(part, count, next(matching, None) is not None, args)
        left = left and left - count
    if args.json and (is_several or not parts):
        print("]}")
    return 0


def _open_part(place: Path) -> ResultsFile | None:
    """A run that is going on, or was interrupted, comes before the results of an earlier one in its folder."""
    shown, has_results = one_line(str(place)), (place / FILE_NAME).exists()
    if so_far := read_so_far(place):
        if has_results:
            print(f"The run in {shown} has not ended. For the earlier one, name its {FILE_NAME}.", file=sys.stderr)
        return so_far
    if not has_results and (place / JOURNAL_FILE).exists():
        replies = journal.count_replies(place)
        print(f"The run in {shown} has not ended. Replies stored: {replies:,}, none graded yet.", file=sys.stderr)
        print("If it was interrupted, its command goes on from there.", file=sys.stderr)
        return None
    return ResultsFile(place)


def _is_filtered(args: argparse.Namespace) -> bool:
    return bool(args.task or args.status or args.cut_off or args.plus_only or args.disagreements)


def _matching(part: ResultsFile, tasks: Iterable[TaskResult], args: argparse.Namespace) -> Iterator[Shown]:
    """The samples that pass every filter; with no filter, the failures."""
    for task in tasks:
        numbers = part.numbers[task.task_id] if isinstance(part, ResultsSoFar) else itertools.count()
        for index, graded in zip(numbers, task.samples, strict=False):
            if (
                (_is_filtered(args) or not graded.verdict.passed)
                and (not args.status or graded.verdict.status in args.status)
                and (not args.cut_off or graded.reply.truncated)
                and (not args.plus_only or fails_on_plus_only(graded))
                and (not args.disagreements or _disagrees(graded))
            ):
                yield Shown(task, index, graded)


def _named_tasks(path: Path, parts: list[ResultsFile], names: list[str]) -> list[list[TaskResult]]:
    """Those of each part. Some part must have each."""
    found: list[list[TaskResult]] = []
    unseen, some_ids = set(names), list[str]()
    for part in parts:
        parse_id = suite_of_run(part.head).parse_id
        meant = {name: {name, parse_id(name)} for name in names}
        found.append([])
        for number, task in enumerate(part.tasks()):
            some_ids += [one_line(str(task.task_id), 60)] * (number < 3)
            if matched := {name for name in names if meant[name] & {task.task_id, str(task.task_id)}}:
                found[-1].append(task)
                unseen -= matched
    if unseen:
        hint = f"Its ids include {', '.join(some_ids)}." if some_ids else "It has no tasks."
        so_far = " so far" * any(isinstance(part, ResultsSoFar) for part in parts)
        raise InputError(f"{path} has no task {one_line(min(unseen), 60)}{so_far}. {hint}")
    return found


def _print_samples(part: ResultsFile, samples: Iterable[Shown], args: argparse.Namespace, is_several: bool) -> int:
    printer, count = Printer(with_replies=args.reply, with_transcripts=bool(args.reply or args.task)), 0
    if is_several:
        print(f"== {one_line(part.head.benchmark)} ==\n")
    for sample in samples:
        printer.print_sample(sample)
        count += 1
    return count


def _print_count(part: ResultsFile, count: int, has_more: bool, args: argparse.Namespace) -> None:
    head = part.head
    of_run = f"{counted(head.summary.samples, 'sample')} of {one_line(head.name)} on {one_line(head.benchmark)}"
    if has_more:
        print(f"Showed the first {count:,} that match, among {of_run}. Raise --limit to see more.")
    elif _is_filtered(args):
        print(f"Showed {count:,} of {of_run}." if count else f"Nothing matches among {of_run}.")
    else:
        print(f"{counted(count, 'failure')} among {of_run}." + " --summary groups them." * (count > _MANY))
    _print_remarks(part, args)


def _print_remarks(part: ResultsFile, args: argparse.Namespace) -> None:
    summary = part.head.summary
    if args.plus_only and summary.samples and summary.base_pass_at is None and summary.complete:
        print("This dataset has no plus inputs.")
    if args.disagreements:
        no_verdicts = "These results hold no verdicts of a samples file. `grade --verdict-field` says where they are."
        print(next(second_opinion(summary), no_verdicts).partition(" `show")[0])
    if isinstance(part, ResultsSoFar):
        print("The run is going on or was interrupted, so this is what it has graded so far.")
    elif not summary.complete:
        print("The run is incomplete, so some samples are missing.")
    for warning in part.head.warnings:
        print(f"Warning: {one_line(warning)}")


def _print_groups(part: ResultsFile, samples: Iterable[Shown], args: argparse.Namespace) -> None:
    head, summary, groups = part.head, part.head.summary, Groups()
    for task, _, graded in samples:
        groups.add(task, graded)
    passed = summary.statuses["passed"]
    if args.json:
        print(json.dumps(_about(part) | {"samples": summary.samples, "passed": passed} | groups.as_json()))
        return
    rate = f" ({percent(passed / summary.samples)})" if summary.samples else ""
    print(f"{one_line(head.name)} on {one_line(head.benchmark)}: {passed:,} of {summary.samples:,} samples pass{rate}")
    scores = (labelled(label, text) for label, text in scores_of(summary) if summary.complete)
    none = "No failure matches." if _is_filtered(args) else "No sample failed."
    print(*scores, *(list(groups.lines(args.limit)) or [none]), sep="\n")
    _print_remarks(part, args)


def _about(part: ResultsFile) -> dict[str, object]:
    head = part.head
    return {
        "name": head.name,
        "benchmark": head.benchmark,
        "complete": head.summary.complete,
        "warnings": head.warnings,
    }


def _print_json(part: ResultsFile, samples: Iterable[Shown]) -> int:
    """One object, written a sample at a time so that a large file needs little memory."""
    print(json.dumps(_about(part) | {"samples": []}).removesuffix("]}"), end="")
    count = 0
    for task, index, graded in samples:
        fields = {"task_id": task.task_id, "sample": index, "text": task.text, "note": task.note}
        print(",\n" if count else "\n", json.dumps(fields | encode_sample(graded)), sep="", end="")
        count += 1
    print("\n]}")
    return count


def export_command(args: argparse.Namespace) -> int:
    parts = open_run(args.results)
    for head in (part.head for part in parts if not part.head.summary.complete):
        print(f"Warning: the run is incomplete on {one_line(head.benchmark)}, so samples are missing.", file=sys.stderr)
    sys.stdout.writelines(FORMATS[args.format](parts))
    sys.stdout.flush()
    return 0
