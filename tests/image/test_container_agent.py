"""The example that runs an agent in a container of its own."""

import json

import pytest

from runner.container.image import official_base, provide_base
from runner.spec.loading import load_spec
from tests.support import ROOT, cli, read_results, until

pytestmark = pytest.mark.image
EXAMPLE = ROOT / "examples" / "container-agent.yaml"


@pytest.fixture(scope="module")
def plain_python(engine):
    return provide_base(engine, official_base())


def test_the_agent_sees_an_empty_folder_and_no_network(plain_python, tmp_path):
    done = cli("run", EXAMPLE, "--out", tmp_path, env={"AGENT_IMAGE": plain_python})
    assert done.returncode == 0, done.stderr
    for task in read_results(tmp_path)["tasks"]:
        (sample,) = task["samples"]
        assert (sample["code"], sample["status"]) == ("# Your agent's answer goes here.\n", "error")
        assert sample["log"].startswith("files: [] network: ['lo'") and "eth" not in sample["log"]


def test_the_time_limit_ends_the_container(engine, plain_python, tmp_path):
    hangs = [*load_spec(EXAMPLE).agent.command[:-1], f"import time; time.sleep(600)  # {tmp_path}"]
    changes = (f"agent.command={json.dumps(hangs)}", "agent.timeout_seconds=5", "limit=1")
    done = cli(
        "run", EXAMPLE, "--out", tmp_path, *(f"--set={each}" for each in changes), env={"AGENT_IMAGE": plain_python}
    )
    assert (done.returncode, "ran out of time on 1 sample" in done.stdout) == (0, True)
    until(lambda: not any(str(tmp_path) in each["Command"] for each in engine.api.containers()), 30)
