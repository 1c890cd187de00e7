"""The `genome` and `track` arguments of the API's calls."""

from collections.abc import Mapping, Sequence

from loopcast.api.arguments import Location, Paths, to_list
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.formats.genome import open_genome
from loopcast.formats.signal_tracks import open_tracks
from loopcast.specs.fields import parse_tracks

type TrackLocations = Mapping[str, Location] | str | Sequence[str]  # a text is NAME=FILE


def open_reference(genome: Paths, track: TrackLocations, notes: Notes) -> ReferenceData:
    """Open the files of `--genome` and `--track`. Without either, the result has no genome."""
    track_locations = parse_tracks(track)
    if not genome and not track_locations:
        return ReferenceData(None)
    opened_genome = open_genome(to_list(genome), notes)
    return ReferenceData(opened_genome, open_tracks(track_locations, opened_genome, notes))
