"""The columns of every table. storage/tables.md says what they mean."""

import pyarrow as pa
import pyarrow.compute as pc

_TYPES = {"text": pa.string(), "int": pa.int64(), "real": pa.float64(), "time": pa.timestamp("s")}
_PAIR = "chrom1:text start1:int end1:int chrom2:text start2:int end2:int"


def _parse_schema(columns: str) -> pa.Schema:
    return pa.schema((name, _TYPES[kind]) for name, kind in (column.split(":") for column in columns.split()))


RUNS = _parse_schema(
    "run:text kind:text state:text created:time version:text progress:text error:text spec:text"
)

# A run's files leave out `run`, which comes from the directory's name, so that a copy can be renamed.
TABLES = {
    name: _parse_schema(columns)
    for name, columns in {
        "tasks": "task:text chrom:text start:int end:int n_positive:int n_negative:int name:text "
        "annotations:text",
        "samples": f"sample:int task:text {_PAIR} label:int count:real expected:real z:real q:real",
        "verdicts": "model:text split:text auc:real control:text control_auc:real p:real verdict:text "
        "metric:text value:real control_value:real",
        "summary": "task:text model:text split:text auc:real auc_low:real auc_high:real "
        "average_precision:real n_folds:int control:text p:real q:real verdict:text seconds:real "
        "average_precision_low:real average_precision_high:real n_loops:int recall:real hits_top_100:int "
        "hits_top_n:int",
        "folds": "task:text model:text split:text fold:int auc:real params:text seconds:real",
        "predictions": f"sample:int task:text model:text split:text fold:int {_PAIR} label:int score:real "
        "probability:real",
        "scores": f"task:text model:text {_PAIR} score:real probability:real label:int model_score:real "
        "name:text strand1:text strand2:text genes1:text genes2:text",
        "map_metrics": "model:text split:text chrom:text pearson:real window_spearman:real "
        "insulation_pearson:real",
        "track_contributions": "model:text track:text metric:text value:real value_without:real p:real",
        "map_windows": "split:text chrom:text start:int end:int spearman:real",
        "boundaries": "chrom:text start:int end:int insulation:real strength:real genes:text",
        "candidates": "model:text chrom:text n_scored:int n_stored:int probability_sum:real",
        "weights": "task:text model:text distance:int kmer1:text kmer2:text weight:real fold_agreement:real "
        "null_level:real",
        "notes": "reason:text count:int",
        "warnings": "reason:text count:int",
        "embedding": "model:text sample:int label:int x:real y:real",
        "selection": "model:text split:text fold:int n_features:int feature:text f_score:real auc:real",
        "transfer": "trained_on:text tested_on:text model:text task:text auc:real n_samples:int "
        "n_left_out:int",
        "profile": "loops:text bin:int position:real observed:real shifted:real",
    }.items()
}


def get_projection(table_name: str, columns: list[str]) -> dict[str, pc.Expression]:
    """Return the Arrow expression that reads each of `columns` from a run of any format version.

    Format 1 judged by AUC alone, and its `verdicts` files lack `metric`, `value` and `control_value`.
    """
    projection = {column: pc.field(column) for column in columns}
    if table_name == "verdicts":
        is_format_1 = pc.field("metric").is_null()
        defaults = {
            "metric": pc.scalar("auc"),
            "value": pc.field("auc"),
            "control_value": pc.field("control_auc"),
        }
        for column in defaults.keys() & columns:
            projection[column] = pc.if_else(is_format_1, defaults[column], pc.field(column))
    return projection
