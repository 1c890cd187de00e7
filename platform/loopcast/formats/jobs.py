"""Reading YAML job files. Values stay text, and the job's spec converts them."""

from typing import Any

import yaml

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_JOB_FILE_BYTES, MAX_JOB_FILE_VALUES
from loopcast.formats.files import iter_text_blocks

_NULL_TAG = "tag:yaml.org,2002:null"
_SYNTAX_REMEDY = "Write one option on each line, such as `kind: locus`."


class _NodeConverter:
    """Converts YAML nodes to text, lists and dicts. The value limit stops exponential alias expansion."""

    def __init__(self, location: str) -> None:
        self._location = location
        self._remaining_value_count = MAX_JOB_FILE_VALUES

    def _make_error(self, node: yaml.Node, message: str) -> InputError:
        return InputError.from_location(self._location, node.start_mark.line + 1, message)

    def read_entries(
        self, node: yaml.MappingNode, *, are_options: bool = True
    ) -> dict[str, tuple[int, yaml.Node]]:
        """Return each key's line number and value node. The option `max-distance` is `max_distance`."""
        entries: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._make_error(key, f"this is not the name of an option. {_SYNTAX_REMEDY}")
            name = key.value.strip()
            if are_options:
                name = name.replace("-", "_")
            if name in entries:
                message = (
                    f"{name} is given twice, first on line {entries[name][0]}. Keep one, or write a list."
                )
                raise self._make_error(key, message)
            entries[name] = key.start_mark.line + 1, value
        return entries

    def convert(self, node: yaml.Node, *, is_root: bool = False) -> Any:
        self._remaining_value_count -= 1
        if self._remaining_value_count < 0:
            message = (
                f"the job is past the limit of {MAX_JOB_FILE_VALUES:,} values. Put long lists in a BED file."
            )
            raise self._make_error(node, message)
        if isinstance(node, yaml.MappingNode):
            return {
                name: self.convert(value)
                for name, (_, value) in self.read_entries(node, are_options=is_root).items()
            }
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item) for item in node.value]
        return None if node.tag == _NULL_TAG else node.value


def _read_text(location: str) -> str:
    text = ""
    for block in iter_text_blocks(location, MAX_JOB_FILE_BYTES + 1):
        text += block
        if len(text) > MAX_JOB_FILE_BYTES:
            message = f"past the limit of {MAX_JOB_FILE_BYTES:,} bytes for a job file. Check that it is one."
            raise InputError.from_location(location, None, message)
    return text.replace("\u00a0", " ").expandtabs(2)  # as pasted from a web page, or indented with tabs


def read_job_file(location: str) -> tuple[dict[str, Any], dict[str, int]]:
    """Return a job file's options, and the 1-based line number of each.

    Values are text, lists, dicts, or None where they are empty. YAML's implicit typing is not applied, since
    it would change `chrom: 01`, `name: no` and `20:100`.
    """
    text = _read_text(location)
    converter = _NodeConverter(location)
    try:
        documents = [node for node in yaml.compose_all(text, yaml.SafeLoader) if node.tag != _NULL_TAG]
        if len(documents) != 1 or not isinstance(documents[0], yaml.MappingNode):
            cause = {0: "the file is empty", 1: "this is not a job"}.get(
                len(documents), "a file holds one job"
            )
            raise InputError.from_location(location, None, f"{cause}. {_SYNTAX_REMEDY}")
        return converter.convert(documents[0], is_root=True), {
            name: line for name, (line, _) in converter.read_entries(documents[0]).items()
        }
    except yaml.MarkedYAMLError as error:
        mark = (error.context_mark if "scanning" in (error.context or "") else None) or error.problem_mark
        remedy = "Check the indentation, put a space after each colon, and quote values that hold `: `."
        line = mark.line + 1 if mark else None
        raise InputError.from_location(
            location, line, f"this is not valid YAML ({error.problem}). {remedy}"
        ) from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        if isinstance(error, InputError):
            raise
        message = f"this is not a job: it is nested too deeply, or holds control characters. {_SYNTAX_REMEDY}"
        raise InputError.from_location(location, None, message) from None
