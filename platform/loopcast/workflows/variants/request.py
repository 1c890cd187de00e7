"""What `variants` was asked to do, in a form that each worker turns into a scorer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, compute_midpoints, get_pair_side, order_left_first
from loopcast.core.notes import Notes
from loopcast.core.odds import sigmoid
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import PAIR_TASK, Samples
from loopcast.core.types import Floats, Ints
from loopcast.interpret.haplotype_batches import select_motif_models
from loopcast.interpret.loop_candidates import CandidateFinder, SiteFinder, find_motif_sites
from loopcast.interpret.loop_effects import LoopEffectScorer
from loopcast.interpret.model_inputs import reject_control
from loopcast.labels.pairs.candidates import SCAN_DISTANCE
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import CandidateSiteFinder
from loopcast.models.fast_paths import SupportsSiteModel, get_task_fit
from loopcast.models.predictor import Predictor
from loopcast.motifs.sites import SiteModel
from loopcast.runs.scan_scores import iter_scores, list_scanned_models, read_top_scores
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.references import open_source_run
from loopcast.store.run import Run
from loopcast.workflows.variants.fragment_scorer import FragmentVariantScorer
from loopcast.workflows.variants.loop_scorer import LoopVariantScorer
from loopcast.workflows.variants.pairs import load_stored_pairs, read_user_pairs
from loopcast.workflows.variants.scorer import VariantScorer

DEFAULT_TOP_PAIR_COUNT = 1_000


@dataclass(frozen=True, eq=False)
class PairRequest:
    """A request on a locus or pair run, or on one of their scans. It can be pickled.

    Attributes
    ----------
    run : the run that was named, and `source_run` the one that holds the model
    tasks : those to load; empty for all
    pairs : the listed pairs
    is_list_chosen : whether `--loops` or `--top` gave them, so that other loops count only if they rise
    """

    run: Run
    source_run: Run
    model: str
    tasks: Sequence[str]
    reference: ReferenceData
    pairs: pd.DataFrame
    is_list_chosen: bool
    genes: pd.DataFrame | None

    @classmethod
    def prepare(
        cls,
        run: Run,
        reference: ReferenceData,
        notes: Notes,
        *,
        model: str | None = None,
        tasks: Sequence[str] = (),
        loops: Sequence[str] = (),
        top: int | None = None,
        genes: pd.DataFrame | None = None,
    ) -> Self:
        """Check the options of `loopcast.variants`, and read the listed pairs."""
        is_scan = run.manifest.kind == "scan"
        trained_run = TrainedRun(open_source_run(run) if is_scan else run)
        if is_scan:
            model = model or list_scanned_models(run)[0]
        else:
            tasks = trained_run.resolve_tasks(tasks) if tasks else ()
        # Each row of --loops names its own locus, and a scan may be of loci that were never profiled.
        loaded_tasks = () if loops or not set(tasks) <= set(trained_run.record.tasks) else tasks
        predictor = trained_run.load_predictor(model, loaded_tasks)
        reject_control(predictor)
        predictor.check_tracks(reference)
        genome = reference.require_genome()
        if loops:
            pairs = read_user_pairs(predictor, loops, reference, notes, tasks)
        else:
            if not is_scan:
                stored = run.table("samples", task=list(predictor.tasks), label=1)
            elif model in (scanned_models := list_scanned_models(run)):
                filters = {"task": list(tasks)} if tasks else {}
                stored = read_top_scores(run, top or DEFAULT_TOP_PAIR_COUNT, model=model, **filters)
            else:
                raise InputError(
                    f"{run.name!r} has no scores of {model!r}. Choose from {', '.join(scanned_models)}."
                )
            if predictor.kind == "pairs":  # a scan of viewpoints lists a loop from either end
                stored = order_left_first(stored).drop_duplicates(PAIR_COLUMNS)
            pairs = load_stored_pairs(run, stored, genome, notes, required=predictor.windows is None)
        is_list_chosen = bool(loops) or top is not None
        return cls(
            run, trained_run.run, predictor.model.name, loaded_tasks, reference, pairs, is_list_chosen, genes
        )

    def load_scorer(self, ranks_effects: bool = True) -> VariantScorer:
        """Load the model and build its scorer. Without `ranks_effects`, loops get no percentile."""
        trained_run = TrainedRun(self.source_run)
        predictor = trained_run.load_predictor(self.model, self.tasks)
        if predictor.windows is None:
            return FragmentVariantScorer(trained_run, predictor, self.reference, self.pairs, self.genes)
        prior = trained_run.load_distance_prior(self.model)

        def compute_probabilities(samples: Samples, scores: Floats) -> Floats:
            logits = predictor.compute_logits(samples, scores)
            return sigmoid(logits if prior is None else prior.correct_logits(logits, samples))

        fit = get_task_fit(predictor.scorer, PAIR_TASK)
        if isinstance(fit, SupportsSiteModel):
            site_models = select_motif_models([fit.site_model])
        else:
            site_models = [SiteModel.from_motif(motif) for motif in predictor.motifs]
        candidates = self._make_candidate_finder(predictor, predictor.windows)
        effects = LoopEffectScorer(
            predictor, compute_probabilities, candidates, site_models, self.pairs, not self.is_list_chosen
        )
        return LoopVariantScorer(
            trained_run, predictor, self.reference, self.pairs, self.genes, effects, ranks_effects
        )

    def _make_candidate_finder(self, predictor: Predictor, windows: AnchorWindows) -> CandidateFinder:
        """Find sites as a scan of the run does."""
        spec = self.run.manifest.spec
        fit = get_task_fit(predictor.scorer, PAIR_TASK)
        finds_new_sites = not spec["sites"]
        find_sites: SiteFinder
        if finds_new_sites and isinstance(fit, CandidateSiteFinder):
            find_sites = partial(_find_model_sites, fit)
        elif finds_new_sites and predictor.motifs:
            find_sites = partial(find_motif_sites, predictor.motifs, windows)
        else:
            finds_new_sites = False
            find_sites = partial(_select_stored_sites, self._read_stored_sites())
        max_distance = spec["max_distance"] if self.run.manifest.kind == "scan" else None
        return CandidateFinder(
            self.reference, windows, find_sites, finds_new_sites, max_distance or SCAN_DISTANCE
        )

    def _read_stored_sites(self) -> dict[str, Ints]:
        """The sorted centres of the windows in the run's own table, by chromosome."""
        if self.run.manifest.kind == "scan":
            tables = iter_scores(self.run, PAIR_COLUMNS, model=self.model)
        else:
            tables = iter([self.run.table("samples", PAIR_COLUMNS, label=1)])
        genome = self.reference.require_genome()
        renamed = map(genome.names.rename_table, tables)
        windows = pd.concat(
            get_pair_side(table, side).drop_duplicates() for table in renamed for side in (1, 2)
        )
        return {chrom: np.unique(compute_midpoints(rows)) for chrom, rows in windows.groupby("chrom")}


def _find_model_sites(
    fit: CandidateSiteFinder, reference: ReferenceData, chrom: str, start: int, end: int
) -> Ints:
    return np.asarray(fit.find_candidate_sites(reference, chrom, start, end)["position"], np.int64)


def _select_stored_sites(
    sites: dict[str, Ints], reference: ReferenceData, chrom: str, start: int, end: int
) -> Ints:
    centres = sites.get(chrom, np.empty(0, np.int64))
    return centres[(centres >= start) & (centres < end)]
