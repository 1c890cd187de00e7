"""A job's progress messages, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_LOG_INTERVAL_SECONDS = 10  # between progress lines, when stderr is not a terminal


class ProgressDisplay:
    """Shows a progress bar on a terminal, periodic lines elsewhere, and nothing if `quiet`."""

    def __init__(self, quiet: bool = False) -> None:
        self.console = Console(
            stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
        )

    def print_message(self, text: str) -> None:
        """Print `text` literally."""
        self.console.print(text)

    @contextmanager
    def show_stage(
        self, title: str, unit_count: int, finished_count: int, pending_seconds: float
    ) -> Iterator[Callable[[float], str]]:
        """Show a stage's progress for the duration of the block.

        Parameters
        ----------
        title : str
        unit_count, finished_count : int
            The number of the stage's units, and of those that had finished before this call.
        pending_seconds : float
            The estimated CPU time of the other units.

        Yields
        ------
        callable
            Takes the estimated seconds of a unit that has just finished, and returns the progress as text.
        """
        start_time = time.monotonic()
        last_log_time = start_time
        finished_seconds = 0.0
        is_terminal = self.console.is_terminal
        columns = (
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
        )
        with Progress(
            *columns, console=self.console, transient=True, disable=not is_terminal
        ) as progress_bar:
            bar_id = progress_bar.add_task(
                f"{title}: {finished_count:,} of {unit_count:,}", total=pending_seconds
            )

            def advance(unit_seconds: float) -> str:
                nonlocal finished_count, finished_seconds, last_log_time
                finished_count += 1
                finished_seconds += unit_seconds
                now = time.monotonic()
                remaining_ratio = max(pending_seconds - finished_seconds, 0) / max(finished_seconds, 1e-9)
                remaining_time = timedelta(seconds=round((now - start_time) * remaining_ratio))
                message = f"{title}: {finished_count:,} of {unit_count:,}, about {remaining_time} left"
                progress_bar.update(bar_id, completed=finished_seconds, description=message)
                if (
                    not is_terminal
                    and now - last_log_time > _LOG_INTERVAL_SECONDS
                    and finished_count < unit_count
                ):
                    last_log_time = now
                    self.print_message(message)
                return message

            yield advance
        self.print_message(f"{title}: done in {time.monotonic() - start_time:.1f} s")
