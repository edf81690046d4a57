"""Pack this install's own source. A site and a new board carry it, so that anyone can get the very same grader."""

import gzip
import json
import re
from functools import cache

from runner.core.source import LOCK, SOURCE_PATHS, read, source_files
from runner.files.archives import pack_tar
from runner.version import __version__

ARCHIVE = "mbpp-runner.tar.gz"

# An install does not keep the project's pyproject.toml. This one gives the same layout, with the image's libraries.
_PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "mbpp-runner"
version = "{version}"
requires-python = ">=3.11"
dependencies = {dependencies}
scripts.mbpp-runner = "runner.cli:main"

[tool.hatch.build.targets.wheel]
packages = ["runner"]

[tool.hatch.build.targets.wheel.force-include]
schemas = "runner/schemas"
"""


@cache
def tool_archive() -> bytes:
    """pip installs it. One source always gives the same bytes."""
    files = read(source_files())
    # Ray is large, and grading on one machine does not need it.
    pins = re.findall(r"^(?!ray==)(\S+==.+?) *\\$", files[LOCK].decode(), re.MULTILINE)
    project = _PYPROJECT.format(version=__version__, dependencies=json.dumps(pins, indent=4))
    project += "".join(f'"{name}" = "runner/container/files/{name}"\n' for name in SOURCE_PATHS if name in files)
    contents = {f"mbpp-runner/{name}": data for name, data in (files | {"pyproject.toml": project.encode()}).items()}
    return gzip.compress(pack_tar(contents), compresslevel=6, mtime=0)
