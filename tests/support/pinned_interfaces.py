"""Descriptions of the documented Python API and HTTP API, and checks of their backward compatibility."""

import inspect
import json
from functools import reduce

import loopcast
from support.pinned_results import TESTS_DIRECTORY

PINS_DIRECTORY = TESTS_DIRECTORY / "compatibility"
_DOCUMENTATION_KEYS = {"title", "description", "summary", "examples", "operationId", "tags", "info"}
_UPPER_BOUND_KEYS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems"}
_LOWER_BOUND_KEYS = {"minimum", "exclusiveMinimum", "minLength", "minItems"}


def describe_parameters(qualified_name):
    """Map each parameter of `loopcast.<qualified_name>`, in order, to its kind and its default's repr."""
    target = reduce(getattr, qualified_name.split("."), loopcast)
    described = {}
    if hasattr(target, "model_fields"):  # a job spec, whose signature is only `**data`
        for name, field in target.model_fields.items():
            default = None if field.is_required() else repr(field.default)
            described[name] = ["KEYWORD_ONLY", default]
        return described
    for name, parameter in inspect.signature(target).parameters.items():
        default = None if parameter.default is parameter.empty else repr(parameter.default)
        described[name] = [parameter.kind.name, default]
    return described


def find_signature_breaks(pinned, current):
    """List the differences between two results of `describe_parameters` that can break a caller."""
    breaks = []
    for index, (name, (kind, default)) in enumerate(pinned.items()):
        if name not in current:
            breaks.append(f"{name} was removed")
            continue
        current_kind, current_default = current[name]
        if current_kind != kind:
            breaks.append(f"{name} changed from {kind} to {current_kind}")
        elif kind.startswith("POSITIONAL") and list(current).index(name) != index:
            breaks.append(f"{name} is no longer parameter {index}")
        if default is not None and current_default != default:
            breaks.append(f"the default of {name} changed from {default} to {current_default}")
    for name, (kind, default) in current.items():
        if name not in pinned and default is None and not kind.startswith("VAR_"):
            breaks.append(f"{name} is new and has no default")
    return breaks


def inline_references(node, document):
    """Replace each `$ref` under `node` by its target and drop documentation, so class names do not matter."""
    if isinstance(node, list):
        return [inline_references(item, document) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        target = reduce(dict.get, node["$ref"].split("/")[1:], document)
        node = target | {key: value for key, value in node.items() if key != "$ref"}
    inlined = {}
    for key, value in node.items():
        if key == "properties":
            inlined[key] = {name: inline_references(schema, document) for name, schema in value.items()}
        elif key == "parameters":
            inlined[key] = {item["name"]: inline_references(item, document) for item in value}
        elif key not in _DOCUMENTATION_KEYS:
            inlined[key] = inline_references(value, document)
    return inlined


def find_schema_breaks(pinned, current, path=""):
    """List what `current` removed from, or changed in, `pinned`. Both come from `inline_references`."""
    if not isinstance(pinned, dict) or not isinstance(current, dict):
        return [] if pinned == current else [f"{path} changed from {pinned!r} to {current!r}"]
    if "anyOf" in pinned or "anyOf" in current:
        return _find_union_breaks(pinned, current, path)
    is_response = "/responses/" in path
    breaks = []
    for key, value in pinned.items():
        key_path = f"{path}/{key}"
        if key == "required":
            if is_response and not set(value) <= set(current.get(key, [])):
                breaks.append(f"{key_path} lost a field")
        elif key in _UPPER_BOUND_KEYS:
            if current.get(key, value) < value:
                breaks.append(f"{key_path} was lowered")
        elif key in _LOWER_BOUND_KEYS:
            if current.get(key, value) > value:
                breaks.append(f"{key_path} was raised")
        elif key not in current:
            breaks.append(f"{key_path} was removed")
        elif key == "enum":
            breaks += [f"{key_path} lost {item!r}" for item in value if item not in current[key]]
        else:
            breaks += find_schema_breaks(value, current[key], key_path)
    if not is_response:
        added_names = _get_required_names(current) - _get_required_names(pinned)
        breaks += [f"{path}/{name} is newly required" for name in sorted(added_names)]
    return breaks


def _get_required_names(node):
    names = set(node["required"]) if "properties" in node and "required" in node else set()
    return names | {name for name, item in node.get("parameters", {}).items() if item.get("required")}


def _find_union_breaks(pinned, current, path):
    """Require each pinned alternative of an `anyOf` to match a current one."""
    breaks = []
    if "default" in pinned and pinned["default"] != current.get("default"):
        breaks.append(f"{path}/default changed")
    for alternative in pinned.get("anyOf", [pinned]):
        expected = {key: value for key, value in alternative.items() if key != "default"}
        if all(find_schema_breaks(expected, option, path) for option in current.get("anyOf", [current])):
            breaks.append(f"{path} no longer allows {expected}")
    return breaks


def read_pins(file_name):
    return json.loads((PINS_DIRECTORY / file_name).read_text())
