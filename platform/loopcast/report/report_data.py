"""Cached access to the small tables of a run that all report sections read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from loopcast.core.splits import sort_splits
from loopcast.report.formatting import VERDICT_SIGNIFICANT
from loopcast.store.manifest import Manifest
from loopcast.store.run import Run


def is_control(model: str) -> bool:
    """Return whether `model` is the name of a control."""
    return model.startswith("control-")


@dataclass(frozen=True)
class ReportData:
    """The data of one run's report.

    Attributes
    ----------
    run : a run whose tables are complete
    asked : tasks to show in detail, in addition to the top-ranked ones
    model_colours : each model's colour in all figures of the page; set when the page is built
    """

    run: Run
    requested_tasks: Sequence[str] = ()
    model_colours: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def manifest(self) -> Manifest:
        return self.run.manifest

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """The `tasks` table, indexed by task."""
        return self.run.table("tasks").set_index("task")

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self.run.summary

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """The `verdicts` table, in order of split priority."""
        verdicts = self.run.verdicts
        split_order = sort_splits(verdicts["split"])
        return verdicts.sort_values("split", key=lambda splits: splits.map(split_order.index), kind="stable")

    @cached_property
    def splits(self) -> list[str]:
        """The splits that have verdicts, in order of priority."""
        return list(self.verdicts["split"].unique())

    @property
    def split(self) -> str:
        """The primary split, on which the report's summary is based."""
        return self.splits[0]

    @cached_property
    def models(self) -> list[str]:
        """The models that have verdicts. Controls have none."""
        return list(self.verdicts["model"].unique())

    @cached_property
    def headlines(self) -> pd.DataFrame:
        """Each model's verdict on the primary split, by the added column `beats`, then by `value`."""
        verdicts = self.verdicts[self.verdicts["split"] == self.split]
        verdicts = verdicts.assign(beats=verdicts["verdict"] == VERDICT_SIGNIFICANT)
        return verdicts.sort_values(["beats", "value"], ascending=False, kind="stable")

    @property
    def best_model(self) -> str:
        return str(self.headlines["model"].iloc[0])

    @cached_property
    def _task_results(self) -> pd.DataFrame:
        summary = self.summary[self.summary["split"] == self.split]
        is_model = summary["model"].isin(self.models)
        control_aucs = summary[~is_model].groupby("task")["auc"].max().rename("control_auc")
        return summary[is_model].join(control_aucs, on="task").set_index("task")

    def get_task_results(self, model: str) -> pd.DataFrame:
        """Return `model`'s summary on the primary split by task, with the best control's `control_auc`."""
        return self._task_results[self._task_results["model"] == model]

    @cached_property
    def ranked_tasks(self) -> list[str]:
        """All tasks, by the best model's p-value against its controls, then by descending AUC."""
        if self.verdicts.empty:
            return list(self.tasks.index)
        results = self.get_task_results(self.best_model).sort_values(["p", "auc"], ascending=[True, False])
        return [*results.index, *self.tasks.index.difference(results.index, sort=False)]

    def select_detailed_tasks(self, top_count: int) -> list[str]:
        """Return the requested tasks, followed by the `top_count` top-ranked ones."""
        return list(dict.fromkeys([*self.requested_tasks, *self.ranked_tasks[:top_count]]))
