"""`verify` says whether a results file holds. `regrade` grades its replies under today's rules."""

import argparse
from contextlib import closing
from typing import Any

from runner.cli.destination import Destination, head_json, print_json, report_expectation
from runner.cli.terminal import show_progress
from runner.container.inside import in_image
from runner.core.source import GraderId, this_grader
from runner.core.text import counted, one_line, percent
from runner.pipeline.verify import Report, regrade, verify_results
from runner.results.expectation import Expectation
from runner.results.folder import open_run
from runner.results.report import summary_lines
from runner.results.store import ResultsFile
from runner.workers.pools import open_pool

_UNPROVEN = (
    "This does not prove that the replies came from the named model, with the stated settings and environment, "
    "or that they were not picked from more."
)


def verify_command(args: argparse.Namespace) -> int:
    parts = open_run(args.results)
    expectation = None if args.expect is None else Expectation(args.expect, len(parts))
    if args.original and (args.docker or not all(map(_made_here, parts))):
        from runner.container.original import verify_in_original

        status = verify_in_original(args, parts)
    else:
        status = _verify(args, parts)
    return (expectation and report_expectation(expectation, parts, args.json)) or status


def _made_here(results: ResultsFile) -> bool:
    """By this very source, and like this process in the image or outside it."""
    environment = results.head.environment
    return GraderId.of(environment).source == this_grader().source and (in_image() or not environment.image)


def _verify(args: argparse.Namespace, parts: list[ResultsFile]) -> int:
    with closing(open_pool(args.workers, args.ray)) as pool, show_progress() as progress:
        reports = [verify_results(part.path, pool=pool, progress=progress) for part in parts]
    # 1, a difference that nothing explains, comes before 4.
    status = min((report.exit_status for report in reports if report.count), default=0)
    if not args.json:
        print("\n\n".join("\n".join(_lines(report, named=len(reports) > 1)) for report in reports))
        if not status:
            print(_UNPROVEN)
    elif len(reports) == 1:
        print_json(_as_json(reports[0]))
    else:
        print_json({"verified": not status, "exit_status": status, "runs": list(map(_as_json, reports))})
    return status


def _lines(report: Report, *, named: bool) -> list[str]:
    if not report.count:
        return _confirmation(report)
    lines = [f"{one_line(report.head.name)} on {one_line(report.head.benchmark)}:"] * named
    if not report.same_grader:
        original = GraderId.of(report.head.environment)
        advice = " Add --original to verify in that one." if original.source else ""
        lines.append(f"The grader differs, which can move verdicts: {_graders(report)}.{advice}")
    return lines + _differences(report)


def _graders(report: Report) -> str:
    return f"{GraderId.of(report.head.environment)} made the file, and this is {this_grader()}"


def _as_json(report: Report) -> dict[str, Any]:
    return {
        "verified": not report.count,
        "exit_status": report.exit_status,
        "difference_count": report.count,
        "differences": report.differences,
        "corrections": list(map(str, report.corrections)),
        "grader": this_grader()._asdict(),
        "same_grader": report.same_grader,
        "runtime_gaps": report.runtime_gaps,
        "pass_rate_today": report.pass_rate_today,
        **head_json(report.head),
    }


def _confirmation(report: Report) -> list[str]:
    lines = list(summary_lines(report.head))
    if report.corrections:
        lines.append("Verified: the dataset, the prompts, every pass or fail, the summary and the digest.")
        lines.append(f"The file has rules {report.head.grading_rules}. No correction since then moves its score.")
    else:
        lines.append(
            "Verified: the dataset, the prompts, the extracted code, every verdict, the summary and the digest."
        )
    if report.timed_out_differently:
        lines.append(
            f"{counted(report.timed_out_differently, 'sample')} failed for another cause here, because a clock came "
            "first on one of the machines. That changes no score."
        )
    if report.same_grader:
        lines.append(f"The grader is {this_grader()}.")
    else:
        lines.append(f"They hold although the grader differs: {_graders(report)}.")
    if report.runtime_gaps:
        lines.append(f"They hold although the runtime differs: {'; '.join(report.runtime_gaps)}.")
    return lines


def _differences(report: Report) -> list[str]:
    lines = list(report.differences)
    if report.count > len(lines):
        lines.append(f"... and {report.count - len(lines):,} more")
    lines.append(f"Not verified: {counted(report.count, 'difference')}.")
    if report.corrections and report.count > report.unexplained:
        lines += _older_rules(report)
    if report.runtime_gaps:
        in_our_image = report.head.environment.image and report.same_grader
        advice = " Add --docker to check in the pinned image." if in_our_image else ""
        lines.append(f"The runtime differs, which can move verdicts: {'; '.join(report.runtime_gaps)}.{advice}")
    elif report.by_clock == report.count:
        lines.append("A clock decided each of these verdicts here or there, so the machines' speeds may explain them.")
    elif not report.unexplained and not report.other_setting:
        lines.append("The file was regraded, and keeps the feedback that the agent got at first. That may explain it.")
    return lines


def _older_rules(report: Report) -> list[str]:
    rules, stated, today = report.head.grading_rules, report.head.summary.pass_at.get("1"), report.pass_rate_today
    lines = [f"The file has rules {rules}. These corrections came later, and may explain the verdicts:"]
    lines += [f"  {correction}" for correction in report.corrections]
    if today is not None:
        in_file = "" if stated is None else f"{percent(stated)} in the file, and "
        lines.append(f"pass@1 is {in_file}{percent(today)} under today's rules.")
    return [*lines, "For a file that verifies, run `mbpp-runner regrade RESULTS --out DIR`."]


def regrade_command(args: argparse.Namespace) -> int:
    parts = open_run(args.results)
    is_one = args.results in (parts[0].path, parts[0].path.parent)
    with Destination(args, None, [] if is_one else [part.head.dataset.name for part in parts]) as destination:
        folders = destination.folders(parts[0].head.name)
        with closing(open_pool(args.workers, args.ray)) as pool, show_progress() as progress:
            outcomes = [
                regrade(part.path, folder, pool=pool, progress=progress)
                for part, folder in zip(parts, folders, strict=True)
            ]
        return destination.finish(outcomes)
