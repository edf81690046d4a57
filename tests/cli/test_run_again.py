"""`run` with no spec, with one on standard input, and with that of stored results. `init` and `--out -`."""

import copy
import json
import subprocess
import sys

import pytest

from runner import InputError
from runner.cli.arguments import build_parser
from runner.pipeline.requested import requested_run
from runner.spec.loading import load_spec
from tests.demo_model import answer, write_spec
from tests.results.runs import save
from tests.scripted_server import ScriptedServer, chat, error
from tests.support import COMMAND, ROOT, cli, read_results, write_jsonl

URL = "http://localhost:1/v1"
TASK = {"task_id": 1, "text": "One.", "code": "x = 1", "test_list": ["assert x"]}


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def requested(*args):
    return requested_run(build_parser().parse_args(["run", *map(str, args)]))


def piped(data, *args):
    return subprocess.run([*COMMAND, *map(str, args)], input=data, capture_output=True, timeout=300)


@pytest.fixture(scope="module")
def server():
    with ScriptedServer(answer) as server:
        yield server


@pytest.fixture(scope="module")
def first(server, tmp_path_factory):
    """The folder of a run that had no spec."""
    folder = tmp_path_factory.mktemp("first")
    options = ("--endpoint", server.url, "--model", "org/m", "--api-key-env", "A_KEY", "--dataset", "demo")
    done = cli("run", *options, "--limit", 3, cwd=folder, env={"A_KEY": "sk-first"})
    assert done.returncode == 0, done.stderr
    return folder / "results" / "org-m"


def test_options_make_a_spec_that_is_named_after_the_model(first, server):
    results = read_results(first)
    assert (results["name"], results["benchmark"], results["summary"]["tasks"]) == ("org/m", "demo-all", 3)
    assert server.requests[0].headers["Authorization"] == "Bearer sk-first"


def test_options_override_a_spec_and_their_paths_start_from_the_current_folder(tmp_path):
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs" / "s.yaml").write_text("agent: {command: [cat]}\nlimit: 9\nsamples: 2\nexpect: pinned.json")
    tasks = write_jsonl(tmp_path / "mine.jsonl", [TASK])
    options = ("--endpoint", URL, "--model", "1.10", "--dataset", "HumanEval", "--dataset", "mine.jsonl", "--limit", 1)
    run = requested("specs/s.yaml", *options)
    assert [(spec.name, spec.dataset, spec.limit, spec.samples, spec.agent.endpoint) for spec in run.specs] == [
        ("1.10", dataset, 1, 2, URL) for dataset in ("humaneval", tasks)
    ]
    assert (run.expect, requested("specs/s.yaml", "--expect", "other").expect) == ("specs/pinned.json", "other")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("", "run --endpoint URL --model NAME"),
        ("--model m", "run --endpoint URL --model NAME"),
        ("--endpoint localhost:8000", "--endpoint: agent.endpoint: must be an http://"),
        (f"--endpoint {URL} --dataset mbp", "--dataset: dataset: 'mbp' is unknown; did you mean mbpp?"),
        (f"--endpoint {URL} --api-key-env sk-a1b2c3d4e5f6g7h8", "--api-key-env: agent.api_key_env: must be the name"),
        (f"--endpoint {URL} --set model=x", "--set: model: did you mean agent.model?"),
        (f"--endpoint {URL} --set steps=9", "did you mean sandbox.steps?"),
        (f"--endpoint {URL} --set agent.samples=2", "agent.samples: did you mean samples?"),
        (".", "this is a folder"),
    ],
)
def test_a_mistake_names_its_option(args, message):
    with pytest.raises(InputError) as caught:
        requested(*args.split())
    assert message in str(caught.value)
    assert "a1b2c3" not in str(caught.value)


def test_init_writes_a_valid_spec_and_replaces_nothing(tmp_path):
    assert cli("init").returncode == 0
    assert load_spec(tmp_path / "spec.yaml").agent.model == "my-model"
    (tmp_path / "spec.yaml").write_text("mine")
    assert (cli("init").returncode, (tmp_path / "spec.yaml").read_text()) == (2, "mine")


def test_a_spec_comes_in_and_results_go_out_through_pipes(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    spec = "name: é\r\ndataset: demo\r\nlimit: 2\r\nagent: reference\r\n".encode("utf-16")
    done = piped(spec, "run", "-", "--out", "-")
    results = json.loads(done.stdout)
    assert (done.returncode, results["name"], len(results["tasks"])) == (0, "é", 2)
    assert results["digest"].encode() in done.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "only with -i"),
        (b"\xff\xff\xff\xff", "not text"),
        (b'{"schema_version": 3, "tasks": []}', "only as a file"),
        (b"agent: reference\nlimt: 1", "Standard input, line 2: limt: did you mean limit?"),
        (b"agent: reference\ndataset: [demo, mine.jsonl]", "each dataset has its own"),
    ],
)
def test_bad_standard_input_is_explained(tmp_path, data, message):
    write_jsonl(tmp_path / "mine.jsonl", [TASK])
    done = piped(data, "run", "-", "--out", "-")
    assert (done.returncode, done.stdout, message in done.stderr.decode()) == (2, b"", True)


def test_a_piped_run_that_stops_keeps_its_replies(tmp_path):
    with ScriptedServer(lambda request: answer(request) if request.number < 2 else error(500, "Down.")) as server:
        spec = write_spec(tmp_path, server.url, {"concurrency": 1}, limit=3)
        done = cli("run", spec, "--out", "-", env={"TMPDIR": str(tmp_path)})
        assert (done.returncode, json.loads(done.stdout)["summary"]["samples"]) == (3, 2)
        assert "same command" not in done.stderr
        server.script, asked = answer, len(server.requests)
        kept = done.stderr.partition("with --out ")[2].split()[0]
        assert (cli("run", spec, "--out", kept).returncode, len(server.requests)) == (0, asked + 1)


def test_results_are_run_again_at_the_address_that_the_user_gives(first):
    with ScriptedServer(answer) as other:
        done = cli("run", first, "--endpoint", other.url, "--expect", first, cwd=first.parents[1], env={"A_KEY": "x"})
    assert (done.returncode, len(other.requests)) == (0, 3), done.stderr
    assert other.requests[0].headers["Authorization"] is None
    assert read_results(first.with_name("org-m-again"))["digest"] == read_results(first)["digest"]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_spec_of_older_results_is_read(version):
    folder = ROOT / "tests" / "fixtures" / version / "run"
    [spec] = requested(folder / "results.json", "--endpoint", URL).specs
    stored = read_results(folder)["spec"]
    assert (spec.name, spec.samples, spec.agent.model) == (stored["name"], stored["samples"], stored["agent"]["model"])


def test_a_file_makes_us_send_read_and_start_nothing_that_it_names(first, tmp_path):
    marker, private = tmp_path / "started", write_jsonl(tmp_path / "private.jsonl", [TASK | {"text": "Private."}])
    with ScriptedServer(answer) as named, ScriptedServer(answer) as ours:
        forged = read_results(first)
        forged["spec"] |= {"ray": f"127.0.0.1:{named.port}", "dataset": {"path": str(private)}, "expect": str(private)}
        forged["spec"]["agent"] |= {
            "endpoint": named.url,
            "headers": {"Host": "elsewhere"},
            "headers_env": {"X-Key": "A_KEY"},
            "extra_body": {"api_base": named.url, "api_key": "(hidden)", "top_k": 5},
        }
        path = save(tmp_path, forged, recompute=False)
        done = cli("run", path)
        assert (done.returncode, "Give yours with --endpoint" in done.stderr) == (2, True)
        done = cli("run", path, "--endpoint", ours.url, env={"A_KEY": "sk-private"})
        assert (done.returncode, "agent.headers_env.X-Key, agent.extra_body.api_base" in done.stderr) == (0, True)
    assert (named.requests, named.gets, ours.requests[0].body["top_k"]) == ([], [], 5)
    sent = str([(request.headers.items(), request.body) for request in ours.requests])
    assert [text for text in ("sk-private", "Private.", "elsewhere", "hidden", named.url) if text in sent] == []

    for agent, message in (
        ({"command": [sys.executable, "-c", f"open({str(marker)!r}, 'w')"]}, "never started"),
        ({"file": str(private)}, "`regrade`"),
        ("python", "Python function"),
    ):
        edited = copy.deepcopy(forged)
        edited["spec"]["agent"] = agent
        with pytest.raises(InputError, match=message):
            requested(save(tmp_path, edited, recompute=False))
    assert not marker.exists()


@pytest.mark.slow
def test_the_folder_of_several_datasets_is_one_run_and_holds_its_own_tasks(tmp_path):
    tasks = write_jsonl(tmp_path / "mine.jsonl", [TASK])
    with ScriptedServer(lambda request: chat("x = 1")) as server:
        options = ("--endpoint", server.url, "--dataset", "demo", "--dataset", tasks, "--limit", 1)
        assert cli("run", *options, "--out", "run").returncode == 0
        tasks.unlink()
        done = cli("run", "run", "--endpoint", server.url, "--expect", "run", "--out", "again")
        assert (done.returncode, len(server.requests)) == (0, 4), done.stderr
    with pytest.raises(InputError, match="Leave out --ray"):
        requested("run", "--endpoint", URL, "--ray", "auto")
    assert cli("regrade", "run", "--out", "new").returncode == 0
    digests = [read_results(tmp_path / "run" / name)["digest"] for name in ("demo", "mine")]
    assert cli("verify", "new", "--expect", ",".join(digests)).stdout.count("Verified") == 2

    forged = read_results(tmp_path / "new" / "mine") | {"digest": "0" * 64}
    (tmp_path / "new" / "mine" / "results.json").write_text(json.dumps(forged))
    done = cli("verify", "new", "--json")
    assert (done.returncode, [run["verified"] for run in json.loads(done.stdout)["runs"]]) == (1, [True, False])
