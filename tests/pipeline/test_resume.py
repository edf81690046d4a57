"""A reply that has arrived is never lost, asked for again, or mixed with another run's."""

import json
import random
import signal
import subprocess
import threading
from collections import Counter

import pytest

from runner.agents.http.endpoint import Endpoint
from runner.core.errors import InputError
from runner.core.log import Progress
from runner.pipeline.agent_source import AgentSource
from runner.pipeline.benchmark import Benchmark
from runner.pipeline.run import Options, score
from runner.spec.loading import load_spec
from tests.agents.http.providers import Answer
from tests.demo_model import answer, task_in, write_spec
from tests.scripted_server import ScriptedServer, Stream, error
from tests.support import COMMAND, cli, read_results, write_jsonl

pytestmark = pytest.mark.slow

CONCURRENCY = 3


@pytest.fixture
def server():
    with ScriptedServer(answer) as server:
        yield server


def run(folder, *flags, status=0, **options):
    done = cli("run", "spec.yaml", "--out", "out", "--workers", 1, *flags, cwd=folder, **options)
    assert done.returncode == status, done.stderr
    return done


def run_here(folder, pool, **options):
    """As `run`, in this process and on the shared workers. Returns the head of the results."""
    spec = load_spec(folder / "spec.yaml")
    with Endpoint(spec.agent) as agent:
        source = AgentSource(Benchmark(spec), agent, Progress())
        return score(source, pool, folder / "out", Options(**options), Progress()).head


def start(folder):
    return subprocess.Popen(
        [*COMMAND, "run", "spec.yaml", "--out", "out", "--workers", "1"], cwd=folder, stderr=subprocess.PIPE, text=True
    )


def unbroken_digest(folder, pool, **settings):
    folder.mkdir()
    with ScriptedServer(answer) as server:
        write_spec(folder, server.url, **settings)
        return run_here(folder, pool).digest


def stored(folder):
    lines = (folder / "out" / "journal.jsonl").read_text().split("\n")[1:-1]
    return {json.loads(line)["seed"] for line in lines}


def test_a_run_killed_at_random_points_ends_with_the_same_digest(tmp_path, server, pool):
    write_spec(tmp_path, server.url, samples=10)
    chance, kills = random.Random(4), [signal.SIGKILL] * 2 + [signal.SIGINT, signal.SIGTERM]
    for number in kills:
        known, first = stored(tmp_path) if server.requests else set(), len(server.requests)
        point, reached, ended = first + chance.randint(1, 14), threading.Event(), threading.Event()

        def script(request, point=point, reached=reached, ended=ended):
            if request.number >= point:
                reached.set()
            if request.number > point:
                ended.wait(60)
            return answer(request)

        server.script = script
        with start(tmp_path) as process:
            assert reached.wait(60)
            process.send_signal(number)
            assert "Traceback" not in process.stderr.read()
            assert process.wait() == (-number if number == signal.SIGKILL else 130)
        ended.set()
        asked = {request.body["seed"] for request in server.requests[first:]}
        assert not asked & known
        assert len(asked - stored(tmp_path)) <= CONCURRENCY
    server.script = answer
    run_here(tmp_path, pool)
    assert len(server.requests) <= 120 + CONCURRENCY * len(kills)
    assert read_results(tmp_path / "out")["digest"] == unbroken_digest(tmp_path / "whole", pool, samples=10)


def test_a_kill_in_mid_stream_loses_no_finished_reply_and_keeps_no_partial_one(tmp_path, server, pool):
    half_sent = threading.Semaphore(0)

    def stalling(request):
        events = Answer(answer(request)).events("chat")
        yield from events[:-3]
        if request.number >= 5:
            half_sent.release()
            server.closing.wait()
        yield from events[-3:]

    server.script = lambda request: Stream(stalling(request))
    write_spec(tmp_path, server.url, {"stream": True})
    with start(tmp_path) as process:
        assert all(half_sent.acquire(timeout=60) for _ in range(CONCURRENCY))
        process.kill()
    assert stored(tmp_path) == {request.body["seed"] for request in server.requests[:5]}
    server.script = lambda request: Answer(answer(request)).to(request)
    run_here(tmp_path, pool)
    assert len(server.requests) == 12 + CONCURRENCY
    assert read_results(tmp_path / "out")["digest"] == unbroken_digest(tmp_path / "whole", pool)


@pytest.mark.parametrize("room", [2000, 20_000])
def test_a_full_disk_loses_nothing(tmp_path, server, pool, room):
    # A limit on file size fails writes as a full disk does, and needs no privilege.
    write_spec(tmp_path, server.url, samples=4)
    done = run(tmp_path, status=3, prefix=("prlimit", f"--fsize={room}:unlimited"))
    assert "Free some space" in done.stderr
    run_here(tmp_path, pool)
    assert len(server.requests) <= 48 + CONCURRENCY
    assert read_results(tmp_path / "out")["digest"] == unbroken_digest(tmp_path / "whole", pool, samples=4)


def test_a_torn_or_damaged_line_costs_only_its_own_reply(tmp_path, server, pool):
    write_spec(tmp_path, server.url)
    run_here(tmp_path, pool)
    digest, journal = read_results(tmp_path / "out")["digest"], tmp_path / "out" / "journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    lines[3], lines[4] = b"\0\xff\n", lines[4].replace(b'"raw": true', b'"raw": 7')
    journal.write_bytes(b"".join(lines)[:-9])
    assert "2 damaged lines" in run(tmp_path).stderr
    assert (len(server.requests), read_results(tmp_path / "out")["digest"]) == (12 + 3, digest)


def test_a_failed_request_leaves_the_run_incomplete_and_is_not_scored(tmp_path, server, pool):
    write_spec(tmp_path, server.url)
    server.script = lambda request: error(500, "down") if task_in(request.prompt).task_id == 5 else answer(request)
    done = run(tmp_path, status=3)
    results = read_results(tmp_path / "out")
    assert "task 5" in done.stderr and "pass@1" not in done.stdout
    assert (results["summary"]["complete"], 5 in [task["task_id"] for task in results["tasks"]]) == (False, False)
    assert cli("verify", tmp_path / "out").returncode == 0
    server.script = answer
    run_here(tmp_path, pool)
    assert (len(server.requests), read_results(tmp_path / "out")["summary"]["complete"]) == (13, True)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"agent": {"model": "other"}}, "model"),
        ({"agent": {"temperature": 0.7}}, "temperature"),
        ({"prompt": "paper"}, "prompt"),
        ({"prompt": {"system": "Be brief."}}, "system"),
        ({"seed": 1}, "seed"),
    ],
)
def test_other_settings_never_get_the_old_replies(tmp_path, server, pool, change, named):
    write_spec(tmp_path, server.url)
    run_here(tmp_path, pool)
    old = (tmp_path / "out" / "journal.jsonl").read_bytes()
    write_spec(tmp_path, server.url, **change)
    with pytest.raises(InputError, match=named):
        run_here(tmp_path, pool)
    assert len(server.requests) == 12
    run(tmp_path, "--fresh") if named == "model" else run_here(tmp_path, pool, fresh=True)
    assert (len(server.requests), (tmp_path / "out" / "journal.jsonl.old-1").read_bytes()) == (24, old)


def test_a_moved_server_resumes_only_on_the_users_word(tmp_path, server, pool):
    write_spec(tmp_path, server.url, limit=5)
    run_here(tmp_path, pool)
    with ScriptedServer(answer) as moved:
        write_spec(tmp_path, moved.url)
        assert "--same-model" in run(tmp_path, status=2).stderr
        run(tmp_path, "--same-model")
        run_here(tmp_path, pool)
        assert len(moved.requests) == 7


def test_a_query_may_choose_the_model_but_a_key_in_it_may_change(tmp_path, server, pool):
    for key in ("first-key-1", "other-key-2"):
        write_spec(tmp_path, f"{server.url}?agent=a&api_key={key}", limit=1)
        run_here(tmp_path, pool)
    write_spec(tmp_path, f"{server.url}?agent=b", limit=1)
    with pytest.raises(InputError, match="endpoint was"):
        run_here(tmp_path, pool)
    assert len(server.requests) == 1


def test_new_limits_and_more_samples_reuse_the_replies(tmp_path, server, pool):
    write_spec(tmp_path, server.url)
    run_here(tmp_path, pool)
    before = read_results(tmp_path / "out")
    write_spec(tmp_path, server.url, {"concurrency": 1}, sandbox={"steps": 777_777}, samples=2)
    run_here(tmp_path, pool)
    assert read_results(tmp_path / "out")["protocol"]["grading"] != before["protocol"]["grading"]
    assert set(Counter(request.body["seed"] for request in server.requests).values()) == {1}
    assert len(server.requests) == 24


def test_an_edited_task_or_samples_file_is_not_answered_from_before(tmp_path, server, pool):
    server.script = lambda request: "f = lambda: 1"
    rows = [{"task_id": n, "text": f"Task {n}.", "test_list": ["assert f() == 1"]} for n in (1, 2)]
    write_spec(tmp_path, server.url, dataset={"path": "tasks.jsonl"})
    for text in ("First.", "Second."):
        write_jsonl(tmp_path / "tasks.jsonl", [rows[0], {**rows[1], "text": text}])
        run_here(tmp_path, pool)
    assert len(server.requests) == 3
    for value in (1, 0):
        write_jsonl(tmp_path / "s.jsonl", [{"task_id": 1, "solution": f"f = lambda: {value}"}])
        cli("grade", "s.jsonl", "--dataset", "tasks.jsonl", "--out", "graded", cwd=tmp_path)
        assert read_results(tmp_path / "graded")["summary"]["pass_at"] == {"1": value}


def test_two_runs_cannot_share_a_folder(tmp_path, server):
    asked, release = threading.Event(), threading.Event()
    server.script = lambda request: asked.set() or (release.wait(60) and answer(request))
    write_spec(tmp_path, server.url)
    with start(tmp_path) as first:
        assert asked.wait(60)
        second = cli("run", "spec.yaml", "--out", "out", cwd=tmp_path)
        release.set()
        assert (first.wait(), second.returncode, len(server.requests)) == (0, 2, 12)
    assert "Another run" in second.stderr
