"""A run as one `.loopcast` file: a zip archive of its directory. storage/format.md describes it."""

import hashlib
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any, Self

from loopcast.core.errors import InputError
from loopcast.core.urls import ARCHIVE_SUFFIX
from loopcast.formats import files
from loopcast.formats.cache import get_cache_directory, get_cached_file
from loopcast.store.directory import Directory
from loopcast.store.manifest import MANIFEST_FILE_NAME
from loopcast.store.run import Run
from loopcast.store.status import read_run_status

SOURCE_DIRECTORY_NAME = "source"
_REMEDY = "Copy it again, or write it with `loopcast export RUN --out FILE.loopcast`."


@dataclass(frozen=True)
class ArchiveDirectory(Directory):
    """A directory of an archive that was extracted to the local cache. Each node extracts its own copy."""

    archive_location: str
    archive_digest: str
    relative_path: str = ""

    @property
    def location(self) -> str:
        return super().location if self.relative_path else self.archive_location

    def __truediv__(self, name: str) -> Self:
        path = f"{self.relative_path}/{name}"
        return type(self)(f"{self.url}/{name}", self.archive_location, self.archive_digest, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_directory, (self.archive_location, self.archive_digest, self.relative_path)


def write_archive(run: Run, location: str, source: Run | None = None) -> None:
    """Write the finished `run` to the file `location`, with the `source` run of a scan inside it."""
    runs_by_prefix = {"": run}
    if source:
        runs_by_prefix[f"{SOURCE_DIRECTORY_NAME}/"] = source
    with tempfile.TemporaryFile(
        dir=get_cache_directory()
    ) as buffer:  # a failed read leaves `location` intact
        with zipfile.ZipFile(buffer, "w") as archive:
            for prefix, member_run in runs_by_prefix.items():
                for name in (MANIFEST_FILE_NAME, *sorted(member_run.list_result_files())):
                    # A ZipInfo has a fixed date, so that the same run gives the same bytes.
                    member = zipfile.ZipInfo(prefix + name)
                    member.external_attr = 0o644 << 16
                    archive.writestr(member, member_run.directory.read(name), zipfile.ZIP_DEFLATED, 1)
        buffer.seek(0)
        with files.create_file(location) as output:
            shutil.copyfileobj(buffer, output)


def open_archive(location: str) -> Run:
    """Return the run in the `.loopcast` file at `location`, named after the file."""
    directory = _extract_archive(files.make_absolute(location))
    run = Run(files.get_file_name(location)[: -len(ARCHIVE_SUFFIX)] or "run", directory)
    status = read_run_status(run)
    if status is None or status.state != "finished":
        if status and status.state == "unsupported":
            raise InputError(status.error.replace(directory.url, location))
        raise InputError(f"{location} does not hold a complete run. {_REMEDY}")
    return run


@cache
def _extract_once(location: str, expected_digest: str) -> ArchiveDirectory:
    directory = _extract_archive(location)
    if directory.archive_digest != expected_digest:
        raise InputError(f"{location} changed while a job was reading it. Run the job again.")
    return directory


def _restore_directory(location: str, digest: str, relative_path: str) -> ArchiveDirectory:
    root = _extract_once(location, digest)
    return root / relative_path.removeprefix("/") if relative_path else root


def _extract_archive(location: str) -> ArchiveDirectory:
    """Extract an archive into the local cache, unless a complete copy of the same content is there."""
    try:
        with zipfile.ZipFile(_get_local_path(location)) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            sizes = {member.filename: member.file_size for member in members}
            if MANIFEST_FILE_NAME not in sizes:
                raise InputError(f"{location} is a zip archive without {MANIFEST_FILE_NAME}. {_REMEDY}")
            checksums = [(member.filename, member.CRC) for member in members]
            digest = hashlib.sha256(repr(checksums).encode() + archive.read(MANIFEST_FILE_NAME)).hexdigest()
            target = get_cache_directory() / f"{digest[:32]}{ARCHIVE_SUFFIX}.d"
            if not _is_extracted(target, sizes):
                _extract_members(archive, target, location)
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        raise InputError(f"{location} is truncated, or is not a .loopcast file. {_REMEDY}") from None
    return ArchiveDirectory(str(target), location, digest)


def _get_local_path(location: str) -> str:
    def download_file(target: IO[bytes]) -> None:
        with files.open_filesystem(location, "read") as (filesystem, path), filesystem.open(path) as source:
            shutil.copyfileobj(source, target, files.BLOCK_BYTES)

    files.require_file(location)
    return str(get_cached_file(location, ARCHIVE_SUFFIX, download_file)) if "://" in location else location


def _is_extracted(target: Path, sizes: Mapping[str, int]) -> bool:
    """Return whether every member is present. The system may have removed old temporary files."""
    return sizes.items() <= Directory(str(target)).list_file_sizes().items()


def _extract_members(archive: zipfile.ZipFile, target: Path, location: str) -> None:
    required_bytes = sum(member.file_size for member in archive.infolist())
    if required_bytes > shutil.disk_usage(target.parent).free:
        raise InputError(
            f"{location} extracts to {required_bytes / 1e9:,.1f} GB, more than is free in {target.parent}. "
            "Set LOOPCAST_CACHE to a directory with enough space."
        )
    with tempfile.TemporaryDirectory(dir=target.parent) as temp_directory:
        archive.extractall(temp_directory)  # it confines every member's path to this directory
        for path in [path for path in Path(temp_directory).rglob("*") if path.is_file()]:
            destination = target / path.relative_to(temp_directory)
            destination.parent.mkdir(parents=True, exist_ok=True)
            path.replace(destination)  # file by file, since other processes may be reading `target`
