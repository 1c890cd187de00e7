"""The Python and HTTP APIs of release 0.1.0 may gain parameters, types and endpoints, and may lose none."""

import pytest

import loopcast
from support.pinned_interfaces import (
    describe_parameters,
    find_schema_breaks,
    find_signature_breaks,
    inline_references,
    read_pins,
)
from support.serving import start_server

SIGNATURES = read_pins("signatures.json")


@pytest.mark.parametrize("qualified_name", SIGNATURES)
def test_signature_is_backward_compatible(qualified_name):
    assert find_signature_breaks(SIGNATURES[qualified_name], describe_parameters(qualified_name)) == []


def test_documented_attributes_exist():
    assert issubclass(loopcast.InputError, loopcast.LoopcastError)
    assert list(loopcast.Notes()) == []
    assert {"summary", "verdicts"} <= set(dir(loopcast.Run))


def test_openapi_schema_is_backward_compatible(tmp_path):
    with start_server(tmp_path) as client:
        document = client.get("/openapi.json").json()
    assert find_schema_breaks(read_pins("openapi.json"), inline_references(document["paths"], document)) == []


RUN = {"run": ["POSITIONAL_OR_KEYWORD", None]}
TOP = {"top": ["KEYWORD_ONLY", "5"]}


@pytest.mark.parametrize(
    ("current", "is_compatible"),
    [
        (RUN | TOP | {"track": ["KEYWORD_ONLY", "None"]}, True),
        (RUN | TOP | {"track": ["KEYWORD_ONLY", None]}, False),
        (RUN | {"top": ["KEYWORD_ONLY", "6"]}, False),
        ({"store": ["POSITIONAL_OR_KEYWORD", "None"]} | RUN | TOP, False),
        (RUN, False),
    ],
)
def test_signature_check_accepts_only_additions(current, is_compatible):
    assert (find_signature_breaks(RUN | TOP, current) == []) == is_compatible


@pytest.mark.parametrize(
    ("properties", "required", "is_compatible"),
    [
        ({"seq1": {"type": "string"}, "model": {"type": "string"}}, ["seq1"], True),
        ({"seq1": {"anyOf": [{"type": "string"}, {"type": "null"}]}}, [], True),
        ({"seq1": {"type": "string"}, "model": {"type": "string"}}, ["seq1", "model"], False),
        ({"seq1": {"type": "integer"}}, ["seq1"], False),
        ({}, [], False),
    ],
)
def test_schema_check_accepts_only_additions(properties, required, is_compatible):
    pinned = {"properties": {"seq1": {"type": "string"}}, "required": ["seq1"]}
    current = {"properties": properties, "required": required}
    assert (find_schema_breaks(pinned, current) == []) == is_compatible
