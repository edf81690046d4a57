"""This grader's own files: its schemas, the hash of its source, and its git commit."""

import hashlib
import json
import os
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from runner.core.text import one_line
from runner.version import __version__

if TYPE_CHECKING:
    from runner.core.records import Environment

PACKAGE = Path(__file__).resolve().parent.parent
LOCK = "requirements/image.txt"
BASE_SCRIPT = "scripts/build-base.sh"
# A wheel carries these in _SHIPPED; pyproject.toml and .dockerignore list them too.
_TOP_FILES = ("Dockerfile", "LICENSE", "NOTICE", "entrypoint.py", LOCK, BASE_SCRIPT)
_SHIPPED = PACKAGE / "container" / "files"
# Every release has hashed these. `verify --original` finds an old grader by that hash, so it must not be redefined.
SOURCE_PATHS = (*_TOP_FILES, "runner", "schemas")

IMAGE_FILE = Path("/etc/mbpp-runner/image.json")
COMMIT_FILE = IMAGE_FILE.with_name("commit")


class GraderId(NamedTuple):
    """`source` is None for results older than version 0.3 that were made outside the image."""

    version: str
    source: str | None
    commit: str | None

    @classmethod
    def of(cls, environment: "Environment") -> Self:
        """The grader that made some results."""
        source = environment.source or (environment.image or {}).get("source")
        return cls(environment.runner, source, environment.commit)

    def differs_from(self, other: Self) -> bool:
        """False also if the version is the same and a hash was not recorded."""
        return self.version != other.version or bool(self.source and other.source and self.source != other.source)

    def __str__(self) -> str:
        source = f"source {self.source[:12]}" if self.source else "source not recorded"
        commit = f", commit {self.commit[:12]}" if self.commit else ""
        return one_line(f"{self.version} ({source}{commit})", 100)


@cache
def this_grader() -> GraderId:
    """The commit is None if it is unknown, or if the source was modified since."""
    source = source_hash(read(source_files()))
    return GraderId(__version__, source, _commit(source))


def top_folder() -> Path:
    """The folder that holds the Dockerfile."""
    return _SHIPPED if _SHIPPED.is_dir() else PACKAGE.parent


def source_files() -> dict[str, Path]:
    """Each file by its name in a checkout."""
    top = top_folder()
    files = {name: top / name for name in _TOP_FILES if (top / name).is_file()} | _tree("runner", PACKAGE)
    if top != _SHIPPED:
        return files | _tree("schemas", top / "schemas")
    return {
        name.removeprefix("runner/") if name.startswith("runner/schemas/") else name: path
        for name, path in files.items()
        if not name.startswith("runner/container/files/")
    }


def _tree(name: str, top: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for folder, _, files in os.walk(top):
        prefix = name + folder.removeprefix(str(top)).replace(os.sep, "/")
        found |= {f"{prefix}/{file}": Path(folder, file) for file in files if _is_source(f"{prefix}/{file}")}
    return found


def _is_source(name: str) -> bool:
    return "/." not in name and "/__pycache__" not in name


def read(files: Mapping[str, Path]) -> dict[str, bytes]:
    return {name: _plain_lines(path.read_bytes()) for name, path in files.items()}


def source_among(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """The source, out of the files of a commit or of an image."""
    named = (name for name in files if name in _TOP_FILES or name.startswith(("runner/", "schemas/")))
    return {name: _plain_lines(files[name]) for name in named if _is_source(name)}


def _plain_lines(text: bytes) -> bytes:
    """Git on Windows rewrites line ends, which must not make another grader."""
    return text.replace(b"\r\n", b"\n")


def source_hash(contents: Mapping[str, bytes]) -> str:
    lines = (f"{hashlib.sha256(contents[name]).hexdigest()}  {name}\n" for name in sorted(contents))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def git(*arguments: str) -> bytes | None:
    """What git prints in the clone that this code runs from. None if it fails, or if there is no clone."""
    if not (top_folder() / ".git").exists():
        return None
    # In a git hook, these variables would name another repository. A partial clone would fetch what it lacks.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
    try:
        command = ["git", "-C", str(top_folder()), *arguments]
        return subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return None


def _commit(source: str) -> str | None:
    if COMMIT_FILE.exists():
        # An image that was built on ours may have changed the code.
        unchanged = json.loads(IMAGE_FILE.read_text())["source"] == source
        return (unchanged and COMMIT_FILE.read_text().strip()) or None
    if top_folder() == _SHIPPED:
        return _installed_commit()
    options = ("--porcelain=v2", "--branch", "--no-ahead-behind", "--ignored", "--untracked-files=all")
    lines = (git("status", *options, "--", *SOURCE_PATHS) or b"").decode(errors="replace").splitlines()
    if any(not line.startswith("#") and _is_source(line) for line in lines):
        return None
    return next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), None)


def _installed_commit() -> str | None:
    """pip and uv record the commit of a git address, and the hash of each file that they installed from it."""
    from base64 import urlsafe_b64encode
    from importlib.metadata import distributions

    for installed in distributions(name="mbpp-runner", path=[str(PACKAGE.parent)]):
        commit = json.loads(installed.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id")
        recorded = {file.hash.value for file in installed.files or () if file.hash}
        found = (urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()) for path in source_files().values())
        if commit and all(each.decode().rstrip("=") in recorded for each in found):
            return str(commit)
    return None


@cache
def schema(name: str) -> dict[str, Any]:
    """The schema called `name`: spec, results or leaderboard. It is shared, so do not change it."""
    folder = PACKAGE / "schemas" if (PACKAGE / "schemas").is_dir() else PACKAGE.parent / "schemas"
    loaded: dict[str, Any] = json.loads((folder / f"{name}.schema.json").read_bytes())
    return loaded
