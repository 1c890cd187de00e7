"""The JSON API. Models run in threads or subprocesses, never in the event loop.

Each route's `name` fixes its OpenAPI operation id, independently of the function's name.
"""

import json
from functools import partial
from typing import Annotated, Any

from anyio.to_thread import run_sync
from fastapi import APIRouter, File, Form, Query, Response, UploadFile

from loopcast.core.notes import Notes
from loopcast.core.samples import Samples
from loopcast.formats.results import Format
from loopcast.web.browse import compute_view
from loopcast.web.browse_messages import View
from loopcast.web.field_errors import FieldError, annotate_field_errors
from loopcast.web.logos import iter_logos
from loopcast.web.messages import (
    MODEL_DESCRIPTION,
    RUN_DESCRIPTION,
    TASK_DESCRIPTION,
    Attributions,
    Choice,
    Choices,
    ModelCard,
    Note,
    Pair,
    PairsRequest,
    Problem,
    QueryRequest,
    Result,
    Results,
    Rows,
    RunRow,
)
from loopcast.web.model_cache import CachedModel
from loopcast.web.pasted_text import is_region_text
from loopcast.web.queries import run_query
from loopcast.web.request_parsing import select_tracks
from loopcast.web.site import Site, SiteDependency
from loopcast.web.uploads import UploadOptions, score_upload

_MEDIA_TYPES = {"json": "application/json", "tsv": "text/tab-separated-values", "csv": "text/csv"}
_ERROR_RESPONSE: dict[str, Any] = {"model": Problem, "description": "Bad input"}

router = APIRouter(prefix="/api", responses={400: _ERROR_RESPONSE, 422: _ERROR_RESPONSE})


@router.get("/runs", name="runs")
def list_runs(site: SiteDependency) -> list[RunRow]:
    """Every run with its state, newest first."""
    return site.list_runs()


@router.post("/predict", name="predict")
def predict_pairs(request: PairsRequest, site: SiteDependency) -> Results:
    """The score and probability of each pair, as `loopcast predict` gives them."""
    notes = Notes()
    model, samples = _parse_pairs(request, site, site.limits.pair_count, notes)
    scores, probabilities = model.score_samples(samples, notes)
    results = [
        Result(score=score, probability=probability)
        for score, probability in zip(scores, probabilities, strict=True)
    ]
    return Results(results=results, notes=_convert_notes(notes))


@router.post("/explain", name="explain")
async def explain_pair(request: PairsRequest, site: SiteDependency) -> list[Attributions]:
    """What each base of one pair adds to its score."""

    def compute_attributions() -> list[Attributions]:
        model, samples = _parse_pairs(request, site, 1, Notes())
        return [Attributions(**logo._asdict()) for logo in iter_logos(model.predictor, samples)]

    return await run_sync(compute_attributions, limiter=site.logo_limiter)


@router.post("/upload", name="upload", response_class=Response)
async def upload_file(
    site: SiteDependency,
    file: Annotated[UploadFile, File(description="BED, BEDPE, FASTA or sequence pairs; may be compressed.")],
    run: Annotated[str, Form(description=RUN_DESCRIPTION)],
    model: Annotated[str | None, Form(description=MODEL_DESCRIPTION)] = None,
    task: Annotated[str | None, Form(description=TASK_DESCRIPTION)] = None,
    format: Annotated[Format, Form(description="Of the response: tsv, csv or json.")] = "tsv",
) -> Response:
    """Score a file that `loopcast predict` reads. Notes come as JSON in the header Loopcast-Notes."""

    def score_file() -> tuple[bytes, Notes]:
        cached_model = site.models.get_model(run, model, task)
        with annotate_field_errors("run"):
            reference = select_tracks(site.reference, cached_model.predictor.scorer.requirements.track_names)
        options = UploadOptions(
            site.models.get_run(run), model, task, reference, cached_model.training_domain, format
        )
        with annotate_field_errors("file"):
            return score_upload(file.file, file.filename or "The file", options, site.limits)

    content, notes = await run_sync(score_file, limiter=site.upload_limiter, abandon_on_cancel=True)
    response = _make_download_response(content, "scores", format)
    response.headers["Loopcast-Notes"] = json.dumps([note.model_dump() for note in _convert_notes(notes)])
    return response


@router.post("/query", name="query", response_model=Rows)
async def query_tables(request: QueryRequest, site: SiteDependency) -> Response:
    """The result of one SELECT over the tables of all finished runs."""
    query = partial(
        run_query, site.store.directory.url, request.sql, request.format, request.rows, site.limits
    )
    with annotate_field_errors("sql"):
        content = await run_sync(query, limiter=site.query_limiter, abandon_on_cancel=True)
    return _make_download_response(content, "query", request.format)


@router.get("/choices", name="choices")
def list_choices(run: Annotated[str, Query(description=RUN_DESCRIPTION)], site: SiteDependency) -> Choices:
    """A run's models and loci."""
    models, tasks = site.models.list_choices(run)
    return Choices(models=models, tasks=tasks)


@router.get("/model", name="model_card")
def get_model_card(choice: Annotated[Choice, Query()], site: SiteDependency) -> ModelCard:
    """What a model takes, and its held-out AUC and verdict."""
    model = site.models.get_model(choice.run, choice.model, choice.task)
    is_single_locus = model.predictor.kind == "locus" and len(model.predictor.tasks) == 1
    return ModelCard(
        model=model.predictor.model.name,
        kind=model.predictor.kind,
        needs_genome=model.needs_genome,
        lengths=model.training_domain.length_range,
        positive_share=model.positive_fraction,
        scan_probability=model.predictor.model.tags.is_calibrated,
        verdicts=model.verdicts,
        task_verdicts=model.task_verdicts if is_single_locus else [],
    )


@router.get("/example", name="example")
def get_example(
    site: SiteDependency,
    run: Annotated[str, Query(description=RUN_DESCRIPTION)],
    model: Annotated[str | None, Query(description=MODEL_DESCRIPTION)] = None,
    task: Annotated[str | None, Query(description=TASK_DESCRIPTION)] = None,
    number: Annotated[int, Query(description="The example's index, modulo their count.")] = 0,
) -> Pair:
    """One of the run's positive samples, as /api/predict takes it. Each number gives another."""
    first, second = site.models.get_model(run, model, task).get_example(number)
    return Pair(seq1=first or None, seq2=second)


@router.get("/browse", name="browse")
async def get_view(
    site: SiteDependency,
    run: Annotated[
        list[str],
        Query(default_factory=list, max_length=2, description="A map run or a loop run. Repeat it for both."),
    ],
    region: Annotated[
        str, Query(description="chrom:start-end, counting from 1, or a gene. By default, around the variant.")
    ] = "",
    variant: Annotated[
        str, Query(description="A VCF line, chrom:position:REF:ALT, or chrom:start-end:DEL, INV or DUP.")
    ] = "",
) -> View:
    """The predicted map and loops of a region, with and without a variant, and what is known there."""
    return await run_sync(compute_view, site, run, region, variant, limiter=site.view_limiter)


def _parse_pairs(
    request: PairsRequest, site: Site, max_pair_count: int, notes: Notes
) -> tuple[CachedModel, Samples]:
    if len(request.pairs) > max_pair_count:
        message = f"There are {len(request.pairs):,} pairs, and the limit is {max_pair_count:,}."
        raise FieldError(message, "pairs")
    # Two regions name their own locus, like a row of BEDPE, so the model needs all of the run's loci.
    task = None if all(map(is_region_text, request.texts[0])) else request.task
    model = site.models.get_model(request.run, request.model, task)
    return model, model.parser.parse(request.texts, request.task, site.limits.request_bases, notes)


def _convert_notes(notes: Notes) -> list[Note]:
    return [Note(reason=reason, count=count) for reason, count in notes]


def _make_download_response(content: bytes, file_stem: str, format: Format) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file_stem}.{format}"'}
    return Response(content, media_type=_MEDIA_TYPES[format], headers=headers)
