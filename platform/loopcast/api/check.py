"""Reporting how files will be read, before any job reads them."""

from dataclasses import dataclass, field

import pandas as pd

from loopcast.api.arguments import Paths, to_list
from loopcast.core.chromosomes import format_name_list
from loopcast.core.composition import is_mostly_unknown
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.notes import Notes
from loopcast.core.urls import is_archive_location
from loopcast.formats.cells import SEPARATORS
from loopcast.formats.columns import is_one_based
from loopcast.formats.contacts.fragments import FiveC, FourC
from loopcast.formats.contacts.open import list_resolutions, open_contacts, split_group_path
from loopcast.formats.coordinate_validation import check_lengths, validate_coordinates
from loopcast.formats.detect import find_sequence_columns, list_file_kinds
from loopcast.formats.files import require_file
from loopcast.formats.genome import open_genome
from loopcast.formats.kinds import FileKind
from loopcast.formats.loops import read_layout, read_loops, read_pairs
from loopcast.formats.motifs import read_motifs
from loopcast.formats.region_layouts import find_region_columns, is_peaks
from loopcast.formats.regions import read_bedgraph, read_regions
from loopcast.formats.sequences import find_label_column, read_fasta, read_sequence_pairs
from loopcast.formats.signal_tracks import open_track, read_track_header
from loopcast.formats.tables import Table, read_table
from loopcast.formats.variant_tables import is_vcf
from loopcast.formats.variants import is_bcf, iter_variant_blocks, open_variant_records
from loopcast.labels.counts.read_counts import describe_transformation
from loopcast.store.archive import open_archive

COLUMNS = ["file", "kind", "read_as", "rows", "usable", "notes", "genome", "problem"]
_INDEX_EXTENSIONS = (".fai", ".gzi", ".tbi", ".csi")
_CONTACT_KINDS = ("cooler", "hic", "my5c", "contact-table")
_KINDS_WITH_COORDINATES = ("regions", "bedgraph", "bigwig", "loops", "vcf", "variant-table", *_CONTACT_KINDS)


def _describe_table(layout_name: str, table: Table, *details: str) -> str:
    header = "a header" if table.header else "no header"
    return "; ".join([f"{layout_name} ({SEPARATORS[table.separator]}, {header})", *details])


@dataclass
class _FileCheck:
    """The check of one file. Each step records its results as it goes, so that they survive an error."""

    location: str
    genome: Genome | None
    resolution: int | None
    min_count: float | None
    fdr: float | None
    kind: str = "unknown"
    other_kinds: list[FileKind] = field(default_factory=list)
    read_as: str = ""
    row_count: int | None = None
    usable_count: int | None = None
    notes: Notes = field(default_factory=Notes)

    def _read_file(self) -> None:
        if self.location.endswith(_INDEX_EXTENSIONS):
            require_file(self.location)
            self.kind = "index"
            self.read_as = "not an input: give the file that it indexes"
            return
        if is_archive_location(self.location):
            self.kind = "run"
            self.read_as = f"an exported {open_archive(self.location).manifest.kind} run"
            return
        self.kind, *self.other_kinds = list_file_kinds(split_group_path(self.location)[0])
        checks = {
            **dict.fromkeys(("regions", "bedgraph"), self._check_regions),
            **dict.fromkeys(("vcf", "variant-table"), self._check_variants),
            **dict.fromkeys(_CONTACT_KINDS, self._check_contacts),
            "bigwig": self._check_bigwig,
            "loops": self._check_loops,
            "fasta": self._check_fasta,
            "2bit": self._check_genome,
            "sequence-pairs": self._check_sequence_pairs,
            "motifs": self._check_motifs,
            "vector": self._check_vector,
            "job": self._check_job,
        }
        checks[self.kind]()

    def _read_head(self) -> Table:
        return read_table(self.location, Notes(), head=True)

    def _count_regions(self, regions: pd.DataFrame) -> None:
        self.row_count = len(regions)
        if self.genome:
            regions = validate_coordinates(regions, self.genome, self.location, self.notes)
        self.usable_count = len(regions)

    def _check_regions(self) -> None:
        table, columns = find_region_columns(self._read_head())
        details = ["1-based, by its header"] if is_one_based(table, columns) else []
        if self.kind == "bedgraph":
            self.read_as = _describe_table("bedGraph", table, *details)
            self._count_regions(read_bedgraph(self.location, self.notes))
        else:
            peak_format = "broadPeak" if table.width == 9 else "narrowPeak"
            self.read_as = _describe_table(peak_format if is_peaks(table) else "BED", table, *details)
            self._count_regions(read_regions(self.location, self.notes))

    def _check_bigwig(self) -> None:
        self.read_as = f"signal on {format_name_list(read_track_header(self.location)['chroms'])}"
        if self.genome:
            open_track(self.location, self.genome, self.notes)

    def _check_loops(self) -> None:
        layout = read_layout(self.location, Notes(), head=True)
        sources = [f"{measure} from {layout.format_measure_columns(measure)}" for measure in layout.measures]
        self.read_as = _describe_table(layout.name, layout.table, *sources)
        self.row_count = len(read_pairs(self.location, Notes(), resolution=self.resolution))
        loops = read_loops(
            self.location,
            self.notes,
            min_count=self.min_count,
            fdr=self.fdr,
            resolution=self.resolution,
            genome=self.genome,
        )
        self.usable_count = len(loops)

    def _check_variants(self) -> None:
        if is_bcf(self.location):
            self.read_as = "BCF, one row for each ALT"
        else:
            table = self._read_head()
            self.read_as = _describe_table(
                "VCF" if is_vcf(table) else "variants", table, "one row for each ALT"
            )
        self.row_count = sum(map(len, open_variant_records(self.location, Notes()).blocks))
        if self.genome:
            blocks = iter_variant_blocks(self.location, self.genome, self.notes)
            self.usable_count = sum(int((block["status"] == "").sum()) for block in blocks)

    def _check_sequence_pairs(self) -> None:
        table = self._read_head()
        is_labelled = find_label_column(table, find_sequence_columns(table)) is not None
        pairs = read_sequence_pairs(self.location, self.notes, labelled=is_labelled)
        lengths = pd.concat([pairs["seq1"], pairs["seq2"]]).str.len()
        length_range = " to ".join(f"{length:,}" for length in sorted({lengths.min(), lengths.max()}))
        labels = f"{pairs['label'].sum():,} positive" if is_labelled else "no labels"
        self.read_as = _describe_table("sequence pairs", table, f"{length_range} bp", labels)
        self.row_count = self.usable_count = len(pairs)

    def _check_genome(self) -> None:
        lengths = open_genome([self.location], self.notes).lengths
        self.read_as = f"{sum(lengths.values()):,} bp in {format_name_list(lengths)}"
        self.row_count = self.usable_count = len(lengths)

    def _check_fasta(self) -> None:
        """With a genome given, a FASTA file holds sequences to score, whose names may repeat."""
        if self.genome is None:
            self._check_genome()
            return
        try:
            names, sequences = read_fasta(self.location, self.notes)
        except InputError:
            self._check_genome()
            return
        self.read_as = f"{sequences.lengths.sum():,} bp in {format_name_list(names)}"
        self.notes.add("sequences flagged: mostly N", is_mostly_unknown(sequences).sum())
        self.row_count = len(names)
        self.usable_count = int((sequences.lengths > 0).sum())

    def _check_motifs(self) -> None:
        motifs = read_motifs(self.location, self.notes)
        self.read_as = format_name_list(f"{motif.name} ({motif.width} bp)" for motif in motifs)
        self.row_count = self.usable_count = len(motifs)

    def _check_vector(self) -> None:
        values = pd.Series(read_table(self.location, self.notes).read_numbers(0, missing=True))
        self.read_as = "one value for each bin, read with the RAWobserved file beside it"
        self.row_count = len(values)
        self.usable_count = int(values.count())

    def _check_contacts(self) -> None:
        resolutions = list_resolutions(self.location)
        resolution = None if self.kind == "my5c" else self.resolution or min(resolutions, default=None)
        contacts = open_contacts(self.location, self.notes, resolution=resolution)
        if isinstance(contacts, FiveC | FourC):
            self.read_as = "counts of restriction fragments"
            self._count_regions(contacts.primers if isinstance(contacts, FiveC) else contacts.reads)
            return
        self.read_as = f"{contacts.resolution:,} bp bins on {format_name_list(contacts.extents)}"
        if len(resolutions) > 1:
            self.read_as += f"; stored resolutions: {', '.join(map(str, resolutions))}"
        first_chrom = next(filter(contacts.has_contacts, contacts.extents), None)
        if first_chrom is not None and (evidence := describe_transformation(contacts, first_chrom)):
            self.read_as += f"; {evidence}, so locus jobs need the raw counts or --labels paper"
        if self.kind == "contact-table":
            self.row_count = sum(
                len(stripe.i) for chrom in contacts.extents for stripe in contacts.iter_pixels(chrom)
            )
        if self.genome:
            check_lengths(contacts.declared_lengths, self.genome, self.location, contacts.length_tolerance)
            last_bins = pd.DataFrame(
                {"chrom": list(contacts.extents), "end": list(contacts.extents.values())}
            )
            bin_size = contacts.stored_resolution
            last_bins["start"] = (last_bins["end"] - 1) // bin_size * bin_size
            shared_count = len(validate_coordinates(last_bins, self.genome, self.location, Notes()))
            self.notes.add(
                "chromosomes of the map skipped: the genome lacks them", len(last_bins) - shared_count
            )

    def _check_job(self) -> None:
        from loopcast.api.jobs import load_job
        from loopcast.workflows.jobs import prepare_job

        job = load_job(self.location)
        self.read_as = f"a {job.kind} job"
        self.notes.extend(prepare_job(job).notes)

    def find_problem(self) -> str:
        """Read the file, and return the message of its `InputError`, or "" if it has none."""
        try:
            self._read_file()
        except InputError as error:
            return str(error)
        return ""

    def make_row(self) -> list[str | int | None]:
        """Check the file, and return its values for `COLUMNS`."""
        problem = self.find_problem()
        genome_fit = ""
        if self.genome and self.kind in _KINDS_WITH_COORDINATES:
            if not problem:
                genome_fit = "fits"
            elif not _FileCheck(
                self.location, None, self.resolution, self.min_count, self.fdr
            ).find_problem():
                genome_fit = "does not fit"
        read_as = "; ".join([self.read_as, *(f"also usable as {kind}" for kind in self.other_kinds)])
        notes = "; ".join(f"{count:,} {reason}" for reason, count in self.notes)
        return [
            self.location,
            self.kind,
            read_as,
            self.row_count,
            self.usable_count,
            notes,
            genome_fit,
            problem,
        ]


def check(
    files: Paths,
    genome: Paths = (),
    *,
    resolution: int | None = None,
    min_count: float | None = None,
    fdr: float | None = None,
) -> pd.DataFrame:
    """Report what each file is, how a job would read it, what would be skipped, and any problem.

    Parameters
    ----------
    files : one input or a list of them: paths, URLs, DataFrames or `cooler.Cooler` objects
    genome : FASTA or 2bit files to check coordinates against. One that cannot be opened gets a row of
        its own, and the files are then checked without it.
    resolution : bin size in bp, for contact maps and for loops that are given as positions
    min_count, fdr : cutoffs for loops, as in a job

    Returns
    -------
    DataFrame with a row for each file. `rows` counts what the file lists, and `usable` what is left after
    `notes`. `genome` is `fits`, `does not fit` or empty. `problem` is empty for a valid file.
    """
    rows: list[list[str | int | None]] = []
    genome_locations = to_list(genome)
    opened_genome = None
    try:
        opened_genome = open_genome(genome_locations, Notes()) if genome_locations else None
    except InputError as error:
        rows.append([", ".join(genome_locations), "genome", "", None, None, "", "", str(error)])
    rows += [
        _FileCheck(location, opened_genome, resolution, min_count, fdr).make_row()
        for location in to_list(files)
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"rows": "Int64", "usable": "Int64"})
