"""`board.yaml`, and the repository that `board init` writes."""

import shutil
import subprocess
import sys
import zipfile

import jsonschema
import pytest
import yaml

from runner.core.errors import InputError
from runner.core.source import schema, this_grader
from runner.leaderboard.board.settings import load_board, write_repository
from runner.leaderboard.tool import ARCHIVE
from tests.demo_model import task_in
from tests.leaderboard.submissions import commit
from tests.scripted_server import ScriptedServer
from tests.support import cli


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a board|empty"),
        ("title: x", "spec: this key is required"),
        ("spec: {dataset: demo}\ntitel: x", "line 2: titel: unknown key; did you mean title"),
        ("spec: {dataset: demo}\nsamples: 1", "belongs under spec"),
        ("spec: {dataset: demo, few_shots: 1}", "did you mean few_shot"),
        ("spec: {dataset: demo, agent: reference}", "agent: not valid. The keys of an endpoint"),
        ("spec: {dataset: demo, agent: {command: [x]}}", "agent: not valid"),
        ("spec: {dataset: []}", "dataset: not valid"),
        ("spec: {dataset: demo}\nrepository: 'javascript:x'", "http or https"),
        ("spec: {dataset: demo}\nentries: {a: {run_by: me}}", "maintainer, or submitter"),
        ("spec: {dataset: demo}\nentries: {a: {exclude: false}}", "remove the key"),
        ("spec: {dataset: demo}\nentries: {a: {cleared: maybe}}", "true ranks a flagged run"),
        ("spec: {dataset: demo}\nentries: {a: {folder: .}}", "The folder within submissions/"),
        ("spec: {dataset: demo}\nflagged: drop", "rank, which is the default, or hold"),
    ],
)
def test_a_mistake_in_the_board_is_named(tmp_path, text, message):
    (tmp_path / "board.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_board(tmp_path / "board.yaml")


def test_values_are_read_as_their_author_meant(tmp_path):
    (tmp_path / "board.yaml").write_text(
        "title: 2027\nspec:\n  dataset: demo\n  agent:\nentries:\n  1.10: {note: no}\n"
    )
    board = load_board(tmp_path / "board.yaml")
    assert (board.title, board.entries["1.10"].note) == ("2027", "no")


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_repository(tmp_path, title=None, dataset="demo", image="image")
    assert [path.name for path in tmp_path.iterdir()] == ["README.md"]


@pytest.mark.slow
def test_from_init_to_a_ranked_run(tmp_path):
    title = 'Our "board": #1 @IMAGE@'
    assert cli("board", "init", tmp_path, "--dataset", "demo", "--title", title).returncode == 0
    jsonschema.validate(yaml.safe_load((tmp_path / "board.yaml").read_text()), schema("board"))
    assert load_board(tmp_path / "board.yaml").title == title
    command = ("leaderboard", "submissions", "--board", "board.yaml", "--out", "site", "--workers", 1)
    assert cli(*command, cwd=tmp_path).returncode == 0
    with ScriptedServer(lambda request: task_in(request.prompt).code) as server:
        options = ("--set", f"agent.endpoint={server.url}", "--set", "agent.temperature=null")
        options += ("--out", "submissions/my-model")
        assert cli("run", "site/spec.yaml", *options, cwd=tmp_path).returncode == 0
    done = cli(*command, cwd=tmp_path)
    assert done.returncode == 0 and "held until the maintainer clears it" in done.stdout
    board = tmp_path / "board.yaml"
    board.write_text(board.read_text().replace("entries: {}", "entries: {my-model: {cleared: true}}"))
    done = cli(*command, cwd=tmp_path)
    assert done.returncode == 0 and "100.0%" in done.stdout and "sent no temperature" in done.stdout


def test_a_runs_leftovers_are_ignored(tmp_path):
    write_repository(tmp_path, title=None, dataset="demo", image=None)
    (folder := tmp_path / "submissions" / "m").mkdir()
    for name in ("results.json", "results.json.old-1", "journal.jsonl", "journal.jsonl.old-12", ".lock"):
        (folder / name).touch()
    commit(tmp_path)
    assert subprocess.check_output(["git", "ls-files"], cwd=folder, text=True) == "results.json\n"


@pytest.mark.slow
def test_the_boards_copy_of_the_tool_builds_into_the_same_grader(tmp_path):
    write_repository(tmp_path, title=None, dataset="demo", image=None)
    subprocess.run(["tar", "-xzf", ARCHIVE], cwd=tmp_path, check=True)
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(command, cwd=tmp_path / "mbpp-runner", check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("mbpp-runner/dist/*.whl"))) as wheel:
        wheel.extractall(installed := tmp_path / "installed")
    assert "Requires-Dist: numpy==" in next(installed.glob("*/METADATA")).read_text()
    for folder in (tmp_path / "mbpp-runner", installed):
        program = "import runner.core.source as s; print(s.PACKAGE.parent, s.this_grader().source)"
        said = subprocess.check_output([sys.executable, "-c", program], cwd=folder, text=True)
        assert said == f"{folder} {this_grader().source}\n"


def _link(path):
    path.symlink_to("../../board.yaml")


@pytest.mark.parametrize(
    ("changes", "allowed"),
    [
        (["submissions/new/results.json", "submissions/new/notes.md"], True),
        (["submissions/n\u00e9w one/mbpp/results.json.gz"], True),
        (["submissions/new/results.json", "board.yaml"], False),
        (["submissions/new/results.json", ".github/check-scope.sh"], False),
        (["submissions/new/results.json", "submissions/other/results.json"], False),
        (["submissions/new/results.json", ("submissions/old/results.json", lambda path: path.unlink())], False),
        (["submissions/old/results.json"], False),
        (["submissions/old/more/results.json"], False),
        (["submissions/results.json"], False),
        (["submissions/new/notes.md"], False),
        ([("submissions/new/results.json", _link)], False),
    ],
)
def test_a_pull_request_may_only_add_its_own_folder(tmp_path, changes, allowed):
    repository = tmp_path / "repository"
    write_repository(repository, title=None, dataset="demo", image="image")
    script = shutil.copy(repository / ".github" / "check-scope.sh", tmp_path)

    def apply(changes):
        for change in changes:
            name, make = (change, None) if isinstance(change, str) else change
            (path := repository / name).parent.mkdir(parents=True, exist_ok=True)
            make(path) if make else path.write_text(str(changes) + str(path.exists()))
        commit(repository)

    apply(["submissions/old/results.json"])
    apply(changes)
    done = subprocess.run(["bash", script, "HEAD^", "HEAD"], cwd=repository, capture_output=True, text=True)
    assert (done.returncode, "A submission adds one new folder" in done.stderr) == (int(not allowed), not allowed)
