"""`run.json`: a run's job, identity and state. storage/format.md lists its keys."""

import hashlib
import json
import time
from dataclasses import field
from typing import Any, Self

from pydantic import ValidationError
from pydantic.dataclasses import dataclass

from loopcast.core.errors import InputError
from loopcast.core.version import __version__

MANIFEST_FILE_NAME = "run.json"
FORMAT = "loopcast-run"
FORMAT_VERSION = 2
HEARTBEAT_INTERVAL_SECONDS = 2.0  # seconds between a live driver's writes
HEARTBEAT_TIMEOUT_SECONDS = 15.0  # seconds without one, after which the driver counts as gone


@dataclass
class Manifest:
    """The content of `run.json`. Its stored keys are spelled out in `parse` and `dump`."""

    kind: str
    spec: dict[str, Any]
    identity: dict[str, Any]
    state: str = "running"
    created: float = field(default_factory=time.time)
    updated: float = field(default_factory=time.time)
    driver: int = 0
    progress: str = ""
    error: str = ""
    tables: dict[str, list[str]] = field(default_factory=dict)
    file_sizes: dict[str, int] = field(default_factory=dict)
    caches: list[str] = field(default_factory=list)
    libraries: dict[str, str] = field(default_factory=dict)
    version: str = __version__
    format: str = FORMAT
    format_version: int = FORMAT_VERSION

    @classmethod
    def parse(cls, data: bytes, run_url: str) -> Self:
        """Parse `data`. Raises InputError, naming `run_url`, if it is damaged or of a newer format."""
        try:
            document = json.loads(data)
            if document["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{run_url} has format {document['format_version']}, "
                    f"from loopcast {document['version']}, and "
                    f"loopcast {__version__} reads formats up to {FORMAT_VERSION}. Upgrade loopcast."
                )
            return cls(
                kind=document["kind"],
                spec=document["spec"],
                identity=document["identity"],
                state=document["state"],
                created=document["created"],
                updated=document["updated"],
                driver=document["driver"],
                progress=document["progress"],
                error=document["error"],
                tables=document["tables"],
                file_sizes=document.get("file_sizes", {}),
                caches=document["caches"],
                libraries=document["libraries"],
                version=document["version"],
                format=document["format"],
                format_version=document["format_version"],
            )
        except json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, ValidationError:
            raise InputError(
                f"{run_url}/{MANIFEST_FILE_NAME} is damaged. "
                "Copy the run again, or remove it with `loopcast delete`."
            ) from None

    def dump(self) -> bytes:
        document = {
            "kind": self.kind,
            "spec": self.spec,
            "identity": self.identity,
            "state": self.state,
            "created": self.created,
            "updated": self.updated,
            "driver": self.driver,
            "progress": self.progress,
            "error": self.error,
            "tables": self.tables,
            "file_sizes": self.file_sizes,
            "caches": self.caches,
            "libraries": self.libraries,
            "version": self.version,
            "format": self.format,
            "format_version": self.format_version,
        }
        return json.dumps(document, indent=1).encode()

    def compute_identity_digest(self) -> str:
        """Return 16 hexadecimal digits that are equal for runs of the same job on the same inputs."""
        return hashlib.sha256(json.dumps(self.identity).encode()).hexdigest()[:16]
