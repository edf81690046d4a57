"""`leaderboard --board`: what is ranked, what is refused, and what is graded again."""

import json
import shutil

import jsonschema
import pytest
import yaml

from runner.core.errors import InputError
from runner.core.log import Progress
from runner.core.records import Reply
from runner.core.source import schema
from runner.leaderboard.board.settings import load_board
from runner.leaderboard.site import build_board
from runner.pipeline.verify import verify_results
from tests.leaderboard.submissions import TASKS, Said, build, ranked, refused, solves, standings_of, submit
from tests.leaderboard.test_site import contents
from tests.results.runs import edit, save
from tests.support import ROOT, cli, read_results, write_jsonl

pytestmark = pytest.mark.slow

ENDPOINT = {"endpoint": "http://localhost:1/v1", "model": "m"}
STRICT = {"dataset": "demo", "few_shot": 0, "samples": 1, "agent": {"temperature": 0}}


@pytest.fixture
def add(pool, tmp_path):
    def add(folder, replies=None, **spec):
        return submit(pool, tmp_path / "in" / folder, replies or solves(2, folder), **spec)

    return add


def test_only_runs_of_the_protocol_are_ranked(add, pool, tmp_path):
    add("good", agent=ENDPOINT | {"max_tokens": 9}, seed=4, about={"organisation": "Us"})
    off_spec = {
        "short": ({"limit": 2}, f"only 2 of the board's {len(TASKS)} tasks"),
        "slow": ({"sandbox": {"steps": 10**12}}, "sandbox.steps is 1,000,000,000,000, and the board's is 5,000,000"),
        "warm": ({"agent": ENDPOINT | {"temperature": 0.8}}, "agent.temperature is 0.8"),
        "sly": ({"agent": ENDPOINT | {"extra_body": {"temperature": 1}}}, "agent.temperature is 1"),
        "hinted": ({"prompt": {"preset": "chat", "system": "Hints."}}, "its prompt is"),
        "helped": ({"preamble": "import math"}, "its preamble is import math"),
        "held-out": ({"visible_tests": 1}, "its visible_tests is 1"),
        "file": ({"agent": {"file": "x.jsonl"}}, "prompts are unknown"),
        "twice": ({"samples": 2, "replies": lambda task: ["a", "b"]}, "2 samples a task, and the board asks for 1"),
    }
    for name, (spec, _) in off_spec.items():
        add(name, **{"agent": ENDPOINT} | spec)
    progress = Said()
    standings = build(pool, tmp_path, progress, spec=STRICT)
    assert list(ranked(standings)) == ["good"]
    assert ranked(standings)["good"]["about"] == {"organisation": "Us"}
    for name, (_, reason) in off_spec.items():
        assert reason in refused(standings)[name]
    assert [line for line in progress.lines if "Grading" in line] == [f"Grading {tmp_path}/in/good/results.json"]


def test_the_board_ranks_by_its_own_verdicts(add, pool, tmp_path):
    add("honest", solves(5))
    busy = "spin = [n for n in range(200_000)]\n"
    add(
        "cramped",
        lambda task: [Reply(busy + task.code, raw=False)] if task in TASKS[:9] else ["No."],
        sandbox={"steps": 9},
    )
    forged = read_results(add("forged").parent)
    for task in forged["tasks"]:
        task["samples"][0].pop("failure", None)
        task["samples"][0].update(passed=True, status="passed")
    save(tmp_path / "in" / "forged", forged, recompute=True)
    rows = ranked(build(pool, tmp_path))
    assert [(name, row["pass_at"]["1"] * len(TASKS)) for name, row in rows.items()] == [
        ("cramped", 9),
        ("honest", 5),
        ("forged", 2),
    ]
    assert (rows["honest"]["moved_from"], rows["forged"]["moved_from"]) == (None, 1)
    assert rows["cramped"]["moved_from"] < rows["cramped"]["pass_at"]["1"]
    assert "it was submitted as 100.0%" in (tmp_path / "site" / "index.html").read_text()
    assert verify_results(tmp_path / "site" / rows["forged"]["results"], pool=pool).exit_status == 0


def test_other_runtimes_and_older_rules_join_the_one_table(add, pool, released, tmp_path):
    add("native")
    rows = [{"task_id": task.task_id, "response": solves(4)(task)[0]} for task in TASKS]
    samples = write_jsonl(tmp_path / "old.jsonl", rows)
    assert released("grade", samples, "--dataset", "demo", "--out", tmp_path / "in" / "old").returncode == 0
    (table,) = build(pool, tmp_path)["tables"]
    assert [(row["name"], row["verified"]) for row in table["rows"]] == [("old", True), ("native", True)]


def test_refused_samples_count_as_failures_and_the_row_says_so(add, pool, tmp_path):
    add("shy", lambda task: [task.code if task in TASKS[:3] else Reply("", refusal="filtered")], agent=ENDPOINT)
    assert ranked(build(pool, tmp_path))["shy"]["pass_at"] == {"1": 3 / len(TASKS)}
    assert f"refused {len(TASKS) - 3} samples" in (tmp_path / "site" / "index.html").read_text()


def test_dropped_and_repeated_samples(add, pool, tmp_path):
    rows = [{"task_id": n, "text": "Double it.", "test_list": ["assert f(2) == 4"]} for n in range(60)]
    write_jsonl(tmp_path / "tasks.jsonl", rows)
    own = {"dataset": {"path": "tasks.jsonl"}}

    def sampled(task):
        """A third of the tasks are never solved, and the others by one or two samples of three."""
        return [f"def f(x): return x * {2 if n < task.task_id % 3 else 3}  # {n}" for n in range(3)]

    def passing(task):
        return [reply for reply in sampled(task) if "* 2" in reply]

    add("honest", sampled, **own)
    add("dropped", lambda task: passing(task) or sampled(task), **own)
    add("filled", lambda task: (passing(task) * 3 or sampled(task))[:3], **own)
    add("one-reply", lambda task: sampled(task)[:1] * 3, **own)
    add("one-task", lambda task: sampled(task) * (task.task_id == 5), **own)
    # The board's own verdicts decide, so failures that a submitter only claims do not hide the repeats.
    modest = read_results(add("modest", lambda task: (passing(task) * 3 or sampled(task))[:3], **own).parent)
    for task in modest["tasks"][1::3]:
        task["samples"][0] = modest["tasks"][0]["samples"][0] | {"response": task["samples"][0]["response"]}
    save(tmp_path / "in" / "modest", modest, recompute=True)
    standings = build(pool, tmp_path, spec=own)
    assert list(ranked(standings)) == ["honest"]
    reasons = refused(standings)
    assert "samples were dropped or repeated" in reasons["dropped"]
    assert "replaced by repeats of passing ones" in reasons["filled"]
    assert reasons["modest"] == reasons["filled"]
    assert "one and the same reply" in reasons["one-reply"]
    assert "only 1 of the board's 60 tasks" in reasons["one-task"]


def test_a_bad_submission_stops_no_other_and_the_command_exits_1(add, tmp_path):
    add("good")
    edit(add("bad-spec"), lambda results: results["spec"].update(seed=[]))
    edit(add("bad-sample"), lambda results: results["tasks"][-1]["samples"][0].pop("response"))
    edit(add("edited"), lambda results: results["tasks"][0]["samples"][0].update(response="other"))
    edit(add("newer"), lambda results: results.update(grading_rules=999))
    add("cut").write_text('{"schema_version": 2, "name": ')
    (tmp_path / "in" / "link").mkdir()
    (tmp_path / "in" / "link" / "results.json").symlink_to("nowhere")
    (tmp_path / "board.yaml").write_text("spec: {dataset: demo}")
    done = cli("leaderboard", "in", "--board", "board.yaml", "--out", "site", "--workers", 1, cwd=tmp_path)
    standings = standings_of(tmp_path / "site")
    assert (done.returncode, list(ranked(standings)), done.stdout.count("Not ranked")) == (1, ["good"], 6)
    assert "contradicts itself" in refused(standings)["edited"]
    assert "Upgrade" in refused(standings)["newer/results.json"]


def test_the_maintainers_word(add, tmp_path):
    add("ours"), add("theirs"), add("gone", limit=1)
    entries = {"ours": {"run_by": "maintainer", "note": "On our server"}, "gone": {"exclude": "Withdrawn"}, "typo": {}}
    (tmp_path / "board.yaml").write_text(yaml.safe_dump({"spec": {"dataset": "demo"}, "entries": entries}))
    done = cli("leaderboard", "in", "--board", "board.yaml", "--out", "site", "--workers", 1, cwd=tmp_path)
    standings = standings_of(tmp_path / "site")
    assert done.returncode == 0 and "name typo, but no run" in done.stderr
    rows = [(row["name"], row["run_by"], row["note"]) for row in ranked(standings).values()]
    assert rows == [("ours", "maintainer", "On our server"), ("theirs", "submitter", None)]
    assert refused(standings) == {"gone": "the maintainer excluded it: Withdrawn"}


def test_a_rebuild_grades_only_what_changed_and_gives_the_same_bytes(add, pool, tmp_path):
    def graded(**board):
        progress = Said()
        build(pool, tmp_path, progress, **board)
        return [line.split("/")[-2] for line in progress.lines]

    edit(add("a"), lambda results: results.update(created="2020-01-01T00:00:00Z"))
    assert graded() == ["a"]
    add("b")
    assert graded() == ["b"]
    before = contents(tmp_path / "site")
    assert not any(str(tmp_path).encode() in content for content in before.values())
    assert read_results(next((tmp_path / "site").glob("runs/a-*")))["created"] == "2020-01-01T00:00:00Z"
    assert (graded(), contents(tmp_path / "site")) == ([], before)
    for cached in (tmp_path / "cache").glob("*/files/results.json"):
        cached.write_bytes(cached.read_bytes()[:-50])
    assert (graded(), contents(tmp_path / "site")) == (["a", "b"], before)
    assert graded(spec={"dataset": "demo", "sandbox": {"steps": 10**7}}) == ["a", "b"]


def test_the_cache_cannot_be_among_the_submissions(pool, tmp_path):
    build(pool, tmp_path)
    board, cache = load_board(tmp_path / "board.yaml"), tmp_path / "in" / "x" / "cache"
    with pytest.raises(InputError, match="a submission could write it"):
        build_board([tmp_path / "in"], tmp_path / "site", board, pool=pool, progress=Progress(), cache=cache)


def test_several_benchmarks_get_an_overview(add, pool, tmp_path):
    write_jsonl(tmp_path / "tasks.jsonl", [{"task_id": "a/b c", "text": "One.", "test_list": ["assert f() == 1"]}])
    add("model-demo", name="model")
    add("model-own", lambda task: ["def f(): return 1"], name="model", dataset={"path": "tasks.jsonl"})
    standings = build(pool, tmp_path, spec={"dataset": ["demo", {"path": "tasks.jsonl"}]})
    assert [[row["name"] for row in table["rows"]] for table in standings["tables"]] == [["model"], ["model"]]
    overview = (tmp_path / "site" / "index.html").read_text().partition('id="overview"')[2].partition("</section>")[0]
    assert overview.count('<th scope="row"') == 1 and "100.0%" in overview and "16.7%" in overview


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_leaderboard_stays_valid_and_loses_no_key(add, pool, tmp_path, version):
    stored = json.loads((ROOT / "tests" / "fixtures" / version / "leaderboard.json").read_text())
    jsonschema.validate(stored, schema("leaderboard"))
    add("new")
    today = build(pool, tmp_path)
    assert today.keys() >= stored.keys() and today["schema_version"] == stored["schema_version"]
    assert today["tables"][0]["rows"][0].keys() >= stored["tables"][0]["rows"][0].keys()


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_endpoint_run_of_a_release_matches_a_strict_board(pool, tmp_path, version):
    shutil.copytree(ROOT / "tests" / "fixtures" / version / "run", tmp_path / "in" / "old")
    keys = ("limit", "samples", "few_shot", *["turns", "visible_tests"] * (version == "v2"))
    spec = {key: read_results(tmp_path / "in" / "old")["spec"][key] for key in keys}
    standings = build(pool, tmp_path, spec={"dataset": "demo"} | spec)
    assert (len(ranked(standings)), refused(standings)) == (1, {})


def test_the_release_wrote_a_site_that_can_be_rebuilt(add, pool, released, tmp_path):
    old = ROOT / "tests" / "fixtures" / "v1"
    assert released("leaderboard", old / "own", "--out", tmp_path / "site").returncode == 0
    add("new")
    assert list(ranked(build(pool, tmp_path))) == ["new"]
    assert [path.name[:4] for path in (tmp_path / "site").glob("runs/*")] == ["new-"]


def test_a_command_with_turns_is_ranked_and_never_started(pool, tmp_path):
    marker = tmp_path / "started"
    spec = {"dataset": "demo", "limit": 2, "turns": 2}
    (tmp_path / "agent.yaml").write_text(yaml.safe_dump(spec | {"agent": {"command": ["touch", str(marker)]}}))
    assert cli("run", "agent.yaml", "--out", "in/agent", "--workers", 1, cwd=tmp_path).returncode == 0
    marker.unlink()
    assert ranked(build(pool, tmp_path, spec=spec))["agent"]["pass_by_turn"] == [0, 0]
    assert "its turns is 2, and the board's is 1" in refused(build(pool, tmp_path, spec=spec | {"turns": 1}))["agent"]
    assert not marker.exists()
