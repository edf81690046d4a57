import gzip
import json

import pytest

from runner.cli import main
from runner.pipeline.benchmark import Benchmark
from runner.spec.model import Spec
from runner.suites import load_dataset
from tests.files.saved import lines, refusal, save

GOOD = {"task_id": 1, "text": "Add one.", "test_list": ["assert inc(1) == 2"], "level": "easy"}
SHARED = GOOD | {"task_id": 6, "test_list": ["x = [2, 1]\nsort(x)\nassert x == [1, 2]"]}
CONTENT = (
    lines([GOOD, GOOD | {"task_id": 2, "test_list": ["assert inc("]}, GOOD])
    + '{"task_id": 4, "text": "It is cut\n'
    + lines(
        [GOOD | {"task_id": 5, "test_list": ["import pandas\nassert f()"]}, SHARED, {"task_id": 7, "text": "None."}]
    )
)
CAUSES = {2: "not valid Python", 3: "used twice", 4: "not valid JSON", 5: "imports pandas", 7: "no tests"}


@pytest.fixture
def check(capsys):
    def check(*arguments):
        return main(["data", "check", *map(str, arguments)]), capsys.readouterr().out.splitlines()

    return check


def test_every_unusable_row_is_named_and_the_judges_are_counted(check, tmp_path):
    status, printed = check(save(tmp_path, CONTENT))
    assert status == 1
    for line, (number, cause) in zip(printed, CAUSES.items(), strict=False):
        assert line.startswith(f"line {number}: ") and cause in line
    assert [line.split()[-1] for line in printed[-3:]] == ["1", "1", "5"]


def test_a_table_is_read_past_a_row_with_too_many_cells(check, tmp_path):
    table = "task_id,text,test\n1,Add.,assert f(1, 2)\n2,Add.,assert f(1)\n3,Add.,\n"
    _, printed = check(save(tmp_path, table, "rows.csv"))
    assert printed[0].startswith("line 2: this row has 4 cells") and printed[1].startswith("line 4: ")
    assert printed[-1].split()[-1] == "2" and "3 rows" in printed[2]


def test_a_run_names_them_all_too(tmp_path):
    message = refusal(Benchmark, Spec("run", "python", save(tmp_path, CONTENT), "all"))
    assert all(f"line {number}: " in message for number in CAUSES) and "data check" in message


def test_out_writes_the_usable_rows_as_they_were(check, tmp_path):
    path, out = save(tmp_path, CONTENT), tmp_path / "usable.jsonl.gz"
    assert check(path, "--out", out)[0] == 0
    assert gzip.decompress(out.read_bytes()).decode() == lines([GOOD, SHARED])
    assert check(out)[0] == 0
    assert check(path, "--out", path)[0] == 2 and path.read_text() == CONTENT


def test_rows_without_ids_keep_their_numbers(check, tmp_path):
    rows = [{"problem": "Echo.", "tests": tests} for tests in ("[]", [{"input": "a", "output": "a"}])]
    status, printed = check(save(tmp_path, json.dumps(rows)), "--out", tmp_path / "usable.jsonl")
    assert status == 0 and printed[1].endswith("2 rows in the layout of DeepCoder")
    assert list(load_dataset(tmp_path / "usable.jsonl").by_id) == [1]


def test_fields_are_options(check, tmp_path):
    path = save(tmp_path, lines([{"task_id": 1, "ask": "Add one.", "unit_tests": GOOD["test_list"]}]))
    assert check(path)[0] == 1
    assert check(path, "--field", "text=ask", "--field", "test_list=unit_tests")[0] == 0
