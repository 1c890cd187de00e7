"""Opening users' files, local or remote."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_LINE_BYTES
from loopcast.core.locations import split_format_suffix

BLOCK_BYTES = 1 << 22
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"\x50\x2a\x4d\x18": zstd.open,  # a skippable frame, with which pzstd begins
}
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_BGZF_EOF_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_WORKBOOK_MESSAGE = (
    "this is a workbook (.xlsx, .xls) or a zip archive. Save the sheet as CSV, or unzip the file."
)
_ENCODING_MESSAGE = (
    'this is not UTF-8 text. Save it as UTF-8: in Excel, choose "CSV UTF-8", not "Unicode Text".'
)
_TRUNCATED_MESSAGE = "the compressed file is cut off or damaged. Copy or download it again."


def get_file_name(location: str) -> str:
    """Return the last component of a path or URL, for notes and messages."""
    return split_format_suffix(location)[0].rstrip("/").rpartition("/")[2]


@lru_cache(maxsize=32)
def _choose_s3_access(filesystem: Any, instance_id: int) -> Any:
    """Return `filesystem`, or its anonymous equivalent for public objects if AWS has no credentials.

    `instance_id` is part of the cache key, because instances made under different settings compare equal.
    """
    from fsspec.asyn import sync

    filesystem.connect()
    if sync(filesystem.loop, filesystem.session.get_credentials) or filesystem.key:
        return filesystem
    return fsspec.filesystem("s3", **(filesystem.storage_options | {"anon": True}))


@contextmanager
def open_filesystem(location: str, action: str) -> Iterator[tuple[Any, str]]:
    """Yield the fsspec file system and path of `location`, and convert access failures to `InputError`.

    `action` is "read" or "written", for the message. Without credentials, S3 is read anonymously.
    """
    try:
        filesystem, path = fsspec.core.url_to_fs(split_format_suffix(location)[0])
    except (ValueError, ImportError) as error:
        raise InputError.from_location(location, None, f"{error}. Give a path or an s3:// URL.") from None
    try:
        if action == "read" and location.startswith(("s3://", "s3a://")):
            filesystem = _choose_s3_access(filesystem, id(filesystem))
        yield filesystem, path
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith("botocore"):
            raise
        cause = getattr(error, "strerror", None) or error
        remedy = "Check the path, and your access to it."
        if getattr(filesystem, "anon", False):
            remedy = "No AWS credentials were found: set them if the object is private, and check the path."
        raise InputError.from_location(location, None, f"cannot be {action} ({cause}). {remedy}") from None


def require_file(location: str) -> None:
    """Raise `InputError` unless `location` is a regular file."""
    with open_filesystem(location, "read") as (filesystem, path):
        try:
            entry_type = filesystem.info(path)["type"]
        except FileNotFoundError:
            raise InputError.from_location(location, None, "no such file. Check the path.") from None
    if entry_type == "directory":
        raise InputError.from_location(location, None, "this is a directory. Name a file inside it.")
    if entry_type != "file":
        message = "this is a pipe or a device. Save its content to a file first."
        raise InputError.from_location(location, None, message)


def is_existing_file(location: str) -> bool:
    """Return whether `location` is a regular file."""
    with open_filesystem(location, "read") as (filesystem, path):
        try:
            return bool(filesystem.info(path)["type"] == "file")  # `isfile` would turn any error into False
        except FileNotFoundError, NotADirectoryError:
            return False


def make_absolute(location: str) -> str:
    """Return a location that does not depend on the working directory. Any format suffix is kept."""
    format_suffix = location.removeprefix(split_format_suffix(location)[0])
    with open_filesystem(location, "read") as (filesystem, path):
        return path + format_suffix if isinstance(filesystem, LocalFileSystem) else location


def is_bgzip(first_bytes: bytes) -> bool:
    """Return whether a file's first 16 bytes begin a bgzip block."""
    return first_bytes[:4] == _BGZF_EOF_BLOCK[:4] and first_bytes[12:14] == b"BC"


@contextmanager
def open_bytes(location: str, *, unpack: bool = True) -> Iterator[IO[bytes]]:
    """Yield a binary stream. With `unpack`, gzip, bgzip, bzip2, xz and zstd are decompressed."""
    require_file(location)
    with (
        open_filesystem(location, "read") as (filesystem, path),
        filesystem.open(path, "rb", block_size=2 * BLOCK_BYTES) as raw_stream,
    ):
        first_bytes = raw_stream.read(16)
        if first_bytes.startswith(_WORKBOOK_SIGNATURES):
            raise InputError.from_location(location, None, _WORKBOOK_MESSAGE)
        if is_bgzip(first_bytes):  # truncated between two blocks, it would still be valid gzip
            raw_stream.seek(max(filesystem.size(path) - len(_BGZF_EOF_BLOCK), 0))
            if raw_stream.read() != _BGZF_EOF_BLOCK:
                raise InputError.from_location(location, None, _TRUNCATED_MESSAGE)
        raw_stream.seek(0)
        signature = next(filter(first_bytes.startswith, _DECOMPRESSORS), None)
        if signature is None or not unpack:
            yield raw_stream
            return
        try:
            with _DECOMPRESSORS[signature](raw_stream) as stream:
                yield stream
        except EOFError, OSError, zlib.error, lzma.LZMAError, zstd.ZstdError:
            raise InputError.from_location(location, None, _TRUNCATED_MESSAGE) from None


def read_first_bytes(location: str, byte_count: int, *, unpack: bool = True) -> bytes:
    """Return up to `byte_count` bytes from the start of a file, decompressed if `unpack` is true."""
    with open_bytes(location, unpack=unpack) as stream:
        return stream.read(byte_count)


def iter_text_blocks(location: str, block_size: int = BLOCK_BYTES) -> Iterator[str]:
    """Yield a UTF-8 file in blocks of about `block_size` characters, with line feeds as line ends."""
    with open_bytes(location) as stream:
        text_stream = io.TextIOWrapper(stream, "utf-8-sig", errors="replace")
        try:
            while block := text_stream.read(block_size):
                if "\0" in block:
                    raise InputError.from_location(location, None, _ENCODING_MESSAGE)
                yield block
        finally:
            text_stream.detach()


def iter_line_blocks(location: str, block_size: int = BLOCK_BYTES) -> Iterator[str]:
    """Yield blocks of complete lines, of about `block_size` characters, without their last line feed."""
    partial_line = ""
    for block in iter_text_blocks(location, block_size):
        complete_lines, newline, partial_line = (partial_line + block).rpartition("\n")
        if len(partial_line) > MAX_LINE_BYTES:
            message = f"a line exceeds the limit of {MAX_LINE_BYTES:,} bytes. Check that this is a table."
            raise InputError.from_location(location, None, message)
        if newline:
            yield complete_lines
    if partial_line:
        yield partial_line


def require_new_file(location: str, force: bool) -> None:
    """Raise `InputError` if a file exists at `location` and `force` is false."""
    if is_existing_file(location) and not force:
        raise InputError(f"{location} exists. Choose another name, or add --force to replace it.")


@contextmanager
def create_file(location: str) -> Iterator[IO[bytes]]:
    """Yield a stream to a new file, creating its directories. A name that ends in .gz is compressed."""
    with open_filesystem(location, "written") as (filesystem, path):
        if isinstance(filesystem, LocalFileSystem):
            Path(path).parent.mkdir(parents=True, exist_ok=True)
        with filesystem.open(path, "wb", compression="gzip" if path.endswith(".gz") else None) as stream:
            yield stream
