"""The store's cache: entries that runs share, each of which lists its finished work under `done`."""

from loopcast.store.directory import Directory

CACHE_DIRECTORY_NAME = "cache"


def invalidate_damaged_entry(store: Directory, damaged_url: str) -> bool:
    """Mark the cache entry that contains `damaged_url` for recomputation. Return whether one does."""
    cache_prefix = f"{(store / CACHE_DIRECTORY_NAME).url}/"
    if not damaged_url.startswith(cache_prefix):
        return False
    entry_name = damaged_url.removeprefix(cache_prefix).partition("/")[0]
    (store / CACHE_DIRECTORY_NAME / entry_name).remove("done")
    Directory(damaged_url).remove("")
    return True
