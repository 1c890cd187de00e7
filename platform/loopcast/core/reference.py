"""The genome and the signal tracks that a model reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.tracks import SignalTrack


@dataclass(frozen=True, eq=False)
class ReferenceData:
    """A genome, and tracks by name on that genome's coordinates. It can be pickled."""

    genome: Genome | None
    tracks: Mapping[str, SignalTrack] = field(default_factory=dict)

    def require_genome(self) -> Genome:
        """Return the genome, or raise `InputError` if there is none."""
        if self.genome is None:
            raise InputError("This model reads the genome. Give a FASTA or 2bit file with --genome.")
        return self.genome

    def require_tracks(self, names: Sequence[str], chroms: Iterable[str] = ()) -> None:
        """Raise `InputError` unless exactly the tracks `names` are present, with signal on each of `chroms`.

        Parameters
        ----------
        names : the track names that a model was trained with
        chroms : the chromosomes that will be read, as the genome names them
        """
        chroms = list(chroms)
        trained_with = f"the tracks {', '.join(names)}" if names else "no tracks"
        with ErrorCollector() as problems:
            for name in names:
                if name not in self.tracks:
                    problems.add(
                        f"The track {name!r} is missing: the model was trained with {trained_with}. "
                        f"Add --track {name}=FILE; the file may be of another cell type."
                    )
                elif empty_chroms := self.find_empty_chroms(name, chroms):
                    problems.add(
                        f"The track {name!r} ({self.tracks[name].name}) is empty on "
                        f"{format_name_list(empty_chroms)}. Give a file that covers them, or use --chrom."
                    )
            for name in self.tracks:
                if name not in names:
                    problems.add(
                        f"The track {name!r} would be ignored: the model was trained with {trained_with}. "
                        "Remove it, or correct its name."
                    )

    def find_empty_chroms(self, name: str, chroms: Iterable[str]) -> list[str]:
        """Return those of `chroms` on which the track `name` has no signal."""
        track = self.tracks[name]
        lengths = self.require_genome().lengths if chroms else {}
        return [chrom for chrom in chroms if not len(track.read_signal(chrom, 0, lengths[chrom]).starts)]
