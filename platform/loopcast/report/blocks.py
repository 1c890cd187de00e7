"""The elements of a report page. All text is plain, and the template escapes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Cell(NamedTuple):
    """A table cell. `style` is a CSS class of page.css; a numeric `key` overrides `text` for sorting."""

    text: str
    style: str = ""
    key: float | None = None


@dataclass(frozen=True)
class Table:
    """A table with one cell per header column in each row."""

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    sortable: bool = False


@dataclass(frozen=True)
class Chart:
    """A lazily drawn figure. `name` becomes part of its file name."""

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]
    half: bool = False  # takes half the page width


@dataclass(frozen=True)
class CollapsibleSection:
    """A collapsible group of blocks, rendered as a `details` element."""

    title: str
    blocks: Sequence[Block]
    open: bool = False


type Block = str | Table | Chart | CollapsibleSection


@dataclass(frozen=True)
class Section:
    """A titled group of blocks. The template omits a section without blocks."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Answer:
    """The summary at the top of a run's report. `style` is the CSS class of its verdict."""

    headline: str
    details: Sequence[str]
    style: str = ""


@dataclass(frozen=True)
class Part:
    """The report of one run, or the comparison of several runs, whose `answer` is None."""

    name: str
    about: str
    answer: Answer | None
    sections: Sequence[Section]
