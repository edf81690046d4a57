"""Oversized and malformed requests get a short refusal from a server that has 1 GB, and it goes on grading."""

import base64
import json
import pickle
import random
import resource
import socket
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from runner.service.middleware import HEAD_SECONDS
from tests.service.server import ONE, RIGHT, TOKEN, Server, sample

pytestmark = pytest.mark.slow

JSON = {"Content-Type": "application/json"}
ROUTES = ("/v1/grade", "/test_program", "/test_program_stdio")
# Just under the largest body.
SIZE = 16_000_000


def many(item, size=SIZE):
    return ",".join([item] * (size // (len(item) + 1)))


def keys(size=SIZE):
    return ",".join(f'"{number:x}":0' for number in range(min(size // 11, 900_000)))


def packed(value):
    return base64.b64encode(zlib.compress(pickle.dumps(value))).decode()


def with_task(task, count=1):
    return json.dumps({"samples": [sample(task=task)] * count})


def expanding_tasks():
    tests = packed(json.dumps([{"input": "0" * 15_000_000, "output": ""}] * 4))
    return json.dumps({"samples": [sample(task={"task_id": n, "private_test_cases": tests}) for n in range(150)]})


BODIES = {
    "empty samples": lambda: f'{{"samples":[{many("{}", 1_200_000)}]}}',
    "more empty samples": lambda: f'{{"samples":[{many("{}")}]}}',
    "numbers as samples": lambda: f'{{"samples":[{many("0")}]}}',
    "unknown keys": lambda: f'{{"samples":[],{keys()}}}',
    "unknown limits": lambda: f'{{"samples":[],"limits":{{{keys()}}}}}',
    "a long key": lambda: json.dumps({"samples": [], "k" * SIZE: 0}),
    "a long id": lambda: json.dumps({"samples": [{"task_id": "9" * SIZE, "solution": ""}]}),
    "a long dataset": lambda: json.dumps({"samples": [{"task_id": 1, "solution": ""}], "dataset": "d" * SIZE}),
    "numbers in a record": lambda: f'{{"samples":[{{"solution":"","record":{{"tests":[{many("0")}]}}}}]}}',
    "numbers as tests": lambda: f'{{"samples":[{{"solution":"","task":{{"tests":[{many("0")}]}}}}]}}',
    "many columns": lambda: f'{{"samples":[{{"solution":"","task":{{{keys()}}}}}]}}',
    "lists in JSON text": lambda: with_task({"input_output": f'{{"inputs":[{many("[]")}],"outputs":[]}}'}),
    "long tests": lambda: with_task({"test_list": [f"assert f() == [{many('0', 6_000_000)}]"]}),
    "long tests with a slip": lambda: with_task({"test_list": [f"assert f() == [{many('0', 990_000)}] +"]}, 15),
    "tests that expand": expanding_tasks,
    "a preamble for each": lambda: json.dumps({"samples": [sample()] * 1000, "preamble": "#" * 999_000}),
    "deep lists": lambda: "[" * SIZE,
    "one number": lambda: "1" * SIZE,
    "a long program": lambda: json.dumps({"program": "x" * SIZE, "tests": []}),
    "many tests": lambda: f'{{"program":"","tests":[{many("0")}]}}',
    "lists as tests": lambda: json.dumps({"program": "", "tests": f"[{many('[]')}]"}),
    "packed lists": lambda: json.dumps({"program": "", "tests": packed(f"[{many('[]', 60_000_000)}]")}),
    "packed numbers": lambda: json.dumps({"program": "", "tests": packed(f"[{many('1e1', 66_000_000)}]")}),
}


@pytest.fixture(scope="module")
def capped():
    with Server(workers=1) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        yield server
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        assert int(status.partition("VmHWM:")[2].split()[0]) < 800_000


def still_grades(server):
    return server.client.get("/health").status_code == 200 and server.statuses(sample()) == ["passed"]


@pytest.mark.parametrize("name", BODIES)
def test_a_large_wrong_body_gets_a_short_refusal(capped, name):
    body = BODIES[name]()
    for route in {'{"samples"': ROUTES[:1], '{"program"': ROUTES[1:]}.get(body[:10], ROUTES):
        answer = capped.client.post(route, content=body, headers=JSON)
        assert (answer.status_code in (400, 413, 422), len(answer.content) < 4000) == (True, True), answer.text[:300]
        assert "machine" not in answer.text
    assert still_grades(capped)


def test_many_large_bodies_at_once_take_turns(capped):
    body = BODIES["numbers as samples"]()
    with ThreadPoolExecutor(8) as threads:
        answers = [threads.submit(capped.client.post, ROUTES[0], content=body, headers=JSON) for _ in range(8)]
        assert still_grades(capped)
        assert [answer.result().status_code for answer in answers] == [413] * 8


def test_an_honest_request_with_any_one_value_blown_up_is_answered(capped):
    chance = random.Random(0)
    fillers = ("0", "[]", "{}", '""', "null", "1e9", '"assert 1"', '{"input":"","output":""}', "[[[[0]]]]")
    honest = {
        ROUTES[0]: {"samples": [{"task": ONE | {"limits": {"steps": 9}}, "solution": RIGHT}], "per_test": True},
        ROUTES[1]: {"program": RIGHT, "tests": ["assert f() == 1"], "max_execution_time": 1},
        ROUTES[2]: {"program": "print(1)", "tests": [{"input": "", "output": "1"}]},
    }
    for _ in range(30):
        route = chance.choice(ROUTES)
        holder = body = json.loads(json.dumps(honest[route]))
        while True:
            key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not isinstance(holder[key], dict | list) or chance.random() < 0.3:
                break
            holder = holder[key]
        holder[key] = "HERE"
        large = f"[{many(chance.choice(fillers), chance.choice((300_000, 2_000_000)))}]"
        text = json.dumps(body).replace('"HERE"', chance.choice((large, json.dumps(large))))
        answer = capped.client.post(route, content=text, headers=JSON)
        assert (answer.status_code < 500, len(answer.content) < 4000) == (True, True), (text[:200], answer.text[:300])
    assert still_grades(capped)


def connect(server):
    return socket.create_connection(("127.0.0.1", int(server.url.rpartition(":")[2])), timeout=20 * HEAD_SECONDS)


def is_closed(connection):
    try:
        return not connection.recv(1)
    except ConnectionError:
        return True


def test_connections_that_never_finish_their_headers_make_room_and_are_closed():
    with Server(token=TOKEN, workers=1, prefix=("prlimit", "--nofile=256:256")) as server, ExitStack() as stack:
        assert still_grades(server)
        for _ in range(400):
            last = stack.enter_context(connect(server))
            last.sendall(b"POST /v1/grade HTTP/1.1\r\nHost: x")
        with connect(server) as newcomer:
            newcomer.sendall(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n")
            assert newcomer.recv(12) == b"HTTP/1.1 200"
        assert server.statuses(sample("f = lambda: 2")) == ["wrong_answer"]
        assert is_closed(last)


def test_endless_headers_are_refused(capped):
    with connect(capped) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nX: " + b"x" * 70_000)
        assert connection.recv(12) == b"HTTP/1.1 400"
