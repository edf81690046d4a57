"""Every command's arguments. Nothing heavy is imported, so `--help` answers at once."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from runner.core.statuses import STATUSES

_MAX_WORKERS = 1024


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from runner.core.source import this_grader

        print(f"mbpp-runner {this_grader()}")
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mbpp-runner",
        description="Score code models and agents, with verdicts that are the same on every machine.",
        epilog="Exit status: 0 done, 1 a check found a difference, 2 bad input, 3 incomplete (run again), "
        "4 the sandbox or Docker cannot work here, or a correction or another runtime may explain a difference, "
        "70 a bug, 130 interrupted. `mbpp-runner COMMAND --help` has examples.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="print the version and commit",
    )
    _add_verbose(parser, 0)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, add_arguments, summary) in COMMANDS.items():
        examples = "".join(f"\n  mbpp-runner {name} {example}" for example in EXAMPLES.get(name, ()))
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog=examples and f"examples:{examples}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        add_arguments(command)
        _add_verbose(command, argparse.SUPPRESS)
    return parser


def _add_verbose(parser: argparse.ArgumentParser, default: object) -> None:
    help_text = "log what happens to standard error; -vv adds details"
    parser.add_argument("-v", "--verbose", action="count", default=default, help=help_text)


def positive(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def _worker_count(text: str) -> int:
    if positive(text) > _MAX_WORKERS:
        raise argparse.ArgumentTypeError(f"at most {_MAX_WORKERS}; one for each core is enough")
    return int(text)


def add_workers(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--workers", type=_worker_count, metavar="N", help="samples graded at once (default: all cores)"
    )


def add_grading(command: argparse.ArgumentParser) -> None:
    add_workers(command)
    add_docker(command)
    command.add_argument("--ray", metavar="ADDRESS", help="grade on the Ray cluster at HOST:PORT")


def add_out(command: argparse.ArgumentParser) -> None:
    help_text = "folder for results.json, or - for standard output (default: results/NAME)"
    command.add_argument("--out", type=Path, metavar="DIR", help=help_text)


def add_expect(command: argparse.ArgumentParser) -> None:
    help_text = "exit 1 unless the digest is this one, or that of these results; with results, say what moved"
    command.add_argument("--expect", metavar="DIGEST|RESULTS", help=help_text)


def add_docker(command: argparse.ArgumentParser) -> None:
    command.add_argument("--docker", action="store_true", help="run this command in the pinned image")


def add_json(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print one JSON object instead of text")


def add_results(command: argparse.ArgumentParser) -> None:
    command.add_argument("results", type=Path, metavar="RESULTS", help="a results.json, or its folder")


def _add_set(command: argparse.ArgumentParser) -> None:
    help_text = "override a key of the spec, such as agent.model=b; may be repeated"
    command.add_argument("--set", action="append", metavar="KEY=VALUE", help=help_text)


def _init(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", type=Path, nargs="?", default="spec.yaml", metavar="FILE", help="default: spec.yaml")


def _run(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "spec",
        type=Path,
        nargs="?",
        metavar="SPEC",
        help="a YAML file, - for standard input, or results whose spec is run again; the options below override it",
    )
    command.add_argument("--endpoint", metavar="URL", help="the model's server, such as http://localhost:8000/v1")
    command.add_argument("--model", metavar="M", help="the model's name there, and the run's unless the spec has one")
    command.add_argument("--api-key-env", metavar="K", help="the environment variable that holds the key")
    command.add_argument(
        "--dataset", action="append", metavar="D", help="a name or a file of tasks; may be repeated (default: mbpp)"
    )
    command.add_argument("--limit", type=positive, metavar="N", help="only the first N tasks")
    _add_set(command)
    add_out(command)
    add_expect(command)
    command.add_argument("--fresh", action="store_true", help="set the folder's earlier replies aside and ask anew")
    command.add_argument(
        "--same-model",
        action="store_true",
        help="resume although the endpoint's address changed, or the journal's line of settings is damaged",
    )
    command.add_argument(
        "--accept-refusals",
        action="store_true",
        help="count a sample as not passed if the server keeps refusing it while it answers other tasks",
    )
    add_grading(command)
    add_json(command)


def _prompt(command: argparse.ArgumentParser) -> None:
    command.add_argument("spec", type=Path, metavar="SPEC", help="a YAML file")
    _add_set(command)
    command.add_argument("--task", metavar="ID", help="default: the spec's first task")


def _grade(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "samples",
        type=Path,
        metavar="SAMPLES",
        help="JSON Lines, JSON, CSV, TSV or Parquet; or an Inspect log, a zip, or a folder of .py files",
    )
    command.add_argument(
        "--dataset",
        metavar="D",
        help="a name, such as mbpp-plus or humaneval, or a path (default: what the file shows)",
    )
    command.add_argument("--split", metavar="S", help="test, validation, train, prompt or all")
    command.add_argument("--name", metavar="N", help="the run's name (default: the file's)")
    command.add_argument(
        "--id-field",
        metavar="E",
        help="where each row has its task's id or description, in JMESPath (default: task_id)",
    )
    command.add_argument(
        "--text-field", metavar="E", help="where each row has its raw reply or a list of them, as in choices[0].text"
    )
    command.add_argument(
        "--verdict-field", metavar="E", help="where each row has the file's own verdict, to set beside ours"
    )
    command.add_argument("--extract", action="store_true", help="treat each program as a raw reply")
    command.add_argument(
        "--reasoning",
        choices=["auto", "open"],
        help="open: replies begin inside their reasoning, so one with no closing tag has no code (default: auto)",
    )
    command.add_argument("--preamble", metavar="CODE", help="code that runs before every solution, such as imports")
    command.add_argument(
        "--pass-at", type=positive, nargs="+", metavar="K", help="default: 1, 10 and 100, as far as the samples go"
    )
    command.add_argument("--challenge-tests", action="store_true", help="also run MBPP's challenge tests")
    add_out(command)
    add_expect(command)
    add_grading(command)
    add_json(command)


def _export(command: argparse.ArgumentParser) -> None:
    add_results(command)
    command.add_argument(
        "--format",
        choices=["evalplus", "csv"],
        default="evalplus",
        help="evalplus (the default): the code that ran; csv: a row for each sample",
    )


def _show(command: argparse.ArgumentParser) -> None:
    add_results(command)
    command.add_argument("--task", action="append", metavar="ID", help="every sample of this task; can be repeated")
    command.add_argument(
        "--status",
        action="append",
        choices=STATUSES,
        metavar="S",
        help=f"only samples with this status: {', '.join(STATUSES)}; can be repeated",
    )
    for option, meaning in (
        ("--cut-off", "only replies that a limit on tokens cut off"),
        ("--plus-only", "only samples that pass the base tests and fail on the plus inputs"),
        ("--disagreements", "only samples on which the samples file's verdict and ours differ"),
        ("--summary", "one screen: the failures grouped by status, exception and task"),
        ("--reply", "also print each raw reply, its reasoning, and an agent's log and transcript"),
    ):
        command.add_argument(option, action="store_true", help=meaning)
    command.add_argument("--limit", type=positive, metavar="N", help="print at most N samples")
    add_json(command)


def _verify(command: argparse.ArgumentParser) -> None:
    add_results(command)
    command.add_argument("--original", action="store_true", help="verify in the grader that made the file")
    add_expect(command)
    add_grading(command)
    add_json(command)


def _regrade(command: argparse.ArgumentParser) -> None:
    add_results(command)
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder for the new results.json")
    add_grading(command)
    add_json(command)


def _compare(command: argparse.ArgumentParser) -> None:
    command.add_argument("a", type=Path, metavar="A", help="a results.json, or its folder")
    command.add_argument("b", type=Path, metavar="B", help="another")
    command.add_argument(
        "--fail-on-regression",
        action="store_true",
        help="exit 1 if B is significantly worse than A, and 2 if the runs cannot be compared, as when the same "
        "reply got another verdict. A statistical test: for an exact one, give --expect to run, grade or verify",
    )
    add_json(command)


def _table(command: argparse.ArgumentParser) -> None:
    command.add_argument("results", type=Path, nargs="+", metavar="RESULTS", help="results files, or folders of them")
    command.add_argument("--format", choices=["markdown", "csv", "latex"], default="markdown", help="default: markdown")


def _leaderboard(command: argparse.ArgumentParser) -> None:
    command.add_argument("results", type=Path, nargs="+", metavar="RESULTS", help="results files, or folders of them")
    command.add_argument("--out", type=Path, required=True, metavar="DIR", help="folder for the site")
    command.add_argument(
        "--board", type=Path, metavar="FILE", help="a board.yaml: grade every run here, and rank those that match it"
    )
    command.add_argument("--cache", type=Path, metavar="DIR", help="with --board: folder that keeps earlier gradings")
    command.add_argument(
        "--history", type=Path, metavar="FILE", help="with --board, where git is missing: git's log of the submissions"
    )
    command.add_argument("--title", help="the site's heading")
    command.add_argument("--verify", action="store_true", help="grade every run again before it is listed")
    command.add_argument("--mix-prompts", action="store_true", help="rank runs with different prompts in one table")
    add_workers(command)
    add_docker(command)


def _board(command: argparse.ArgumentParser) -> None:
    summary = "write board.yaml, submissions/, a README and the GitHub workflows"
    actions = command.add_subparsers(dest="action", required=True, metavar="ACTION")
    init = actions.add_parser("init", help=summary, description=summary, allow_abbrev=False)
    init.add_argument("folder", type=Path, metavar="DIR", help="folder for the board's repository")
    init.add_argument("--title", help="the site's heading")
    init.add_argument("--dataset", default="mbpp-plus", metavar="NAME", help="the board's dataset (default: mbpp-plus)")
    init.add_argument("--image", help="an image for the workflow to pull (default: it builds one from this install)")


def _from_0_to(most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not (text.isascii() and text.isdigit() and int(text) <= most):
            raise argparse.ArgumentTypeError(f"expected a whole number from 0 to {most}, not {text!r}")
        return int(text)

    return number


def _serve(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--host",
        # The image sets this, because a published port does not reach a container's loopback.
        default=os.environ.get("MBPP_RUNNER_HOST") or "127.0.0.1",
        metavar="H",
        help="any address but loopback needs a token in MBPP_RUNNER_TOKEN (default: %(default)s)",
    )
    command.add_argument(
        "--port", type=_from_0_to(65535), default=8080, metavar="P", help="0 picks a free one (default: %(default)s)"
    )
    command.add_argument(
        "--dataset", default="mbpp", metavar="D", help="a name or a path, for requests that name none (default: mbpp)"
    )
    add_workers(command)
    command.add_argument(
        "--spare-workers",
        type=_from_0_to(1024),
        metavar="N",
        help="further workers, used while slow samples hold the others (default: half of --workers, at least 4)",
    )
    command.add_argument("--ray", metavar="ADDRESS", help="grade on the Ray cluster at HOST:PORT")
    for option, default, meaning in (
        ("--max-body-mb", 16, "the largest body of a request"),
        ("--max-batch", 1000, "the most samples in a request"),
        ("--max-queue", 10_000, "the most samples in hand"),
    ):
        command.add_argument(
            option, type=positive, default=default, metavar="N", help=f"{meaning} (default: {default})"
        )


def _data(command: argparse.ArgumentParser) -> None:
    actions = command.add_subparsers(dest="action", required=True, metavar="ACTION")
    fetch = actions.add_parser("fetch", help="put hash-checked datasets in the data folder")
    fetch.add_argument("names", nargs="*", metavar="NAME", help="default: all")
    fetch.add_argument("--mirror", metavar="URL", help="an address or a folder that holds the files")
    check = actions.add_parser("check", help="report every unusable row of a task set, and the judges that it gets")
    check.add_argument("file", type=Path, metavar="FILE")
    check.add_argument("--out", type=Path, metavar="FILE", help="write the usable rows there, as JSON Lines")
    check.add_argument(
        "--field", action="append", default=[], metavar="NAME=E", help="where a row has this field, as JMESPath"
    )
    add_workers(
        actions.add_parser("prepare", help="compute the expected values of the plus datasets now, not at first use")
    )


# Each command: the module of this folder that has its NAME_command, its arguments, and its summary.
COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None], str]] = {
    "run": ("run", _run, "ask a model or an agent, grade its replies, write results.json; resumes if run again"),
    "init": ("run", _init, "write a short, commented spec to start from"),
    "grade": ("grade", _grade, "grade a samples file"),
    "show": ("show", _show, "print a run's failures: the code, the failing test, got and expected"),
    "verify": ("verify", _verify, "grade a results file's replies again, and name whatever differs"),
    "regrade": ("verify", _regrade, "grade a results file's replies under today's rules, into a new file"),
    "compare": ("compare", _compare, "what differs between two runs, and whether the gap is significant"),
    "table": ("leaderboard", _table, "print a row for each model and a column for each benchmark, with intervals"),
    "leaderboard": ("leaderboard", _leaderboard, "build a static site from results"),
    "board": ("leaderboard", _board, "set up a public leaderboard that takes pull requests"),
    "data": ("setup", _data, "fetch and prepare the datasets, or check a task set of your own"),
    "doctor": ("setup", add_workers, "try the sandbox and the references; say what protects and what is pinned"),
    "export": ("show", _export, "print a run's samples as CSV, or in EvalPlus's format"),
    "prompt": ("run", _prompt, "print exactly what would be sent for one task"),
    "lm-eval-tasks": ("grade", lambda command: None, "print the folder of our tasks, for lm-eval's --include_path"),
    "serve": ("serve", _serve, "grade over HTTP, for trainers"),
}
EXAMPLES = {
    "run": (
        "--endpoint http://localhost:8000/v1 --model my-model --dataset mbpp-plus --limit 20",
        "spec.yaml --set agent.model=other --expect pinned.json",
    ),
    "init": ("spec.yaml",),
    "grade": ("samples.jsonl", "replies.csv --dataset humaneval-plus --text-field answer --verdict-field correct"),
    "show": ("results/my-model --summary", "results/my-model --task 11 --reply"),
    "verify": ("results/my-model", "published.json --original"),
    "regrade": ("old.json --out results/new",),
    "compare": ("results/before results/after",),
    "table": ("results --format latex",),
    "leaderboard": ("results --out site",),
    "board": ("init my-board",),
    "data": ("fetch", "check rows.jsonl --out usable.jsonl"),
    "export": ("results/my-model --format csv",),
    "prompt": ("spec.yaml --task 11",),
    "serve": ("--port 8080 --dataset mbpp-plus",),
}
