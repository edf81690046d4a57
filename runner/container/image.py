"""Reach the Docker engine, and find or build an image in it, with its base if no registry answers."""

import hashlib
import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager

import docker
from docker.credentials import StoreError
from docker.errors import APIError, DockerException, ImageNotFound, NotFound

from runner.core import source
from runner.core.errors import SandboxError
from runner.core.source import GraderId, this_grader
from runner.core.text import shorten
from runner.files.archives import pack_tar, unpack_tar
from runner.files.storage import cache_folder, data_folder
from runner.suites import CATALOGUE, fetch

NAME = "mbpp-runner"
_HOME = "/opt/mbpp-runner"
# An engine that is starting or stuck takes connections and never answers.
_FIRST_CALL_SECONDS = 15
_CALL_SECONDS = 300


@contextmanager
def connect() -> Iterator[docker.DockerClient]:
    """A client for the engine that the docker command would use."""
    try:
        client = docker.from_env(timeout=_FIRST_CALL_SECONDS)
        system = client.version().get("Os")
    except (DockerException, OSError, ImportError) as error:
        raise SandboxError(_unreachable(error)) from error
    with closing(client):
        if system != "linux":
            raise SandboxError(f"This Docker engine runs {system} containers. Switch it to Linux containers.")
        client.api.timeout = _CALL_SECONDS
        try:
            yield client
        except APIError as error:
            raise SandboxError(f"Docker refused: {error.explanation or error}") from error
        except (DockerException, OSError, StoreError) as error:
            if isinstance(error, StoreError) or isinstance(error.__cause__, StoreError):
                raise SandboxError(
                    f"Docker's credential helper failed: {error.__cause__ or error}. "
                    "Install it, or remove credsStore and credHelpers from ~/.docker/config.json."
                ) from error
            raise SandboxError(f"Docker failed: {error}. Check the engine with `docker info`.") from error


def _unreachable(error: Exception) -> str:
    if "Permission denied" in str(error):
        return "This user may not use the Docker engine. Join the docker group, or use sudo."
    wsl = " In WSL 2, turn on Docker Desktop's WSL integration for this distribution." * (
        "WSL_DISTRO_NAME" in os.environ
    )
    return f"No Docker engine answers. Start Docker, or set DOCKER_HOST to a running engine.{wsl} ({error})"


def official_base(dockerfile: bytes = b"") -> str:
    """The base that a Dockerfile names, or else the one that ours does."""
    both = dockerfile + b"\n" + (source.top_folder() / "Dockerfile").read_bytes()
    return str(re.findall(r"^ARG BASE=(\S+)", both.decode(), re.MULTILINE)[0])


def has_image(client: docker.DockerClient, name: str) -> bool:
    try:
        client.images.get(name)
    except ImageNotFound:
        return False
    return True


def provide_base(client: docker.DockerClient, official: str) -> str:
    """Return the name of a base that the engine holds, pulling or building it only if it holds neither."""
    python, release = re.findall(r":([\d.]+)-slim-(\w+)", official)[0]
    equivalent = f"mbpp-runner-base:{python}-{release}"
    for name in (official, equivalent):
        if has_image(client, name):
            return name
    if not os.environ.get("MBPP_RUNNER_NO_PULL") and _pull(client, official):
        return official
    _build_equivalent(equivalent, python, release)
    return equivalent


def _pull(client: docker.DockerClient, name: str) -> bool:
    print(f"Pulling {name}", file=sys.stderr)
    try:
        errors = [event["error"] for event in client.api.pull(name, stream=True, decode=True) if "error" in event]
    except APIError as error:
        errors = [error.explanation]
    if errors:
        print(f"The base image cannot be pulled: {errors[0]}", file=sys.stderr)
    return not errors


def _build_equivalent(name: str, python: str, release: str) -> None:
    advice = "Let Docker reach its registry, or bring the image over with `docker save` and `docker load`."
    if sys.platform != "linux":
        raise SandboxError(f"There is no base image, and an equivalent can only be built on Linux. {advice}")
    print(f"Building {name}, an equivalent base, from Debian and conda-forge packages", file=sys.stderr)
    script = source.top_folder() / source.BASE_SCRIPT
    if subprocess.run(["sh", script, name, python, release], stdin=subprocess.DEVNULL, stdout=2).returncode:
        raise SandboxError(f"There is no base image, and building an equivalent failed as shown above. {advice}")


def provide_image(client: docker.DockerClient) -> str:
    """Return the name of an image that holds the same code as this install, building one if need be."""
    if found := find_image(client):
        return found
    print("No image matches this install of mbpp-runner. Building one; this is done once.", file=sys.stderr)
    return build_image(client)


def find_image(client: docker.DockerClient) -> str | None:
    if chosen := os.environ.get("MBPP_RUNNER_IMAGE"):
        return _check_chosen(client, chosen)
    ours = this_grader()
    if has_image(client, tag_of(ours)):
        return tag_of(ours)
    if has_image(client, NAME) and identity(client, NAME).get("source") == ours.source:
        return NAME
    return None


def build_image(client: docker.DockerClient) -> str:
    """Build this install's image and return its tag. Unchanged layers come from the engine's cache."""
    return build_grader(client, this_grader(), source.read(source.source_files()))


def build_grader(client: docker.DockerClient, grader: GraderId, contents: dict[str, bytes]) -> str:
    """`contents` is the grader's source."""
    files = contents | _datasets() | _earlier_expected_values(client, grader.version, contents)
    build(client, tag_of(grader), files, VERSION=grader.version, SOURCE=grader.source or "", COMMIT=grader.commit or "")
    return tag_of(grader)


def build(client: docker.DockerClient, tag: str, files: dict[str, bytes], **arguments: str) -> None:
    """Build a context whose Dockerfile takes the argument BASE."""
    official = official_base(files["Dockerfile"])
    base = provide_base(client, official)
    events = client.api.build(
        # With no owners or times in the context, every install shares the build cache.
        fileobj=io.BytesIO(pack_tar(files)),
        custom_context=True,
        tag=tag,
        buildargs={"BASE": base, **arguments},
        # Where registries are closed, the package proxy often answers only on the host's network.
        network_mode=None if base == official else "host",
        rm=True,
        forcerm=True,
        decode=True,
    )
    for event in events:
        print(event.get("stream", ""), end="", file=sys.stderr, flush=True)
        if "error" in event:
            raise SandboxError(f"Building the image failed, for the reason shown above: {shorten(event['error'])}")


def tag_of(grader: GraderId) -> str:
    return f"{NAME}:{grader.version}-{str(grader.source)[:12]}"


def _datasets() -> dict[str, bytes]:
    """The dataset files. Missing ones are downloaded here, where the user's proxy and mirror settings apply."""
    found = {}
    for name, entry in CATALOGUE.items():
        candidates = (folder / entry.file for folder in (data_folder(), source.top_folder() / "data"))
        path = next((path for path in candidates if entry.is_at(path)), None)
        found[f"data/{entry.file}"] = (path or fetch([name], folder=cache_folder() / "datasets")[0]).read_bytes()
    return found


def _earlier_expected_values(client: docker.DockerClient, version: str, contents: dict[str, bytes]) -> dict[str, bytes]:
    """They take minutes, so a rebuild starts from those of the last image with this version, base and lock file.

    A file's name is the hash of all else that its values depend on. The build computes whichever are missing.
    """
    base = provide_base(client, official_base(contents["Dockerfile"]))
    wanted = {"version": version, "base": base, "lock": hashlib.sha256(contents[source.LOCK]).hexdigest()}
    for image in client.images.list(f"{NAME}:{version}-*")[:1]:
        if wanted.items() <= identity(client, str(image.id)).items():
            return read_from(client, str(image.id), f"{_HOME}/cache")
    return {}


def _check_chosen(client: docker.DockerClient, name: str) -> str:
    try:
        held = identity(client, name)
    except ImageNotFound:
        raise SandboxError(f"MBPP_RUNNER_IMAGE names {name}, which the engine does not hold. Pull it first.") from None
    if not held:
        raise SandboxError(
            f"MBPP_RUNNER_IMAGE names {name}, which is not an mbpp-runner image. Unset it to have one built."
        )
    theirs = GraderId(held["version"], held["source"], None)
    if theirs.differs_from(this_grader()):
        print(
            f"Grading with {name}, which holds mbpp-runner {theirs}. This install is {this_grader()}.", file=sys.stderr
        )
    return name


def identity(client: docker.DockerClient, name: str) -> dict[str, str]:
    """What an image says of itself. Another program's image says nothing."""
    try:
        return dict(json.loads(b"".join(read_from(client, name, source.IMAGE_FILE.as_posix()).values())))
    except ValueError:
        return {}


def source_in(client: docker.DockerClient, name: str) -> str:
    """The hash of the source that an image really holds, which one that was built on ours may have changed."""
    files = {path.partition("/")[2]: data for path, data in read_from(client, name, _HOME).items()}
    return source.source_hash(source.source_among(files))


def read_from(client: docker.DockerClient, name: str, path: str) -> dict[str, bytes]:
    """An image's file, or the files of its folder, read without running anything in it."""
    container = client.containers.create(name, entrypoint=["true"], network_mode="none")
    try:
        chunks, _ = container.get_archive(path)
        return unpack_tar(b"".join(chunks))
    except NotFound:
        return {}
    finally:
        container.remove(v=True)
