import pytest

from runner.core.errors import InputError
from runner.results.folder import open_run
from tests.results.runs import write_run


def benchmarks(path):
    return [part.head.benchmark for part in open_run(path)]


def test_a_file_a_folder_and_a_folder_of_datasets(tmp_path):
    for name in ("b", "a"):
        write_run(tmp_path / name, [True], "model", benchmark=name)
    (tmp_path / "notes").mkdir()
    assert benchmarks(tmp_path) == ["a", "b"]
    assert benchmarks(tmp_path / "a") == benchmarks(tmp_path / "a/results.json") == ["a"]


@pytest.mark.parametrize("second", ["a", "b"])
def test_unrelated_runs_are_not_one_run(tmp_path, second):
    write_run(tmp_path / "small", [True], benchmark="a")
    write_run(tmp_path / "large", [True], benchmark=second)
    with pytest.raises(InputError, match=r"holds 2 runs.*such as .*large"):
        open_run(tmp_path)


def test_an_unfinished_dataset_is_not_passed_over(tmp_path):
    write_run(tmp_path / "a", [True])
    (tmp_path / "b").mkdir()
    (tmp_path / "b/journal.jsonl").touch()
    with pytest.raises(InputError, match="b is going on or was interrupted"):
        open_run(tmp_path)


def test_a_folder_with_results_of_its_own_names_what_is_left_out(tmp_path, caplog):
    write_run(tmp_path, [True], benchmark="own")
    write_run(tmp_path / "mbpp", [True])
    assert benchmarks(tmp_path) == ["own"]
    assert "left out: mbpp" in caplog.text
