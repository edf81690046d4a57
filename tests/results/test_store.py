import dataclasses
import gzip
import json
import subprocess
import sys
import tracemalloc

import jsonschema
import pytest

from runner.core.errors import InputError, RunnerError
from runner.core.records import Failure, Graded, Prompt, Reply, Verdict
from runner.core.source import schema
from runner.core.statuses import STATUSES
from runner.results.model import TaskResult
from runner.results.store import InconsistentResults, ResultsFile, write_results
from tests.results.runs import edit, head_of, sample, sha, tasks_of, write_run
from tests.support import ROOT

FULL = Graded(
    Reply('é\U0001f600\u2028\r\n"]}\0', False, True, "length", "m", 3, 0, "hm"),
    "code",
    Verdict("error", Failure("cause", "test", "", "1", "KeyError", 0, "order", True), False),
)
TASKS = [
    TaskResult(2, "text", ("a", "b"), Prompt("p", "system", ("[DONE]",)), (FULL, sample(True, base_passed=True))),
    TaskResult(9, "", (), None, ()),
    TaskResult(10, "", (), None, tuple(Graded(Reply(""), "", Verdict(status)) for status in STATUSES)),
]


@pytest.fixture
def path(tmp_path):
    write_results(tmp_path / "results.json", head_of(TASKS), iter(TASKS))
    return tmp_path / "results.json"


def read_all(path):
    results = ResultsFile(path)
    return results.head, list(results.tasks())


def test_every_field_comes_back(path):
    assert read_all(path) == read_all(path.parent) == (head_of(TASKS), TASKS)
    assert set(json.loads(path.read_text())["tasks"][0]["samples"][0]["failure"]) == {
        field.name for field in dataclasses.fields(Failure)
    }


def test_the_whole_file_fits_the_schema_by_another_validator(path):
    jsonschema.Draft202012Validator.check_schema(schema("results"))
    jsonschema.validate(json.loads(path.read_text()), schema("results"))


def test_tasks_come_last_and_each_sample_has_a_line(path):
    assert list(json.loads(path.read_text()))[-1] == "tasks"
    lines = [json.loads(line.rstrip(",")) for line in path.read_text().splitlines() if '"response"' in line]
    assert [line["status"] for line in lines] == ["error", "passed", *STATUSES]


def test_no_tasks(tmp_path):
    head, tasks = read_all(write_run(tmp_path, [], complete=False))
    assert (tasks, head.summary.pass_at) == ([], {})


@pytest.mark.parametrize(
    "save",
    [
        lambda value: json.dumps(value, sort_keys=True).encode(),
        lambda value: json.dumps(dict(reversed(value.items())), indent=4).replace("\n", "\r\n").encode("utf-16"),
        lambda value: gzip.compress(json.dumps(value, ensure_ascii=False).encode("utf-8-sig")),
        lambda value: json.dumps(json.loads(json.dumps(value), parse_int=float)).encode(),
    ],
)
def test_any_order_or_format_reads_the_same(path, save):
    path.write_bytes(save(json.loads(path.read_text())))
    head, tasks = read_all(path)
    assert head == head_of(TASKS)
    assert repr(tasks) == repr(TASKS)


def test_opening_reads_the_head_alone(path):
    path.write_bytes(path.read_bytes()[:-40])
    results = ResultsFile(path)
    assert results.head == head_of(TASKS)
    with pytest.raises(InputError, match="cut short"):
        list(results.tasks())


def test_lone_surrogates_are_stored_as_they_are_hashed(tmp_path):
    head, tasks = read_all(write_run(tmp_path, [sample(True, "a\ud800")], "n\udfff"))
    assert (head.name, tasks[0].samples[0].reply.text) == ("n\ufffd", "a\ufffd")
    assert head.replies_digest == sha("1 " + sha("a\ufffd") + "\n")


def test_a_servers_nonsense_counts_do_not_cost_the_results(tmp_path):
    head, tasks = read_all(write_run(tmp_path, [sample(True, prompt_tokens=-1, completion_tokens=10**30)]))
    assert head.summary.tokens is tasks[0].samples[0].reply.prompt_tokens is None


@pytest.mark.parametrize(
    ("head", "tasks"),
    [
        (head_of(TASKS, request={"temperature": float("nan")}), TASKS),
        (head_of(TASKS, digest="short"), TASKS),
        (head_of(TASKS), TASKS[::-1]),
        (head_of(TASKS), tasks_of([Graded(Reply(""), "", Verdict("unheard_of"))])),
    ],
)
def test_invalid_results_never_replace_a_file(path, head, tasks):
    before = path.read_bytes()
    with pytest.raises(RunnerError, match="Results not written"):
        write_results(path, head, tasks)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda r: r.update(schema_version=4, novelty=1), "schema version 4.*Upgrade"),
        (lambda r: r.update(schema_version=True), "schema_version"),
        (lambda r: r.pop("tasks"), "not a results file"),
        (lambda r: r.pop("digest"), "digest"),
        (lambda r: r.update(verified=True), "verified"),
        (lambda r: r.update(tasks={}), "expected an array"),
        (lambda r: r["summary"]["pass_at"].update({"1": float("nan")}), "nan is not a number"),
        (lambda r: r["summary"]["pass_at"].update({"0": 0.5}), "summary.pass_at"),
        (lambda r: r["spec"].update(seed=float("inf")), "inf is not a number"),
        (lambda r: r["tasks"][0].pop("samples"), "not a valid task.*samples"),
        (lambda r: r["tasks"][0].update(task_id=2.5), "task_id"),
        (lambda r: r["tasks"][0]["samples"].append(None), "not a valid sample"),
        (lambda r: r["tasks"][0]["samples"][0].update(passed=0), r"line \d+: not a valid sample: passed"),
        (lambda r: r["tasks"][0]["samples"][0].update({"\x1b[2J": 0}), r"x1b\[2J"),
    ],
)
def test_a_malformed_file_is_refused_with_the_cause(path, change, message):
    with pytest.raises(InputError, match=message) as caught:
        read_all(edit(path, change, indent=1))
    assert not isinstance(caught.value, InconsistentResults)


@pytest.mark.parametrize("content", ["", "[]", "null", '{"task_id": 1}\n{"task_id": 2}\n', "<html>"])
def test_other_files_are_not_results(path, content):
    path.write_text(content)
    with pytest.raises(InputError, match="not a results file"):
        ResultsFile(path)


def test_a_second_head_after_the_tasks_is_refused(path):
    path.write_text(path.read_text().removesuffix("}\n") + ', "name": "other"}')
    with pytest.raises(InputError, match="appears twice"):
        read_all(path)


def test_a_file_replaced_after_opening_is_noticed(path):
    results = ResultsFile(path)
    write_run(path.parent, [True])
    with pytest.raises(InputError, match="changed while"):
        list(results.tasks())


@pytest.mark.parametrize(
    "change",
    [
        lambda r: r["tasks"][0]["samples"][0].update(passed=True),
        lambda r: r["tasks"][0]["samples"][1].update(passed=False),
        lambda r: r["tasks"].reverse(),
        lambda r: r["tasks"].append(r["tasks"][-1]),
    ],
)
def test_a_file_that_contradicts_itself(path, change):
    with pytest.raises(InconsistentResults):
        read_all(edit(path, change))


def test_wrong_figures_and_verdicts_still_open(path):
    def forge(results):
        results["digest"] = "0" * 64
        results["summary"]["pass_at"]["1"] = 1
        results["tasks"][0]["samples"][0].update(passed=True, status="passed")

    head, tasks = read_all(edit(path, forge))
    assert (head.digest, head.summary.pass_at["1"], tasks[0].samples[0].verdict.passed) == ("0" * 64, 1.0, True)


def test_one_huge_task_streams_both_ways(tmp_path):
    def replies():
        return (f"{index} " + "x" * 50_000 for index in range(1200))

    task = TaskResult(1, "", (), None, (sample(True, text) for text in replies()))
    tracemalloc.start()
    try:
        write_results(tmp_path / "results.json", head_of(TASKS), [task])
        (read,) = ResultsFile(tmp_path).tasks()
        for _ in range(2):
            assert all(graded.reply.text == text for graded, text in zip(read.samples, replies(), strict=True))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "results.json").stat().st_size / 2


def test_the_documented_recipe_gives_the_digest(path):
    recipe = (ROOT / "docs" / "results.md").read_text().split("```python\n")[1].split("```")[0]
    done = subprocess.run([sys.executable, "-c", recipe], cwd=path.parent, capture_output=True, text=True)
    assert done.stdout.strip() == ResultsFile(path).head.digest
