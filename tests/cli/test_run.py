"""`run --set`, `--json`, `-v`, and a list of datasets."""

import json

import pytest

from runner import InputError
from runner.spec.loading import load_spec
from tests.demo_model import write_spec
from tests.scripted_server import ScriptedServer, completion
from tests.support import cli, read_results, write_jsonl

SPEC = "dataset: demo\nprompt: paper\nagent:\n  endpoint: http://localhost:1/v1\n  model: a\n"


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "spec.yaml").write_text(SPEC)
    return tmp_path / "spec.yaml"


def test_set_reads_values_as_the_spec_does(spec):
    changes = ["agent.model=b: #1", "name=1.10", "tasks=[2, 3]", "agent.temperature=null", "prompt.system=Be brief."]
    found = load_spec(spec, [*changes, "agent.extra_body.top_k=20", "sandbox.steps=1e3"])
    assert (found.agent.model, found.name, found.tasks, found.agent.temperature) == ("b: #1", "1.10", (2, 3), None)
    assert (found.prompt.preset, found.prompt.system) == ("paper", "Be brief.")
    assert (found.agent.extra_body, found.sandbox.steps) == ({"top_k": 20}, 1000)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("agent.modle=b", "with --set: agent.modle: did you mean model?"),
        ("samples=many", "with --set: samples: must be a whole number"),
        ("samples", "KEY=VALUE"),
        ("tasks=[1,", "not valid YAML"),
    ],
)
def test_a_wrong_set_is_explained(spec, change, message):
    with pytest.raises(InputError) as caught:
        load_spec(spec, [change])
    assert message in str(caught.value)


def test_json_is_all_that_standard_output_holds(spec, tmp_path):
    done = cli("run", spec, "--set", "agent=reference", "--set", "limit=2", "--out", tmp_path, "--json", "-v")
    printed = json.loads(done.stdout)
    assert (printed["summary"]["pass_at"], printed["digest"]) == ({"1": 1}, read_results(tmp_path)["digest"])
    assert "INFO runner.pipeline.run: wrote 2 samples" in done.stderr
    assert json.loads(cli("verify", tmp_path, "--json").stdout)["verified"] is True


def test_a_list_of_datasets_gives_a_file_for_each_and_one_table(spec, tmp_path):
    write_jsonl(tmp_path / "mine.jsonl", [{"task_id": 1, "text": "One.", "code": "x = 1", "test_list": ["assert x"]}])
    spec.write_text("agent: reference\ndataset: [demo, mine.jsonl]")
    done = cli("run", spec, "--out", tmp_path / "out")
    rows = [line.split()[:3] for line in done.stdout.splitlines()[2:4]]
    assert (done.returncode, rows) == (0, [["demo-all", "pass@1", "100.0%"], ["mine-all", "pass@1", "100.0%"]])
    assert [read_results(tmp_path / "out" / name)["summary"]["tasks"] for name in ("demo", "mine")] == [12, 1]


@pytest.mark.parametrize(("datasets", "cause"), [("[demo, absent.jsonl]", "no such file"), ("[demo, Demo]", "two are")])
def test_a_mistake_in_a_later_dataset_stops_the_first(spec, tmp_path, datasets, cause):
    done = cli("run", spec, "--set", f"dataset={datasets}", "--out", tmp_path / "out")
    assert (done.returncode, cause in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


@pytest.mark.slow
@pytest.mark.parametrize(("reasoning", "sent"), [("auto", ["[DONE]"]), ("open", None)])
def test_a_preset_s_stop_strings_are_not_sent_to_a_model_that_starts_by_reasoning(tmp_path, reasoning, sent):
    with ScriptedServer(lambda received: completion("pass")) as server:
        spec = write_spec(tmp_path, server.url, {"api": "completions"}, limit=1, reasoning=reasoning)
        assert cli("run", spec, "--out", tmp_path).returncode == 0
    assert server.requests[0].body.get("stop") == sent
