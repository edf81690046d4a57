"""The Ray back end, on compose.yaml's cluster. Ray runs only in containers that have no route out."""

from contextlib import contextmanager
from datetime import datetime

import pytest

from runner.suites import load_dataset
from tests.image.support import DEMO, LOCKED, OWNER, Compose, in_image, owners, results_of, until
from tests.support import read_results, write_jsonl

pytestmark = pytest.mark.image

# Long enough that the run is still going when a container is killed, on any machine.
SAMPLES = 800
SLOW = "\nfor _ in range(30_000): pass"

TOKEN = {"RAY_AUTH_TOKEN_PATH": "/run/ray/token"}


class Cluster:
    def __init__(self, engine, image, compose):
        self.engine, self.image, self.compose = engine, image, compose
        self.network = f"{compose.project}_cluster"

    def start(self):
        """Bring the head and both workers up, or back."""
        done = self.compose("up", "--detach", "head", "worker")
        assert done.returncode == 0, done.stderr
        [self.head], self.workers = (
            [self.engine.containers.get(each) for each in self.compose.containers(name)] for name in ("head", "worker")
        )
        assert len(self.workers) == 2
        assert self.engine.networks.get(self.network).attrs["Internal"]
        for worker in self.workers:
            until(lambda worker=worker: has_joined(worker))

    @contextmanager
    def container(self, *words, volumes=(), **options):
        """One more container in the cluster's network, with its token."""
        options.setdefault("environment", TOKEN)
        options["volumes"] = [*volumes, f"{self.compose.project}_token:/run/ray:ro"]
        container = self.engine.containers.run(self.image, words, network=self.network, detach=True, **options)
        try:
            yield container
        finally:
            container.remove(force=True)

    def grading(self, folder, **options):
        words = ["grade", "samples.jsonl", "--dataset=demo", "--out=out", "--ray=head:6379", "--workers=1"]
        return self.container(*words, volumes=[f"{folder}:/data"], read_only=True, **options)


def has_joined(node):
    return b"Ray runtime started" in node.logs(since=started_at(node))


def started_at(container):
    container.reload()
    return datetime.fromisoformat(container.attrs["State"]["StartedAt"]).timestamp()


# Every sample is a new process, so the last process id tells how many have been graded.
WATCH_PIDS = """
import time
def last(): return int(open("/proc/loadavg").read().split()[-1])
first, deadline = last(), time.time() + 180
while last() < first + 100:
    assert time.time() < deadline
    time.sleep(0.02)
"""


def wait_until_grading(node):
    until(lambda: "runner.sandbox" in str(node.top()))
    assert node.exec_run(["python", "-c", WATCH_PIDS]).exit_code == 0


@pytest.fixture(scope="module")
def project(engine, image, tmp_path_factory):
    with Compose(image, tmp_path_factory.mktemp("unused"), "--profile", "cluster") as compose:
        yield Cluster(engine, image, compose)


@pytest.fixture
def cluster(project):
    project.start()
    return project


def graded_alone(image, folder, count):
    """Write distinct samples, right and wrong, and return their results on one machine."""
    tasks = load_dataset("demo").tasks
    pairs = [(tasks[n % len(tasks)], tasks[(n + (n % 7 == 0)) % len(tasks)]) for n in range(count)]
    rows = [{"task_id": task.task_id, "solution": f"{by.code}{SLOW}  # {n}"} for n, (task, by) in enumerate(pairs)]
    write_jsonl(folder / "samples.jsonl", rows)
    done = in_image(image, folder, "grade", "samples.jsonl", "--dataset=demo", "--out=alone")
    results = results_of(done, folder / "alone")
    assert 0 < results["summary"]["pass_at"]["1"] < 1
    return results


def test_the_cluster_gives_the_digest_of_one_machine(cluster, image, folder):
    single = graded_alone(image, folder, 150)
    words = ["grade", "samples.jsonl", "--dataset=demo", "--out=out", "--ray=head:6379"]
    done = cluster.compose("run", "--rm", "cluster", *words, MBPP_RUNNER_FOLDER=str(folder))
    results = results_of(done, folder / "out")
    assert (results["digest"], results["environment"]) == (single["digest"], single["environment"])
    assert results["tasks"] == single["tasks"]
    assert owners(folder / "out") == {OWNER}


ASK_THE_SERVER = """
from runner import Grader
task = {"test_list": ["assert f(1) == 1", "assert f(2) == 1"]}
batch = [(task, f"f = lambda n: n  # {number}") for number in range(200)]
print({tuple(verdict.tests) for verdict in Grader(url="http://127.0.0.1:8080").grade(batch, per_test=True)})
"""


def test_it_can_grade_behind_serve(cluster):
    with cluster.container("serve", "--host=127.0.0.1", "--ray=head:6379", "--workers=1", read_only=True) as server:
        until(server.logs)
        assert b"Serving on" in server.logs()
        assert server.exec_run(["python", "-c", ASK_THE_SERVER]).output.strip() == b"{(True, False)}"
        server.stop()


ON_LOOPBACK = """
python -m runner.cluster head --ip 127.0.0.1 >/dev/null &
python -m runner.cluster worker 127.0.0.1:6379 >/tmp/worker.log &
until grep -q "runtime started" /tmp/worker.log; do kill -0 $! && sleep 0.1 || exit 1; done
mbpp-runner run spec.yaml --ray 127.0.0.1:6379 --out /tmp/joined >&2
mbpp-runner verify /tmp/joined --ray auto >&2
cat /proc/net/snmp
"""


def test_ray_tries_to_reach_nothing_outside(image, folder):
    """With no network but loopback, the kernel counts every attempt on another address, even a name look-up."""
    (folder / "spec.yaml").write_text(DEMO)
    flags = [*LOCKED, "--tmpfs", "/tmp", "--env", "RAY_AUTH_TOKEN=test", "--entrypoint", "sh"]
    done = in_image(image, folder, "-ec", ON_LOOPBACK, flags=flags)
    assert done.returncode == 0, done.stderr
    names, values = (line.split() for line in done.stdout.splitlines() if line.startswith("Ip:"))
    assert dict(zip(names, values, strict=True))["OutNoRoutes"] == "0"


def test_a_node_that_differs_is_refused(cluster, folder):
    (folder / "samples.jsonl").write_text('{"task_id": 1, "solution": "x = 1"}\n')
    shell = "(cd /opt/venv/lib/*/site-packages && mv sympy-* sympy-0.1.dist-info)"
    shell += " && exec python -m runner.cluster worker head:6379"
    with cluster.container(shell, entrypoint=["sh", "-c"], hostname="odd-one") as odd:
        until(lambda: has_joined(odd))
        with cluster.grading(folder) as run:
            assert run.wait()["StatusCode"] == 4
            said = " ".join(run.logs().decode().split())
        odd.stop()
    assert "odd-one" in said
    assert "libraries.sympy is 0.1 there" in said
    assert not (folder / "out" / "results.json").exists()


def test_a_wrong_token_is_named(cluster, folder):
    (folder / "samples.jsonl").write_text('{"task_id": 1, "solution": "x = 1"}\n')
    with cluster.grading(folder, environment={"RAY_AUTH_TOKEN": "not-the-one"}) as run:
        assert run.wait()["StatusCode"] == 4
        assert b"token" in run.logs()
        assert b"not-the-one" not in run.logs()


SLOW_FIRST = """
from concurrent.futures import wait
from runner import Limits, Task
from runner.workers.cluster.pool import RayPool

task = Task(1, "", ("assert f() == 1",))
with RayPool("head:6379", 1) as pool:
    endless = pool.submit(task, "while True: pass", Limits(steps=10**15, cpu_seconds=3600))
    quick = [pool.submit(task, f"def f(): return 1  # {n}", Limits()) for n in range(100)]
    wait(quick, 120)
    print(pool.workers, sum(future.done() and future.result().passed for future in quick), endless.done())
"""


def test_one_slow_sample_does_not_hold_up_the_rest(cluster):
    with cluster.container(SLOW_FIRST, entrypoint=["python", "-c"]) as run:
        run.wait()
        assert run.logs().decode().split() == ["2", "100", "False"]
    until(lambda: not any("runner.sandbox" in str(worker.top()) for worker in cluster.workers))


def test_a_killed_workers_samples_are_graded_again(cluster, image, folder):
    single = graded_alone(image, folder, SAMPLES)
    with cluster.grading(folder) as run:
        wait_until_grading(cluster.workers[0])
        cluster.workers[0].kill()
        assert not (folder / "out" / "results.json").exists()
        assert run.wait()["StatusCode"] == 0, run.logs()
    assert read_results(folder / "out")["digest"] == single["digest"]


@pytest.mark.parametrize(("lost", "message"), [("workers", b"lost all"), ("head", b"no longer answers")])
def test_losing_the_cluster_leaves_the_run_incomplete(cluster, folder, lost, message):
    # Nodes go on without their head for a while, so the work must be such that they cannot finish it.
    write_jsonl(folder / "samples.jsonl", [{"task_id": 1, "solution": "while True: pass"}])
    limits = "sandbox: {steps: 1000000000000, cpu_seconds: 3600}"
    (folder / "spec.yaml").write_text(f"dataset: demo\nagent: {{file: samples.jsonl}}\nray: head:6379\n{limits}\n")
    options = {"volumes": [f"{folder}:/data"], "environment": TOKEN | {"MBPP_RUNNER_RAY_PATIENCE": "5"}}
    with cluster.container("run", "spec.yaml", "--workers=1", **options) as run:
        until(lambda: b"0/1" in run.logs())
        for node in cluster.workers if lost == "workers" else [cluster.head]:
            node.kill()
        assert run.wait()["StatusCode"] == 3, run.logs()
        assert message in run.logs()
    # Workers do not join a new head.
    cluster.compose("kill", "worker")


@pytest.mark.parametrize(
    ("address", "message"), [("127.0.0.1:6379", "No Ray head answers at 127.0.0.1:6379"), ("auto", "Cannot join")]
)
def test_an_address_with_no_cluster(image, folder, address, message):
    (folder / "spec.yaml").write_text(DEMO)
    done = in_image(
        image, folder, "run", "spec.yaml", "--ray", address, flags=[*LOCKED, "--env=MBPP_RUNNER_RAY_PATIENCE=1"]
    )
    assert done.returncode == 4
    assert message in done.stderr
