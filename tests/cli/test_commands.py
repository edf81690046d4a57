import json
import os
import pty
import shutil
import subprocess
import sys

import jsonschema
import pytest

from runner.core.source import schema
from tests.demo_model import TASKS, answer, task_in, write_spec
from tests.scripted_server import ScriptedServer, error
from tests.support import COMMAND, ROOT, cli, read_results, write_jsonl

RIGHT = [{"task_id": task.task_id, "solution": task.code} for task in TASKS]


def grade(folder, rows, *flags):
    write_jsonl(folder / "s.jsonl", rows)
    return cli("grade", "s.jsonl", "--dataset", "demo", *flags, cwd=folder)


def test_a_run_writes_valid_results_and_a_short_summary(tmp_path):
    with ScriptedServer(answer) as server:
        done = cli("run", write_spec(tmp_path, server.url, samples=3, pass_at=[1, 3]), cwd=tmp_path)
    results = read_results(tmp_path / "results" / "m")
    jsonschema.validate(results, schema("results"))
    right = sum(request.body["seed"] % 3 > 0 for request in server.requests)
    assert results["summary"]["pass_at"]["1"] == pytest.approx(right / 36)
    assert (done.returncode, "pass@3" in done.stdout, results["digest"] in done.stdout) == (0, True, True)
    assert "demo-all: 36/36" in done.stderr and "\x1b" not in done.stderr


def test_a_terminal_gets_a_bar(tmp_path):
    (tmp_path / "spec.yaml").write_text("dataset: demo\nagent: reference")
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "run", "spec.yaml"], cwd=tmp_path, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    assert "━" in os.read(ours, 1 << 16).decode(errors="ignore")
    os.close(ours)
    os.close(theirs)


def test_prompt_prints_exactly_what_is_sent(tmp_path):
    with ScriptedServer(answer) as server:
        spec = write_spec(tmp_path, server.url, tasks=[11], few_shot=2, prompt="paper")
        server.script = lambda request: "pass"
        cli("run", spec, cwd=tmp_path)
    assert cli("prompt", spec, "--task", 11).stdout == server.requests[0].prompt
    assert cli("prompt", spec, "--task", 12).returncode == 2


def test_a_prompt_that_is_too_long_is_a_failure_of_its_own_kind(tmp_path):
    too_long = error(400, "This model's maximum context length is 4096 tokens.", code="context_length_exceeded")
    with ScriptedServer(
        lambda request: too_long if task_in(request.prompt).task_id == 3 else answer(request)
    ) as server:
        assert cli("run", write_spec(tmp_path, server.url), "--out", tmp_path).returncode == 0
    assert read_results(tmp_path)["summary"]["statuses"]["prompt_too_long"] == 1
    assert cli("verify", tmp_path).returncode == 0


def test_a_subset_is_scored_and_marked_partial(tmp_path):
    done = grade(tmp_path, [RIGHT[3], {"task_id": 2, "response": None}, RIGHT[1]])
    results = read_results(tmp_path / "results" / "s")
    assert (done.returncode, "partial" in done.stdout) == (0, True)
    assert [results["summary"][key] for key in ("complete", "partial", "pass_at")] == [True, True, {"1": 0.75}]
    assert [[each["status"] for each in task["samples"]] for task in results["tasks"]] == [
        ["no_code", "passed"],
        ["passed"],
    ]


def test_k_above_the_sample_count_is_refused(tmp_path):
    done = grade(tmp_path, RIGHT + RIGHT[1:], "--pass-at", 2)
    assert (done.returncode, "task 1" in done.stderr, (tmp_path / "results").exists()) == (2, True, False)


def test_samples_of_another_split_are_never_dropped_silently(tmp_path):
    assert "Left out 10 samples" in grade(tmp_path, RIGHT, "--split", "test").stdout
    assert grade(tmp_path, RIGHT[:3], "--split", "test").returncode == 2


@pytest.mark.parametrize("name", ["../../up", "<b>\x1b[2J/", "..", "x" * 200])
def test_any_name_gives_a_folder_under_results(tmp_path, name):
    done = grade(tmp_path, RIGHT[:1], "--name", name)
    (folder,) = (tmp_path / "results").iterdir()
    assert (read_results(folder)["name"], "\x1b" in done.stdout) == (name, False)


@pytest.mark.parametrize(
    "arguments",
    [
        ("run", "absent.yaml"),
        ("run", "."),
        ("grade", "absent.jsonl"),
        ("grade", "s.jsonl", "--dataset", "demo", "--out", "s.jsonl"),
        ("grade", "s.jsonl", "--dataset", "demo", "--split", "tset"),
        ("grade", "s.jsonl", "--dataset", "dmeo"),
        ("grade", "s.jsonl", "--workers", "0"),
        ("verify", "s.jsonl"),
        ("verify", "."),
        ("data", "fetch", "nothing"),
    ],
)
def test_bad_input_exits_2(tmp_path, arguments):
    write_jsonl(tmp_path / "s.jsonl", RIGHT)
    assert cli(*arguments, cwd=tmp_path).returncode == 2


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "runner.cli" in loaded
    assert not loaded & {"yaml", "jsonschema", "rich", "httpx2", "docker", "runner.core.records", "runner.pipeline"}


def test_doctor_tries_the_protections_and_shows_the_fingerprint_of_results(tmp_path):
    done = cli("doctor", env={"MBPP_RUNNER_DATA": str(tmp_path)})
    grade(tmp_path, RIGHT[:1], "--out", tmp_path)
    assert (done.returncode, "demo: 12/12" in done.stdout, "FAILED" in done.stdout) == (0, True, False)
    assert read_results(tmp_path)["environment"]["behaviour"] in done.stdout


def test_version_1_files_still_open_and_resume(tmp_path):
    stored = ROOT / "tests" / "fixtures" / "v1" / "run"
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    assert cli("verify", tmp_path).returncode == 0
    with ScriptedServer(answer) as server:
        spec = json.loads((tmp_path / "spec.yaml").read_text())
        spec["agent"]["endpoint"] = server.url
        (tmp_path / "spec.yaml").write_text(json.dumps(spec))
        assert cli("run", tmp_path / "spec.yaml", "--out", tmp_path, "--same-model").returncode == 0
    assert server.requests == []
    assert read_results(tmp_path)["tasks"] == [task | {"judge": "isolated"} for task in read_results(stored)["tasks"]]
