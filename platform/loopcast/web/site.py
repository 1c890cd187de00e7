"""The state that one server's requests share."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

import pandas as pd
from anyio import CapacityLimiter
from fastapi import Depends, Request

from loopcast.api.reference_data import open_reference
from loopcast.core.cached_genome import CachedGenome
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.genes import read_genes
from loopcast.store.errors import translate_storage_errors
from loopcast.store.store import Store
from loopcast.web.access_control import Access
from loopcast.web.browse_sources import ObservedContacts
from loopcast.web.error_responses import remove_paths
from loopcast.web.messages import RunRow
from loopcast.web.model_cache import ModelCache
from loopcast.web.request_limits import Limits


@dataclass(frozen=True)
class InputFiles:
    """The locations given to `serve` as --genome, --track, --contacts and --genes."""

    genome: Sequence[str] = ()
    tracks: Mapping[str, str] = field(default_factory=dict)
    contacts: Sequence[str] = ()
    genes: str | None = None


class Site:
    """A store, the opened input files, and the rules for requests.

    Each kind of slow request has its own concurrency limiter, so it does not delay the scoring of pairs.
    """

    def __init__(self, store: Store, files: InputFiles, access: Access, limits: Limits, notes: Notes) -> None:
        self.store = store
        self.access = access
        self.limits = limits
        if not files.genome and (files.tracks or files.contacts or files.genes):
            raise InputError("--track, --contacts and --genes need --genome. Give a FASTA or 2bit file.")
        self.reference = open_reference(files.genome, files.tracks, notes)
        if self.reference.genome is not None:
            self.reference = replace(self.reference, genome=CachedGenome(self.reference.genome))
        self.contacts = None
        self.genes = None
        if files.contacts:
            self.contacts = ObservedContacts(files.contacts, self.reference.require_genome(), notes)
        if files.genes:
            self.genes = read_genes(files.genes, self.reference.require_genome(), notes)
        self.models = ModelCache(store, self.reference)
        self.upload_limiter = CapacityLimiter(2)
        self.query_limiter = CapacityLimiter(2)
        self.logo_limiter = CapacityLimiter(1)
        self.view_limiter = CapacityLimiter(1)  # the models behind a view are not thread-safe

    def list_runs(self) -> list[RunRow]:
        """List every run of the store, newest first."""
        with translate_storage_errors():
            table = self.store.runs().iloc[::-1]
        rows = []
        for row in table.to_dict("records"):
            row["created"] = None if pd.isna(row["created"]) else row["created"].tz_localize("UTC")
            for column in ("progress", "error"):
                row[column] = remove_paths(row[column], self.store.directory.url)
            rows.append(RunRow(**row))
        return rows

    def list_browsable_runs(self) -> tuple[list[str], list[str]]:
        """List the finished map runs, and the finished pair runs that learned from loops, newest first."""
        with translate_storage_errors():
            table = self.store.runs().iloc[::-1]
        finished = table[table["state"] == "finished"]
        pair_runs = finished[finished["kind"] == "pairs"]
        loop_runs = [row.run for row in pair_runs.itertuples() if json.loads(row.spec).get("loops")]
        return finished.loc[finished["kind"] == "map", "run"].tolist(), loop_runs


async def _get_site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


SiteDependency = Annotated[Site, Depends(_get_site)]
