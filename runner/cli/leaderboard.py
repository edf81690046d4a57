"""`table` prints one table, `leaderboard` builds the site, and `board init` writes a new board's repository."""

import argparse
import shlex
import sys
from collections.abc import Iterator

from runner.container.inside import warn_unless_mounted
from runner.core.errors import InputError
from runner.core.text import interval, one_line, percent, printable
from runner.leaderboard.board.settings import load_board, write_repository
from runner.leaderboard.overview import FORMATS, overview_of_files
from runner.leaderboard.ranking import Standings, remarks
from runner.leaderboard.site import build_board, build_site, find_results

_WARNINGS_SHOWN = 5


def table_command(args: argparse.Namespace) -> int:
    table = overview_of_files(find_results(args.results))
    print(FORMATS[args.format][0](table), end="", flush=True)
    runs = [cell.run for model in table.models for cell in model.cells if cell]
    for run in runs:
        for warning in run.warnings[:_WARNINGS_SHOWN]:
            print(one_line(f"Warning: {run.name} on {run.benchmark.label}: {warning}"), file=sys.stderr)
    if any(run.grader.differs_from(runs[0].grader) for run in runs):
        graders = ", ".join(dict.fromkeys(str(run.grader) for run in runs))
        print(f"Warning: the runs have different graders: {graders}. `regrade` gives them one.", file=sys.stderr)
    return 1 if any(run.audit.problems for run in runs) else 0


def leaderboard_command(args: argparse.Namespace) -> int:
    standings = _build(args)
    for line in (*_report(standings), f"Wrote {args.out / 'index.html'}"):
        print(one_line(line))
    warn_unless_mounted(args.out)
    if standings.board:
        refused = standings.rejected or not all(run.set_aside for run in standings.unranked)
        return 1 if refused or any(run.disputed for run in standings.ranked) else 0
    return 1 if any(run.verified is False for run in standings.unranked) else 0


def _build(args: argparse.Namespace) -> Standings:
    if args.board and args.mix_prompts:
        raise InputError("With --board, the board decides about prompts. Leave out --mix-prompts.")
    if not args.board and (args.cache or args.history):
        raise InputError("--cache and --history are for a board. Add --board FILE, or leave them out.")
    if not (args.board or args.verify):
        return build_site(args.results, args.out, title=args.title, mix_prompts=args.mix_prompts)
    from runner.cli.terminal import show_progress
    from runner.workers.local import LocalPool

    board = args.board and load_board(args.board)
    with LocalPool(args.workers) as pool, show_progress() as progress:
        options = {"pool": pool, "progress": progress, "title": args.title}
        if board:
            return build_board(args.results, args.out, board, cache=args.cache, history=args.history, **options)
        return build_site(args.results, args.out, mix_prompts=args.mix_prompts, **options)


def _report(standings: Standings) -> Iterator[str]:
    for table in standings.tables:
        yield f"Table {table.number}: {table.heading}; prompts: {table.protocol['prompts']}"
        if remark := standings.remark_on(table):
            yield remark
        for row in table.rows:
            value, low, high = row.run.scores[1]
            place = f"{row.rank:>3}{'=' if row.shares_rank else ' '}"
            yield f"{place} {percent(value):>6}  {f'({interval(low, high)})':<16} {row.run.name}"
            if found := row.run.findings:
                yield from (f"     {flag}: {text}" for flag, text in zip(found.flags, found.warnings(), strict=True))
            yield from (f"     {remark}" for remark in remarks(row.run))
        yield ""
    for run in standings.unranked:
        yield f"Not ranked: {run.name} ({run.source}): {'; '.join(run.reasons)}."
        yield from (f"     {doubt}" for doubt in run.doubts)
    for file in standings.rejected:
        yield f"Not ranked: {file.source}: {file.reason}."
    if any(run.disputed for run in standings.ranked):
        yield (
            "Two runs duplicate each other, and git's history of the submissions does not show which came first. "
            "Remove one, or give the one that you believe an entry in the board, with its folder."
        )
    if not standings.board and any(run.audit.summary.partial for run in standings.unranked):
        yield "To set runs on a subset of the tasks side by side, use `mbpp-runner table`."


def board_command(args: argparse.Namespace) -> int:
    written = write_repository(args.folder, title=args.title, dataset=args.dataset, image=args.image)
    lines = [
        *(f"Wrote {path}" for path in written),
        "",
        "Set the protocol in board.yaml. To see the site:",
        f"  cd {shlex.quote(str(args.folder))} && mbpp-runner leaderboard submissions --board board.yaml --out site",
        'To publish it, push the folder to GitHub, and follow "For the maintainer" in its README.md.',
    ]
    print(printable("\n".join(lines)))
    warn_unless_mounted(args.folder)
    return 0
