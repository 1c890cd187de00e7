"""One run's directory."""

from __future__ import annotations  # so that inspect.signature needs no names imported only for types

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

from loopcast.core.errors import InputError
from loopcast.store import manifest as manifests
from loopcast.store import parquet
from loopcast.store.directory import Directory
from loopcast.store.manifest import Manifest
from loopcast.store.schemas import TABLES, get_projection

if TYPE_CHECKING:
    import pandas as pd

_DISPLAYED_VERDICT_COLUMNS = ["model", "split", "metric", "value", "control", "control_value", "p", "verdict"]
_LENGTHS_FILE_NAME = "chromosomes.json"


@dataclass(frozen=True)
class Run:
    """A run. Its directory is self-contained, so a copy works in another store."""

    name: str
    directory: Directory
    is_replacement: bool = field(default=False, repr=False)
    WORK: ClassVar[str] = "work"
    DRIVERS: ClassVar[str] = "drivers"
    REPLACEMENT: ClassVar[str] = "replacement"
    IDENTIFYING_NAMES: ClassVar[tuple[str, ...]] = (manifests.MANIFEST_FILE_NAME, DRIVERS, _LENGTHS_FILE_NAME)

    @property
    def replacement(self) -> Run:
        """The run that `--force` builds inside this one, and that replaces it once finished."""
        return Run(self.name, self.directory / self.REPLACEMENT, is_replacement=True)

    @property
    def primary(self) -> Run:
        """The run at `runs/NAME`: this one, or the one that it replaces."""
        return (
            Run(self.name, Directory(self.directory.url.rpartition("/")[0])) if self.is_replacement else self
        )

    @property
    def location(self) -> str:
        """The path or URL of the run's directory, or of its `.loopcast` file."""
        return self.primary.directory.location

    @property
    def store(self) -> Directory:
        return Directory(self.primary.directory.url.rsplit("/", 2)[0])

    @property
    def work(self) -> Directory:
        """Markers and partial results, removed when the run finishes."""
        return self.directory / self.WORK

    @property
    def markers(self) -> Directory:
        """The directory that has a marker file for each finished unit."""
        return self.work / "done"

    @property
    def manifest(self) -> Manifest:
        manifest = self.read_manifest()
        if manifest is None:
            raise InputError(f"{self.directory.url} holds no run. See `loopcast runs`.")
        return manifest

    def read_manifest(self) -> Manifest | None:
        """Return the manifest, or None if the directory has none."""
        try:
            return Manifest.parse(self.directory.read(manifests.MANIFEST_FILE_NAME), self.directory.url)
        except FileNotFoundError:
            return None

    def read_lengths(self) -> dict[str, int]:
        """Return the length in bp of each chromosome of the run's genome; empty for bare sequences."""
        return dict(self.directory.read_json(_LENGTHS_FILE_NAME))

    def write_lengths(self, lengths: Mapping[str, int]) -> None:
        self.directory.write_json(_LENGTHS_FILE_NAME, dict(lengths))

    @property
    def summary(self) -> pd.DataFrame:
        return self.table("summary")

    @property
    def verdicts(self) -> pd.DataFrame:
        return self.table("verdicts")

    def _repr_html_(self) -> str:
        """Show the run's verdicts in Jupyter."""
        manifest = self.read_manifest()
        description = f"{manifest.kind}, {manifest.state}" if manifest else "deleted"
        heading = f"<p><strong>{escape(self.name)}</strong> ({escape(description)})</p>"
        if manifest is None or manifest.state != "finished":
            return heading
        verdicts = self.table("verdicts", _DISPLAYED_VERDICT_COLUMNS)
        if verdicts.empty:
            return f"{heading}<p>No verdicts. Tables: {escape(', '.join(manifest.tables))}.</p>"
        return heading + str(verdicts.to_html(index=False, na_rep="", float_format="{:.3g}".format))

    def table(self, name: str, columns: list[str] | None = None, **equal: Any) -> pd.DataFrame:
        """Read one of the run's tables, as in `run.table("folds", model="odh3-svm", fold=[0, 1])`.

        Parameters
        ----------
        name : str
            A table of storage/tables.md.
        columns : list of str, optional
            The default is all columns.
        **equal
            Keep the rows whose column has this value, or one of a list of values.
        """
        if name not in TABLES:
            raise InputError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
        run_names_by_path = dict.fromkeys(
            self.get_table_paths(name, self._get_table_directory(name).list_names()), self.name
        )
        source = parquet.open_dataset(self.directory, run_names_by_path, TABLES[name])
        return parquet.select_rows(source, get_projection(name, columns or TABLES[name].names), equal)

    def write_table(self, name: str, frame: pd.DataFrame, part: str = "all") -> None:
        """Write `frame` as one `part` of the table `name`. Queries see it once the run has finished."""
        parquet.write_frame(self._get_table_directory(name), f"{part}.parquet", frame, TABLES[name])

    def get_table_paths(self, name: str, files: list[str]) -> list[str]:
        """Return the file system paths of the parts `files` of the table `name`."""
        return [self._get_table_directory(name).get_path(file.rpartition("/")[2]) for file in files]

    def list_tables(self) -> dict[str, list[str]]:
        """Return the file names of each table's parts."""
        return {
            name: self._get_table_directory(name).list_names()
            for name in (self.directory / "tables").list_names()
        }

    def list_result_files(self) -> dict[str, int]:
        """Return the size in bytes of each file that a copy of the run needs, by relative path."""
        optional_names = (
            manifests.MANIFEST_FILE_NAME,
            self.WORK,
            self.DRIVERS,
            self.REPLACEMENT,
            "logs",
            "report.html",
        )
        sizes = self.directory.list_file_sizes()
        return {name: size for name, size in sizes.items() if name.partition("/")[0] not in optional_names}

    def _get_table_directory(self, name: str) -> Directory:
        return self.directory / "tables" / name
