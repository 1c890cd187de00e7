"""A profile job: where features lie along the loops of each file."""

from dataclasses import dataclass

import pandas as pd

from loopcast.core.chromosomes import ChromNames, format_name_list
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.notes import Notes
from loopcast.formats.files import get_file_name
from loopcast.formats.loops import read_loops
from loopcast.formats.regions import read_regions
from loopcast.labels.pairs.profile import compute_profile
from loopcast.specs.analyses import ProfileJob
from loopcast.store.run import Run
from loopcast.workflows.plan import WORKER_BYTES, Estimate, JobContext, JobKind

_ANCHOR_HALF_WIDTH = 0.03  # as a fraction of a loop's length
_SECONDS_PER_LOOP = 1e-4


@dataclass(frozen=True)
class ProfilePlan:
    """A plan that already holds its `table`, because counting takes less time than starting an engine."""

    table: pd.DataFrame
    loop_count: int
    notes: Notes

    def estimate(self) -> Estimate:
        """Estimate the job's resources."""
        return Estimate(
            tasks=0,
            samples=self.loop_count,
            units=1,
            memory=WORKER_BYTES,
            storage=int(self.table.memory_usage().sum()),
            cpu_seconds=_SECONDS_PER_LOOP * self.loop_count,
        )

    def execute(self, context: JobContext) -> None:
        """Write the `profile` table."""
        context.run.write_table("profile", self.table)


def prepare_profile_job(spec: ProfileJob) -> ProfilePlan:
    """Read the loops and features of `spec`, and compute each loop file's profile."""
    notes = Notes()
    loops_by_path = {}
    with ErrorCollector() as errors:
        for path in spec.loops:
            with errors.collect():
                loops_by_path[path] = read_loops(
                    path, notes, min_count=spec.min_count, fdr=spec.fdr, resolution=spec.resolution
                )
        features = read_regions(spec.features, notes)
    has_duplicate_names = len(set(map(get_file_name, loops_by_path))) < len(loops_by_path)
    tables = []
    for path, loops in loops_by_path.items():
        table = compute_profile(
            loops, _match_chromosome_names(features, loops, path, notes), notes, spec.seed
        )
        tables.append(table.assign(loops=path if has_duplicate_names else get_file_name(path)))
    return ProfilePlan(pd.concat(tables), sum(map(len, loops_by_path.values())), notes)


def summarize_profile(run: Run) -> pd.DataFrame:
    """Return features per Mb at the anchors, between them and outside, for observed and for shifted loops."""
    table = run.table("profile")
    inward_offsets = 0.5 - (table["position"] - 0.5).abs()
    edges = [-1, -_ANCHOR_HALF_WIDTH, _ANCHOR_HALF_WIDTH, 1]
    parts = pd.cut(inward_offsets, edges, labels=["outside", "anchors", "between"])
    means = table.assign(part=parts.astype(str)).groupby(["loops", "part"])[["observed", "shifted"]].mean()
    return means.assign(enrichment=means["observed"] / means["shifted"]).reset_index()


def _match_chromosome_names(
    features: pd.DataFrame, loops: pd.DataFrame, loops_path: str, notes: Notes
) -> pd.DataFrame:
    """Return the `features` on chromosomes that have `loops`, under the loops' chromosome names."""
    loop_chroms = loops["chrom1"].unique()
    feature_chroms = features["chrom"].unique()
    loop_names = ChromNames(loop_chroms)
    chroms = features["chrom"].map({name: loop_names.find(name) for name in feature_chroms})
    if chroms.isna().all():
        raise InputError.from_location(
            loops_path,
            None,
            f"none of its chromosomes ({format_name_list(loop_chroms)}) has features "
            f"({format_name_list(feature_chroms)}). Give --features from the same genome.",
        )
    is_renamed = chroms.notna() & (chroms != features["chrom"])
    notes.add(
        f"features renamed: {get_file_name(loops_path)} writes chromosome names in another style",
        is_renamed.sum(),
    )
    return features.assign(chrom=chroms).dropna(subset="chrom")


JOB_KIND = JobKind(
    prepare=prepare_profile_job,
    summarize=summarize_profile,
    next_query="select loops, position, observed / shifted as enrichment from profile where {own}",
    next_steps=("report {run}",),
)
