import json

import pytest

from runner.core.records import Reply
from runner.samples import recognise_dataset
from runner.spec.model import FileSpec
from runner.suites import CATALOGUE
from tests.files.saved import lines, refusal, save
from tests.samples.reading import dataset, guess_dataset, read, texts, warnings

SANITIZED_TEST = sorted(each for each in CATALOGUE["mbpp-sanitized"].ids if 11 <= each <= 510)
PLUS = sorted(CATALOGUE["mbpp-plus"].ids)
OLD_PLUS = sorted(CATALOGUE["mbpp-plus"].ids | CATALOGUE["mbpp-plus"].dropped_ids)


def samples(folder, ids, spelling="{}", field="solution", **others):
    return save(folder, lines({"task_id": spelling.format(each), field: "x"} | others for each in ids))


def recognised(path, **options):
    found = recognise_dataset(FileSpec(path, **options))
    return found.name, list(found.rivals)


@pytest.mark.parametrize(
    ("ids", "form", "name", "rivals"),
    [
        (range(11, 511), {}, "mbpp", []),
        (range(11, 511), {"spelling": "Mbpp/{}"}, "mbpp", []),
        (range(11, 16), {}, "mbpp", []),
        ([11, 12, 14], {}, "mbpp", ["mbpp-sanitized", "mbpp-plus"]),
        ([11, 12, 14], {"spelling": "Mbpp/{}"}, "mbpp-plus", ["mbpp", "mbpp-sanitized"]),
        (SANITIZED_TEST, {}, "mbpp-sanitized", []),
        (SANITIZED_TEST, {"spelling": "Mbpp/{}"}, "mbpp-sanitized", []),
        (SANITIZED_TEST, {"dataset": "mbpp", "model": "m"}, "mbpp-sanitized", []),
        (SANITIZED_TEST[:50], {"spelling": "mbpp_{}_f"}, "mbpp-sanitized", []),
        (SANITIZED_TEST[::5], {}, "mbpp-sanitized", []),
        (PLUS, {}, "mbpp-plus", []),
        (OLD_PLUS, {"spelling": "Mbpp/{}"}, "mbpp-plus", []),
        (PLUS[:300], {"spelling": "Mbpp/{}", "dataset": "mbpp"}, "mbpp", []),
        (PLUS, {"spelling": "Mbpp/{}", "dataset": "mbpp"}, "mbpp", ["mbpp-plus"]),
        (SANITIZED_TEST, {"dataset": "mbpp"}, "mbpp-sanitized", []),
        ([11], {"test": "def is_floats(x): ..."}, "mbpp-plus", []),
        ([11], {"dataset_name": "mbpp_sanitized"}, "mbpp-sanitized", []),
        ([1], {"spelling": "Mbpp/{}", "dataset": "demo"}, "demo", []),
        (range(164), {"spelling": "HumanEval/{}", "field": "completion"}, "humaneval", []),
        (range(3), {"spelling": "HumanEval/{}", "field": "response"}, "humaneval", []),
        (range(3), {"spelling": "HumanEval_{}_f"}, "humaneval", []),
        (range(164), {"spelling": "HumanEval/{}"}, "humaneval-plus", []),
        (range(164), {"spelling": "HumanEval/{}", "prompt": "x"}, "humaneval", []),
        (range(164), {}, "humaneval", []),
        (range(100), {}, "humaneval", ["the row numbers of mbpp"]),
    ],
)
def test_ids_decide_with_nothing_in_the_cache(tmp_path, monkeypatch, ids, form, name, rivals):
    monkeypatch.setenv("MBPP_RUNNER_DATA", str(tmp_path / "empty"))
    assert recognised(samples(tmp_path, ids, **form)) == (name, rivals)
    assert not (tmp_path / "empty").exists()


def test_an_export_of_own_tasks_is_not_taken_for_mbpp(tmp_path):
    assert "--dataset" in refusal(guess_dataset, samples(tmp_path, [11], "Mbpp/{}", dataset="my-tasks"))


@pytest.mark.parametrize("name", ["mbpp", "mbpp-sanitized"])
@pytest.mark.parametrize("ids", [(11, 14, 101), SANITIZED_TEST], ids=["few", "all"])
def test_the_tests_that_rows_quote_count_before_their_ids(shared, tmp_path, name, ids):
    tasks = [task for task in dataset(name).tasks if task.task_id in ids]
    path = save(tmp_path, lines({"task_id": t.task_id, "test_list": t.tests, "completion": "x"} for t in tasks))
    assert recognised(path) == (name, [])
    other = "mbpp" if name == "mbpp-sanitized" else "mbpp-sanitized"
    assert warnings(path, dataset(name)) == []
    assert f"--dataset {name}," in warnings(path, dataset(other))[0]


def test_a_named_dataset_is_doubted_only_if_another_fits_better(shared, tmp_path):
    assert warnings(samples(tmp_path, [11, 12, 14]), dataset("mbpp")) == []
    assert warnings(samples(tmp_path, range(164), "HumanEval/{}"), dataset("humaneval")) == []
    assert "--dataset mbpp-sanitized" in warnings(samples(tmp_path, SANITIZED_TEST), dataset("mbpp"))[0]
    assert "--dataset mbpp-plus" in warnings(samples(tmp_path, PLUS, "Mbpp/{}"), dataset("mbpp"))[0]
    assert "all except 1 task" in warnings(samples(tmp_path, [*SANITIZED_TEST, 13]), dataset("mbpp"))[0]


def test_tasks_that_mbpp_plus_dropped_are_left_out_with_a_notice(shared, tmp_path):
    path = samples(tmp_path, OLD_PLUS, "Mbpp/{}")
    assert [task_id for task_id, _ in read(path, dataset("mbpp-plus"))] == PLUS
    [notice] = warnings(path, dataset("mbpp-plus"))
    assert "21 tasks that only MBPP+ v0.1.0 had" in notice
    assert "no samples remain" in refusal(warnings, samples(tmp_path, [83]), dataset("mbpp-plus"))


@pytest.mark.parametrize("ids", [PLUS, OLD_PLUS], ids=["v0.2.0", "v0.1.0"])
def test_bigcode_asks_mbpp_plus_with_the_sanitized_set_s_asserts(shared, tmp_path, ids):
    tasks = [task for task in dataset("mbpp-sanitized").tasks if task.task_id in ids]
    path = save(tmp_path, json.dumps([[f'"""\n{task.text}\n{task.tests[0]}\n"""\npass'] for task in tasks]))
    assert recognised(path) == ("mbpp-plus", [])
    assert [task_id for task_id, _ in read(path, dataset("mbpp-plus"))] == PLUS


@pytest.mark.slow
def test_real_files_are_recognised_without_a_warning(shared):
    others = {
        "llama3-8b-plus.jsonl.gz": "mbpp-plus",
        "llama3-8b-humaneval-plus.jsonl.gz": "humaneval-plus",
        "humaneval-completions.jsonl.gz": "humaneval",
    }
    for path in (shared / "generations").glob("*.json*"):
        name = others.get(path.name, "mbpp")
        assert (recognised(path), warnings(path, dataset(name))) == ((name, []), []), path.name


def test_human_eval_s_completions_follow_the_task_s_prompt(shared, tmp_path):
    task = dataset("humaneval").tasks[0]
    path = save(tmp_path, lines([{"task_id": task.task_id, "prompt": "def other():\n", "completion": "    return 1"}]))
    assert read(path, dataset("humaneval")) == [(task.task_id, Reply(task.text + "    return 1", raw=False))]


@pytest.mark.parametrize("saved", [str.strip, lambda prompt: prompt.encode("ascii", "ignore").decode()])
def test_bigcode_on_humaneval(shared, tmp_path, saved):
    tasks = dataset("humaneval").tasks
    programs = [[saved(task.text) + body for body in ("\n    pass\ndef add(): pass", "\n    pass")] for task in tasks]
    path = save(tmp_path, json.dumps(programs))
    assert recognised(path) == ("humaneval", [])
    expected = [(task.task_id, program) for task, row in zip(tasks, programs, strict=True) for program in row]
    assert texts(path, dataset("humaneval")) == expected


@pytest.mark.parametrize(
    ("sent", "reply", "stored"),
    [
        ("{}", "    return 1", Reply("{}    return 1", raw=False)),
        ("Here:\n```python\n{}\n", "    return 1\n```\nDone.", Reply("{}    return 1\n", raw=False)),
        ("Here:\n```python\n{}\n", "Sure.\n```python\nx\n```", Reply("Sure.\n```python\nx\n```")),
        ("<user>{}<assistant>", "def f(): pass", Reply("def f(): pass")),
    ],
    ids=["base", "instruct", "answers-afresh", "chat-template"],
)
@pytest.mark.parametrize(
    ("test", "name"), [("def check(f): ...", "humaneval"), ("def is_floats(x):", "humaneval-plus")]
)
def test_lm_eval_on_humaneval(shared, tmp_path, sent, reply, stored, test, name):
    task = dataset("humaneval").tasks[0]
    doc = {"task_id": task.task_id, "prompt": task.text, "entry_point": task.entry_point, "test": test}
    arguments = {"gen_args_0": {"arg_0": sent.format(task.text), "arg_1": {"until": ["```"]}}}
    path = save(tmp_path, lines([{"doc_id": 0, "doc": doc, "arguments": arguments, "resps": [[reply]]}]))
    assert recognised(path) == (name, [])
    assert read(path, dataset("humaneval")) == [(task.task_id, Reply(stored.text.format(task.text), stored.raw))]


def test_lm_eval_s_continuation_is_a_raw_reply_on_request_and_is_never_the_wrong_field(shared, tmp_path):
    task = dataset("humaneval").tasks[23]
    body = task.code.removeprefix(task.text)
    doc = {"task_id": task.task_id, "prompt": task.text, "entry_point": task.entry_point, "canonical_solution": body}
    path = save(tmp_path, lines([{"doc": doc, "arguments": [[task.text, {}]], "resps": [[body]]}]))
    assert read(path, dataset("humaneval"), extract=True) == [(task.task_id, Reply(body))]
    assert warnings(path, dataset("humaneval")) == []
    assert warnings(save(tmp_path, lines([doc | {"completion": body}])), dataset("humaneval")) == []
