"""Notes on faulty tasks: each is on the datasets that have the fault, and on no other."""

import json
import subprocess
import sys

import pytest

from runner.suites import CATALOGUE, SUITES, Dataset, load_dataset, suite_of
from runner.suites.registry import NOTES_FILE, note_on
from tests.support import ROOT, cli, read_results, write_jsonl


def noted(task_id):
    return [name for name in CATALOGUE if note_on(Dataset(name, "", False, (), suite_of(name)), task_id)]


@pytest.mark.parametrize(
    ("task_id", "datasets"),
    [
        (11, []),
        (436, ["mbpp"]),  # The sanitized set put brackets around the answer.
        (82, ["mbpp"]),  # It also has a tolerance.
        (560, ["mbpp"]),  # Its text asks for sorted order.
        (579, ["mbpp", "mbpp-sanitized"]),  # MBPP+ compares sets.
        (461, ["mbpp", "mbpp-sanitized"]),
        (459, ["mbpp-plus"]),
        ("HumanEval/47", ["humaneval", "humaneval-plus"]),
        ("HumanEval/95", ["humaneval"]),  # HumanEval+ rewrote the reference.
    ],
)
def test_a_note_is_on_the_variants_that_have_the_fault(task_id, datasets):
    assert noted(task_id) == datasets


def test_own_tasks_have_no_notes_whatever_their_name():
    assert note_on(Dataset("mbpp", "", True, (), SUITES["own"]), 436) is None


def test_each_task_has_one_short_note_with_a_source():
    rows = [json.loads(line) for line in NOTES_FILE.read_text().splitlines()]
    places = [(name, row["task_id"]) for row in rows for name in row["datasets"]]
    assert len(places) == len(set(places))
    assert [place for place in places if place[1] not in CATALOGUE[place[0]].ids] == []
    assert [row for row in rows if not row["source"] or len(row["fault"] + row["source"]) > 190] == []
    assert all(noted(task_id) for task_id in CATALOGUE["mbpp-plus"].dropped_ids)


@pytest.mark.slow
def test_the_measured_notes_are_up_to_date(shared):
    done = subprocess.run([sys.executable, "scripts/derive_notes.py", "--check"], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_results_hold_the_note_and_the_verdict_stands(shared, tmp_path):
    rows = [
        {"task_id": 11, "solution": "pass"},
        {"task_id": 436, "solution": "def neg_nos(xs):\n    return tuple(x for x in xs if x < 0)"},
    ]
    cli("grade", write_jsonl(tmp_path / "samples.jsonl", rows), "--dataset", "mbpp", "--out", tmp_path / "out")
    plain, faulty = read_results(tmp_path / "out")["tasks"]
    assert (plain.get("note"), faulty["note"]) == (None, note_on(load_dataset("mbpp"), 436))
    assert faulty["samples"][0]["status"] == "wrong_answer"
