"""`grade`, which scores the replies in a file, and `lm-eval-tasks`, which lets lm-eval score its own with us."""

import argparse
from contextlib import closing
from pathlib import Path

from runner.workers.pools import open_pool


def grade_command(args: argparse.Namespace) -> int:
    # First, so that the workers start while the rest is imported and the file is read.
    with closing(open_pool(args.workers, args.ray)) as pool:
        from runner.cli.grade_file import grade_file

        return grade_file(args, pool)


def lm_eval_tasks_command(args: argparse.Namespace) -> int:
    print(Path(__file__).resolve().parents[1] / "plugins" / "lm_eval_tasks")
    return 0
