import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.formats import results
from loopcast.formats.results import write_table


def format_table(table, format, **options):
    stream = io.StringIO(newline="")
    write_table(table, stream, format, **options)
    return stream.getvalue()


@settings(max_examples=60)
@given(st.lists(st.tuples(st.text('a ,"\t\r\n\\é\x01'), st.floats(allow_nan=False, allow_infinity=False))))
def test_text_and_numbers_round_trip(rows):
    table = pd.DataFrame(rows, columns=['a,"b', "x"]).astype({'a,"b': "str", "x": float})
    assert json.loads(format_table(table, "json"), parse_int=float) == table.to_dict("records")
    for format, separator in (("csv", ","), ("tsv", "\t")):
        header, *actual = csv.reader(
            io.StringIO(format_table(table, format), newline=""), delimiter=separator
        )
        assert (header, [(text, float(x)) for text, x in actual]) == (list(table), rows)


def test_missing_values_and_other_types(monkeypatch):
    monkeypatch.setattr(results, "_BLOCK_ROW_COUNT", 1)
    columns = {"f": [np.nan, 0.5], "i": pd.array([None, 2]), "s": [None, "a"], "o": [None, np.array([1, 2])]}
    table = pd.DataFrame(columns).assign(b=[True, False])
    assert format_table(table, "tsv") == "f\ti\ts\to\tb\n\t\t\t\ttrue\n0.5\t2\ta\t[1, 2]\tfalse\n"
    assert json.loads(format_table(table, "json")) == [
        {"f": None, "i": None, "s": None, "o": None, "b": True},
        {"f": 0.5, "i": 2, "s": "a", "o": [1, 2], "b": False},
    ]
    assert json.loads(format_table(pd.DataFrame({"x": [np.inf]}), "json")) == [{"x": None}]


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+cmd|x", "-1+2", " =1"])
def test_formulas_stay_text_for_spreadsheets(text):
    table = pd.DataFrame({text: [text, "-0.5", "+"], "x": -1})
    assert format_table(table, "csv", spreadsheet=True) == f"'{text},x\n'{text},-1\n-0.5,-1\n+,-1\n"
    assert "'" not in format_table(table, "csv")
