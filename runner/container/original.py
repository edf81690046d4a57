"""`verify --original`: get back the grader that made a results file, and verify in it.

The file is untrusted, so it supplies nothing but a hash to look for. The grader is an image that the engine already
holds, or is built from a commit that the user's checked-out branch already contains. Nothing is fetched by its word.
"""

import argparse
import re
import sys
from contextlib import suppress

import docker
from docker.errors import ImageNotFound

from runner.container import image
from runner.container.launch import launch
from runner.container.plan import plan_command
from runner.core import source
from runner.core.errors import InputError, SandboxError
from runner.core.source import GraderId, git, this_grader
from runner.files.archives import unpack_tar
from runner.results.store import ResultsFile

_OURS = f"org.opencontainers.image.title={image.NAME}"


def verify_in_original(args: argparse.Namespace, parts: list[ResultsFile]) -> int:
    if args.ray:
        raise InputError("--original verifies in a container with no network, so it cannot use --ray.")
    if args.json and len(parts) > 1:
        raise InputError(f"--original with --json takes one dataset at a time, such as {parts[0].path.parent}.")
    statuses = []
    for part in parts:
        wanted = GraderId.of(part.head.environment)
        name = _provide(wanted)
        print(f"Verifying in {name}, whose source is that of the file's grader, {wanted}.", file=sys.stderr)
        # Only what every release's `verify` takes, and --json if it was asked for.
        options = {"command": "verify", "verbose": 0, "workers": args.workers, "json": args.json}
        plan = plan_command(argparse.Namespace(results=part.path, **options))
        plan.offline = True
        statuses.append(launch(plan, name))
        if statuses[-1] == 130:
            raise KeyboardInterrupt
    return min(filter(None, statuses), default=0)


def _provide(wanted: GraderId) -> str:
    if not re.fullmatch("[0-9a-f]{64}", wanted.source or ""):
        raise SandboxError(
            f"The file was made by {wanted}: before version 0.3, only results from the image say which source made "
            f"them. CHANGELOG.md has each release's commit. To verify with it:\n{_commands(None)}"
        )
    try:
        with image.connect() as client:
            if name := _held(client, wanted) or _built(client, wanted):
                return name
        problem = "No local image holds it, nor does the history of the clone that this mbpp-runner runs from, if any."
    except SandboxError as error:
        problem = str(error)
    raise SandboxError(
        f"The file was made by {wanted}. {problem}\n"
        f"Bring its image with `docker load` or `docker pull`, or build it from a commit that you trust:\n"
        f"{_commands(wanted.commit)}"
    )


def _commands(commit: str | None) -> str:
    commit = commit if commit and re.fullmatch("[0-9a-f]{40,64}", commit) else "COMMIT"
    return (
        f"  git -C YOUR_CLONE archive {commit} | docker build -t mbpp-runner:original -\n"
        '  docker run --rm -v "$PWD:/data" mbpp-runner:original verify RESULTS'
    )


def _held(client: docker.DockerClient, wanted: GraderId) -> str | None:
    """Tags and labels only say where to look first. The hash is computed from the image's files."""
    names = []
    for each in client.api.images(filters={"label": _OURS}):
        if each["Labels"].get("mbpp-runner.source") in (None, "", wanted.source):
            tags = [tag for tag in each["RepoTags"] or () if not tag.startswith("<none>")]
            names.append(tags[0] if tags else each["Id"])
    for name in sorted(names, key=lambda name: name != image.tag_of(wanted)):
        # An image may be removed while we look.
        with suppress(ImageNotFound):
            if image.identity(client, name).get("source") == wanted.source == image.source_in(client, name):
                return str(name)
    return None


def _built(client: docker.DockerClient, wanted: GraderId) -> str | None:
    if wanted.source == this_grader().source:
        return image.build_image(client)
    if not (found := find_commit(wanted)):
        return None
    grader, contents = found
    print(f"Building {grader} from {source.top_folder()}; this is done once.", file=sys.stderr)
    name = image.build_grader(client, grader, contents)
    return name if image.source_in(client, name) == wanted.source else None


def find_commit(wanted: GraderId) -> tuple[GraderId, dict[str, bytes]] | None:
    """The commit with the wanted source, and that source. Other branches may hold a stranger's pull request."""
    commits = (git("rev-list", "HEAD") or b"").decode().split()
    changes = (git("rev-list", "--full-history", "HEAD", "--", *source.SOURCE_PATHS) or b"").decode().split()
    for commit in [wanted.commit] * (wanted.commit in commits) + changes:
        # The version is the cheaper to read, and rules most commits out.
        version = re.search(r'"([\w.]+)"', (git("show", f"{commit}:runner/version.py") or b"").decode())
        if version and version[1] == wanted.version and (archive := git("archive", f"{commit}", *source.SOURCE_PATHS)):
            contents = source.source_among(unpack_tar(archive))
            if source.source_hash(contents) == wanted.source:
                return GraderId(version[1], wanted.source, commit), contents
    return None
