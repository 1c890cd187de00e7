"""Thread pools for kernels that release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral

from loopcast.core.errors import InputError
from loopcast.core.resources import get_usable_cpu_count


def resolve_thread_count(threads: int | None) -> int:
    """Validate and return `threads`; None gives the number of cores available to this process."""
    if threads is None:
        return get_usable_cpu_count()
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"threads is {threads!r}. Choose a whole number from 1, or None for every core.")
    return int(threads)


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Apply `function` to `items` on `threads` threads, and return the results in order."""
    if threads == 1 or len(items) < 2:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def split_range(total: int, step: int) -> list[slice]:
    """Split `range(total)` into consecutive slices of at most `step` elements."""
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]
