"""`verify --original`. No test here pays for a full build: each image starts from today's."""

import json
import subprocess
import sys
import uuid

import pytest

from runner.container.image import identity
from runner.core import source
from tests.image.support import DEMO, command, commit_all, copy_source, in_image, results_of, succeed
from tests.released import COMMITS
from tests.results.runs import save
from tests.scripted_server import ScriptedServer
from tests.support import ROOT, cli, missing, read_results

pytestmark = pytest.mark.image

# Each release's commit, and the hash that its real image records.
RELEASES = {
    "0.1.0": (
        COMMITS["0.1.0"],
        "cfb3a22acd27ce8b1b372984d35311a4f7840301a40b8c02539d196b396325bf",
    ),
    "0.2.0": (
        COMMITS["0.2.0"],
        "0b226d56afb4726e57497dd2cc3d191f2ed5e6c6971e1c9c947ffcc1cc1be90d",
    ),
}
INSTALL_RELEASE = (
    "cd /opt/mbpp-runner && rm -r runner schemas /etc/mbpp-runner/* && tar x "
    "&& python -m runner.container.identity {base}"
)


@pytest.fixture
def derive(engine, image):
    """Makes an image from today's by a shell script, which is quicker than a build, and removes it after the test."""
    name = f"mbpp-runner-test-{uuid.uuid4().hex}"

    def derive(script, data, source_label):
        words = ["docker", "run", "-i", "--name", name, "--entrypoint", "sh", image, "-ec", script]
        subprocess.run(words, input=data, check=True)
        entry_point = json.dumps(engine.images.get(image).attrs["Config"]["Entrypoint"])
        changes = [f"ENTRYPOINT {entry_point}", f'LABEL mbpp-runner.source="{source_label}"']
        succeed("docker", "commit", *(f"--change={change}" for change in changes), name, name)
        return name

    yield derive
    command("docker", "rm", name)
    command("docker", "rmi", name)


@pytest.mark.parametrize("version", RELEASES)
def test_a_release_s_results_are_verified_in_its_image(engine, image, folder, derive, version):
    commit, source_hash = RELEASES[version]
    archive = source.git("archive", commit, *source.SOURCE_PATHS) or missing("the history is not in this checkout")
    # The release's own source, on today's libraries.
    released = derive(INSTALL_RELEASE.format(base=identity(engine, image)["base"]), archive, "")
    (folder / "spec.yaml").write_text(DEMO)
    results = results_of(in_image(released, folder, "run", "spec.yaml"), folder / "results" / "demo")
    assert (results["environment"]["runner"], results["environment"]["image"]["source"]) == (version, source_hash)

    done = cli("verify", folder / "results" / "demo", "--original", "--expect", results["digest"])
    assert (done.returncode, "Building" in done.stderr) == (0, False), done.stderr
    # Today's grader would speak of the file's older rules.
    assert ("the extracted code, every verdict" in done.stdout, "rules" in done.stdout) == (True, False)

    done = cli("run", "spec.yaml", "--docker", "--fresh", cwd=folder, env={"MBPP_RUNNER_IMAGE": released})
    assert results_of(done, folder / "results" / "demo")["digest"] == results["digest"]
    assert f"holds mbpp-runner {version}" in done.stderr


def test_an_earlier_commit_is_built_from_the_clone_with_no_expected_value_computed(engine, only_builder, tmp_path):
    clone = copy_source(tmp_path / "clone")
    edited = clone / "runner" / "cli" / "verify.py"
    today = edited.read_text()
    edited.write_text(today.replace("This does not prove", f"{tmp_path.name} does not prove"))
    commit = commit_all(clone)

    def in_clone(*args):
        return command(sys.executable, "-m", "runner", *args, cwd=clone)

    (tmp_path / "spec.yaml").write_text(DEMO)
    made = results_of(in_clone("run", tmp_path / "spec.yaml", "--out", tmp_path), tmp_path)["environment"]
    assert made["commit"] == commit
    edited.write_text(today)
    commit_all(clone)
    tag = f"mbpp-runner:{made['runner']}-{made['source'][:12]}"
    try:
        done = in_clone("verify", tmp_path, "--original")
        assert (done.returncode, f"{tmp_path.name} does not prove" in done.stdout) == (0, True), done.stderr
        assert "Computing the expected values" not in done.stderr
        assert engine.images.get(tag).labels["org.opencontainers.image.revision"] == commit
    finally:
        command("docker", "rmi", tag)


def test_nothing_is_pulled_built_or_run_by_the_file_s_word(engine, image, tmp_path, derive):
    claimed = uuid.uuid4().hex * 2
    # An image that claims the hash everywhere, but whose files have another.
    lie = json.dumps(identity(engine, image) | {"source": claimed})
    impostor = derive("cat > /etc/mbpp-runner/image.json", lie.encode(), claimed)
    with ScriptedServer(lambda request: "") as named:
        forged = read_results(ROOT / "tests" / "fixtures" / "v2" / "run")
        registry = f"127.0.0.1:{named.port}/theirs"
        forged["environment"] |= {
            "runner": f"x; touch {tmp_path}/ran",
            "image": {"source": claimed, "base": registry, "version": impostor, "repository": named.url},
        }
        done = cli("verify", save(tmp_path, forged, recompute=False), "--original")
    assert (done.returncode, done.stdout, named.gets, named.requests) == (4, "", [], [])
    assert "No local image holds it" in done.stderr
    assert "git -C YOUR_CLONE archive COMMIT | docker build" in done.stderr
    assert not (tmp_path / "ran").exists()
