"""Scoring of an uploaded file within the server's limits."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import partial
from typing import IO

from loopcast.api.predict import detect_scorable_kind, predict_file
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.formats.files import iter_text_blocks
from loopcast.formats.loops import read_pairs
from loopcast.formats.regions import read_regions
from loopcast.formats.results import Format
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.run import Run
from loopcast.web.field_errors import NO_GENOME_MESSAGE
from loopcast.web.model_cache import TrainingDomain
from loopcast.web.queries import encode_table
from loopcast.web.request_limits import Limits
from loopcast.web.subprocess_limits import run_with_limits

_TEMPORARY_FILE_NAME = "the upload"  # notes quote it
_REMEDY = "Split the file, or use `loopcast predict`."


@dataclass(frozen=True)
class UploadOptions:
    """The arguments of `predict` for an upload, and the format of its result."""

    run: Run
    model: str | None
    task: str | None
    reference: ReferenceData
    training_domain: TrainingDomain
    format: Format


def score_upload(
    stream: IO[bytes], file_name: str, options: UploadOptions, limits: Limits
) -> tuple[bytes, Notes]:
    """Score the content of `stream` in a subprocess. Return the encoded table of `predict`, and its notes.

    Error messages call the file `file_name`.
    """
    with tempfile.TemporaryDirectory(prefix="loopcast-upload-") as directory:
        location = os.path.join(directory, _TEMPORARY_FILE_NAME)
        with open(location, "wb") as file:
            shutil.copyfileobj(stream, file)
        score = partial(_score_file, location, options, limits)
        try:
            return run_with_limits(
                score, "The upload", _REMEDY, limits.upload_seconds, limits.upload_memory_bytes
            )
        except InputError as error:
            raise InputError(str(error).replace(location, file_name)) from None


def _score_file(location: str, options: UploadOptions, limits: Limits) -> tuple[bytes, Notes]:
    kind = detect_scorable_kind(location)
    _check_text_size(location, ">" if kind == "fasta" else "\n", limits)
    if kind in ("loops", "regions", "bedgraph"):
        if options.reference.genome is None:
            raise InputError.from_location(
                location, None, f"this file holds coordinates. {NO_GENOME_MESSAGE}"
            )
        rows = read_pairs(location, Notes()) if kind == "loops" else read_regions(location, Notes())
        lengths = rows.filter(regex=r"^end\d?$").to_numpy() - rows.filter(regex=r"^start\d?$").to_numpy()
        if lengths.sum() > limits.upload_bases:
            raise _make_limit_error(location, f"{limits.upload_bases / 1e6:g} Mb of regions")
    notes = Notes()
    table = predict_file(
        TrainedRun(options.run),
        location,
        options.reference,
        options.model,
        [options.task] if options.task else [],
        notes,
        on_samples=partial(options.training_domain.add_difference_notes, notes=notes),
        skip_out_of_bounds=True,
    )
    return encode_table(table, options.format), notes


def _check_text_size(location: str, row_delimiter: str, limits: Limits) -> None:
    """Stream the decompressed text, so that a small archive of a huge file is rejected at the limit."""
    character_count = 0
    row_count = -1  # allows for a header
    for block in iter_text_blocks(location):
        character_count += len(block)
        row_count += block.count(row_delimiter)
        if character_count > limits.upload_bytes:
            raise _make_limit_error(location, f"{limits.upload_bytes / 1e6:g} MB, unpacked")
        if row_count > limits.upload_row_count:
            raise _make_limit_error(location, f"{limits.upload_row_count:,} rows")


def _make_limit_error(location: str, limit: str) -> InputError:
    return InputError.from_location(location, None, f"the file exceeds the limit of {limit}. {_REMEDY}")
