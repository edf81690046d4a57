"""Files of the first release verify, rank and regrade, and a correction explains what it moves."""

import shutil

import pytest

from runner.leaderboard.site import build_site
from runner.pipeline.verify import verify_results
from runner.results.corrections import CORRECTIONS, Correction, corrections_between, rules_of
from runner.suites import SUITES
from tests.demo_model import answer, write_spec
from tests.leaderboard.submissions import standings_of
from tests.results.runs import edit, save
from tests.scripted_server import ScriptedServer, chat, completion
from tests.support import ROOT, cli, read_results

pytestmark = pytest.mark.slow

V1 = ROOT / "tests" / "fixtures" / "v1"


def test_the_table_names_real_suites_and_skips_no_number():
    for suite in SUITES:
        numbers = {each.rules for each in CORRECTIONS if suite in each.suites}
        assert numbers == set(range(2, rules_of(suite) + 1))
    assert all(set(each.suites) <= SUITES.keys() and each.change.endswith(".") for each in CORRECTIONS)


def test_each_suite_has_its_own_numbers(monkeypatch):
    table = (Correction(2, ("a", "b"), "One."), Correction(3, ("a",), "Two."))
    monkeypatch.setattr("runner.results.corrections.CORRECTIONS", table)
    assert [rules_of(suite) for suite in "abc"] == [3, 2, 1]
    assert (corrections_between("a", 3, 2), corrections_between("b", 1, 3)) == ([table[1]], [table[0]])


def check_verifies_ranks_and_regrades(pool, old, tmp_path):
    assert read_results(old)["schema_version"] == 1
    assert cli("verify", old).returncode == 0
    build_site([old], tmp_path / "site", pool=pool)
    (table,) = standings_of(tmp_path / "site")["tables"]
    assert [row["verified"] for row in table["rows"]] == [True]
    assert cli("regrade", old, "--out", tmp_path / "new").returncode == 0
    before, after = read_results(old), read_results(tmp_path / "new")
    assert (after["schema_version"], after["grading_rules"]) == (3, 3)
    assert after["regraded_from"]["digest"] == before["digest"]
    for same in ("replies_digest", "request", "dataset"):
        assert after[same] == before[same]
    assert after["summary"]["pass_at"] == before["summary"]["pass_at"]
    assert after["protocol"]["prompts"] == before["protocol"]["prompts"]
    assert verify_results(tmp_path / "new", pool=pool).exit_status == 0


def test_a_released_run_on_own_tasks(pool, tmp_path):
    check_verifies_ranks_and_regrades(pool, V1 / "own", tmp_path)


@pytest.mark.parametrize("preset", ["chat", "paper", "lm-eval", "bigcode", "evalplus"])
def test_a_released_endpoint_run(released, pool, tmp_path, preset):
    api, shape = ("chat", chat) if preset == "chat" else ("completions", completion)
    with ScriptedServer(lambda request: shape(answer(request))) as server:
        spec = write_spec(tmp_path, server.url, {"api": api}, prompt=preset)
        assert released("run", spec, "--out", tmp_path / "old").returncode == 0
        check_verifies_ranks_and_regrades(pool, tmp_path / "old", tmp_path)
        asked = len(server.requests)
        assert cli("run", spec, "--out", tmp_path / "old").returncode == 0
        assert len(server.requests) == asked == 12


def test_a_released_plus_run(released, pool, shared, tmp_path):
    samples = shared / "generations" / "llama3-8b-plus.jsonl.gz"
    assert released("grade", samples, "--split", "prompt", "--out", tmp_path / "old").returncode == 0
    check_verifies_ranks_and_regrades(pool, tmp_path / "old", tmp_path)


def test_a_correction_explains_a_moved_verdict_and_regrade_settles_it(tmp_path):
    done = cli("verify", V1 / "end-token")
    assert done.returncode == 4
    for part in ("end tokens", "0.0% in the file, and 100.0% under today's rules", "mbpp-runner regrade"):
        assert part in done.stdout
    assert cli("regrade", V1 / "end-token", "--out", tmp_path).returncode == 0
    assert read_results(tmp_path)["summary"]["pass_at"] == {"1": 1.0}
    assert cli("verify", tmp_path).returncode == 0
    compared = cli("compare", V1 / "end-token", tmp_path)
    assert "Corrections" in compared.stdout and "end tokens" in compared.stdout


def forged(tmp_path, change):
    """The own-tasks fixture with its failing sample changed, and its figures made to match."""
    results = read_results(V1 / "own")
    failing = next(each for task in results["tasks"] for each in task["samples"] if not each["passed"])
    passing = next(each for task in results["tasks"] for each in task["samples"] if each["passed"])
    change(failing, passing)
    return save(tmp_path, results, recompute=True)


def claim_a_pass(failing, passing):
    failing.update(passed=True, status="passed")
    del failing["failure"]


def claim_a_pass_with_other_code(failing, passing):
    claim_a_pass(failing, passing)
    failing["code"] = passing["code"]


@pytest.mark.parametrize("change", [claim_a_pass, claim_a_pass_with_other_code])
def test_old_rules_never_excuse_a_forged_pass(tmp_path, change):
    assert cli("verify", forged(tmp_path, change)).returncode == 4


def test_old_rules_do_not_excuse_stored_code_that_contradicts_the_verdict(tmp_path):
    path = forged(tmp_path, lambda failing, passing: failing.update(code=passing["code"]))
    done = cli("verify", path)
    assert (done.returncode, "as it was extracted then" in done.stdout) == (4, True)


def test_under_old_rules_another_cause_of_failure_is_no_difference(tmp_path):
    assert cli("verify", forged(tmp_path, lambda failing, _: failing.update(status="crashed"))).returncode == 0


def test_old_rules_do_not_excuse_a_wrong_figure(tmp_path):
    path = shutil.copy(V1 / "own" / "results.json", tmp_path / "results.json")
    edit(path, lambda results: results["summary"]["pass_at"].update({"1": 0.99}))
    assert cli("verify", path).returncode == 1
    done = cli("regrade", path, "--out", tmp_path / "new")
    assert (done.returncode, "contradicts itself" in done.stderr) == (2, True)


@pytest.mark.parametrize("newer", [{"grading_rules": 999}, {"schema_version": 4}])
@pytest.mark.parametrize("command", ["verify", "regrade", "export", "compare"])
def test_a_newer_file_is_refused_with_advice(tmp_path, newer, command):
    path = shutil.copy(V1 / "own" / "results.json", tmp_path / "results.json")
    edit(path, lambda results: results.update(newer))
    more = {"regrade": ["--out", tmp_path / "new"], "compare": [path]}.get(command, [])
    done = cli(command, path, *more)
    assert (done.returncode, "Upgrade mbpp-runner" in done.stderr) == (2, True)


def test_regrading_in_place_keeps_the_old_file(tmp_path):
    shutil.copytree(V1 / "own", tmp_path, dirs_exist_ok=True)
    assert cli("regrade", tmp_path, "--out", tmp_path).returncode == 0
    assert (tmp_path / "results.json.old-1").read_bytes() == (V1 / "own" / "results.json").read_bytes()
