"""A local directory or an S3 prefix, with atomic writes."""

import json
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Self

import fsspec

from loopcast.core.errors import InputError
from loopcast.core.urls import require_no_credentials
from loopcast.store.errors import translate_storage_errors

REQUEST_CONCURRENCY = 16
_S3_OPTIONS = {
    "use_listings_cache": False,  # other processes write to a store too
    "default_cache_type": "none",  # fetch only the requested byte ranges
    "max_concurrency": 1,  # per object; with more, each read would first request the size
}


@dataclass(frozen=True)
class Directory:
    """A directory, identified by its path or URL. A worker opens it with its own credentials."""

    url: str

    @classmethod
    def from_location(cls, location: str) -> Self:
        """Parse a user's path or s3:// URL. A relative path is made absolute, as workers start elsewhere."""
        location = require_no_credentials(location).removeprefix("file://")
        if "://" not in location:
            return cls(os.path.abspath(os.path.expanduser(location)))
        if not re.fullmatch(r"s3://[^/*?\[#]+(/[^*?\[#]*)?", location):
            raise InputError(
                f"{location} is not a store. Give a directory, or s3://BUCKET/PREFIX without *?[#."
            )
        return cls(location.rstrip("/"))

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.url}/{name}")

    @property
    def location(self) -> str:
        """The path or URL by which a user would name this directory."""
        return self.url

    @property
    def is_local(self) -> bool:
        return not self.url.startswith("s3://")

    @property
    def fs(self) -> Any:
        return fsspec.filesystem("file") if self.is_local else fsspec.filesystem("s3", **_S3_OPTIONS)

    def get_path(self, name: str) -> str:
        """Return the path of the file `name` on the file system `fs`."""
        return f"{self.url.removeprefix('s3://')}/{name}"

    def contains(self, name: str) -> bool:
        """Return whether `name` is an existing file."""
        with suppress(FileNotFoundError, NotADirectoryError), self._open_filesystem() as fs:
            return bool(fs.info(self.get_path(name))["type"] == "file")
        return False

    def list_names(self) -> list[str]:
        """List the files and directories directly inside, sorted, except hidden ones. Empty if absent."""
        paths = []
        with suppress(FileNotFoundError), self._open_filesystem() as fs:
            paths = fs.ls(self.get_path(""), detail=False)
        directory_path = self.get_path("").rstrip("/")
        names = (path.rstrip("/").rpartition("/")[2] for path in paths if path.rstrip("/") != directory_path)
        return sorted(name for name in names if not name.startswith("."))

    def compute_size_bytes(self) -> int:
        """Return the total size in bytes of all files below the directory."""
        with self._open_filesystem() as fs:
            return sum(file["size"] for file in fs.find(self.get_path(""), detail=True).values())

    def list_file_sizes(self) -> dict[str, int]:
        """Return the size in bytes of each file below the directory that is not hidden, by relative path."""
        prefix = self.get_path("")
        if self.is_local:
            return _list_local_file_sizes(prefix)
        with self._open_filesystem() as fs:
            files = fs.find(prefix, detail=True)
        sizes = {path.removeprefix(prefix): file["size"] for path, file in files.items()}
        return {name: size for name, size in sizes.items() if not name.rpartition("/")[2].startswith(".")}

    def get_age_seconds(self, name: str) -> float:
        """Return the time since a file was written, by the storage server's clock, or 0 if it is gone."""
        with suppress(FileNotFoundError), self._open_filesystem() as fs:
            if self.is_local:
                return _get_filesystem_time(self.url) - os.stat(self.get_path(name)).st_mtime
            bucket, key, _ = fs.split_path(self.get_path(name))
            response = fs.call_s3("head_object", Bucket=bucket, Key=key)
            server_time = parsedate_to_datetime(response["ResponseMetadata"]["HTTPHeaders"]["date"])
            return float((server_time - response["LastModified"]).total_seconds())
        return 0.0

    def copy_files(self, names: Sequence[str], target: Directory) -> None:
        """Copy files to the same relative paths in `target`, on the same disk or S3 server."""
        with self._open_filesystem() as fs:
            if not self.is_local:
                with ThreadPoolExecutor(REQUEST_CONCURRENCY) as pool:
                    list(pool.map(lambda name: fs.cp_file(self.get_path(name), target.get_path(name)), names))
                return
            for name in names:
                os.makedirs(os.path.dirname(target.get_path(name)), exist_ok=True)
                try:
                    os.link(self.get_path(name), target.get_path(name))
                except OSError:  # some file systems have no hard links
                    shutil.copyfile(self.get_path(name), target.get_path(name))

    def read(self, name: str) -> bytes:
        with self._open_filesystem() as fs:
            return bytes(fs.cat_file(self.get_path(name)))

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(name))

    def read_many(self, names: Sequence[str]) -> dict[str, bytes]:
        """Read the files `names` concurrently, and return the content of those that exist."""
        no_bounds = [None] * len(names)
        with self._open_filesystem() as fs:
            results = fs.cat_ranges(
                [self.get_path(name) for name in names], no_bounds, no_bounds, on_error="return"
            )
            for result in results:
                if not isinstance(result, bytes | FileNotFoundError | NotADirectoryError):
                    raise result
        return {name: data for name, data in zip(names, results, strict=True) if isinstance(data, bytes)}

    def write(self, name: str, data: bytes) -> None:
        """Write the file `name` atomically, creating its parent directories."""
        self._write_atomically(name, lambda path: self.fs.pipe_file(path, data))

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=1).encode())

    def upload(self, name: str, source: str) -> None:
        """Copy the local file `source`, of any size, to `name` atomically."""
        self._write_atomically(name, lambda path: self.fs.put_file(source, path, max_concurrency=4))

    def create(self, name: str) -> bool:
        """Create a file exclusively. Of several processes that try at once, exactly one gets True."""
        # A PUT can succeed yet answer 500, so that its retry conflicts. The token identifies the winner.
        token = b"" if self.is_local else uuid.uuid4().hex.encode()
        with self._open_filesystem() as fs:
            if self.is_local:
                os.makedirs(self.url, exist_ok=True)
            try:
                fs.pipe_file(self.get_path(name), token, mode="create")
            except OSError:  # S3 servers differ in how they report a conflict
                if not self.contains(name):
                    raise
                return not self.is_local and self.read(name) == token
        return True

    def remove(self, name: str) -> None:
        """Remove a file, or a directory recursively. The name "" is this directory."""
        path = self.get_path(name).rstrip("/")
        with suppress(FileNotFoundError), self._open_filesystem() as fs:
            fs.rm(path, recursive=True)
            if not self.is_local:
                # s3fs discards the per-key errors of a bulk delete, while a single delete raises them.
                for remaining_path in fs.find(path):
                    fs.rm_file(remaining_path)

    @contextmanager
    def _open_filesystem(self) -> Iterator[Any]:
        with translate_storage_errors(self.url):
            yield self.fs

    def _write_atomically(self, name: str, write: Callable[[str], object]) -> None:
        """Call `write` with a path. A local file is renamed when complete; S3 writes are atomic already."""
        with translate_storage_errors(self.url):
            if not self.is_local:
                write(self.get_path(name))
                return
            parent = os.path.dirname(self.get_path(name))
            os.makedirs(parent, exist_ok=True)
            temp_path = f"{parent}/.{uuid.uuid4().hex}"
            try:
                write(temp_path)
                os.replace(temp_path, self.get_path(name))
            finally:
                with suppress(FileNotFoundError):
                    os.remove(temp_path)


def _list_local_file_sizes(root: str) -> dict[str, int]:
    """Walk `root`, which ends in a slash. Unlike fsspec, this follows links, as data managers create them."""
    sizes = {}
    for parent, _, names in os.walk(root, followlinks=True):
        for name in names:
            path = os.path.join(parent, name)
            if not name.startswith("."):
                with suppress(FileNotFoundError):
                    sizes[path.removeprefix(root)] = os.stat(path).st_size
    return sizes


def _get_filesystem_time(directory: str) -> float:
    """Return the Unix time by a network file system's clock, or by this machine's if it is read-only."""
    with suppress(OSError), tempfile.TemporaryFile(prefix=".", dir=directory) as probe:
        return os.fstat(probe.fileno()).st_mtime
    return time.time()
