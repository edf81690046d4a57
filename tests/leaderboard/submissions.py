"""Make real runs in this process, as a submitter would, and build boards from them."""

import json
import os
import subprocess

import jsonschema_rs
import yaml

from runner.core.log import Progress
from runner.core.records import Reply
from runner.core.source import schema
from runner.leaderboard.board.settings import load_board
from runner.leaderboard.site import build_board
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.run import Options, score
from runner.pipeline.sources import Source
from runner.spec.loading import parse_spec
from runner.suites import load_dataset

TASKS = load_dataset("demo").tasks
FROM_A_FILE = {"file": "samples.jsonl"}


class _Given(Source):
    def __init__(self, benchmark, replies):
        super().__init__(benchmark)
        self._replies = {task_id: replies(task) for task_id, task in benchmark.tasks.items()}
        self.counts = {task_id: len(each) for task_id, each in self._replies.items() if each}

    def samples(self):
        for task_id, replies in self._replies.items():
            for index, reply in enumerate(replies):
                yield task_id, index, Reply(reply) if isinstance(reply, str) else reply


def solves(count, name=""):
    """Replies that solve the first `count` tasks of the demo."""
    return lambda task: [task.code if task in TASKS[:count] else f"Sorry, says {name}."]


def submit(pool, folder, replies, **spec):
    """Write FOLDER/results.json. `replies` gives the list of a task's replies."""
    given = {"name": folder.name, "dataset": "demo", "agent": FROM_A_FILE} | spec
    root = next(each for each in folder.parents if each.name == "in").parent
    source = _Given(Benchmark(parse_spec(given, base=root, source="spec", default_name="")), replies)
    if "endpoint" in given["agent"]:
        from runner.agents.http.endpoint import Endpoint

        source.parameters = Endpoint(source.benchmark.spec.agent).parameters()
    return score(source, pool, folder, Options(), Progress()).path


class Said(Progress):
    def __init__(self):
        self.lines = []

    def say(self, message):
        self.lines.append(message)


def build(pool, root, progress=None, **board):
    """Build ROOT/site from ROOT/in, and return its leaderboard.json."""
    (root / "in").mkdir(exist_ok=True)
    (root / "board.yaml").write_text(yaml.safe_dump({"spec": {"dataset": "demo"}} | board))
    options = {"pool": pool, "progress": progress or Progress(), "cache": root / "cache"}
    build_board([root / "in"], root / "site", load_board(root / "board.yaml"), **options)
    return standings_of(root / "site")


def standings_of(site):
    """The site's leaderboard.json, which must fit its schema."""
    standings = json.loads((site / "leaderboard.json").read_text())
    jsonschema_rs.validate(schema("leaderboard"), standings)
    return standings


def commit(root, before="true", date="2026-01-01T00:00:00Z"):
    """Commit all that is in `root`, after the shell command `before`."""
    who = {"NAME": "a", "EMAIL": "a@example.org", "DATE": date}
    variables = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in who.items()}
    variables |= {"PATH": os.environ["PATH"]}
    command = f"git init -qb main 2>/dev/null && {before} && git add -A && git commit -q --allow-empty -m change"
    subprocess.run(command, shell=True, cwd=root, env=variables, check=True)


def ranked(standings):
    return {row["name"]: row for table in standings["tables"] for row in table["rows"]}


def refused(standings):
    reasons = {run["name"]: "; ".join(run["reasons"]) for run in standings["unranked"]}
    return reasons | {file["file"]: file["reason"] for file in standings["rejected"]}
