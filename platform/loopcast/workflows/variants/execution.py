"""Scoring a variant file in resumable units, with memory that does not grow with the file.

The driver checks the whole file while it writes the alleles in parts. Units then score the parts, and their
results are read back one at a time.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.notes import Notes
from loopcast.core.types import Floats
from loopcast.engine.base import Engine, Stage, Unit, find_pending_units, read_unit_results
from loopcast.engine.session import EngineSession
from loopcast.formats.variant_alleles import is_structural
from loopcast.store.directory import Directory
from loopcast.store.parquet import read_frame, write_frame
from loopcast.workflows.progress import ProgressDisplay
from loopcast.workflows.variants.scorer import Backgrounds, VariantScorer
from loopcast.workflows.variants.table import build_allele_table, build_haplotype_table

UNIT_SECONDS = 10.0
MIN_RAY_SECONDS = 25.0  # estimated CPU time below which starting Ray costs more than it saves
_SMALL_VARIANT_SECONDS = 1e-4
_SECONDS_PER_GAP_BASE = 1e-8
_MAX_SHARED_GAP = 20_000  # bp
_BACKGROUND_SECONDS = 1.0
_HAPLOTYPE_SECONDS = 10.0  # for one chromosome


@dataclass(frozen=True)
class VariantExecution:
    """How one call of `variants` runs.

    Attributes
    ----------
    load_scorer : builds the scorer, in the driver and once in each worker; it must be picklable
    get_work_directory : returns the directory, named after all inputs, in which a large file resumes
    sample : the sample whose haplotypes are applied, or None to apply each allele alone
    engine, cpus : as in a job; a small file is scored in this process whatever they say
    """

    load_scorer: Callable[[], VariantScorer]
    get_work_directory: Callable[[], Directory]
    sample: str | None
    engine: str
    cpus: int | None
    display: ProgressDisplay

    def iter_tables(self, blocks: Iterable[pd.DataFrame], notes: Notes) -> Iterator[pd.DataFrame]:
        """Score the blocks of `iter_variant_blocks`, and yield one or more tables of the same columns."""
        scorer = self.load_scorer()
        parts = (part for block in blocks for part in _split_block(block, scorer))
        first_parts = list(islice(parts, 2))
        is_large = len(first_parts) > 1
        with ExitStack() as stack:
            if is_large:
                directory = self.get_work_directory()
            else:
                directory = Directory.from_location(stack.enter_context(tempfile.TemporaryDirectory()))
            display = self.display if is_large else ProgressDisplay(quiet=True)
            plan = _Plan(directory, scorer, self.sample)
            try:
                for part in chain(first_parts, parts):
                    plan.add_part(part)
            except Exception:  # a file that is refused leaves nothing to resume
                directory.remove("")
                raise
            uses_ray = is_large and self.engine == "ray" and plan.estimate_seconds() >= MIN_RAY_SECONDS
            make_state = self.load_scorer if uses_ray else lambda: scorer
            with EngineSession("ray" if uses_ray else "inline", self.cpus) as engine:
                stage = Stage("Random variants", "actors", make_state=make_state)
                backgrounds = _run_stage(engine, stage, plan.make_background_units(), display)
                units = plan.make_scoring_units(
                    dict(zip(sorted(plan.background_keys), backgrounds, strict=True))
                )
                results = _run_stage(
                    engine, Stage("Variants", "actors", make_state=make_state), units, display
                )
            for unit, unit_notes in zip(units, results, strict=True):
                notes.extend(unit_notes)
                yield read_frame(directory / "results", unit.name)
            directory.remove("")


def _estimate_allele_seconds(alleles: pd.DataFrame, scorer: VariantScorer) -> Floats:
    """Neighbouring variants share the scan of their surroundings, so an isolated one costs more."""
    gaps = alleles["start"].diff().abs().fillna(0).clip(upper=_MAX_SHARED_GAP).to_numpy(np.float64)
    small_seconds = _SMALL_VARIANT_SECONDS + _SECONDS_PER_GAP_BASE * gaps
    return np.where(is_structural(alleles), scorer.structural_seconds, small_seconds)


def _split_block(block: pd.DataFrame, scorer: VariantScorer) -> list[pd.DataFrame]:
    part_indices = np.cumsum(_estimate_allele_seconds(block, scorer)) // UNIT_SECONDS
    return [block.iloc[rows] for rows in group_rows_by_key(part_indices.astype(np.int64))]


def _run_stage(engine: Engine, stage: Stage, units: Sequence[Unit], display: ProgressDisplay) -> list[Any]:
    if pending_units := find_pending_units(units):
        seconds = sum(unit.seconds for unit in pending_units)
        with display.show_stage(stage.title, len(units), len(units) - len(pending_units), seconds) as advance:

            def report_unit(unit: Unit) -> None:
                advance(unit.seconds)

            engine.map(pending_units, stage, report_unit)
    return read_unit_results(units)


class _Plan:
    """Writes the parts of the input, and makes the units that score them."""

    def __init__(self, directory: Directory, scorer: VariantScorer, sample: str | None) -> None:
        self.background_keys: set[str] = set()
        self._directory = directory
        self._scorer = scorer
        self._sample = sample
        self._part_seconds: dict[str, float] = {}
        self._parts_by_chrom: dict[str, list[str]] = defaultdict(list)
        self._junction_chroms: set[str] = set()
        self._haplotype_bits = 1

    def add_part(self, alleles: pd.DataFrame) -> None:
        name = f"{len(self._part_seconds):06}"
        applicable = alleles[alleles["status"] == ""]
        self._part_seconds[name] = float(_estimate_allele_seconds(alleles, self._scorer).sum())
        if self._sample is None:
            self.background_keys |= self._scorer.list_background_keys(applicable)
        else:
            alleles = applicable
            for chrom in alleles["chrom"].unique():
                self._parts_by_chrom[chrom].append(name)
            junctions = alleles[alleles["variant_type"] == "BND"]
            self._junction_chroms |= {*junctions["chrom"], *junctions["mate_chrom"]}
            self._haplotype_bits |= int(np.bitwise_or.reduce(alleles["haplotypes"].to_numpy()))
        write_frame(self._directory / "alleles", name, alleles)

    def estimate_seconds(self) -> float:
        if self._sample is not None:
            return _HAPLOTYPE_SECONDS * len(self._parts_by_chrom) * self._haplotype_bits.bit_count()
        return sum(self._part_seconds.values()) + _BACKGROUND_SECONDS * len(self.background_keys)

    def make_background_units(self) -> list[Unit]:
        markers = self._directory / "done"
        return [
            Unit(markers, f"background-{key}", partial(_compute_background, key), _BACKGROUND_SECONDS)
            for key in sorted(self.background_keys)
        ]

    def make_scoring_units(self, backgrounds: Backgrounds) -> list[Unit]:
        markers = self._directory / "done"
        if self._sample is None:
            return [
                Unit(markers, name, partial(_score_alleles, self._directory, name, backgrounds), seconds)
                for name, seconds in self._part_seconds.items()
            ]
        # Chromosomes that junctions may join are assembled together.
        groups = [[chrom] for chrom in self._parts_by_chrom if chrom not in self._junction_chroms]
        if self._junction_chroms or not groups:
            groups.append(sorted(self._junction_chroms))
        units = []
        for haplotype in range(1, self._haplotype_bits.bit_length() + 1):
            for index, chroms in enumerate(groups):
                name = f"{haplotype}-{index:06}"
                parts = sorted({part for chrom in chroms for part in self._parts_by_chrom.get(chrom, ())})
                arguments = (
                    self._directory,
                    name,
                    parts or [*self._part_seconds][:1],
                    chroms,
                    self._sample,
                    haplotype,
                )
                units.append(Unit(markers, name, partial(_score_haplotype, *arguments), _HAPLOTYPE_SECONDS))
        return units


def _compute_background(key: str, scorer: VariantScorer) -> list[float]:
    return scorer.compute_background(key)


def _score_alleles(
    directory: Directory, name: str, backgrounds: Backgrounds, scorer: VariantScorer
) -> list[tuple[str, int]]:
    notes = Notes()
    table = build_allele_table(scorer, read_frame(directory / "alleles", name), backgrounds, notes)
    write_frame(directory / "results", name, table)
    return list(notes)


def _score_haplotype(
    directory: Directory,
    name: str,
    parts: list[str],
    chroms: list[str],
    sample: str,
    haplotype: int,
    scorer: VariantScorer,
) -> list[tuple[str, int]]:
    notes = Notes()
    tables = (read_frame(directory / "alleles", part) for part in parts)
    alleles = pd.concat([table[table["chrom"].isin(chroms)] for table in tables], ignore_index=True)
    write_frame(directory / "results", name, build_haplotype_table(scorer, alleles, sample, haplotype, notes))
    return list(notes)
