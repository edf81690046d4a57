"""The files in an archive or in a folder."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from runner.core.text import shorten
from runner.files.decoding import (
    EXPANSION_CHECKED_FROM,
    MAX_FILE_BYTES,
    ZIP_SIGNATURE,
    File,
    Place,
    open_bytes,
    zipfile,
)

MAX_FILES = 500_000
# Real replies shrink about 10 times. An archive states its sizes, so it is refused before anything is unpacked.
MAX_ZIP_EXPANSION = 100
_DATA_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet"}

# Files by their path inside the archive or the folder.
Members = dict[PurePosixPath, File]


def holds_files(path: Path) -> bool:
    """Whether `path` is a folder or a zip archive."""
    if os.path.isdir(path):
        return True
    with open_bytes(path) as file:
        return file.read(4) in (ZIP_SIGNATURE, b"PK\x05\x06")  # the second starts an empty archive


@contextmanager
def open_members(path: Path) -> Iterator[Members]:
    """The files at any depth, without hidden ones."""
    if path.is_dir():
        yield _folder_members(path)
        return
    with open_bytes(path) as file, zipfile.ZipFile(file) as archive:
        _check_archive(path, archive)
        root = zipfile.Path(archive)
        names = {PurePosixPath(info.filename.replace("\\", "/")): info for info in archive.infolist()}
        yield {
            name: zipfile.Path(root.root, info.filename)
            for name, info in names.items()
            if not info.filename.endswith(("/", "\\")) and not any(map(_is_hidden, name.parts))
        }


def is_data_file(name: PurePosixPath) -> bool:
    return PurePosixPath(name.name.lower().removesuffix(".gz")).suffix in _DATA_SUFFIXES


def only_data_file(path: Path, members: Members) -> File:
    """Several files may be several models' runs, so they are never joined."""
    names = sorted(filter(is_data_file, members)) or sorted(members)
    if len(names) == 1:
        return members[names[0]]
    if not names:
        raise Place(path).error("there are no files in it.")
    fix = "Name one of them." if path.is_dir() else "Unpack it, and name one of them."
    raise Place(path).error(f"it holds {len(names)} files: {shorten(', '.join(map(str, names[:20])), 300)}. {fix}")


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name in ("__MACOSX", "__pycache__")


def _folder_members(folder: Path) -> Members:
    def refuse(error: OSError) -> None:
        raise Place(error.filename).error(f"cannot read it: {error.strerror}.")

    members: Members = {}
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        inside = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        members |= {inside / name: Path(parent, name) for name in names if not _is_hidden(name)}
        _check_count(folder, len(members))
    return members


def _check_count(path: Path, count: int) -> None:
    if count > MAX_FILES:
        raise Place(path).error(f"it holds more files than the limit of {MAX_FILES:,}. Check the path.")


def _check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    """zipfile stops reading a member at its stated size, so the stated sizes can be trusted."""
    place, infos = Place(path), archive.infolist()
    _check_count(path, len(infos))
    if {"[Content_Types].xml", "META-INF/manifest.xml"} & set(archive.namelist()):
        raise place.error("this is a spreadsheet or a document. Save it as CSV.")
    size = sum(info.file_size for info in infos)
    if size > MAX_FILE_BYTES or (size > EXPANSION_CHECKED_FROM and size > MAX_ZIP_EXPANSION * path.stat().st_size):
        raise place.error(
            f"the zip archive would expand to {size >> 20:,} MiB, past the limit of {MAX_ZIP_EXPANSION} times its size "
            f"or {MAX_FILE_BYTES >> 30} GiB. If it is sound, unpack it first."
        )
    if any(info.flag_bits & 1 for info in infos):
        raise place.error("the zip archive has a password. Unpack it first.")
    # zipfile unpacks the other methods with no bound on memory.
    if any(
        info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD) for info in infos
    ):
        raise place.error("the zip archive uses a compression method other than deflate or zstd. Unpack it first.")


def pack_tar(contents: Mapping[str, bytes]) -> bytes:
    """It has no owners, modes or times of its own, so the same files always give the same bytes."""
    import tarfile

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name in sorted(contents):
            member = tarfile.TarInfo(name)
            member.size = len(contents[name])
            tar.addfile(member, io.BytesIO(contents[name]))
    return packed.getvalue()


def unpack_tar(archive: bytes) -> dict[str, bytes]:
    import tarfile

    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {each.name: file.read() for each in tar if each.isfile() and (file := tar.extractfile(each))}
