"""The resource limits of one request. docs/web.md states the defaults."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """Upper limits for JSON requests, views of the Browse page, uploads and SQL queries."""

    body_bytes: int = 20_000_000
    pair_count: int = 10_000
    request_bases: int = 20_000_000  # the total length of a JSON request's regions
    view_bases: int = 10_000_000
    upload_bytes: int = 100_000_000  # both compressed and decompressed
    upload_row_count: int = 100_000
    upload_bases: int = 500_000_000
    upload_seconds: float = 300
    upload_memory_bytes: int = 4_000_000_000
    query_row_count: int = 100_000
    query_result_bytes: int = 50_000_000
    query_seconds: float = 10
    query_memory_bytes: int = 2_000_000_000
