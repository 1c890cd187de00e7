"""The request and response bodies of the JSON API. Class names are part of the OpenAPI schema."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from loopcast.formats.results import Format

RUN_DESCRIPTION = "The name of a finished locus or pairs run."
MODEL_DESCRIPTION = "A model of the run; by default, its first."
TASK_DESCRIPTION = "The locus, where a locus run has several."
_SEQUENCE_DESCRIPTION = "DNA, bare or FASTA; or a region such as chr7:115,847,372-115,857,098."


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Pair(_Request):
    seq1: str | None = Field(
        None, description=f"{_SEQUENCE_DESCRIPTION} For a locus run, the locus, which may be left out."
    )
    seq2: str | None = Field(None, description=f"{_SEQUENCE_DESCRIPTION} For a locus run, the partner.")


class Choice(_Request):
    run: str = Field(max_length=255, description=RUN_DESCRIPTION)
    model: str | None = Field(None, description=MODEL_DESCRIPTION)
    task: str | None = Field(None, description=TASK_DESCRIPTION)


class PairsRequest(Choice):
    pairs: list[Pair] = Field(min_length=1, description="Each has seq1 and seq2, as DNA or as regions.")

    @property
    def texts(self) -> list[tuple[str, str]]:
        return [(pair.seq1 or "", pair.seq2 or "") for pair in self.pairs]


class QueryRequest(_Request):
    sql: str = Field(description="One SELECT over the store's tables.")
    format: Format = Field("json", description="json, tsv or csv.")
    rows: int | None = Field(None, ge=1, description="The maximum row count, if below the server's limit.")


class Note(BaseModel):
    reason: str = Field(description="What was skipped, clipped or unlike the training samples.")
    count: int = Field(description="The number of rows or sequences that it applies to.")


class Result(BaseModel):
    score: float = Field(description="The model's raw score; higher favours a contact.")
    probability: float = Field(description="The probability of contact; /api/model says among which pairs.")


class Results(BaseModel):
    results: list[Result] = Field(description="The score and probability of each pair, in order.")
    notes: list[Note] = Field(description="What was clipped, or is unlike the training samples.")


class Attributions(BaseModel):
    side: int = Field(description="1 or 2. In a locus run, 2 is the partner.")
    chrom: str | None = Field(description="The chromosome; null for a pasted sequence.")
    start: int = Field(description="The first base's position, 0-based.")
    sequence: str = Field(description="The bases that the model read, in upper case.")
    attributions: list[float] = Field(description="For each base, what it adds to the score.")
    exact: bool = Field(description="True for shares of the score; false for the mean loss on substitution.")


class RunRow(BaseModel):
    run: str = Field(description="The run's name.")
    kind: str = Field(description="The kind of job, such as map, pairs, locus or scan.")
    state: str = Field(description="running, finished, failed, interrupted, damaged or unsupported.")
    created: datetime | None = Field(description="When the run started; null if run.json is unreadable.")
    version: str = Field(description="The loopcast release that made the run.")
    progress: str = Field(description="The current stage of an unfinished run.")
    error: str = Field(description="Why the run failed or cannot be read; otherwise empty.")


class Choices(BaseModel):
    models: list[str] = Field(description="The run's models, the default first.")
    tasks: list[str] = Field(description="A locus run's loci, in genome order. Empty for a pairs run.")


class Verdict(BaseModel):
    split: str = Field(description="The held-out samples: test, test-all, blocked or random.")
    auc: float | None = Field(description="The model's AUC, if it has one.")
    control: str | None = Field(description="The name of the best control.")
    control_auc: float | None = Field(None, description="The best control's AUC.")
    verdict: str | None = Field(description="beats controls, not shown to beat controls, or too few samples.")
    metric: str = Field("auc", description="What the verdict is based on: auc, average_precision or pearson.")
    value: float | None = Field(None, description="The model's value of the metric.")
    control_value: float | None = Field(None, description="The best control's value of the metric.")


class ModelCard(BaseModel):
    model: str = Field(description="The model's name.")
    kind: str = Field(description="locus or pairs.")
    needs_genome: bool = Field(description="Whether the model reads the genome, and so takes only regions.")
    lengths: tuple[int, int] = Field(description="The shortest and longest training sequence, in bp.")
    positive_share: float = Field(description="The fraction of the task's samples that are contacts.")
    scan_probability: bool = Field(
        False, description="Whether probabilities are those of a scan, and so unrelated to positive_share."
    )
    verdicts: list[Verdict] = Field(description="Over the whole run, the primary split first.")
    task_verdicts: list[Verdict] = Field(description="For the chosen locus.")


class Rows(BaseModel):
    columns: list[str] = Field(description="The column names, in order.")
    truncated: bool = Field(description="Whether rows beyond the limit were omitted.")
    rows: list[dict[str, Any]] = Field(description="Values by column. An infinity is a string.")


class Problem(BaseModel):
    detail: str = Field(description="The cause and the remedy.")
    field: str | None = Field(None, description="The invalid field of the request.")
    pair: int | None = Field(None, description="The 0-based index of the invalid pair.")
