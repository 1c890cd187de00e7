"""Minimal runs that are written through a lease, without a job."""

import pandas as pd

from loopcast.store.lease import claim_run
from loopcast.store.manifest import Manifest


def start_run(store, name, *, force=False, caches=(), **options):
    manifest = Manifest("locus", options, options, caches=list(caches))
    return claim_run(store.locate_run(name), manifest, force, print)


def write_note(run, reason):
    run.write_table("notes", pd.DataFrame({"reason": [reason], "count": [1]}), part=reason)


def finish_run(store, name, note="original", **options):
    """Write a finished run whose `notes` table holds the one reason `note`."""
    lease = start_run(store, name, **options)
    with lease.keep_alive():
        write_note(lease.run, note)
    return store.run(name)


def query_notes(store):
    return store.query("select reason from notes order by all")["reason"].tolist()
