"""Input locations: the `::format=` suffix, and conversion of Python objects to locations."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from loopcast.core.errors import LoopcastError

_FORMAT_SUFFIX = re.compile(r"(.+)::format=([\w-]*)", re.DOTALL)


def split_format_suffix(location: str) -> tuple[str, str | None]:
    """Split `FILE::format=NAME` into FILE and the lower-case NAME, which is None without that suffix."""
    match = _FORMAT_SUFFIX.fullmatch(location)
    return (match[1], match[2].lower()) if match else (location, None)


def get_cache_directory() -> Path:
    """Return $LOOPCAST_CACHE, or else a private directory under the system's temporary directory."""
    configured = os.environ.get("LOOPCAST_CACHE")
    directory = Path(configured or Path(tempfile.gettempdir(), f"loopcast-cache-{os.getuid()}"))
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise LoopcastError(f"Cannot create {directory} ({error.strerror}). Set LOOPCAST_CACHE.") from None
    status = directory.lstat()
    if not configured and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        raise LoopcastError(f"{directory} is open to other users. Remove it, or set LOOPCAST_CACHE.")
    return directory


def ensure_cache_file(name: str, write_content: Callable[[IO[bytes]], object]) -> Path:
    """Return the cache file `name`. If it is absent, `write_content` creates it, atomically."""
    path = get_cache_directory() / name
    if not path.exists():
        try:
            with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
                temporary_path = Path(temporary_directory, "partial")
                with temporary_path.open("wb") as stream:
                    write_content(stream)
                temporary_path.replace(path)
        except OSError as error:
            cause = f"Cannot write to {path.parent} ({error.strerror})."
            raise LoopcastError(f"{cause} Set LOOPCAST_CACHE to a directory with free space.") from None
    return path


def _is_instance(value: object, package: str, class_name: str) -> bool:
    """Test a value's class without importing its package, which would slow the command line's start."""
    return any(
        base.__name__ == class_name and base.__module__.partition(".")[0] == package
        for base in type(value).__mro__
    )


def _cache_data_frame(table: Any) -> str:
    """Write a DataFrame to the cache under a name derived from its content, so that reruns resume."""
    is_named_index = all(isinstance(name, str) and name not in table.columns for name in table.index.names)
    has_header = any(isinstance(column, str) for column in table.columns)
    if is_named_index and has_header:
        index_names = list(table.index.names)
        table = table.reset_index()[[*table.columns, *index_names]]
    content = table.to_csv(sep="\t", index=False, header=has_header, lineterminator="\n").encode()
    name = f"dataframe-{hashlib.sha256(content).hexdigest()[:24]}.tsv"
    return str(ensure_cache_file(name, lambda stream: stream.write(content)))


def to_location(value: Any) -> Any:
    """Convert a `Path`, a DataFrame or a `cooler.Cooler` to a location. Other values are unchanged.

    A DataFrame is saved as TSV in the local cache, so it gets the checks and notes of any file.
    """
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if _is_instance(value, "pandas", "DataFrame"):
        return _cache_data_frame(value)
    if _is_instance(value, "cooler", "Cooler"):
        return value.filename if value.root == "/" else f"{value.filename}::{value.root}"
    return value


def set_matplotlib_directory() -> None:
    """Keep matplotlib's font cache out of the home directory. Call it before matplotlib is imported."""
    os.environ.setdefault("MPLCONFIGDIR", str(get_cache_directory() / "matplotlib"))
