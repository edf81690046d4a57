"""`grade` and `export` on files as people have them."""

import json
import shlex

import pytest

from runner.cli import show
from runner.cli.arguments import build_parser
from runner.core.errors import InputError
from runner.suites import CATALOGUE, load_dataset
from tests.files.saved import lines, save, table
from tests.samples.test_inspect_logs import as_archive, header, sample
from tests.support import SHARED, cli, read_results

_EXPECTED = SHARED / "sample-files" / "expected.json"
NAMES = sorted(json.loads(_EXPECTED.read_text())) if _EXPECTED.exists() else ["absent"]


def score(results):
    return results["dataset"]["name"], results["summary"]["statuses"].get("passed", 0), results["summary"]["samples"]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_a_sample_file_gives_its_score_or_names_the_option_that_it_needs(
    graded, shared, expected_values, tmp_path, name
):
    entry, path = json.loads(_EXPECTED.read_text())[name], shared / "sample-files" / name
    right = entry["dataset"], entry["passed"], entry["of"]
    assert score(graded(tmp_path / "with", path, *entry["options"])) == right
    if options := [word for word in entry["options"] if word.startswith("--")]:
        try:
            results = graded(tmp_path / "without", path)
        except InputError as error:
            assert all(option in str(error) for option in options if option.endswith("-field"))
            assert any(option in str(error) for option in options)
        else:
            assert score(results) == right or all(option in " ".join(results["warnings"]) for option in options)


@pytest.mark.slow
def test_the_suggested_command_works_and_its_results_verify(tmp_path):
    tasks = load_dataset("demo").tasks[:2]
    rows = [{"problem": task.task_id, "code": "def f(): ...", "model output": task.code} for task in tasks]
    save(tmp_path, table(rows), "my run.csv")
    refused = cli("grade", "my run.csv", "--dataset", "demo", "--out", "out", cwd=tmp_path)
    assert refused.returncode == 2 and "code (often the reference solution)" in refused.stderr
    assert cli(*shlex.split(refused.stderr.splitlines()[-1])[1:], cwd=tmp_path).returncode == 0
    results = read_results(tmp_path / "out")
    assert (results["name"], score(results)) == ("my run", ("demo", 2, 2))
    assert cli("verify", "out/results.json", cwd=tmp_path).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mbpp", "mbpp-sanitized", "humaneval", "own"])
def test_an_export_comes_back_as_the_same_dataset_with_the_same_score(graded, shared, tmp_path, capsys, name):
    if name == "own":
        row = {"task_id": "sums/two", "text": "Add.", "test_list": ["assert f() == 2"], "code": "f = lambda: 2"}
        name = save(tmp_path, lines([row]), "tasks.jsonl")
    task = load_dataset(name).tasks[:11][-1]
    rows = [{"task_id": task.task_id, "solution": code} for code in (f"pi\n{task.code}", "")]
    options = ("--dataset", name, "--preamble", "from math import pi")
    first = graded(tmp_path / "first", save(tmp_path, lines(rows)), *options)
    capsys.readouterr()
    show.export_command(build_parser().parse_args(["export", str(tmp_path / "first" / "results.json")]))
    path = save(tmp_path, capsys.readouterr().out, "exported.jsonl")
    again = graded(tmp_path / "again", path, *(() if name in CATALOGUE else options[:2]))
    assert score(again) == score(first) and score(first)[1:] == (1, 2)
    assert not any("--dataset" in warning for warning in again["warnings"])


@pytest.mark.slow
def test_a_spec_s_samples_file_takes_fields_and_is_warned_of_a_better_dataset(shared, tmp_path):
    ids = sorted(CATALOGUE["mbpp-sanitized"].ids)[7:40]
    save(tmp_path, table([{"id": each, "out": "Sorry."} for each in ids]), "a.csv")
    save(tmp_path, "agent: {file: a.csv, id_field: id, text_field: out}\n", "spec.yaml")
    assert cli("run", "spec.yaml", "--out", "out", cwd=tmp_path).returncode == 0
    assert "fit mbpp-sanitized better" in read_results(tmp_path / "out")["warnings"][0]


def test_a_log_with_every_task_but_not_every_epoch_is_a_partial_run_that_verifies(graded, tmp_path):
    tasks = save(tmp_path, lines([{"task_id": 2, "text": "Do.", "test_list": ["assert f() == 1"]}]), "tasks.jsonl")
    for epochs in (1, 2):
        log = as_archive(tmp_path, header([2], epochs=epochs), [sample(2, "def f(): return 1")])
        summary = graded(tmp_path / str(epochs), log, "--dataset", tasks)["summary"]
        assert (summary["complete"], summary["partial"], summary["pass_at"]) == (True, epochs == 2, {"1": 1})
    assert cli("verify", tmp_path / "2").returncode == 0
