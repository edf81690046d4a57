"""Work out what a command needs in its container: its arguments, files, variables and route to the host."""

import argparse
import json
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from runner.container.inside import NOT_IN_THE_IMAGE
from runner.core.addresses import loopback_address
from runner.core.errors import InputError
from runner.files.storage import cache_folder
from runner.pipeline.requested import STANDARD_STREAM, requested_run
from runner.results.expectation import digests_in
from runner.results.folder import run_parts
from runner.results.store import FILE_NAME
from runner.spec.loading import parse_spec
from runner.spec.model import CommandSpec, EndpointSpec, FileSpec
from runner.spec.yaml_reader import read_yaml
from runner.suites import DATASETS
from runner.suites.registry import dataset_name

# A mount on or above one of these would hide the runner or its interpreter.
_IMAGE_FOLDERS = ("/opt/mbpp-runner", "/opt/venv", "/usr/local/bin", "/usr/local/lib", "/usr/lib", "/etc", "/dev/shm")
# A link into one of these is not followed, because its target would replace one of the image's own files.
_SYSTEM_FOLDERS = (*_IMAGE_FOLDERS, "/usr/bin", "/bin", "/lib", "/lib64", "/dev", "/proc", "/sys")

# Every other argument is passed on as the option of its name.
_NOT_OPTIONS = ("command", "docker", "verbose", "spec", "samples", "results")
# The kernel allows a variable 128 KiB.
_MAX_PIPED_SPEC = 100_000


@dataclass(slots=True)
class Mounts:
    """Both are keyed by the path in the container. Each `add` returns the path to give to the command."""

    read_only: dict[str, Path] = field(default_factory=dict)
    writable: dict[str, Path] = field(default_factory=dict)

    def add_input(self, given: str | Path) -> str:
        path = without_parents(given)
        self.add_as_written(path)
        return container_path(path)

    def add_as_written(self, path: Path) -> None:
        """For an input that a spec names. The container reads the same spec, so it looks where those words lead."""
        try:
            if path.exists() and not (path.is_file() or path.is_dir()):
                raise InputError(f"{path} is not a file or a folder, and only those can be passed to the container.")
            (os.scandir(path) if path.is_dir() else path.open("rb")).close()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from error
        place = _place(path)
        if _hides_the_image(place):
            raise InputError(f"With --docker, {path} cannot be an input: the image needs that folder. Name one in it.")
        self._add_with_link_targets(place, path)

    def add_output(self, given: str | Path, role: str) -> str:
        path = without_parents(given)
        if _hides_the_image(_place(path)):
            raise InputError(f"With --docker, {path} cannot be the {role} folder: the image needs it. Name one in it.")
        self.writable[_place(path)] = path.absolute()
        return container_path(path)

    def needed(self) -> dict[str, tuple[Path, bool]]:
        """Each mount's source, and whether it is read-only.

        An input that a mounted folder already shows is left out, because a mounted file cannot be renamed.
        """
        every = self.read_only | self.writable

        def is_shown(place: str, path: Path) -> bool:
            above = (folder for folder in PurePosixPath(place).parents if str(folder) in every)
            folder = next(above, None)
            return bool(folder and path.resolve() == every[str(folder)].resolve() / posixpath.relpath(place, folder))

        inputs = {place: (path, True) for place, path in self.read_only.items() if not is_shown(place, path)}
        return inputs | {place: (path, False) for place, path in self.writable.items()}

    def _add_with_link_targets(self, place: str, path: Path) -> None:
        """A link that leads out of a mounted folder would lead nowhere, and its file would silently be missing."""
        self.read_only[place] = path
        for folder, folders, files in os.walk(path):
            folders[:] = [name for name in folders if not name.startswith(".")]
            links = (Path(folder, name) for name in (*folders, *files) if os.path.islink(Path(folder, name)))
            for link in filter(os.path.exists, links):
                parent = posixpath.join(place, link.parent.relative_to(path).as_posix())
                target = posixpath.normpath(posixpath.join(parent, container_path(link.readlink())))
                covered = (*self.read_only, *_SYSTEM_FOLDERS)
                if not _hides_the_image(target) and not any(map(PurePosixPath(target).is_relative_to, covered)):
                    self._add_with_link_targets(target, link.resolve())


def container_path(path: PurePath) -> str:
    """A host path as the container spells it. Only Windows paths change: C:\\data becomes /c/data."""
    if not path.drive:
        return path.as_posix()
    drive = path.drive.replace("\\", "/").strip("/:").lower()
    return "/".join(["", drive, *path.parts[1:]])


def without_parents(given: str | Path) -> Path:
    """The path without `..`, which would lead through folders and links that the container does not have."""
    path = Path(given)
    if ".." not in path.parts:
        return path
    return path.resolve() if path.name == ".." else path.parent.resolve() / path.name


def _place(path: Path) -> str:
    """Links on the way are not resolved: the container has none, so it looks for the file at the path as written."""
    return container_path(Path(os.path.abspath(path)))


def _hides_the_image(place: str) -> bool:
    return any(PurePosixPath(folder).is_relative_to(place) for folder in _IMAGE_FOLDERS)


@dataclass(slots=True)
class Plan:
    """`loopback` is an endpoint on the host itself. `agent_files` are what a command agent needs the image to hold."""

    command: list[str] = field(default_factory=list)
    mounts: Mounts = field(default_factory=Mounts)
    variables: list[str] = field(default_factory=list)
    loopback: tuple[str, int] | None = None
    agent_files: list[str] = field(default_factory=list)
    piped_spec: str | None = None
    offline: bool = False


def plan_command(args: argparse.Namespace) -> Plan:
    plan = Plan()
    options = {name: value for name, value in vars(args).items() if name not in _NOT_OPTIONS}
    if args.command == "run":
        subjects = _add_run(plan, args, options)
    elif args.command == "grade":
        subjects = [plan.mounts.add_input(args.samples)]
        if args.dataset and str(args.dataset) not in DATASETS and Path(args.dataset).exists():
            options["dataset"] = plan.mounts.add_input(args.dataset)
    elif args.command == "leaderboard":
        subjects = [plan.mounts.add_input(path) for path in args.results]
    else:
        subjects = [_add_results(plan, args.results)]
    if options.get("expect") and not digests_in(options["expect"]):
        options["expect"] = _add_results(plan, Path(options["expect"]))
    if "out" in options and args.out != STANDARD_STREAM:
        out = plan.mounts.add_output(args.out or "results", "out")
        options["out"] = args.out and out
    if args.command == "leaderboard":
        _add_board(plan, options)
    plan.command = [args.command, *["-v"] * args.verbose, *_flags(options), *["--"] * bool(subjects), *subjects]
    return plan


def _flags(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif name in ("set", "dataset") and isinstance(value, list):
            yield from (f"{flag}={each}" for each in value)
        elif isinstance(value, list | tuple):
            yield from (flag, *map(str, value))
        elif value is not None and value is not False:
            yield f"{flag}={value}"


def _add_board(plan: Plan, options: dict[str, Any]) -> None:
    if board := options.get("board"):
        options["board"] = plan.mounts.add_input(board)
        for path in _tasks_files(without_parents(board)):
            plan.mounts.add_as_written(path)
    if history := options.get("history"):
        options["history"] = plan.mounts.add_input(history)
    # The container's own cache folder would be gone by the next build.
    if cache := options.get("cache") or (board and cache_folder() / "boards"):
        options["cache"] = plan.mounts.add_output(cache, "cache")


def _tasks_files(board: Path) -> Iterator[Path]:
    """The files of own tasks that a board names. Its other keys are checked in the container."""
    match read_yaml(board).data:
        case {"spec": {"dataset": datasets}}:
            for dataset in datasets if isinstance(datasets, list) else [datasets]:
                settings = {"dataset": dataset, "agent": "reference"}
                spec = parse_spec(settings, base=board.parent, source=f"{board}, under spec")
                if isinstance(spec.dataset, Path):
                    yield spec.dataset


def _add_results(plan: Plan, path: Path) -> str:
    """Of a run's folder, the container sees the results alone."""
    if not path.is_dir():
        return plan.mounts.add_input(path)
    for part in run_parts(path):
        plan.mounts.add_input(without_parents(part) / FILE_NAME)
    return container_path(without_parents(path))


def _add_run(plan: Plan, args: argparse.Namespace, options: dict[str, Any]) -> list[str]:
    subjects = []
    if args.spec and args.spec != STANDARD_STREAM:
        args = argparse.Namespace(**vars(args) | {"spec": without_parents(args.spec)})
        subjects = [_add_results(plan, args.spec)]
    # Read here too, so that a mistake is reported before any image is built.
    run = requested_run(args)
    if run.piped is not None:
        if len(json.dumps(run.piped)) > _MAX_PIPED_SPEC:
            raise InputError("With --docker, a spec on standard input can have up to 100 kB. Save it to a file.")
        subjects, plan.piped_spec = [str(STANDARD_STREAM)], run.piped
    for spec, stored in zip(run.specs, run.tasks_from, strict=True):
        if isinstance(spec.dataset, Path) and not stored:
            plan.mounts.add_as_written(spec.dataset)
    options["expect"] = run.expect
    options["dataset"] = args.dataset and [
        each if dataset_name(each) or not os.path.exists(each) else plan.mounts.add_input(each) for each in args.dataset
    ]
    agent = run.specs[0].agent
    if isinstance(agent, FileSpec):
        plan.mounts.add_as_written(agent.file)
    elif isinstance(agent, EndpointSpec):
        plan.loopback = _loopback(agent.endpoint)
        plan.variables = [*filter(None, [agent.api_key_env]), *agent.headers_env.values()]
    elif isinstance(agent, CommandSpec):
        plan.agent_files = _agent_files(agent)
    return subjects


def _agent_files(agent: CommandSpec) -> list[str]:
    """The program, and the arguments that are files. One beside the spec cannot be in any image."""
    program, *arguments = agent.command
    files = [word for word in arguments if word != agent.output and os.path.isfile(agent.base / word)]
    for word in [program] * ("/" in program) + files:
        if not word.startswith("/"):
            raise InputError(NOT_IN_THE_IMAGE.format(repr(Path(word).name)))
    return [program, *files]


def _loopback(endpoint: str) -> tuple[str, int] | None:
    url = urlsplit(endpoint)
    address = loopback_address(url.hostname or "")
    return (address, url.port or (443 if url.scheme == "https" else 80)) if address else None
