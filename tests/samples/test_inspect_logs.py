import json

import pytest

from runner.core.records import Reply
from runner.files.decoding import zipfile
from runner.samples import origin_of
from runner.samples.entries import Origin
from runner.spec.model import FileSpec
from tests.files.saved import refusal, save
from tests.samples.reading import DEMO, guess_dataset, read, texts, warnings


def sample(task_id, text="x", epoch=1, score="C", **others):
    output = {"choices": [{"message": {"content": text}, "stop_reason": "stop"}], "completion": text}
    return {"id": task_id, "epoch": epoch, "output": output, "scores": {"verify": {"value": score}}} | others


def header(ids, task="inspect_evals/mbpp", status="success", epochs=1, **others):
    spec = {"task": task, "model": "a/b", "dataset": {"sample_ids": ids}, "config": {"epochs": epochs}} | others
    return {"version": 2, "status": status, "eval": spec, "plan": {}}


def as_archive(folder, head, samples, head_name="header.json"):
    with zipfile.ZipFile(folder / "log.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        for each in reversed(samples):
            archive.writestr(f"samples/{each['id']}_epoch_{each['epoch']}.json", json.dumps(each))
        archive.writestr(head_name, json.dumps(head))
    return folder / "log.eval"


def as_document(folder, head, samples):
    return save(folder, json.dumps(head | {"samples": samples, "reductions": []}, indent=2), "log.json")


@pytest.fixture(params=[as_archive, as_document])
def log(request, tmp_path):
    return lambda head, samples: request.param(tmp_path, head, samples)


def test_epochs_are_samples_in_their_order_with_their_verdicts(log):
    samples = [sample(2, str(epoch), epoch, "CI"[epoch % 2]) for epoch in range(1, 12)]
    path = log(header([2], epochs=11), samples)
    assert [(reply.text, reply.source_passed) for _, reply in read(path)] == [
        (str(n), n % 2 == 0) for n in range(1, 12)
    ]
    assert guess_dataset(path) == guess_dataset(path.parent) == "mbpp-sanitized"
    assert origin_of(FileSpec(path)) == Origin("mbpp-sanitized", None, "a/b")


def test_a_reply_keeps_its_stop_reason_tokens_and_reasoning(log):
    content = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "attachment://f00"}]
    usage = {"input_tokens": 5, "input_tokens_cache_read": 2, "output_tokens": 9}
    output = {"model": "b", "choices": [{"message": {"content": content}, "stop_reason": "max_tokens"}], "usage": usage}
    [(_, reply)] = read(log(header([2]), [sample(2, output=output, attachments={"f00": "x = 1"}, scores=None)]))
    assert reply == Reply(
        "x = 1", finish_reason="max_tokens", model="b", prompt_tokens=7, completion_tokens=9, reasoning="Hm."
    )
    assert reply.truncated


def test_a_failed_request_is_left_out_but_a_reply_whose_scorer_failed_is_graded(log):
    failed = {"error": {"message": "Cancelled"}, "scores": {}}
    samples = [sample(2), sample(3, "y", **failed), sample(4, output={"choices": [], "completion": ""}, **failed)]
    path = log(header([2, 3, 4, 5], task="mbpp", status="cancelled"), samples)
    assert texts(path) == [(2, "x"), (3, "y")]
    assert "(status: cancelled) has replies for only 2 of its 4 samples" in warnings(path)[0]
    assert "holds no replies" in refusal(read, log(header([4]), samples[2:]))


def test_the_log_of_a_run_that_was_killed_has_no_header(tmp_path):
    start = {"version": 2, "eval": header([2, 3], task="mbpp", epochs=2)["eval"]}
    path = as_archive(tmp_path, start, [sample(2), sample(3), sample(2, epoch=2)], "_journal/start.json")
    assert "(status: started) has replies for only 3 of its 4 samples" in warnings(path)[0]
    assert "cut short" in refusal(read, save(tmp_path, path.read_bytes()[:-30], "cut.eval"))


def test_numbers_that_inspect_made_up_are_not_task_ids(log):
    asked = [sample(number, input=task.text) for number, task in enumerate(DEMO.tasks[4:6], 1)]
    assert texts(log(header([1, 2], task="my_mbpp"), asked)) == [(5, "x"), (6, "x")]
    assert texts(log(header([1], task="mine"), [sample(1, metadata={"task_id": 7})])) == [(7, "x")]
    assert "cannot be placed" in refusal(read, log(header([3], task="gsm8k"), [sample(3, input="What is 2 + 2?")]))


def test_a_log_names_a_dataset_of_ours_but_never_a_path(log):
    def origin(dataset, split):
        head = header([2], task="mbpp", metadata={"mbpp_runner": {"dataset": dataset, "split": split}})
        return origin_of(FileSpec(log(head, [sample(2)])))[:2]

    assert origin("mbpp", "prompt") == ("mbpp", "prompt")
    assert origin("humaneval", "prompt") == ("humaneval", None)
    assert origin("tasks.jsonl", "all") == (None, None)


def test_another_scorer_s_verdict_can_be_named(log):
    path = log(header([2]), [sample(2, scores={"a": {"value": "C"}, "b": {"value": 0}})])
    assert read(path)[0][1].source_passed is True
    assert read(path, verdict_field="scores.b.value")[0][1].source_passed is False


@pytest.mark.parametrize("output", [None, [], {"choices": [3], "usage": {"input_tokens": "many"}, "completion": 3}])
def test_an_output_of_another_shape_is_an_empty_reply(log, output):
    assert texts(log(header([2]), [sample(2, output=output, scores={"a": 1}, metadata=3)])) == [(2, "")]
