"""The format-1 store gives the results that release 0.1.0 computed from it. New columns are allowed."""

import json

import pytest

from support.pinned_results import CASES, RESULTS_DIRECTORY, convert_to_columns, extract_store


@pytest.fixture(scope="module")
def store_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("format-1")
    extract_store(1, directory)
    return directory


@pytest.mark.parametrize("case_name", CASES)
def test_result_matches_pinned_values(case_name, store_directory):
    expected = json.loads((RESULTS_DIRECTORY / f"{case_name}.json").read_text())
    actual = convert_to_columns(CASES[case_name](store_directory))
    for column, expected_values in expected.items():
        assert actual[column] == pytest.approx(expected_values, abs=1e-4), column
