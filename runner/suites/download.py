"""Put the published files in the data folder, checked by hash."""

import hashlib
import logging
import os
import time
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit, urlunsplit

from runner.core.errors import InputError, raise_if_host_fault
from runner.core.privacy import public_url
from runner.core.text import suggestion
from runner.files.storage import atomic_write, data_folder
from runner.suites.protocol import PublishedFile
from runner.suites.registry import CATALOGUE, dataset_name

_SILENCE_SECONDS = 20
_DEADLINE_SECONDS = 300

_log = logging.getLogger(__name__)


class _FetchFailed(Exception):
    """One address did not give the file."""


def fetch(names: Iterable[str], *, folder: Path | None = None, mirror: str | None = None) -> list[Path]:
    """The files of the named datasets, or of all if none is named. Only missing or damaged ones are downloaded.

    A mirror is an address or a folder that holds the files under their own names. With one, nothing else is asked.
    """
    known = [_known_name(name) for name in names] or list(CATALOGUE)
    mirror = mirror or os.environ.get("MBPP_RUNNER_MIRROR") or None
    return [_fetch_one(CATALOGUE[name], folder or data_folder(), mirror) for name in known if name in CATALOGUE]


def _known_name(text: str) -> str:
    name = dataset_name(text)
    if name is None:
        raise InputError(f"There is no dataset called {text!r}: {suggestion(text, CATALOGUE)}")
    return name


def _fetch_one(entry: PublishedFile, folder: Path, mirror: str | None) -> Path:
    path = folder / entry.file
    if entry.is_at(path):
        return path
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(_first_good_copy(entry, folder, mirror))
    except OSError as error:
        raise_if_host_fault(error)
        raise InputError(
            f"Cannot write {entry.file} to {folder}: {error.strerror}. "
            "Put the file there, or set MBPP_RUNNER_DATA to a folder that has it or can be written."
        ) from None
    return path


def _first_good_copy(entry: PublishedFile, folder: Path, mirror: str | None) -> bytes:
    reasons = []
    for address in (mirror,) if mirror else entry.urls:
        _log.info("fetching %s from %s", entry.file, public_url(address))
        try:
            data = _from_mirror(address, entry) if mirror else _download(address, entry.size)
            if hashlib.sha256(data).hexdigest() != entry.sha256:
                raise _FetchFailed(f"its SHA-256 hash is not {entry.sha256}, so it was not kept")
            return data
        except _FetchFailed as failure:
            reasons.append(f"  {public_url(address)}: {failure}\n")
    raise InputError(
        f"Cannot fetch {entry.file}.\n{''.join(reasons)}"
        f"Copy the file into {folder}, set MBPP_RUNNER_DATA to a folder that has it, or name a mirror "
        "(`mbpp-runner data fetch --mirror URL`, or MBPP_RUNNER_MIRROR). The dataset `demo` needs no download."
    )


def _from_mirror(mirror: str, entry: PublishedFile) -> bytes:
    from urllib.request import url2pathname

    try:
        parts = urlsplit(mirror)
        if parts.scheme in ("http", "https"):
            return _download(urlunsplit(parts._replace(path=f"{parts.path.rstrip('/')}/{entry.file}")), entry.size)
        with open(Path(url2pathname(parts.path) if parts.scheme == "file" else mirror, entry.file), "rb") as file:
            return file.read(entry.size + 1)
    except ValueError:
        raise _FetchFailed("this is not a valid address") from None
    except OSError as error:
        raise_if_host_fault(error)
        raise _FetchFailed(f"{error.strerror}; a mirror is a folder, or starts with http:// or https://") from None


def _download(url: str, size: int) -> bytes:
    """The body, read no further than it takes to see that it is too long."""
    import httpx2
    import socksio

    data = bytearray()
    deadline = time.monotonic() + _DEADLINE_SECONDS
    plain = {"Accept-Encoding": "identity"}
    try:
        with httpx2.stream("GET", url, headers=plain, follow_redirects=True, timeout=_SILENCE_SECONDS) as response:
            if response.status_code != 200:
                raise _FetchFailed(f"HTTP status {response.status_code}")
            # Raw, since some servers label a .gz file as an encoding, and the hash is of the packed bytes.
            for chunk in response.iter_raw():
                data += chunk
                if len(data) > size:
                    break
                if time.monotonic() > deadline:
                    raise _FetchFailed(f"not finished after {_DEADLINE_SECONDS} s")
    except httpx2.InvalidURL:
        raise _FetchFailed("this is not a valid address") from None
    except (ValueError, socksio.SOCKSError):
        cause = "the proxy in the environment cannot be used; it must be a working http://, https:// or socks5:// one"
        raise _FetchFailed(cause) from None
    except httpx2.HTTPError as error:
        raise _FetchFailed(str(error) or type(error).__name__) from None
    return bytes(data)
