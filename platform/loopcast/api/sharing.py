"""Exporting a run as one `.loopcast` file."""

from contextlib import suppress

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.files import require_new_file
from loopcast.store.archive import write_archive
from loopcast.store.references import open_source_run
from loopcast.store.run import Run


def export_archive(run: Run, location: str, force: bool, notes: Notes) -> None:
    """Write `run` to the `.loopcast` file `location`. A scan's file includes its source run."""
    require_new_file(location, force)
    source = None
    if run.manifest.kind == "scan":
        source = _find_original_source(run)
        if source is None:
            notes.add("scan exported without its models: their run was replaced or deleted")
    write_archive(run, location, source)


def _find_original_source(scan: Run) -> Run | None:
    with suppress(InputError):
        source = open_source_run(scan)
        if source.manifest.compute_identity_digest() in scan.manifest.identity.values():
            return source
    return None
