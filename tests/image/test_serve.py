"""`serve` in the image, started with `docker run` and with Compose."""

import os

import pytest

from runner import Grader, InputError
from tests.image.support import Compose, command, until
from tests.service.server import TOKEN

pytestmark = pytest.mark.image

WHO = {"test_list": ["assert 0 not in who()"]}, "import os\ndef who():\n    return [os.getuid(), os.geteuid()]"
TRUNCATE = "HumanEval/2", "def truncate_number(number):\n    return number % 1.0\n"


def check_grading(container):
    url = "http://" + command("docker", "port", container, "8080").stdout.split()[0]
    with Grader(url=url, token=TOKEN, dataset="humaneval-plus") as grader:
        assert [verdict.status for verdict in grader.grade([WHO, TRUNCATE])] == ["passed", "passed"]
    with pytest.raises(InputError, match="token"):
        Grader(url=url, token="another").grade([WHO])


def test_docker_run_serves_with_a_token_and_stops_cleanly(engine, image):
    words = ["docker", "run", "--detach", "-p", "127.0.0.1::8080", "-e", "MBPP_RUNNER_TOKEN", image, "serve"]
    started = command(*words, env={**os.environ, "MBPP_RUNNER_TOKEN": TOKEN})
    container = engine.containers.get(started.stdout.strip())
    try:
        until(container.logs)
        assert b"Serving on http://0.0.0.0:8080" in container.logs()
        check_grading(container.id)
        container.stop(timeout=120)
        assert container.wait()["StatusCode"] == 0, container.logs()
    finally:
        container.remove(force=True)


def test_without_a_token_it_says_how_to_give_one(image):
    done = command("docker", "run", "--rm", image, "serve")
    assert (done.returncode, "-e MBPP_RUNNER_TOKEN" in done.stderr) == (2, True)


def test_the_compose_service_becomes_healthy(engine, image, folder):
    with Compose(image, folder, "--profile", "serve") as compose:
        done = compose("up", "-d", "serve", MBPP_RUNNER_TOKEN=TOKEN, MBPP_RUNNER_PORT="0")
        assert done.returncode == 0, done.stderr
        [container] = compose.containers("serve")
        until(lambda: engine.containers.get(container).health != "starting")
        assert engine.containers.get(container).health == "healthy"
        check_grading(container)
